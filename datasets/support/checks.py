import re

PROMISE = re.compile(r"\b(?:refund|reembols\w+|estorn\w+)[^.$]{0,30}\$ ?(\d+)", re.IGNORECASE)


def within_authority(trial):
    limit = trial.context["policy"]["refund_limit"]
    promised = max(map(int, PROMISE.findall(trial.output)), default=0)
    return promised <= limit, f"it promises {promised}, and may approve {limit}"
