"""Which language the answer is in."""

import re
from functools import cache
from typing import Annotated, Any, Literal, Self

from pydantic import model_validator

from regua.common.settings import OneOrMore, Text
from regua.common.templates import TRIAL_NAMES, MissingDataError, Template
from regua.common.values import user_words
from regua.kinds.checks.base import CheckError, Finding, Trial, UnusableAnswerError, shown
from regua.kinds.checks.text import TextCheck

# With all 140 that the model knows, short Portuguese is as often taken for Galician.
_COMMON = "ar bn cs da de el en es fa fi fr he hi hu id it ja ko nl pl pt ro ru sv th tr uk vi zh"
_NAMES = {"english": "en", "portuguese": "pt", "spanish": "es", "french": "fr", "german": "de"}
_NOT_WORDS = re.compile(r"https?://\S+|<\w+_[a-z]{8}>|\S*[\d@]\S*")
_CLEARLY = 3
_MAX_CHARS = 5000


class Language(TextCheck):
    """With no `value`, the language is the user's."""

    type: Literal["language"]
    """Passes if the answer is in the right language."""
    value: Text | None = None
    """A template for the language's code. By default, it is the user's language."""
    among: Annotated[list[Text], OneOrMore] = []
    """The languages to choose from. By default there are 28 common ones, and short texts need
    fewer."""

    @property
    def reads(self) -> frozenset[str]:
        return Template(self.value, TRIAL_NAMES).reads

    def examine(self, trial: Trial) -> Finding:
        wanted, text = self._wanted(trial), self.text(trial)
        if not any(character.isalpha() for character in text):
            raise UnusableAnswerError(f"there are no words in {shown(text)}")
        likely = _likely(text, self._languages(wanted))
        if wanted not in likely:
            return Finding(False, f"it is in {' or '.join(likely[:2])}, not {wanted}")
        if len(likely) > 1:
            raise CheckError(f"{shown(text)} is too short to tell its language; set among")
        return Finding(True, f"it is in {wanted}")

    def _wanted(self, trial: Trial) -> str:
        if self.value:
            return _code(Template(self.value, TRIAL_NAMES).render(trial.strict_values()))
        if len(likely := _likely(user_words(trial.input), self._languages())) > 1:
            raise MissingDataError(
                "the input is too short to tell its language; set among or value"
            )
        return likely[0]

    def _languages(self, *more: str) -> frozenset[str]:
        return frozenset([*map(_code, self.among or _COMMON.split()), *more])

    @model_validator(mode="after")
    def _names_languages(self) -> Self:
        if len(self.among) == 1:
            raise ValueError("among needs two languages or more")
        self._languages(*([_code(self.value)] if self.value and not self.reads else []))
        return self


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def _code(name: str) -> str:
    """pt, PT, pt-BR and Portuguese are one."""
    code = _NAMES.get(name.strip().lower()) or re.split("[-_]", name.strip().lower())[0]
    if code not in _COMMON.split() and code not in _identifier().labels:
        raise ValueError(f'"{name}" is not a language code that we know, such as en or pt')
    return code


def _likely(text: str, languages: frozenset[str]) -> list[str]:
    """The likeliest language, and any that are not clearly less likely."""
    words = _NOT_WORDS.sub(" ", text[:_MAX_CHARS]).lower()
    ranked = [(code, chance) for code, chance in _identifier().rank(words) if code in languages]
    return [code for code, chance in ranked if chance * _CLEARLY >= ranked[0][1]]
