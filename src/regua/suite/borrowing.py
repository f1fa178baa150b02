"""Models that a command names, set up like those that the suite has."""

import re
from typing import Any

from regua.candidates.helpers import Helper
from regua.candidates.model import ModelCandidate
from regua.checks.judge import Judge
from regua.errors import InputError
from regua.suite.model import Suite


def with_model(suite: Suite, model: str) -> Suite:
    """The suite and one more candidate: the model, set up like the suite's own."""
    if model in suite.candidates:
        return suite
    if re.search(r"[|,\[\]\s]", model) or not model:
        raise InputError(f'"{model}" is not the name of a model.')
    ordered = [suite.candidates.get(suite.baseline or ""), *suite.candidates.values()]
    like = next((other for other in ordered if isinstance(other, ModelCandidate)), None)
    settings: dict[str, Any] = {"prompt": suite.model_prompt}
    if like:
        # One provider's address and key must not be sent to another.
        elsewhere = like.model.split("/")[0] != model.split("/")[0]
        left = {"price", *(["api_base", "api_key"] if elsewhere else [])}
        left |= {"prompt_file", "messages"} if suite.model_prompt else set()
        own = {key: getattr(like, key) for key in like.model_fields_set - left}
        settings = own | (settings if suite.model_prompt else {})
    added = ModelCandidate.model_validate(settings | {"model": model})
    return suite.changed(candidates={**suite.candidates, model: added})


def helper_named(suite: Suite, name: str | None, flag: str) -> Helper:
    """A judge check's model, a model candidate's, or any model. By default, the first judge."""
    judges = {
        n: check.judge[0] for n, check in suite.declared_checks.items() if isinstance(check, Judge)
    }
    if (name := name or next(iter(judges), None)) is None:
        raise InputError(f"{suite.name} has no judge. Name a model with {flag}.")
    if name in judges:
        return judges[name]
    if not isinstance(model := with_model(suite, name).candidate(name), ModelCandidate):
        raise InputError(f"{name} is not a model. Name one with {flag}.")
    # A candidate's params suit its own task: a few tokens, say, or tools.
    shared = (model.model_fields_set & Helper.model_fields.keys()) - {"params"}
    return Helper.model_validate({key: getattr(model, key) for key in shared})
