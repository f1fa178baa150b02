"""Every kind of check. To add one, write its class and name it here."""

from typing import Annotated

from pydantic import Field

from regua.kinds.checks.agent import Outcome, Steps, ToolCalled
from regua.kinds.checks.code import Expr, Python
from regua.kinds.checks.composite import Composite, Todo
from regua.kinds.checks.grounded import Grounded
from regua.kinds.checks.json import Json
from regua.kinds.checks.judge import Judge
from regua.kinds.checks.language import Language
from regua.kinds.checks.number import Number
from regua.kinds.checks.similar import Similar
from regua.kinds.checks.sql import Sql
from regua.kinds.checks.text import Contains, Equals, Regex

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
