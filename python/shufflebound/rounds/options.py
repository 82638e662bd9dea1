"""The options that every kind of round takes."""

from collections.abc import Sequence
from typing import TypedDict

from numpy.typing import ArrayLike


class RoundOptions(TypedDict, total=False):
    """The keyword arguments that every kind of round takes.

    Attributes:
        names: A tier name for each entry. Entries may share one.
        tier_visible: Whether a message shows its sender's tier, so that users hide only within it.
        colluding: How many users may share their reports and their sampling with the adversary.
        dropouts: How many users may stay away, before any sampling.
        fresh_noise: Whether every run draws its own noise. By default it does, unless the noise is
            given as ``f``, which RAPPOR's clients remember. A round without fresh noise may run
            only once.
    """

    names: Sequence[str] | None
    tier_visible: bool
    colluding: int
    dropouts: int
    fresh_noise: bool


DEFAULT_OPTIONS = {"tier_visible": False, "colluding": 0, "dropouts": 0, "fresh_noise": True}


def remembering(f: ArrayLike | None, options: RoundOptions) -> RoundOptions:
    """RAPPOR's ``f`` is permanent noise, unless the options say that it is not."""
    return {"fresh_noise": f is None} | options
