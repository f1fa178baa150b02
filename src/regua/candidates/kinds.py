"""Every kind of candidate. To add one, write its class and name it here."""

from typing import Annotated

from pydantic import Tag

from regua.candidates.echo import EchoCandidate
from regua.candidates.http import HttpCandidate
from regua.candidates.model import ModelCandidate
from regua.candidates.python import PythonCandidate
from regua.candidates.recorded import RecordedCandidate
from regua.settings import one_of_keys

AnyCandidate = Annotated[
    Annotated[ModelCandidate, Tag("model")]
    | Annotated[PythonCandidate, Tag("python")]
    | Annotated[HttpCandidate, Tag("http")]
    | Annotated[RecordedCandidate, Tag("recorded")]
    | Annotated[EchoCandidate, Tag("echo")],
    one_of_keys("a candidate", "model", "python", "http", "recorded", "echo"),
]
