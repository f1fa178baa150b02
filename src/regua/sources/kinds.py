"""Every kind of source. To add one, write its class and name it here."""

from typing import Annotated

from regua.sources.file import FileSource

AnySource = Annotated[FileSource, "file"]
