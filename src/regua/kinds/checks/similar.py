"""How near the answer is to a value, by their embeddings."""

from contextlib import suppress
from functools import cached_property
from typing import Literal

from pydantic import Field

from regua.calls.base import Endpoint
from regua.calls.helpers import Embedder, unit_vector
from regua.calls.questions import Ask, NoReplyError, Question
from regua.common.settings import Text
from regua.common.templates import TRIAL_NAMES, Template
from regua.kinds.checks.base import CallingCheck, CheckError, Finding, Trial, UnusableAnswerError
from regua.kinds.checks.text import TextCheck

_ROUNDING = 1e-6


class Similar(TextCheck, CallingCheck):
    type: Literal["similar"]
    """Passes if the answer's embedding is close to that of `value`."""
    value: Text
    """A template for the text to compare with."""
    embedding: Embedder
    """The embedding model."""
    threshold: float = Field(0.8, gt=0, le=1)
    """The cosine that passes."""

    @property
    def reads(self) -> frozenset[str]:
        return self._template.reads

    @property
    def models(self) -> list[Endpoint]:
        return [self.embedding]

    def consult(self, trial: Trial, ask: Ask) -> Finding:
        wanted, text = self._template.render(trial.strict_values()), self.text(trial)
        if not wanted.strip():
            raise CheckError("the value is empty")
        if not text.strip():
            raise UnusableAnswerError("the answer is empty")
        questions = [Question(self.embedding, self.cased(each)) for each in (wanted, text)]
        with suppress(NoReplyError):  # So that both are asked in one round.
            ask(questions[1])
        one, other = (unit_vector(ask(question)) for question in questions)
        cosine = float(one @ other)
        reason = f"its similarity is {cosine:.3f}, against {self.threshold:g}"
        return Finding(cosine >= self.threshold - _ROUNDING, reason, min(max(cosine, 0), 1))

    @cached_property
    def _template(self) -> Template:
        return Template(self.value, TRIAL_NAMES)
