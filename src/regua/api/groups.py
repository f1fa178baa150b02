"""`project.dataset`, `project.experiment` and `project.review`: the commands of those names."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from regua.api.base import Commands, names
from regua.api.results import Summary, frame

if TYPE_CHECKING:
    import pandas as pd


class Datasets(Commands):
    def list(self, suite: str | None = None) -> "pd.DataFrame":
        from regua.app.datasets import list_versions

        with self._store() as store:
            return frame(list_versions(store, suite and self._folder.suite(suite).name))

    def diff(
        self,
        suite: str,
        old: str | None = None,
        new: str | None = None,
        *,
        heldout: bool = False,
        reason: str | None = None,
    ) -> Summary:
        from regua.app.datasets import diff

        with self._suite(suite) as opened:
            changes = diff(*opened, old, new, heldout=heldout, reason=reason)
        return Summary(vars(changes) | changes.counts())

    def export(
        self,
        suite: str,
        output: str | Path,
        *,
        dataset_version: str | None = None,
        heldout: bool = False,
        reason: str | None = None,
    ) -> Summary:
        """The file's ending decides its format."""
        from regua.app.datasets import export

        path, look = Path(output), dict[str, Any](heldout=heldout, reason=reason)
        with self._suite(suite) as opened:
            format = path.suffix[1:].lower()
            version, n = export(*opened, dataset_version, format, lambda: path.open("wb"), **look)
        return Summary({"dataset_version": version, "n_cases": n})

    def label(
        self,
        suite: str,
        case_id: str,
        *,
        expected: str | None = None,
        failure_mode: str | None = None,
    ) -> None:
        from regua.app.datasets import label

        with self._suite(suite) as opened:
            if obstacle := label(*opened, case_id, expected, failure_mode):
                self._progress().note(f"Recorded your label for {case_id}, but {obstacle}.")

    def retire(self, suite: str, *case_ids: str, reason: str, undo: bool = False) -> None:
        from regua.app.datasets import retire

        with self._suite(suite) as opened:
            retire(*opened, names(case_ids), reason, undo=undo)

    def purge(
        self,
        suite: str,
        *,
        reason: str,
        user: str | Iterable[str] = (),
        id: str | Iterable[str] = (),
        case: str | Iterable[str] = (),
        containing: str | Iterable[str] = (),
        dry_run: bool = False,
    ) -> Summary:
        from regua.app.purge import Person, purge_person

        person = Person(names(user), names(id), names(case), names(containing))
        with self._suite(suite) as opened:
            return Summary(
                vars(purge_person(*opened, person, reason, self._progress(), dry_run=dry_run))
            )

    def draft(
        self,
        suite: str,
        *,
        model: str | None = None,
        failure_mode: str | None = None,
        count: int = 10,
    ) -> Summary:
        from regua.app.drafts import draft

        with self._suite(suite) as opened:
            return Summary(vars(draft(*opened, model, failure_mode, count, self._progress())))

    def paraphrase(self, suite: str, *, model: str | None = None, count: int = 10) -> Summary:
        from regua.app.drafts import paraphrase

        with self._suite(suite) as opened:
            return Summary(vars(paraphrase(*opened, model, count, self._progress())))


class Experiments(Commands):
    def add(
        self, suite: str, name: str, *, hypothesis: str, candidate: str, baseline: str | None = None
    ) -> Summary:
        from regua.app.experiments import add

        with self._suite(suite) as opened:
            return Summary(add(*opened, name, hypothesis, candidate, baseline, self._progress()))

    def measure(self, suite: str, name: str, *, reason: str | None = None) -> Summary:
        from regua.app.experiments import measure

        with self._suite(suite) as opened:
            return Summary(measure(*opened, name, reason, self._progress()))

    def keep(self, suite: str, name: str, *, reason: str) -> Summary:
        return self._close(suite, name, True, reason)

    def kill(self, suite: str, name: str, *, reason: str) -> Summary:
        return self._close(suite, name, False, reason)

    def live(self, suite: str, name: str, file: str | Path) -> Summary:
        from regua.app.experiments import attach_live_result

        with self._suite(suite) as opened:
            return Summary(attach_live_result(*opened, name, Path(file)))

    def show(self, suite: str, name: str) -> Summary:
        from regua.app.experiments import find_entry

        with self._suite(suite) as (store, _):
            return Summary(find_entry(store, suite, name))

    def list(self, suite: str | None = None) -> "pd.DataFrame":
        from regua.app.experiments import entries

        with self._store() as store:
            return frame(entries(store, suite and self._folder.suite(suite).name))

    def _close(self, suite: str, name: str, keep: bool, reason: str) -> Summary:
        from regua.app.experiments import close

        with self._suite(suite) as (store, _):
            return Summary(close(store, suite, name, keep=keep, reason=reason))


class Reviews(Commands):
    def export(self, suite: str, output: str | Path = "review.xlsx", *, limit: int = 200) -> int:
        """Returns how many rows it wrote."""
        from regua.app.workbook import export_workbook

        with self._suite(suite) as opened:
            return export_workbook(*opened, Path(output), limit)

    def import_(self, suite: str, file: str | Path) -> Summary:
        from regua.app.workbook import import_reviews

        with self._suite(suite) as opened:
            done = import_reviews(*opened, Path(file))
        return Summary({name: getattr(done, name) for name in ("recorded", "repeated", "blank")})
