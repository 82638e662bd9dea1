"""Numbered events. A ledger stores each one once, and refers to it by its number."""

import dataclasses
import reprlib
from typing import Any

from ..errors import FileFormatError
from ..events import DpEvent
from ..events.base import EVENT_TYPES, map_events
from ..files.event_tables import from_table, to_table
from ..files.schema import check_keys, located, real, table, typed, unknown

_NESTING_KEYS = frozenset({"event", "events"})


class NumberedEvents:
    def __init__(self) -> None:
        self._events: list[DpEvent] = []
        self._numbers: dict[DpEvent, int] = {}

    def __getitem__(self, number: Any) -> DpEvent:
        if typed("event", number, int | float, "a number") not in range(len(self._events)):
            raise FileFormatError(f"no earlier event has the number {reprlib.repr(number)}")
        return self._events[int(number)]

    def describe(self, event: DpEvent) -> tuple[int, dict[str, Any]]:
        """The event's number, and the tables that ``read`` needs for that number to exist."""
        added: dict[DpEvent, int] = {}
        tables: dict[str, Any] = {}

        def number_of(part: DpEvent) -> int:
            if (known := self._numbers.get(part, added.get(part))) is not None:
                return known
            if _NESTING_KEYS.isdisjoint(vars(part)):
                fields = to_table(part)
            else:
                nested = {k: map_events(number_of, v) for k, v in part._fields().items()}
                fields = {"type": type(part).__name__} | nested
            added[part] = len(self._events) + len(added)
            tables[str(added[part])] = fields
            return added[part]

        return number_of(event), tables

    def copy(self) -> "NumberedEvents":
        other = NumberedEvents()
        other._events, other._numbers = self._events.copy(), self._numbers.copy()
        return other

    def read(self, tables: Any) -> None:
        """Adds events, each of which may hold those with lower numbers."""
        # By length first, which is the order of numbers, in case a program sorted the keys as text.
        for key in sorted(table(tables), key=lambda key: (len(key), key)):
            with located(f"event {key}"):
                if key != str(len(self._events)):
                    raise FileFormatError(f"expected the number {len(self._events)}")
                event = self._build(table(tables[key]))
            self._numbers[event] = len(self._events)
            self._events.append(event)

    def _build(self, fields: dict[str, Any]) -> DpEvent:
        if _NESTING_KEYS.isdisjoint(fields):
            return from_table(fields, None)
        kind: Any = EVENT_TYPES.get(typed("type", fields.get("type"), str, "text"))
        if kind is None:
            raise unknown("type", fields["type"], EVENT_TYPES)
        names = [field.name for field in dataclasses.fields(kind)]
        check_keys(fields, ("type", *names))
        event: DpEvent = kind(*(self._argument(name, fields[name]) for name in names))
        return event

    def _argument(self, name: str, value: Any) -> Any:
        if name == "event":
            return self[value]
        if name == "events":
            return [self[number] for number in typed(name, value, list, "a list")]
        return value if type(value) is int else real(name, value)
