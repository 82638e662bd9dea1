"""Refuses what people add to a sheet and we would misread: totals, comments, unknown numbers."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ...errors import FileFormatError
from ...values.headings import ROLES
from ..schema import unknown
from .columns import Population, collect
from .spelling import looks_numeric
from .table import Batch, Column, Table, find_roles, row_error

_TOTAL = re.compile(r"((grand|sub) ?)?totals?\b.*|(sum|all):?", re.IGNORECASE)
_INDEX_HEADINGS = ("", "Unnamed: 0")
_FEWEST_NUMBERED_ROWS = 10


def read_sheet(table: Table) -> Population:
    """The population in a table that a person may have edited."""
    roles = find_roles(table.headings)
    population = collect(table._replace(batches=lambda: _checked(table, set(roles.values()))))
    counts = population.get("counts", ())
    if len(counts) >= _FEWEST_NUMBERED_ROWS and (np.diff(counts) == 1).all():
        heading = table.headings[roles["counts"]]
        raise FileFormatError(f"the column {heading!r} numbers the rows; name it id")
    return population


def first_cell(batch: Batch, column: Column, test: Callable[[str], Any]) -> tuple[int, str] | None:
    """The row and the text of the first cell that passes the test. An array has no text."""
    if isinstance(column, np.ndarray):
        return None
    cell = next(filter(test, dict.fromkeys(column)), None)
    return None if cell is None else (batch.rows[column.index(cell)], cell)


def _checked(table: Table, known: set[int]) -> Iterator[Batch]:
    rows, total = 0, None
    for batch in table.batches():
        rows += len(batch.rows)
        if comment := first_cell(batch, batch.columns[0], lambda cell: cell.startswith("#")):
            raise row_error(comment[0], "this looks like a comment; remove the row or its '#'")
        for position, (heading, column) in enumerate(
            zip(table.headings, batch.columns, strict=True)
        ):
            total = total or first_cell(batch, column, _TOTAL.fullmatch)
            # A leading column without a heading is a spreadsheet's row index.
            if position not in known and (position or heading not in _INDEX_HEADINGS):
                _check_remarks(batch, heading, column)
        if total and rows > 1:  # A single row may well stand for all users.
            raise row_error(total[0], f"{total[1]!r} looks like a sum; remove or rename it")
        yield batch


def _check_remarks(batch: Batch, heading: str, column: Column) -> None:
    number = first_cell(batch, column, looks_numeric)
    if isinstance(column, np.ndarray) and (filled := ~np.isnan(column)).any():
        at = int(filled.argmax())
        number = batch.rows[at], str(column[at])
    if number:
        raise row_error(
            number[0], f"{number[1]!r} is a number in an {unknown('column', heading, ROLES)}"
        )
