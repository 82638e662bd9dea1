"""Gathers a table's known columns into the arguments of a round."""

import array
import functools
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any, NotRequired, TypedDict, cast

import numpy as np

from ...errors import FileFormatError, ParameterError
from ...randomizers import heterogeneous_round
from ...values.arrays import Floats
from ...values.headings import HEADINGS
from ...values.names import PRINTED_GAPS, label
from .. import footprint
from .spelling import decimal_mark, read_number
from .table import Column, Table, check_length, find_roles, row_error

# In bytes, up to the round that is built from the population.
_VALUE = 22
_DISTINCT_NAME = 100
_COPIES_OF_A_NAME = 3

_NUMBER_ROLES = ("eps0s", "counts", "sample_rate")
_WHOLE_WITH_POINT = re.compile(r"(-?\d+)\.0+")


class Population(TypedDict):
    """Keyword arguments of ``heterogeneous_round``, with an entry for each row of a table."""

    eps0s: Floats
    counts: NotRequired[Floats]
    sample_rate: NotRequired[Floats]
    names: NotRequired[list[str]]


def collect(table: Table) -> Population:
    """The population in a table, once a round has accepted it."""
    roles = find_roles(table.headings)
    numbers = {role: array.array("d") for role in _NUMBER_ROLES if role in roles}
    rows, names, ids = array.array("I"), _Names(), _Ids()
    # Few tables hold a number that depends on the mark, and only those are read twice.
    mark = functools.cache(lambda: _decimal_mark(table, [roles[role] for role in numbers]))
    for batch in table.batches():
        rows.extend(batch.rows)
        check_length(len(rows))
        for role, position in roles.items():
            column = batch.columns[position]
            _check_filled(table.headings[position], column, batch.rows)
            if role in numbers:
                numbers[role].frombytes(_numbers(role, column, batch.rows, mark).tobytes())
            else:
                (names if role == "names" else ids).extend(_labels(column))
        values = sum(map(len, numbers.values())) + len(names.entries)
        if values * _VALUE + names.size > footprint.MOST_BYTES:
            raise row_error(
                rows[-1],
                "there are too many different names to load in 2 GB; "
                "if they name users and not tiers, call the column id",
            )
    if not rows:
        raise FileFormatError("there are no rows below the header")
    ids.check_distinct(rows)
    names.check_spellings(rows)
    population: dict[str, Any] = {role: np.frombuffer(values) for role, values in numbers.items()}
    labels = {"names": names.entries} if "names" in roles else {}
    del ids, names  # Makes room for the round.
    _check_ranges(population, rows)
    return cast(Population, population | labels)


def _check_filled(heading: str, column: Column, rows: Sequence[int]) -> None:
    if isinstance(column, np.ndarray):
        if (gaps := np.isnan(column)).any():
            raise row_error(rows[int(gaps.argmax())], f"the column {heading!r} is empty (NaN)")
    elif not (all(column) and PRINTED_GAPS.isdisjoint(column)):
        at = next(at for at, cell in enumerate(column) if not cell or cell in PRINTED_GAPS)
        printed = f" ({column[at]!r} stands for a missing value)" if column[at] else ""
        raise row_error(rows[at], f"the column {heading!r} is empty{printed}")


def _decimal_mark(table: Table, positions: list[int]) -> str | None:
    columns = (batch.columns[position] for batch in table.batches() for position in positions)
    texts = (column for column in columns if not isinstance(column, np.ndarray))
    return decimal_mark(cell for column in texts for cell in set(column))


def _numbers(
    role: str, column: Column, rows: Sequence[int], mark: Callable[[], str | None]
) -> Floats:
    if isinstance(column, np.ndarray):
        return column.astype(np.float64)
    values = {}
    for cell in dict.fromkeys(column):
        try:
            values[cell] = read_number(HEADINGS[role][0], cell, mark)
        except ParameterError as error:
            raise row_error(rows[column.index(cell)], error) from None
    return np.fromiter(map(values.__getitem__, column), np.float64, len(column))


def _labels(column: Column) -> Sequence[str]:
    return list(map(label, column.tolist())) if isinstance(column, np.ndarray) else column


class _Names:
    """Each row's name, with one object for equal names."""

    def __init__(self) -> None:
        self.entries: list[str] = []
        self._distinct: dict[str, str] = {}
        self.size = 0

    def extend(self, names: Sequence[str]) -> None:
        new = set(names).difference(self._distinct)
        self.size += len(new) * _DISTINCT_NAME + _COPIES_OF_A_NAME * sum(map(sys.getsizeof, new))
        self.entries += map(self._distinct.setdefault, names, names)

    def check_spellings(self, rows: Sequence[int]) -> None:
        for whole in filter(None, map(_WHOLE_WITH_POINT.fullmatch, self._distinct)):
            if whole[1] in self._distinct:
                raise row_error(
                    rows[self.entries.index(whole[0])],
                    f"the names {whole[0]!r} and {whole[1]!r} may be one tier or two; rename one",
                )


class _Ids:
    """Each row's id as two 64-bit hashes, which take a tenth of the memory of a set of ids."""

    def __init__(self) -> None:
        self._hashes = array.array("q"), array.array("q")

    def extend(self, ids: Sequence[str]) -> None:
        self._hashes[0].extend(map(hash, ids))
        self._hashes[1].extend([hash(text + "\0") for text in ids])

    def check_distinct(self, rows: Sequence[int]) -> None:
        first, second = (np.frombuffer(hashes, np.int64) for hashes in self._hashes)
        ordered = np.sort(first)
        for suspect in ordered[1:][ordered[1:] == ordered[:-1]]:
            seen: dict[int, int] = {}
            for at in np.flatnonzero(first == suspect).tolist():
                if (earlier := seen.setdefault(second[at], at)) != at:
                    raise row_error(
                        rows[at],
                        f"an id appears twice, here and in row {rows[earlier]}, "
                        "but each user may have only one row",
                    )


def _check_ranges(population: dict[str, Any], rows: Sequence[int]) -> None:
    """Lets the round judge the values, and translates its index into a row."""
    try:
        heterogeneous_round(**population)
    except ParameterError as error:
        if error.entry is None:
            where = f"row {rows[0]}: " if len(rows) == 1 else ""
            raise FileFormatError(f"{where}{error}") from None
        name, position, complaint = error.entry
        message = f"row {rows[position]}: {name.removesuffix('s')} {complaint}"
        raise FileFormatError(message) from None
