"""The kinds of environment. Each builds, from a case, something that has tools and a state."""

import inspect
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated, Any

from pydantic import Field, Tag

from regua.common.errors import InputError, ToolError, describe
from regua.common.isolation import child
from regua.common.isolation.files import file_digest
from regua.common.isolation.parent import Host
from regua.common.settings import ExistingFile, Settings, Text, one_of_keys
from regua.common.usercode import FunctionReference, Module, ModuleReference
from regua.common.values import as_text, digest
from regua.files.database import load_sqlite
from regua.kinds.candidates.base import Case, CasePath
from regua.kinds.environments.tools import Tool, tool_of

_NOT_TOOLS = ("outcome", "close")


@dataclass(frozen=True)
class Built:
    call: Callable[[str, dict[str, Any]], Any]
    outcome: Callable[[], Any]
    close: Callable[[], Any]


@dataclass(frozen=True)
class Offered:
    """A tool, as the parent process knows it."""

    schema: dict[str, Any]
    parameters: list[str]


class Environment(Settings, ABC):
    """What an agent acts in. Only a child process calls `build` and `find_tools`."""

    state: CasePath | None = None
    """Where a case holds its starting state. A case without one waits for review."""
    solution: Text = "expected.solution"
    """Where a case holds its reference solution, which `regua prove` plays."""
    timeout: float = Field(60, gt=0)
    """Seconds for any one call into the environment."""

    @abstractmethod
    def build(self, case: Case) -> Built: ...

    @abstractmethod
    def find_tools(self) -> dict[str, Tool]: ...

    @abstractmethod
    def fingerprint(self) -> str: ...

    @property
    @abstractmethod
    def code(self) -> Module: ...

    @cached_property
    def host(self) -> Host:
        return self.code.host("environment", version=[self.fingerprint(), self.timeout])

    @cached_property
    def offered(self) -> dict[str, Offered]:
        """Reading this loads the suite's code."""
        offered: dict[str, Offered] = self.host.call(_offer, self.changed())
        return offered


def _offer(environment: Environment) -> dict[str, Offered]:
    try:
        tools = environment.find_tools()
        offered = {n: Offered(tool.schema(n), tool.parameters) for n, tool in tools.items()}
    except (TypeError, NameError, RuntimeError) as error:
        raise InputError(f"its tools cannot be offered: {describe(error)}.") from None
    if not offered:
        raise InputError("it has no tools.")
    return offered


class PythonEnvironment(Environment):
    """A class that takes the case. Its public methods are the tools, but for outcome and close."""

    python: FunctionReference
    """A class that takes the case, as `file.py:Class`. Its public methods are the tools."""
    state: CasePath | None = "context"

    def build(self, case: Case) -> Built:
        own = self._class(case)
        close = getattr(own, "close", lambda: None)
        return Built(lambda name, values: getattr(own, name)(**values), own.outcome, close)

    def find_tools(self) -> dict[str, Tool]:
        if not (inspect.isclass(self._class) and callable(getattr(self._class, "outcome", None))):
            raise InputError(f"{self.python} must be a class with a method outcome().")
        return {
            name: tool_of(
                method,
                0 if isinstance(inspect.getattr_static(self._class, name), staticmethod) else 1,
            )
            for name, method in inspect.getmembers(self._class, inspect.isfunction)
            if not name.startswith("_") and name not in _NOT_TOOLS
        }

    def fingerprint(self) -> str:
        return digest(str(self.python), self.python.hashes())

    @property
    def code(self) -> Module:
        return self.python

    @cached_property
    def _class(self) -> Any:
        return child.function(self.python.name)


class SqliteEnvironment(Environment):
    """A copy of a database in memory. A tool is a function that takes it first."""

    sqlite: ExistingFile
    """A SQL script or a SQLite file, which is copied into memory for each trial."""
    tools: ModuleReference
    """A Python file. Each public function is a tool, and takes the database first."""
    outcome: dict[Text, Text] = {}
    """Queries by name, whose rows are the outcome. By default, every table."""

    def build(self, case: Case) -> Built:
        database = sqlite3.connect(":memory:", check_same_thread=False)
        database.deserialize(self._seed)
        database.row_factory = lambda cursor, row: dict(
            zip((c[0] for c in cursor.description), row, strict=True)
        )
        database.execute("PRAGMA foreign_keys = on")
        with database:
            database.execute("BEGIN")
            database.execute("PRAGMA defer_foreign_keys = on")
            for table, rows in (case.at(self.state) if self.state else {}).items():
                for row in rows if isinstance(rows, list) else [rows]:
                    names, marks = ", ".join(map(_quoted, row)), ", ".join("?" * len(row))
                    values = [as_text(v) if isinstance(v, list | dict) else v for v in row.values()]
                    database.execute(
                        f"REPLACE INTO {_quoted(table)} ({names}) VALUES ({marks})", values
                    )
        return Built(
            partial(self._call, database), partial(self._outcome, database), database.close
        )

    def find_tools(self) -> dict[str, Tool]:
        _ = self._seed
        for name, function in self._functions.items():
            if inspect.iscoroutinefunction(function) or not inspect.signature(function).parameters:
                raise InputError(
                    f"tool {name} must be a plain function that takes the database first."
                )
        return {name: tool_of(function, 1) for name, function in self._functions.items()}

    def fingerprint(self) -> str:
        return digest([file_digest(self.sqlite), *self.tools.hashes()], self.state, self.outcome)

    @property
    def code(self) -> Module:
        return self.tools

    def _call(self, database: sqlite3.Connection, name: str, values: dict[str, Any]) -> Any:
        """A call that is refused changes nothing."""
        try:
            with database:
                return self._functions[name](database, **values)
        except (sqlite3.IntegrityError, OverflowError) as error:
            raise ToolError(str(error)) from None

    def _outcome(self, database: sqlite3.Connection) -> dict[str, Any]:
        listed = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite_%'"
        tables = (row["name"] for row in database.execute(listed).fetchall())
        queries = self.outcome or {name: f"SELECT * FROM {_quoted(name)}" for name in tables}
        return {name: database.execute(query).fetchall() for name, query in queries.items()}

    @cached_property
    def _seed(self) -> bytes:
        with closing(load_sqlite(self.sqlite)) as database:
            if not database.execute("SELECT * FROM sqlite_schema").fetchone():
                raise InputError(f"{self.sqlite.name} has no tables.")
            image = bytearray(database.serialize())
        image[18:20] = b"\x01\x01"  # A database in memory cannot be in WAL mode.
        return bytes(image)

    @cached_property
    def _functions(self) -> dict[str, Callable[..., Any]]:
        module = child.module()
        return {
            name: function
            for name, function in inspect.getmembers(module, inspect.isfunction)
            if not name.startswith("_") and function.__module__ == module.__name__
        }


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


AnyEnvironment = Annotated[
    Annotated[PythonEnvironment, Tag("python")] | Annotated[SqliteEnvironment, Tag("sqlite")],
    one_of_keys("an environment", "python", "sqlite"),
]
