"""Says which sub-event has no bound, and why, in the terms of ``dp_accounting``."""

import dataclasses
from typing import Any

from dp_accounting import NeighboringRelation

from ..accountant import Accountant
from ..errors import UnsupportedEventError
from ..events import UnsupportedDpEvent
from ..events.base import as_event
from .wrapping import parts


def blame(accountant: Accountant, event: Any, path: str = "event") -> tuple[Any, str] | None:
    """The first innermost sub-event that is refused on its own, with the reason."""
    try:
        accountant.check([event])
    except UnsupportedEventError as error:
        # An unknown class is at fault itself, and its fields may hold anything.
        inside = {} if isinstance(as_event(event), UnsupportedDpEvent) else parts(event)
        for place, part in inside.items():
            if found := blame(accountant, part, path + place):
                return found
        return event, f"{_remedy(accountant, event)} At {path}{str(error).removeprefix('step 0')}"
    return None


def _remedy(accountant: Accountant, event: Any) -> str:
    """Worded as the peer words it, for programs that look for its phrases."""
    relations = [
        f"`{relation.name}`"
        for relation in NeighboringRelation
        if dataclasses.replace(accountant, relation=relation).supports([event])
    ]
    if relations:
        return f"neighboring_relation must be {' or '.join(relations)}."
    return "Unsupported event."
