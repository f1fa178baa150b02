# yaml-language-server: $schema=../suite.schema.json
# The tickets, their labels and their ratings are synthetic: a language model wrote the sentences,
# and a script mixed them with typos, repeats and gaps. Point `sources` at your own feedback.
description: Route each support ticket of a shop to billing, bug or question.
start: 2026-11-02
schedule: "0 6 * * *" # UTC. It runs while `regua serve` does.

sources:
  - file: feedback/*.jsonl
    fields:
      id: ticket_id
      time: created_at
      input: message
      output: routed_to
      rating: thumbs
      expected: review.queue
    metadata: [channel, language]
    origin: synthetic # Remove this line for real feedback.
  - file: edge-cases.csv
    metadata: [language]
    curated: true
    origin: synthetic
    split: dev # Whoever wrote these has seen them.

heldout: 0.2
max_cases: 1000
budget: {calls: 50000} # A day. With paid models, add usd: 5.

candidates:
  keywords: {python: router.py:keywords, version: [router.py]}
  fuzzy_keywords: {python: router.py:fuzzy_keywords, version: [router.py]}
  english_keywords: {python: router.py:english_keywords, version: [router.py]}
baseline: keywords

# What `regua run --model MODEL` sends.
model_prompt: |-
  Route this support ticket. Answer with one word: billing, bug or question.

  {{ input }}

checks:
  right_queue:
    type: equals
    value: "{{ expected }}"
    extract: '^\W*(\w+)\W*$' # A model may answer "Billing." or "**bug**".
    ignore_case: true
    fails_on: ["It could be billing, or a bug."] # `regua prove` tries these.

gate: {margin: 0.05}
