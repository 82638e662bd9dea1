"""One round from flags. The choices and the flags follow from the registered functions."""

import inspect
import re
from typing import Any

import click

from ..events import DpEvent, SelfComposedDpEvent
from ..rounds.registry import ROUND_CHOICES, own_parameters

_DEFAULT_CHOICE = "binary"
_NOISE = ("eps0", "flip_probability")
_OWN = own_parameters(*ROUND_CHOICES.values())


def _flag(parameter: str) -> str:
    return "--" + parameter.replace("_", "-")


def _takes(choice: str, parameter: str) -> bool:
    return parameter in inspect.signature(ROUND_CHOICES[choice]).parameters


def _is_switch(parameter: str) -> bool:
    """Whether it is true or false, with a default that is safe to forget."""
    each = (inspect.signature(function).parameters for function in ROUND_CHOICES.values())
    return any(isinstance(own[parameter].default, bool) for own in each if parameter in own)


def _described_option(parameter: str) -> Any:
    """An option whose help is the parameter's line in each function's docstring."""
    meanings: dict[str, list[str]] = {}
    for choice, function in ROUND_CHOICES.items():
        if line := re.search(rf"^ +{parameter}: (.*)", function.__doc__ or "", re.MULTILINE):
            meanings.setdefault(line[1].replace("``", "").removesuffix("."), []).append(choice)
    sentences = (f"{meaning} ({', '.join(choices)})." for meaning, choices in meanings.items())
    if _is_switch(parameter):
        both = f"{_flag(parameter)}/{_flag('no_' + parameter)}"
        return click.option(both, parameter, default=None, help=" ".join(sentences))
    return click.option(_flag(parameter), parameter, type=float, help=" ".join(sentences))


def _choice_option() -> Any:
    summed = [choice for choice, function in ROUND_CHOICES.items() if "summed" in function.__name__]
    return click.option(
        "--round",
        "choice",
        type=click.Choice(list(ROUND_CHOICES)),
        help=f"{' and '.join(summed)} are summed; the rest are shuffled. "
        f"[default: {_DEFAULT_CHOICE}]",
    )


ROUND_OPTIONS = (
    _choice_option(),
    _described_option("eps0"),
    click.option("--flip-probability", type=float, help="Instead of --eps0."),
    *map(_described_option, _OWN),
    click.option("--sample-rate", type=float, help="The chance that a user takes part."),
    click.option("--colluding", type=float, help="How many users may collude."),
    click.option("--dropouts", type=float, help="How many users may drop out."),
    click.option("--repeats", type=float, help="How often the round runs."),
)


def round_from(choice: str = _DEFAULT_CHOICE, repeats: Any = None, **given: Any) -> DpEvent:
    """The round that the flags describe. ``given`` holds only those that were used."""
    if "n" not in given:
        raise click.UsageError("--n is missing")
    _check_noise(choice, [name for name in _NOISE if name in given])
    # Even one with a default is needed: a forgotten --k must not pass for a one-hot vector.
    for name in _OWN:
        if (name in given) != _takes(choice, name) and (name in given or not _is_switch(name)):
            takers = " or ".join(sorted(each for each in ROUND_CHOICES if _takes(each, name)))
            needed = "" if _is_switch(name) else ", and they need it"
            raise click.UsageError(f"{_flag(name)} goes with --round {takers}{needed}")
    event = ROUND_CHOICES[choice](**given)
    return event if repeats is None else SelfComposedDpEvent(event, repeats)


def _check_noise(choice: str, given: list[str]) -> None:
    """Exactly one of the ways that the round has, if it has any."""
    ways = [name for name in _NOISE if _takes(choice, name)]
    if ways and given not in [[way] for way in ways]:
        raise click.UsageError(f"give {' or '.join(map(_flag, ways))}")
    if given and not ways:
        raise click.UsageError(f"{_flag(given[0])} does not go with --round {choice}")
