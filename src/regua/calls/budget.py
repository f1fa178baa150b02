"""A suite's budget, and all else that a call needs to know of the suite that pays for it."""

from typing import Any, Protocol, Self

from pydantic import Field, model_validator

from regua.common.settings import Settings


class Budget(Settings):
    """The most that a suite may use in one UTC day, over all its runs."""

    usd: float | None = Field(None, ge=0)
    """Dollars. Every request that may have been billed counts."""
    calls: int | None = Field(None, ge=0)
    """Requests, including retries and calls to Python candidates."""

    @model_validator(mode="after")
    def _limits_something(self) -> Self:
        if self.usd is None and self.calls is None:
            raise ValueError("a budget needs usd or calls")
        return self


class Payer(Protocol):
    """The suite on whose behalf a call is made."""

    @property
    def name(self) -> str: ...

    @property
    def budget(self) -> Budget | None: ...

    def redacted(self, value: Any) -> Any:
        """The value as it may be stored."""

    def unpriced_warning(self, name: str) -> list[str]:
        """What to say, if anything, when the calls to `name` turn out to have no known cost."""
