"""Recognises the objects of pandas and polars, without importing either."""

import sys
from typing import Any

from .headings import role_of

_WIDEST_ROW = 100


def _is_instance(value: object, library: str, kind: str) -> bool:
    # Whoever holds such an object has imported its library.
    return isinstance(value, getattr(sys.modules.get(library), kind, ()))


def is_pandas(value: object) -> bool:
    return _is_instance(value, "pandas", "DataFrame") or _is_instance(value, "pandas", "Series")


def is_series(value: object) -> bool:
    return _is_instance(value, "pandas", "Series") or _is_instance(value, "polars", "Series")


def is_lazy(value: object) -> bool:
    return _is_instance(value, "polars", "LazyFrame")


def is_frame(value: object) -> bool:
    eager = _is_instance(value, "pandas", "DataFrame") or _is_instance(value, "polars", "DataFrame")
    return eager or is_lazy(value)


def is_tally(value: Any) -> bool:
    """Whether this is a series of counts, as from ``value_counts``, or else a row of a frame."""
    if not is_series(value):
        return False
    if role_of(value.name) == "counts":
        return True
    if not is_pandas(value) or role_of(value.name) == "eps0s":
        return False
    labels = value.index[:_WIDEST_ROW]
    return "eps0s" in map(role_of, [*value.index.names, *labels])
