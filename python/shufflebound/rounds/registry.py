"""The functions that build rounds. Files and the command line read their signatures."""

import functools
import inspect
from collections.abc import Callable
from typing import TypeVar

from ..events import DpEvent

_Function = TypeVar("_Function", bound=Callable[..., DpEvent])

ROUND_TYPES: dict[str, Callable[..., DpEvent]] = {}
"""By the function's name, which is a step's ``type`` in a pipeline file."""

ROUND_CHOICES: dict[str, Callable[..., DpEvent]] = {}
"""By the value of ``--round``."""

_POPULATION = ("n", "counts", "eps0", "eps0s", "sample_rate")


def round_type(*, choice: str | None) -> Callable[[_Function], _Function]:
    """Registers a function that builds a round.

    Its parameters before the ``*`` describe the users (``n``, ``eps0``, ``sample_rate``), or else
    are the randomizer's own. A stored round may hold fields of those names. Parameters after the
    ``*`` are other ways to give the same values.

    Args:
        choice: Its name for ``--round``, or ``None`` if it needs more than single numbers. Each of
            its own parameters becomes a flag, whose help is its line in the docstring.
    """

    def register(function: _Function) -> _Function:
        ROUND_TYPES[function.__name__] = function
        if choice is not None:
            ROUND_CHOICES[choice] = function
        return function

    return register


@functools.cache
def own_parameters(*functions: Callable[..., DpEvent]) -> tuple[str, ...]:
    """The names of the parameters that describe these functions' randomizers, each once."""
    names = (
        name
        for function in functions
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD and name not in _POPULATION
    )
    return tuple(dict.fromkeys(names))


def stored_fields() -> tuple[str, ...]:
    """The randomizers' own fields, of which a stored round may hold any."""
    return own_parameters(*ROUND_TYPES.values())
