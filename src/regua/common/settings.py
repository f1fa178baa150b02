"""The base of every block in suite.yaml, and the value types that blocks share."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Self, cast

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    ValidationInfo,
    model_validator,
)
from pydantic_core import PydanticCustomError

from regua.common.errors import suggest
from regua.common.values import as_text


class Settings(BaseModel):
    """A block of suite.yaml. It is frozen, and refuses a key that it does not know."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, protected_namespaces=(), defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        if isinstance(data, dict):
            known = {field.alias or name for name, field in cls.model_fields.items()}
            for key in data:
                if key not in known:
                    raise at_key(key, f'unknown key "{key}". {suggest(str(key), known)}')
        return data

    def changed(self, **values: Any) -> Self:
        """A copy with other values. Unlike `model_copy`, it keeps nothing cached from the old."""
        current = {name: getattr(self, name) for name in self.model_fields_set}
        copy = self.model_construct(**current | values)
        copy.__pydantic_private__ = self.__pydantic_private__
        return cast(Self, copy)


def at_key(key: str | tuple[str | int, ...], message: str) -> PydanticCustomError:
    """An error to be reported at the line of a key inside the block being validated."""
    path = key if isinstance(key, tuple) else (key,)
    return PydanticCustomError("at_key", "{message}", {"path": path, "message": message})


def one_of_keys(what: str, *keys: str) -> Discriminator:
    """Tells the kinds of a union apart by which one of these keys a block has."""

    def kind(block: Any) -> str | None:
        present = [key for key in keys if isinstance(block, dict) and key in block]
        return present[0] if len(present) == 1 else None

    return Discriminator(
        kind,
        custom_error_type="kind",
        custom_error_message=f"{what} needs exactly one of these keys: {', '.join(keys)}",
    )


def folder_of(info: ValidationInfo) -> Path:
    """The folder of the suite being validated. Paths in suite.yaml are relative to it."""
    folder: Path = (info.context or {}).get("folder", Path())
    return folder


def _existing_file(path: Path, info: ValidationInfo) -> Path:
    full = folder_of(info) / path
    if not full.is_file():
        raise ValueError(f'there is no file "{path}" in {folder_of(info)}')
    return full


def scalar_as_text(value: Any) -> Any:
    return value if value is None or isinstance(value, list | dict) else as_text(value)


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def matching(pattern: str, advice: str) -> Callable[[str], str]:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f'"{text}" will not do: {advice}')
        return text

    return check


Text = Annotated[str, BeforeValidator(scalar_as_text, json_schema_input_type=str | float | bool)]
OneOrMore = BeforeValidator(_as_list)
ExistingFile = Annotated[Path, AfterValidator(_existing_file)]
# Dagster forbids | , [ ] in a partition key.
Name = Annotated[
    Text, AfterValidator(matching(r"\w[\w./:@+-]{0,119}", "use letters, digits and _ . / : @ + -"))
]


@contextmanager
def reported_at(*key: str | int) -> Iterator[None]:
    """A ValueError in the block is reported at this key's line."""
    try:
        yield
    except PydanticCustomError:
        raise
    except ValueError as error:
        raise at_key(key, str(error)) from None
