"""Whom a bound protects, in words. Rounds have users, and central events have records."""

from collections.abc import Iterable

from ..events import DpEvent
from ..events.rewrite import leaves
from ..rounds import ShuffleRound
from ..settings import RELATIONS, Settings


def _kinds(steps: Iterable[DpEvent]) -> set[str]:
    return {"user" if isinstance(leaf, ShuffleRound) else "record" for leaf in leaves(steps)}


def unit(steps: Iterable[DpEvent]) -> str:
    """What two neighbouring datasets differ in."""
    return "record" if _kinds(steps) == {"record"} else "user"


def subject(settings: Settings, steps: Iterable[DpEvent]) -> str:
    kinds = _kinds(steps)
    if kinds == {"record"}:
        return "every record"
    users = "every user" if settings.tier is None else f"tier {settings.tier!r}"
    return users + (", with one record each in the central steps" if "record" in kinds else "")


def neighbours(relation: str, steps: Iterable[DpEvent]) -> str:
    return RELATIONS[relation].format("record" if unit(steps) == "record" else "user's input")
