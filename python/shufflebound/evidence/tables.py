"""Builds evidence from the tables that the core and a file give, by the classes' annotations."""

import dataclasses
import functools
import math
import types
import typing
from typing import Any, Literal

from ..errors import FileFormatError
from ..files.schema import check_keys, located, real, table, typed, unknown
from .parts import Evidence

# Events nest 64 deep, and each wraps a pair at most three times.
_MOST_DEPTH = 200
_EXPECTED = {int: "a whole number", str: "text"}

_fields = functools.cache(typing.get_type_hints)


def from_table(value: Any) -> Evidence:
    with located("evidence"):
        evidence: Evidence = _built(Evidence, "evidence", value, 0)
        _check_places("places", evidence.places, len(evidence.distinct_steps))
        for step in evidence.distinct_steps:
            _check_places("parts", step.parts, len(evidence.parts))
    return evidence


def _check_places(name: str, places: tuple[int, ...], end: int) -> None:
    if not all(0 <= place < end for place in places):
        raise FileFormatError(f"{name} must be from 0 to {end - 1}")


def _built(kind: Any, name: str, value: Any, depth: int) -> Any:
    if depth > _MOST_DEPTH:
        raise FileFormatError("the pairs are nested too deeply")
    origin, options = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return _one_of(options, name, value, depth)
    if origin is tuple:
        items = typed(name, value, list, "a list")
        kinds = options[:1] * len(items) if options[-1] is ... else options
        if len(kinds) != len(items):
            raise FileFormatError(f"{name} must have {len(kinds)} entries")
        return tuple(
            _built(*each, depth) for each in zip(kinds, [name] * len(items), items, strict=True)
        )
    if origin is dict:
        return {key: real(key, item) for key, item in table(value).items()}
    if origin is Literal and value not in options:
        raise unknown(name, value, options)
    if dataclasses.is_dataclass(kind) and isinstance(kind, type):
        check_keys(value, fields := _fields(kind))
        return kind(**{key: _built(own, key, value[key], depth + 1) for key, own in fields.items()})
    if kind is bool and not isinstance(value, bool):
        raise FileFormatError(f"{name} must be true or false")
    if kind in _EXPECTED:
        return typed(name, value, kind, _EXPECTED[kind])
    return real(name, value) if kind is float else value


def _one_of(options: tuple[Any, ...], name: str, value: Any, depth: int) -> Any:
    if value is None and types.NoneType in options:
        return None
    kinds = [kind for kind in options if kind is not types.NoneType]
    if len(kinds) == 1:
        return _built(kinds[0], name, value, depth)
    by_name, fields = {kind.__name__: kind for kind in kinds}, dict(table(value))
    if (chosen := typed("type", fields.pop("type", None), str, "text")) not in by_name:
        raise unknown("type", chosen, by_name)
    return _built(by_name[chosen], name, fields, depth)


def agree(own: Any, other: Any, tolerance: float) -> bool:
    """Whether two tables are equal, but for this share of each figure."""
    if isinstance(own, dict) and isinstance(other, dict):
        return own.keys() == other.keys() and all(agree(own[k], other[k], tolerance) for k in own)
    if isinstance(own, list) and isinstance(other, list):
        pairs = zip(own, other, strict=False)
        return len(own) == len(other) and all(agree(*pair, tolerance) for pair in pairs)
    if isinstance(own, float) and isinstance(other, int | float):
        return math.isclose(own, other, rel_tol=tolerance)
    return bool(own == other)
