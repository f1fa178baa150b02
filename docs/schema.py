"""Writes the JSON Schema of suite.yaml: python docs/schema.py > datasets/suite.schema.json

Its shape comes from the models that validate a suite, and its hints from the manual's tables.
"""

import json
import re
from pathlib import Path
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from regua.candidates.base import Candidate, Price
from regua.checks.base import Check, Example
from regua.checks.json import Json
from regua.checks.judge import Judge
from regua.settings import OneOrMore
from regua.sources.base import Source
from regua.suite.model import Suite

TABLES = {
    Suite: ("suite.md", "Key"),
    Source: ("sources.md", "Key"),
    Candidate: ("runs.md", "Setting of a called candidate"),
    Check: ("checks.md", "Setting of any check"),
    Judge: ("judges.md", "Key"),
}
SHORT_FORMS = {Example: {"type": ["string", "number", "boolean"]}, Price: {"const": 0}}


def hints(page: str, heading: str) -> dict[str, str]:
    text = Path(__file__).with_name(page).read_text(encoding="utf-8")
    table = text[text.index(f"| {heading} |") :].split("\n\n")[0]
    rows = (
        [cell.strip() for cell in line.strip("|").split("|")] for line in table.splitlines()[2:]
    )
    return {
        key: re.sub(r"\[(.*?)\]\((.*?)\)", r"\1 (docs/\2)", row[-1])
        for row in rows
        for key in re.findall(r"`(\w+)`", row[0])
    }


class ForEditors(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def function_before_schema(self, schema: Any) -> Any:
        shape = super().function_before_schema(schema)
        if schema["function"]["function"] is OneOrMore.func:
            return {"anyOf": [shape, shape["items"]]}
        return shape

    def model_schema(self, schema: Any) -> Any:
        shape = super().model_schema(schema)
        shape.pop("description", None)  # A class's docstring speaks to its developers.
        for kind, table in TABLES.items():
            for key, hint in hints(*table).items() if issubclass(schema["cls"], kind) else ():
                shape["properties"].get(key, {})["description"] = hint
        if schema["cls"] is Json:
            shape["properties"]["schema"]["anyOf"].append({"type": "string"})  # A file's name.
        short = SHORT_FORMS.get(schema["cls"])
        return {"anyOf": [shape, short]} if short else shape


whole = {"$schema": ForEditors.schema_dialect} | Suite.model_json_schema(
    schema_generator=ForEditors
)
blocks = (f"{json.dumps(name)}: {json.dumps(block)}" for name, block in whole.pop("$defs").items())
print(json.dumps(whole)[:-1] + ',\n"$defs": {\n' + ",\n".join(blocks) + "\n}}")
