"""pydantic-evals on a plain function. It stores nothing, and Logfire is not installed."""

import work  # isort: skip

from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import EqualsExpected

cases = [Case(inputs=row["input"], expected_output=row["expected"]) for row in work.rows()]
dataset = Dataset(name="bench", cases=cases, evaluators=[EqualsExpected()])
report = dataset.evaluate_sync(lambda question: question.split()[0], progress=False)
passed = sum(case.assertions["EqualsExpected"].value for case in report.cases)
work.report("pydantic-evals", passed)
