"""Every kind of check. To add one, write its class and name it here."""

from typing import Annotated

from pydantic import Field

from regua.checks.code import Expr, Python
from regua.checks.json import Json
from regua.checks.number import Number
from regua.checks.text import Contains, Equals, Regex

AnyCheck = Annotated[
    Equals | Contains | Regex | Number | Json | Expr | Python, Field(discriminator="type")
]
