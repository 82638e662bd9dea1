"""Turns the bytes of a CSV file into rows of text. Libraries decide encoding and dialect."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

from ...errors import FileFormatError
from ..documents import check_size
from .table import check_length, row_error

Row: TypeAlias = tuple[int, list[str]]

LONGEST_ROW = 1_000_000
"""In characters. A row of empty cells takes 16 times its length in memory."""

# These spell other scripts in plain ASCII, so they would claim some valid UTF-8.
_ESCAPE_ENCODINGS = (
    "utf-7",
    "hz",
    "iso2022_jp_2",
    "iso2022_jp_2004",
    "iso2022_jp_ext",
    "iso2022_kr",
)
_BALTIC = "cp1257"  # It wins every tie with Windows-1252, and would spell Genève with a caron.
_DELIMITERS = ",;\t|"
_RARE_DELIMITERS = " :^"
# The detector would take these for quotes and escapes. The group holds the uses that may be.
_STRAY_MARK = re.compile(r"""((?<![^\n,;\t|]) ?'[^'\n]*'(?=[\n,;\t|])|\\")|['\\~`/@]""")
_MARKS = _DELIMITERS + "\"'\\"
_NOT_MARKS = bytes(byte for byte in range(256) if chr(byte) not in _MARKS + "\n")
_LEADING_LINES = 200
_LONGEST_EXAMPLE = 10_000
OPEN_QUOTE = "a quote seems to be left open, and takes in later rows"


class CsvFile:
    """A file's content, whose rows can be gone through more than once."""

    def __init__(self, path: Path) -> None:
        import chardet

        check_size(path, ".csv")
        self._data = path.read_bytes()
        self.encoding = chardet.detect(
            self._data,
            max_bytes=len(self._data) + 1,
            prefer_superset=True,
            compat_names=False,
            encoding_era=chardet.EncodingEra.MODERN_WEB,
            exclude_encodings=(*_ESCAPE_ENCODINGS, _BALTIC),
        )["encoding"]
        if self.encoding is None:
            raise FileFormatError("not a readable CSV file: it is not text")
        self._dialect = self._detect_dialect()

    def _blocks(self) -> Iterator[list[str]]:
        """Whole lines, a few at a time. A line of nothing but spaces becomes an empty one."""
        text = io.TextIOWrapper(io.BytesIO(self._data), self.encoding)
        try:
            while block := text.read(LONGEST_ROW):
                lines = io.StringIO(block + text.readline(LONGEST_ROW)).readlines()
                if len(lines[-1]) >= LONGEST_ROW:
                    raise FileFormatError(f"a row may have at most {LONGEST_ROW:,} characters")
                yield [line if line.strip(" ") != "\n" else "\n" for line in lines]
        except UnicodeError as error:
            raise FileFormatError(f"not a readable CSV file; save it as UTF-8 ({error})") from None

    def _detect_dialect(self) -> dict[str, Any]:
        import clevercsv

        digest = _STRAY_MARK.sub(lambda found: found[1] or "_", _digest(self._blocks()))
        try:
            dialect = clevercsv.Detector().detect(digest, delimiters=_DELIMITERS + _RARE_DELIMITERS)
        except clevercsv.Error as error:
            raise FileFormatError(f"not a readable CSV file: {error}") from None
        if dialect is None:
            raise FileFormatError("the delimiter is unclear; remove any title above the header")
        # A double quote always quotes, so that one odd name cannot change how another is read.
        return {
            "delimiter": dialect.delimiter or ",",
            "quotechar": "'" if dialect.quotechar == "'" and '"' not in digest else '"',
            "escapechar": "\\" if dialect.escapechar == "\\" else None,
        }

    def rows(self) -> Iterator[Row]:
        """The rows that are not blank, with their numbers. A lone ``""`` is not blank."""
        number = 0

        def blocks() -> Iterator[list[str]]:
            for block in self._blocks():
                before = number
                yield block
                if number == before:
                    raise row_error(number + 1, OPEN_QUOTE)

        lines = itertools.chain.from_iterable(blocks())
        try:
            for number, row in enumerate(
                csv.reader(lines, skipinitialspace=True, **self._dialect), start=1
            ):
                if row and (any(cells := list(map(str.strip, row))) or row == [""]):
                    yield number, cells
        except (csv.Error, ValueError) as error:
            if isinstance(error, FileFormatError):
                raise
            raise row_error(number + 1, f"not readable as CSV: {error}") from None


def _digest(blocks: Iterator[list[str]]) -> str:
    """The leading lines, and a line for each way in which the rest of the file is punctuated.

    The detector needs half a second and tens of megabytes for each megabyte that it is shown, and
    learns nothing from a line that differs from another only in its letters and digits.
    """
    leading: list[str] = []
    examples: dict[tuple[int, ...], str] = {}
    filled = 0
    for block in blocks:
        lines = [line for line in block if line != "\n"]
        filled += len(lines)
        check_length(filled - _LEADING_LINES)  # Long before parsing would get there.
        room = _LEADING_LINES - len(leading)
        leading += lines[:room]
        outlines = "".join(lines[room:]).encode().translate(None, _NOT_MARKS).split(b"\n")
        for outline, line in dict(zip(outlines, lines[room:], strict=False)).items():
            examples.setdefault(
                tuple(min(outline.count(mark), 2) for mark in _MARKS.encode()), line
            )
    chosen = [*leading, *examples.values()]
    return "".join(line[:_LONGEST_EXAMPLE].rstrip("\n") + "\n" for line in chosen)
