"""Tier names as text. A missing name is an error, and never a tier of its own."""

import math
import reprlib
from collections.abc import Iterable, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from ..errors import ParameterError
from .frames import is_frame

PRINTED_GAPS = frozenset({"nan", "NaN", "<NA>", "NaT"})
"""What is left of a missing value that was turned into text. Nobody names a tier so."""

_PRINTED_OBJECTS = PRINTED_GAPS | {"None", "--"}  # The latter is NumPy's masked entry.


class _Written(str):
    """Text that a file or a stored round has as a name, which it stays even if it is blank."""


def as_written(names: Sequence[Any]) -> list[Any]:
    return [_Written(name) if type(name) is str and not name.strip() else name for name in names]


def is_missing(value: object) -> bool:
    """Whether this is blank text, or any library's object for no value."""
    if isinstance(value, str | bytes):
        return not value.strip() and not isinstance(value, _Written)
    # Comparing would not do: pandas' NA has no truth value, and a masked entry equals nothing.
    return not isinstance(value, int) and str(value) in _PRINTED_OBJECTS


def label(value: object) -> str:
    """A name or an id as text, the same for ``1`` and ``1.0``, and for ``"a"`` and ``b"a"``."""
    if is_missing(value):
        raise ParameterError(f"is missing, got {reprlib.repr(value)}")
    if isinstance(value, str | int):
        return str(value)
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            raise ParameterError(f"is not UTF-8 text, got {reprlib.repr(value)}") from None
    if isinstance(value, list | dict | np.ndarray):
        raise ParameterError(f"must be text or a number, got {reprlib.repr(value)}")
    if isinstance(value, Real | Decimal) and math.isfinite(value) and value == math.floor(value):
        return str(math.floor(value))
    return str(value)


def tier_labels(names: Iterable[object]) -> tuple[list[str], list[int]]:
    """The distinct names in order of appearance, and each entry's index among them."""
    unfit = isinstance(names, str | bytes) or is_frame(names) or not isinstance(names, Iterable)
    if unfit or isinstance(names, set | frozenset):  # A set has no order.
        raise ParameterError(f"names must hold one name for each entry, got {reprlib.repr(names)}")
    places: dict[str, int] = {}
    indices = []
    for entry, name in enumerate(names):
        if type(name) is not str or name not in places:
            # NumPy turns a NaN among strings into text without a word.
            if isinstance(name, np.str_) and name in PRINTED_GAPS:
                name = math.nan
            try:
                name = label(name)
            except ParameterError as error:
                raise ParameterError(f"names[{entry}] {error}") from None
        indices.append(places.setdefault(name, len(places)))
    return list(places), indices
