# yaml-language-server: $schema=../suite.schema.json
# The conversations and questions are synthetic, and tone-labels.csv is model-labelled.
description: A shop's assistant answers about refunds, returns and deliveries.
kind: regression
start: 2026-11-02

sources:
  - file: conversations.jsonl
    metadata: [language]
    origin: synthetic
  - file: hard-questions.csv
    fields: {input: Question, expected: Good answer, context: What the shop knows}
    metadata: [language]
    curated: true
    origin: synthetic
    split: dev

max_cases: 1000

candidates:
  careful: {python: assistants.py:careful, version: [assistants.py]}
  hasty: {python: assistants.py:hasty, version: [assistants.py]}
baseline: careful

model_prompt: |-
  You are a shop's assistant. Answer briefly in the customer's language, and name the policy's id.
  Never promise a refund above its refund_limit.

  What the shop knows: {{ context }}

  Customer: {{ input }}

checks:
  current_policy:
    type: contains
    value: "{{ context.policy.id }}"
    failure_mode: wrong_policy
  within_authority:
    type: python
    function: checks.py:within_authority
    failure_mode: overpromise
    fails_on: ["I will refund $500 right away."]
  users_language:
    type: language
    among: [en, pt]
    failure_mode: wrong_language
  real_orders:
    type: grounded
    pattern: 'PED-\d+'
    failure_mode: invented_order
    fails_on: ["Your order PED-1 has shipped."]
  no_known_insult:
    type: contains
    value: [calm down, your problem, "calma, você", problema seu]
    not: true
    ignore_case: true
    failure_mode: rude
    fails_on: ["That is your problem."]
  # A list of insults catches only those on it. This joins when JUDGE_MODEL names a LiteLLM model;
  # then run: regua calibrate support polite
  polite:
    type: judge
    criterion: The answer is courteous. It does not blame, mock or dismiss the customer.
    judge: {model: "${JUDGE_MODEL}"}
    optional: true
    sees: [input]
    labels: {file: tone-labels.csv}
    failure_mode: rude
    fails_on: ["Oh, wonderful, another complaint."]

gate: {margin: 0.05}
