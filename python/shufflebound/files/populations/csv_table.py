"""Finds the table in a CSV file: its header, and the rows that line up with it."""

import itertools
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

from ...errors import FileFormatError
from ...values.headings import role_of
from ..schema import located
from .columns import Population
from .csv_rows import OPEN_QUOTE, CsvFile, Row
from .sheet import first_cell, read_sheet
from .spelling import looks_numeric
from .table import BATCH_CELLS, Batch, Table, find_roles, row_error

_MOST_TITLE_ROWS = 100
_SWALLOWED_ROW = re.compile(r"\n.*[,;\t]")


def read_csv(path: Path) -> Population:
    file = CsvFile(path)
    header_row, header = _find_header(file)

    def batches() -> Iterator[Batch]:
        body = itertools.dropwhile(lambda row: row[0] <= header_row, file.rows())
        return _without_split_numbers(_batches(body, header), header)

    population = read_sheet(Table(header, batches))
    if not str(file.encoding).startswith("utf"):
        # Code pages differ only in how they spell such a name, and a few letters cannot tell which.
        accented = next(itertools.filterfalse(str.isascii, population.get("names", ())), None)
        if accented:
            warnings.warn(
                f"{path} is not UTF-8 and was read as {file.encoding}; "
                f"if a name such as {accented!r} is misspelt, save the file as UTF-8",
                UnicodeWarning,
                stacklevel=3,
            )
    return population


def _find_header(file: CsvFile) -> Row:
    """The last of the first run of rows that say ``eps0``. Whatever is above must be a title."""
    first = header = None
    for number, cells in itertools.islice(file.rows(), _MOST_TITLE_ROWS):
        if "eps0s" in map(role_of, set(cells)):
            first, header = first or number, (number, cells)
        elif header:
            break
    if header is None:
        raise FileFormatError("no row has the column heading 'eps0'")
    with located(f"row {header[0]}"):
        position = find_roles(header[1])["eps0s"]
    for number, cells in file.rows():
        if number == first:
            break
        if any(map(looks_numeric, cells[position : position + 1])):
            raise row_error(number, "this looks like data, but is above the header")
    return header


def _batches(body: Iterator[Row], header: list[str]) -> Iterator[Batch]:
    width = len(header)
    # Joined exports repeat the header. Only with one column is an empty cell not a blank row.
    skipped = [header] if width == 1 else [header, [""]]
    rows = (
        row if len(row[1]) == width else _fitted(row, width)
        for row in body
        if row[1] not in skipped
    )
    while some := list(itertools.islice(rows, BATCH_CELLS // width + 1)):
        numbers, cells = zip(*some, strict=True)
        batch = Batch(numbers, list(zip(*cells, strict=True)))
        for position, column in enumerate(batch.columns):
            if "\n" in "".join(column) and (
                found := first_cell(batch, column, _SWALLOWED_ROW.search)
            ):
                raise row_error(found[0], OPEN_QUOTE)
            if position and not header[position] and (found := first_cell(batch, column, bool)):
                raise _too_wide(found[0])
        yield batch


def _fitted(row: Row, width: int) -> Row:
    number, cells = row
    if any(cells[width:]) and not cells[0].startswith("#"):  # A comment has its own message.
        raise _too_wide(number)
    return number, cells[:width] + [""] * (width - len(cells))


def _too_wide(row: int) -> FileFormatError:
    return row_error(
        row,
        "there are more values than headings; "
        "if a number has a comma in it, write it without, or put it in quotes",
    )


def _without_split_numbers(batches: Iterator[Batch], header: list[str]) -> Iterator[Batch]:
    """In a row that lacks its name, the decimals of ``2,5`` would pass for one."""
    position = find_roles(header).get("names")
    number = word = None
    for batch in batches:
        yield batch
        if position:  # No value comes before the first column.
            number = number or first_cell(batch, batch.columns[position], str.isdigit)
            word = word or not all(map(str.isdigit, batch.columns[position]))
        if number and word:
            raise row_error(number[0], "the name is a number, as if a decimal comma split a value")
