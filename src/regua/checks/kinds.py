"""Every kind of check. To add one, write its class and name it here."""

from typing import Annotated

from pydantic import Field

from regua.checks.agent import Outcome, Steps, ToolCalled
from regua.checks.code import Expr, Python
from regua.checks.composite import Composite, Todo
from regua.checks.grounded import Grounded
from regua.checks.json import Json
from regua.checks.judge import Judge
from regua.checks.language import Language
from regua.checks.number import Number
from regua.checks.similar import Similar
from regua.checks.sql import Sql
from regua.checks.text import Contains, Equals, Regex

AnyCheck = Annotated[
    Equals
    | Contains
    | Regex
    | Number
    | Json
    | Expr
    | Python
    | Grounded
    | Sql
    | Language
    | Similar
    | Judge
    | Outcome
    | ToolCalled
    | Steps
    | Composite
    | Todo,
    Field(discriminator="type"),
]
Composite.model_rebuild()
