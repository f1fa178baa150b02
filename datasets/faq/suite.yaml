# yaml-language-server: $schema=../suite.schema.json
# The articles, the questions and their labels are synthetic: a language model wrote them.
description: Find the right help article for a question, and answer from it.
start: 2026-11-02

sources:
  - file: questions.jsonl
    metadata: [wording] # Whether a question uses the article's own words.
    origin: synthetic

candidates:
  shared_words: {python: search.py:shared_words, version: [search.py, articles.json]}
  rare_words: {python: search.py:rare_words, version: [search.py, articles.json]}
baseline: shared_words

checks:
  states_the_fact: {type: contains, value: "{{ expected.fact }}"}
reference: "{{ expected.fact }}"

metrics:
  search: {type: retrieval, relevant: "{{ expected.docs }}", id: doc_id, k: 3}
