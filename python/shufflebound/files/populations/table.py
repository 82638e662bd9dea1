"""A table as every source gives it, and the role of each of its columns."""

import difflib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from numpy.typing import NDArray

from ... import _core
from ...errors import FileFormatError, ParameterError
from ...rounds import RoundOptions
from ...values.headings import ROLES, plain, role_of
from ...values.names import is_missing, label
from ..schema import unknown

BATCH_CELLS = 1024
"""Larger batches are slower: they live long enough to set off the garbage collector."""

_PARAMETERS = (*ROLES, *RoundOptions.__annotations__, "flip_probability", "repeats")

Column: TypeAlias = Sequence[str] | NDArray[Any]
"""Text, in which a missing value is empty, or an array of integers or floats."""


class Batch(NamedTuple):
    """Some rows: the number by which the user knows each, and their cells by column."""

    rows: Sequence[int]
    columns: Sequence[Column]


class Table(NamedTuple):
    headings: Sequence[str]
    batches: Callable[[], Iterator[Batch]]
    """Starts from the first row at each call."""


def row_error(row: int, problem: object) -> FileFormatError:
    return FileFormatError(f"row {row}: {problem}")


def check_length(rows: int) -> None:
    if rows > _core.MAX_ENTRIES:
        raise FileFormatError(
            f"a population may have at most {_core.MAX_ENTRIES:,} rows; "
            "group equal users into one row with a count"
        )


def text_column(heading: str, values: Sequence[object], rows: Sequence[int]) -> list[str]:
    """Values of any type as the cells that a file would hold."""
    cells = []
    for row, value in zip(rows, values, strict=True):
        try:
            cells.append("" if is_missing(value) else label(value))
        except ParameterError as error:
            raise row_error(row, f"the column {heading!r} {error}") from None
    return cells


def find_roles(headings: Sequence[str]) -> dict[str, int]:
    """Each known column's position. A heading that is close to a parameter's is an error."""
    roles: dict[str, int] = {}
    for position, heading in enumerate(headings):
        if (role := role_of(heading)) in roles:
            raise FileFormatError(f"the column {heading!r} repeats an earlier one")
        if role is not None:
            roles[role] = position
        elif heading and difflib.get_close_matches(plain(heading)[:100], _PARAMETERS, cutoff=0.8):
            raise unknown("column", heading, ROLES)
    if "eps0s" not in roles:
        raise FileFormatError("there is no column 'eps0'")
    return roles
