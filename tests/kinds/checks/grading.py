from pydantic import TypeAdapter

from regua.kinds.checks.base import Trial
from regua.kinds.checks.registry import AnyCheck

NOT = {"not": True}
check_of = TypeAdapter(AnyCheck).validate_python


def grade(output, expected=None, context=None, **settings):
    return check_of(settings).grade(Trial("question", context, {"tier": None}, expected, output))


def status(*arguments, **settings):
    verdict = grade(*arguments, **settings)
    return verdict and verdict.status
