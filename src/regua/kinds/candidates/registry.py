"""Every kind of candidate. To add one, write its class and name it here."""

from typing import Annotated

from pydantic import Tag

from regua.common.settings import one_of_keys
from regua.kinds.candidates.echo import EchoCandidate
from regua.kinds.candidates.http import HttpCandidate
from regua.kinds.candidates.model import ModelCandidate
from regua.kinds.candidates.python import PythonCandidate
from regua.kinds.candidates.recorded import RecordedCandidate

AnyCandidate = Annotated[
    Annotated[ModelCandidate, Tag("model")]
    | Annotated[PythonCandidate, Tag("python")]
    | Annotated[HttpCandidate, Tag("http")]
    | Annotated[RecordedCandidate, Tag("recorded")]
    | Annotated[EchoCandidate, Tag("echo")],
    one_of_keys("a candidate", "model", "python", "http", "recorded", "echo"),
]
