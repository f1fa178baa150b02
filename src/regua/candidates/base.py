"""What every kind of candidate shares."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, Field, model_validator

from regua.files.rows import dig
from regua.settings import Settings, Text, matching


@dataclass(frozen=True, slots=True)
class Case:
    """All that a candidate may see. The label is not here."""

    input: Any
    context: Any
    metadata: dict[str, str | None]

    def values(self) -> dict[str, Any]:
        return {"input": self.input, "context": self.context, "metadata": self.metadata}

    def at(self, path: str) -> Any:
        return dig(self.values(), path)


CasePath = Annotated[
    Text,
    AfterValidator(
        matching(r"context(\..+)?|metadata\..+", "use context, context.PATH or metadata.NAME")
    ),
]


@dataclass(frozen=True, slots=True)
class Turn:
    """The request for one step of a trial that has several."""

    case: Case
    """Its input is what the user last said."""
    messages: list[Any]
    trial_id: str
    tools: Any
    """For a model, their schemas; for Python, the environment."""


@dataclass(slots=True)
class Answer:
    """What one call gave back. `regua.replies` reads its output into the text that is graded."""

    output: str | None
    """The reply as it came, or None if it held no text at all."""
    context: Any = None
    transcript: Any = None
    outcome: Any = None
    finish_reason: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    first_chunk_ms: float | None = None
    is_text: bool = True
    """False for an encoded vector, in which redaction could only do harm."""


class CallError(Exception):
    """This call gave no answer, and sending it again now would not help.

    Its message quotes a server in full. It is cut only once it has been scrubbed and redacted.
    """

    def __init__(self, message: str, *, may_be_billed: bool = False, advice: str = "") -> None:
        super().__init__(message)
        self.advice = advice
        """Why to stop, if call after call ends like this. It quotes nothing that a server said."""
        self.may_be_billed = may_be_billed
        """Whether the work may have been done: the request was sent, and was not turned away."""
        self.cost_usd: float | None = None
        """What the reply said that it cost, if it did."""


class TransientError(CallError):
    """The same call may succeed later."""

    def __init__(
        self,
        message: str,
        retry_after: float | None = None,
        *,
        may_be_billed: bool = False,
        advice: str = "",
    ) -> None:
        super().__init__(message, may_be_billed=may_be_billed, advice=advice)
        self.retry_after = retry_after


class RateLimitError(TransientError):
    """The server wants fewer calls."""


class ResendError(CallError):
    """The request will be worded differently if it is sent again."""


class BadRequestError(CallError):
    """The server does not accept this request as it is."""


class RefusedError(CallError):
    """No call will succeed until a person acts."""

    def __init__(self, message: str, advice: str, *, certain: bool = True) -> None:
        super().__init__(message, advice=advice)
        # A 403 may be about one case's content, so it only stops a candidate that never answered.
        self.certain = certain


class Price(Settings):
    """Dollars for a million `input` and `output` tokens, and for each `call`."""

    input: float | None = Field(None, ge=0)
    output: float | None = Field(None, ge=0)
    call: float | None = Field(None, ge=0)

    @model_validator(mode="before")
    @classmethod
    def _zero_is_free(cls, data: Any) -> Any:
        if isinstance(data, int | float) and data != 0:
            raise ValueError("write {input: …, output: …} a million tokens, or {call: …}, or 0")
        return {"call": 0} if data == 0 else data

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.input is None) != (self.output is None) or self.input is self.call is None:
            raise ValueError("a price needs both input and output, or call")
        return self

    @property
    def is_flat(self) -> bool:
        return not (self.input or self.output)

    def of(self, input_tokens: int | None, output_tokens: int | None) -> float | None:
        if self.is_flat:
            return self.call or 0.0
        if input_tokens is None or output_tokens is None:
            return None
        tokens = input_tokens * (self.input or 0) + output_tokens * (self.output or 0)
        return (self.call or 0) + tokens / 1e6


class Candidate(Settings, ABC):
    @property
    def is_versioned(self) -> bool:
        """Whether an unchanged fingerprint shows that it is unchanged."""
        return True

    @abstractmethod
    def fingerprint(self) -> str:
        """A hash of everything that we know to decide its answers."""

    def prepare(self) -> None:
        """Raises InputError for whatever would fail every call: an unset variable, a bad import."""
        self.fingerprint()

    def schedule_problem(self, has_budget: bool) -> str | None:
        """Why it must not run unattended."""
        return None


Send = Callable[[Any], Awaitable[Answer]]


class LiveCandidate(Candidate):
    """One that is called, and so takes time and perhaps money."""

    concurrency: int = Field(8, ge=1, le=1024)
    rpm: float | None = Field(None, gt=0)
    timeout: float = Field(120, gt=0)
    retries: int = Field(2, ge=0, le=20)
    price: Price | None = None

    acts_here: ClassVar[bool] = True
    """Whether it works in the environment that we build, and not in one of its own."""
    needs_price: ClassVar[bool] = False
    """Whether a budget in dollars refuses to start it unpriced."""

    @abstractmethod
    def identity(self) -> Any:
        """Whatever decides an answer besides the request. It is hashed, and never shown."""

    @abstractmethod
    def request(self, case: Case) -> Any:
        """What will be sent for this case, as JSON values."""

    @abstractmethod
    def connect(self) -> AbstractAsyncContextManager[Send]:
        """Gives a function that sends one request once, and raises CallError if that fails."""

    async def get_ready(self) -> None:
        """What must happen before a call, and is no part of its time or its cost."""

    def address(self) -> Any:
        """Who is called. It is hashed, as the identity is."""
        return self.identity()

    def known_price(self) -> Price | None:
        return self.price

    @property
    def may_report_cost(self) -> bool:
        """Whether a reply could say what it cost."""
        return True

    def secrets(self) -> list[str]:
        return []

    def likely_output_tokens(self) -> int:
        return 200
