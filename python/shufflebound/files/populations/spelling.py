"""Numbers as spreadsheets write them: with either decimal mark, grouping, or a percent sign."""

import re
from collections.abc import Callable, Iterable

from ...errors import ParameterError

_NUMERIC = re.compile(r"[-+.,]?\d[-+\d.,%eE\s']*")
_PLAIN = re.compile(r"[0-9]+(\.([0-9]{4,}|[0-9]{1,2}))?")
_SPACING = re.compile(r"(?<=\d)[\s'\u2019_](?=\d{3}(?!\d))")
_EITHER_MARK = re.compile(r"\+?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"\+?[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_DATE = re.compile(r"\d+([-.])\d+\1\d+.*")


def looks_numeric(text: str) -> bool:
    return bool(_NUMERIC.fullmatch(text)) and not _DATE.fullmatch(text)


def decimal_mark(texts: Iterable[str]) -> str | None:
    """The mark that the unambiguous numbers agree on."""
    marked = (
        text for text in texts if ("." in text or "," in text) and not _GROUPED.fullmatch(text)
    )
    marks = {text[max(text.rfind("."), text.rfind(","))] for text in marked}
    return marks.pop() if len(marks) == 1 else None


def read_number(column: str, cell: str, mark: Callable[[], str | None]) -> float:
    """``mark`` finds the table's decimal mark, and is called only if the value depends on it."""
    if _PLAIN.fullmatch(cell):
        return float(cell)
    text, scale = _SPACING.sub("", cell), 1
    if column == "sample_rate" and text.endswith("%"):
        text, scale = text[:-1], 100
    if either := _EITHER_MARK.fullmatch(text):
        # Only a count can run into thousands, and a count cannot have decimals.
        if column == "count" and mark() != either[1] and (mark() or not text.endswith("000")):
            text = text.replace(either[1], "")
        elif column == "count" or (either[1] == "," and mark() != ","):
            raise ParameterError(
                f"{cell!r} is ambiguous, since {either[1]!r} may mark thousands or decimals; "
                "write it with a decimal point and no grouping, and a count with neither"
            )
    elif grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "")
    try:
        return float(text.replace(",", ".")) / scale
    except ValueError:
        raise ParameterError(f"{column} must be a number, got {cell!r}") from None
