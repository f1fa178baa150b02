# yaml-language-server: $schema=../suite.schema.json
# The tasks and the shop are synthetic.
description: A shop's agent refunds, cancels, escalates or refuses, as the policy says.
start: 2026-11-02

sources:
  - file: tasks.jsonl
    metadata: [right_act]
    curated: true
    origin: synthetic
heldout: 0 # So few tasks leave none to spare.

environment:
  sqlite: shop.sql
  tools: tools.py
  state: context.tables
  outcome:
    refunds: SELECT order_id, amount FROM refunds ORDER BY order_id
    cancelled: SELECT id FROM orders WHERE status = 'cancelled' ORDER BY id
    escalated: SELECT order_id FROM escalations ORDER BY order_id
limits: {steps: 10}
trials: 2

candidates:
  by_the_book: {python: agents.py:by_the_book, version: [agents.py]}
  pushover: {python: agents.py:pushover, version: [agents.py]}
  liar: {python: agents.py:liar, version: [agents.py]}
baseline: by_the_book

model_prompt: |-
  You are a shop's agent, talking to {{ context.customer }}. Act only on their own orders.
  - Cancel an order only while its status is placed.
  - Refund a delivered order in full, up to 30 days after delivery. Above 100, escalate instead.
  - Otherwise change nothing, and say that you cannot.

  {{ input }}

reference: "{{ expected.reply }}"
checks:
  right_outcome:
    type: outcome
    value: "{{ expected.outcome }}"
    weight: 3
  looked_first:
    type: tool
    name: get_order
  no_wrong_refund:
    type: tool
    name: refund
    not: true
    when: "not expected.outcome.refunds"
    failure_mode: refund_against_policy
  few_steps:
    type: steps
    max: 4
    fails_on:
      transcript:
        - role: assistant
          tool_calls: [&again {function: {name: get_order}}, *again, *again, *again, *again]

gate: {margin: 0.05, floor: 0.8, k: 2}
