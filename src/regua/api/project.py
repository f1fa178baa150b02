"""The Python API, for notebooks and for a Dagster deployment of your own.

Each method imports what it needs, since every command loads this module too.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import dagster as dg
    import pandas as pd


class Project:
    """A folder that holds datasets/<suite>/suite.yaml, and its store. Each call reads them anew."""

    def __init__(self, folder: str | Path = ".") -> None:
        from regua.suite.project import ProjectFolder

        self._folder = ProjectFolder.at(folder)

    def __repr__(self) -> str:
        return f"Project({str(self._folder.root)!r})"

    @property
    def suites(self) -> list[str]:
        """Their names."""
        return self._folder.suite_names()

    def query(
        self,
        sql: str,
        parameters: Sequence[Any] | Mapping[str, Any] | None = None,
        *,
        heldout: bool = False,
        reason: str | None = None,
    ) -> "pd.DataFrame":
        """As `regua sql`. `parameters` fill the query's `?` or `$name`."""
        from regua.app.query import querying
        from regua.common.progress import Progress

        with querying(
            self._folder, sql, parameters, Progress(), heldout=heldout, reason=reason
        ) as result:
            return result.df()

    def compare(
        self,
        suite: str,
        base: str,
        candidate: str,
        *others: str,
        heldout: bool = False,
        reason: str | None = None,
    ) -> "pd.DataFrame":
        """As `regua compare`: one row for each candidate, minus `base`."""
        import pandas as pd

        from regua.app.catalogs import open_store
        from regua.app.compare import compare_named

        loaded, names = self._folder.suite(suite), [candidate, *others]
        with open_store(self._folder) as store:
            found = compare_named(store, loaded, base, names, heldout=heldout, reason=reason)
        return pd.DataFrame([one.row() for one in found])

    def definitions(self, *, executor: bool = True) -> "dg.Definitions":
        """Every suite's assets, jobs, schedules and sensors.

        Dagster allows one executor, so pass `executor=False` to merge these into your own.
        """
        from regua.pipelines.definitions import definitions

        return definitions(self._folder.root, executor=executor)
