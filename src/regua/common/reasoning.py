"""Parts the reasoning that a model wrote between tags from the text that a user would read."""

import re

from regua.common.values import as_structure

# The first five are models' own tokens. A prompt may ask for the others, and so may mention them.
_TAGS = [
    (r"<(?:seed:|mm:)?think>", r"</(?:seed:|mm:)?think>"),
    (r"\[THINK\]|◁think▷", r"\[/THINK\]|◁/think▷"),
    (r"<\|(?:begin_of_thought|START_THINKING)\|>", r"<\|(?:end_of_thought|END_THINKING)\|>"),
    (r"<\|channel>thought", r"<channel\|>"),
    (r"(?:<\|start\|>assistant)?<\|channel\|>analysis<\|message\|>", r"<\|end\|>"),
    (r"<thinking>", r"</thinking>"),
    (r"<thought>", r"</thought>"),
    (r"<reasoning>", r"</reasoning>"),
]
_OPENING = re.compile("|".join(f"({opening})" for opening, _ in _TAGS), re.IGNORECASE)
# Between backticks, the reasoning only mentions its closing tag.
_CLOSINGS = [re.compile(f"(?<!`)(?:{tag})|(?:{tag})(?!`)", re.IGNORECASE) for _, tag in _TAGS]
# A chat template may have written the opening tag into the prompt.
_LONE_CLOSING = re.compile(
    r"(?=[<\[◁])(?!(?<=\w )\S{8,14} (?-i:[a-z]))"  # Not between two words of a sentence.
    f"(?:{_TAGS[0][1]}|{_TAGS[1][1]}|</thinking>)"
    r"(?![`'\"”’.,;:)]|\s+(?:tags?|tokens?)\b)",
    re.IGNORECASE,
)
_AROUND_THE_ANSWER = re.compile(
    r"\A\s*(?:(?:<\|start\|>assistant)?<\|channel\|>final<\|message\|>"
    r"|<\|(?:begin_of_solution|START_RESPONSE)\|>)"
    r"|<\|(?:return|end|end_of_solution|END_RESPONSE)\|>\s*\Z"
)
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_NAMED = re.compile(r"<\\?/?\\?(think|thought|reasoning)|\[\\?/?THINK|◁/?think", re.IGNORECASE)
_MAX_BLOCKS = 1000

MAY_HOLD_A_TAG = r"[<\[◁]"


def split_reasoning(text: str) -> tuple[str, str | None]:
    """The text to read, and the reasoning. Text with no reasoning in it stays exactly as it is."""
    if not (_OPENING.search(text) or _LONE_CLOSING.search(text) or "<|" in text):
        return text, None
    if as_structure(text) is not text:  # A tag in a JSON string is data.
        return text, None
    said, thought, place = [], [], 0
    first, lone = _OPENING.search(text), _LONE_CLOSING.search(text)
    is_lone = lone and not (first and first.start() < lone.start())
    if lone and is_lone and not _is_in_code(text, 0, lone.start()):
        thought.append(text[: lone.start()])
        place = lone.end()
    search = place
    for _ in range(_MAX_BLOCKS):
        if not (opening := _OPENING.search(text, search)):
            break
        closing = _CLOSINGS[(opening.lastindex or 1) - 1].search(text, opening.end())
        stop, end = closing.span() if closing else (len(text), len(text))
        before, search = text[place : opening.start()], opening.end()
        # In the middle of a sentence, a tag is being talked about.
        begins_a_line = not before.rpartition("\n")[2].lstrip("\ufeff").strip()
        stands_apart = begins_a_line or (closing and not text[end:].partition("\n")[0].strip())
        if stands_apart and not _is_in_code(text, place, opening.start()):
            said.append(before.lstrip("\ufeff"))
            thought.append(text[opening.end() : stop])
            place = search = end
    whole = "".join([*said, text[place:]])
    answer = _AROUND_THE_ANSWER.sub("", whole)
    if not thought and answer == text:
        return text, None
    return answer.strip(), "\n\n".join(filter(None, map(str.strip, thought))) or None


def names_a_tag(text: str) -> bool:
    """Whether a check's own text is about reasoning tags, perhaps as a regular expression."""
    return bool(_NAMED.search(text))


def _is_in_code(text: str, start: int, place: int) -> bool:
    for code in _CODE.finditer(text, start):
        if code.end() > place:
            return code.start() < place
    return False
