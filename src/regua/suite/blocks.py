"""The small blocks of suite.yaml."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, Field, model_validator

from regua.candidates.helpers import Embedder
from regua.settings import OneOrMore, Settings, Text, matching
from regua.values import digest
from regua.wording import percent

Event = Literal["gate", "drift", "failure"]
Stage = Literal["feedback", "dataset"]


class Budget(Settings):
    """The most that a suite may use in one UTC day, over all its runs."""

    usd: float | None = Field(None, ge=0)
    calls: int | None = Field(None, ge=0)

    @model_validator(mode="after")
    def _limits_something(self) -> Self:
        if self.usd is None and self.calls is None:
            raise ValueError("a budget needs usd or calls")
        return self


class Family(Settings):
    """Which text decides that two cases are near-duplicates, and how alike it must be."""

    field: Annotated[
        Text,
        AfterValidator(
            matching(
                r"input|context(\..+)?|metadata\..+",
                "use input, context, context.PATH or metadata.NAME",
            )
        ),
    ] = "input"
    threshold: float = Field(0.8, ge=0.3, le=1)
    embedding: Embedder | None = None
    similarity: float = Field(0.9, ge=0.5, le=1)

    def fingerprint(self) -> str:
        alike = self.embedding and [self.embedding.identity(), self.similarity]
        return digest(self.field, self.threshold, alike)


class Bar(Settings):
    """What a judge's calibration must show before it may decide a gate."""

    bar: float = Field(0.8, gt=0.5, le=1)
    min_labels: int = Field(20, ge=1)

    def shortfall(self, calibration: dict[str, Any]) -> str | None:
        """An answer on which the judge gave no verdict counts against it."""
        for kind, right, verb in (("good", "tp", "passes"), ("bad", "tn", "catches")):
            if (labels := calibration[f"n_{kind}"]) < self.min_labels:
                return f"it has {labels} labels of {kind} answers, and needs {self.min_labels}"
            if (rate := calibration[right] / labels) < self.bar:
                return f"it {verb} {percent(rate)} of {kind} answers, and needs {self.bar:.0%}"
        return None


class Expectation(Settings):
    """One of Great Expectations', written as it writes them in JSON."""

    type: Text
    kwargs: dict[str, Any] = {}
    on: Stage = "dataset"
    warn: bool = False


class Gate(Settings):
    margin: float | None = Field(None, ge=0, lt=1)
    floor: float | None = Field(None, gt=0, lt=1)
    k: int = Field(1, ge=1)
    """The floor is on pass^k."""
    pin: Text | None = None


class HeldoutBudget(Settings):
    looks: int = Field(5, ge=0)
    days: int = Field(30, ge=1, le=36_500)


class Notify(Settings):
    webhook: Text
    on: Annotated[list[Event], OneOrMore] = list(get_args(Event))
