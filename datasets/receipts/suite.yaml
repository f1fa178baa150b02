# yaml-language-server: $schema=../suite.schema.json
# The receipts and their labels are synthetic: a script made them.
description: Read the shop, the date and the total from a receipt.
start: 2026-11-02

sources:
  - file: labels.jsonl
    fields: {attachments: scan}
    origin: synthetic

candidates:
  first_amount: {python: read.py:first_amount, version: [read.py]}
  last_amount: {python: read.py:last_amount, version: [read.py]}
baseline: first_amount

# What `regua run --model MODEL` sends, followed by the receipt.
model_prompt: |-
  {{ input }} Answer with JSON alone: {"shop": "…", "date": "YYYY-MM-DD", "total": 0.00}

checks:
  all_right: {type: json, value: "{{ expected }}"}

metrics:
  receipt: {type: fields}
