"""Every kind of metric. To add one, write its class and name it here."""

from typing import Annotated

from pydantic import Field

from regua.kinds.metrics.judge import ScaledJudge
from regua.kinds.metrics.labelled import Classification, FieldsMetric
from regua.kinds.metrics.numbers import ExprMetric, PythonMetric
from regua.kinds.metrics.retrieval import Retrieval

AnyMetric = Annotated[
    ExprMetric | PythonMetric | ScaledJudge | Classification | FieldsMetric | Retrieval,
    Field(discriminator="type"),
]
