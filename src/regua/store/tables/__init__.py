"""Every stored table, by stage."""

from regua.store.schema import Table
from regua.store.tables import datasets, decisions, feedback, runs


def every_table() -> list[Table]:
    declared = (
        value for module in (feedback, datasets, runs, decisions) for value in vars(module).values()
    )
    return list(dict.fromkeys(value for value in declared if isinstance(value, Table)))
