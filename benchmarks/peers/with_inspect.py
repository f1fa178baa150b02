"""Inspect, writing its usual log and drawing no display."""

import work  # isort: skip

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import get_model
from inspect_ai.scorer import match

samples = [Sample(row["input"], target=row["expected"]) for row in work.rows()]
# Its `openai` provider may download a tokenizer; this one speaks the same protocol.
model = get_model(f"openai-api/bench/{work.MODEL}", base_url=f"{work.URL}/v1", api_key="unused")
[log] = inspect_ai.eval(
    inspect_ai.Task(samples, scorer=match("exact")),
    model=model,
    max_connections=work.AT_ONCE,
    display="none",
    ctl_server=False,
)
accuracy = log.results.scores[0].metrics["accuracy"].value
work.report("inspect-ai", round(accuracy * log.results.completed_samples))
