"""Keeps text that we write into a CSV from running as a spreadsheet formula."""

import re

# Text that already starts with the guard gets another, so that reading undoes exactly one.
_FORMULA = re.compile(r"'*(?:[=@\t\r]|[+-](?![\d.,]*\Z))")


def inert(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) else cell


def original(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
