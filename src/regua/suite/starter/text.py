"""Writes a guess as a short, commented suite.yaml. No comment holds a user's text."""

import json
import re

from regua.suite.starter.guess import Guess

MEANINGS = {
    "input": "What the user said.",
    "expected": "The right answer.",
    "output": "What production answered.",
    "context": "What the product knew.",
    "failure_mode": "What went wrong.",
    "id": "A later row with the same id replaces this one.",
    "time": "When it happened.",
    "rating": "The user's rating.",
    "group": "Rows that share it stay in one split.",
    "user": "Only a hash is stored, for purges.",
}
_NOT_TEXT = {"y", "n", "yes", "no", "on", "off", "true", "false", "null"}
_MODEL = """\
  # To try a model, set its provider's key and uncomment these lines. Then: regua try {suite} new
  # new:
  #   model: openai/gpt-5.4-mini
  #   prompt: |-
  #     Answer briefly.
  #{context}
  #     {{{{ input }}}}"""
_EQUALS = """\
  right: # For answers in free text, use contains, similar or judge.
    type: equals
    value: "{{ expected }}"
    ignore_case: true"""
_ANSWERS = """\
  answers: # A placeholder: any text passes. Write a check for each way in which an answer fails.
    type: regex
    value: '\\S'"""


def suite_text(guess: Guess, suite: str, file: str, sheet: str | None, no_split: str | None) -> str:
    """`no_split` is why no case is held out."""
    lines = [
        "# yaml-language-server: $schema=../suite.schema.json",
        f"start: {guess.start} # The first day. Older rows belong to it.",
        "\nsources:",
        f"  - file: {_scalar(file)} # A copy. A glob or a URL reads new exports as they come.",
        *([f"    sheet: {_scalar(sheet)}"] if sheet else []),
        "    fields: # The column of each. These are guesses, so check them.",
    ]
    for name, column in guess.fields.items():
        meaning = MEANINGS[name] if column else "The column of this name is something else."
        lines.append(f"      {name}: {_scalar(column) if column else 'null'} # {meaning}")
    if scale := guess.scale:
        lines.append(f"    scale: {{min: {scale.min:g}, max: {scale.max:g}}} # Of the rating.")
    if guess.metadata:
        listed = ", ".join(map(_scalar, guess.metadata))
        lines.append(f"    metadata: [{listed}] # Results are sliced by these.")
    if guess.needs:
        where = " and ".join(f"{name} is not none" for name in guess.needs)
        lines.append(f"    where: {where} # Some rows are empty there.")
    if no_split:
        lines.append(f"\nheldout: 0 # {no_split}")
    lines.append("\ncandidates:")
    if guess.fields.get("output"):
        lines.append("  production: {recorded: production} # The answers that are in the file.")
    else:
        lines.append(
            '  placeholder: {echo: "{{ input }}"} # It only repeats the input. Replace it.'
        )
    context = "\n  #     {{ context }}\n  #" if guess.fields.get("context") else ""
    lines.append(_MODEL.format(suite=suite, context=context))
    lines += ["\nchecks:", _EQUALS if guess.fields.get("expected") else _ANSWERS]
    return "\n".join(lines) + "\n"


def _scalar(text: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z][\w.-]*", text) and text.lower() not in _NOT_TEXT
    return text if is_plain else json.dumps(text, ensure_ascii=not text.isprintable())
