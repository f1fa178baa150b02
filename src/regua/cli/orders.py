"""Carries out a run or a backfill for one suite or all, and decides the exit code."""

from dataclasses import replace

from regua.cli import summary
from regua.cli.output import TerminalProgress, print_json, warn
from regua.decide.notify import report_failure
from regua.errors import Exit, InputError, ReguaError, suggest
from regua.pipelines.order import Order, Receipt, execute, rehearse
from regua.progress import Progress
from regua.store.store import Store
from regua.suite.model import Suite
from regua.suite.project import ProjectFolder

_WORST_FIRST = (Exit.OTHER, Exit.BAD_INPUT, Exit.INCOMPLETE)


def carry_out(
    project: ProjectFolder, name: str | None, order: Order, dry_run: bool, as_json: bool
) -> Exit:
    suites, broken = ([project.suite(name)], {}) if name else project.suites()
    if order.dataset_version is not None and len(suites) + len(broken) > 1:
        raise InputError("Name the suite that --dataset-version belongs to.")
    for error in broken.values():
        warn(str(error), "red")
    store, progress = Store(project.store_location), TerminalProgress()
    receipts = [Receipt(name, errors=[error]) for name, error in broken.items()]
    for suite, own_order in _orders(suites, order):
        receipts.append(receipt := Receipt(suite.name))
        try:
            (rehearse if dry_run else execute)(store, suite, own_order, receipt, progress)
        except ReguaError as error:
            receipt.errors.append(error)
        if not (dry_run or order.backfill or order.heldout):
            _report_failure(store, suite, receipt, progress)
        if not as_json:
            summary.print_receipt(store, suite, receipt, order.backfill)
        for problem in receipt.errors:
            warn(str(problem), "red")
    codes = {error.exit_code for receipt in receipts for error in receipt.errors}
    if any(result["unresolved"] for receipt in receipts for result in receipt.results):
        codes.add(Exit.INCOMPLETE)
    if as_json:
        print_json(summary.as_json(store, receipts))
    elif not (codes or dry_run or order.backfill or order.heldout):
        summary.print_next_steps(suites[0], order)
    return next((code for code in _WORST_FIRST if code in codes), Exit.DONE)


def _report_failure(store: Store, suite: Suite, receipt: Receipt, progress: Progress) -> None:
    problems = [str(error).partition("\n")[0] for error in receipt.errors] + [
        f"{result['candidate']}: {result['stopped'] or 'no trial passed or failed'}."
        for result in receipt.results
        if result["stopped"] or not result["passed"] + result["failed"]
    ]
    if problems:
        report_failure(store, suite, f"The run failed. {problems[0]}", progress)


def _orders(suites: list[Suite], order: Order) -> list[tuple[Suite, Order]]:
    """With several suites, --candidate picks the suites that have one of that name."""
    if len(suites) < 2 or not order.candidates:
        return [(suite, order) for suite in suites]
    known = {name for suite in suites for name in suite.candidates}
    for name in order.candidates:
        if name not in known:
            raise InputError(f'No suite has a candidate "{name}". {suggest(name, known)}')
    chosen = ((s, [name for name in order.candidates if name in s.candidates]) for s in suites)
    return [(suite, replace(order, candidates=names)) for suite, names in chosen if names]
