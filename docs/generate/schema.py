"""The JSON Schema of suite.yaml, from the models that validate a suite."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from docs.generate.fields import descriptions
from regua.calls.base import Price
from regua.common.settings import OneOrMore
from regua.kinds.checks.base import Example
from regua.kinds.checks.json import Json
from regua.suite.model import Suite

SHORT_FORMS = {Example: {"type": ["string", "number", "boolean"]}, Price: {"const": 0}}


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
        for key, description in descriptions(schema["cls"]).items():
            shape["properties"][key]["description"] = description
        if schema["cls"] is Json:
            shape["properties"]["schema"]["anyOf"].append({"type": "string"})  # A file's name.
        short = SHORT_FORMS.get(schema["cls"])
        return {"anyOf": [shape, short]} if short else shape


def text() -> str:
    whole = {"$schema": ForEditors.schema_dialect}
    whole |= Suite.model_json_schema(schema_generator=ForEditors)
    lines = (f"{json.dumps(name)}: {json.dumps(one)}" for name, one in whole.pop("$defs").items())
    return json.dumps(whole)[:-1] + ',\n"$defs": {\n' + ",\n".join(lines) + "\n}}\n"
