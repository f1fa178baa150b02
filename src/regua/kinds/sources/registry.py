"""Every kind of source. To add one, write its class and name it here."""

from typing import Annotated

from pydantic import Tag

from regua.common.settings import one_of_keys
from regua.kinds.sources.file import FileSource
from regua.kinds.sources.langfuse import LangfuseSource
from regua.kinds.sources.python import PythonSource
from regua.kinds.sources.sql import SqlSource

AnySource = Annotated[
    Annotated[FileSource, Tag("file")]
    | Annotated[SqlSource, Tag("sql")]
    | Annotated[LangfuseSource, Tag("langfuse")]
    | Annotated[PythonSource, Tag("python")],
    one_of_keys("a source", "file", "sql", "langfuse", "python"),
]
