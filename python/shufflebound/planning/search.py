"""Finds the parameter at which a certified epsilon just meets a target."""

import math
import numbers
from collections.abc import Callable
from typing import Any, NamedTuple

from ..errors import ParameterError, UnreachableTargetError
from ..text.rounding import upper
from ..values.arrays import floats, number

_TOLERANCE = 1e-5


class _Point(NamedTuple):
    parameter: float
    epsilon: float


def search(
    epsilon_at: Callable[[Any], float],
    target: float,
    bounds: tuple[float, float],
    start: tuple[float, int] | None = None,
) -> Any:
    """The parameter nearest the limit whose own epsilon is at most ``target``.

    Epsilon may rise or fall with the parameter, but not both.
    ``start`` is a guess, and the sign of that trend:
    the search then spreads from there, and visits a costly bound only if it must.
    """
    if not number("epsilon", target) >= 0:
        raise ParameterError(f"epsilon must be at least 0, got {target}")
    limits = floats("bounds", bounds)
    if limits.shape != (2,) or not -math.inf < limits[0] <= limits[1] < math.inf:
        raise ParameterError(f"bounds must be two finite numbers, the lower first, got {bounds}")
    whole = all(isinstance(bound, numbers.Integral) for bound in bounds)

    def at(parameter: float) -> _Point:
        parameter = round(parameter) if whole else float(parameter)
        return _Point(parameter, epsilon_at(parameter))

    ends = [at(bound) for bound in bounds] if start is None else _spread(at, target, bounds, *start)
    meets, fails = sorted(ends, key=lambda point: point.epsilon)
    if fails.epsilon <= target:
        return (fails if start is None else ends[-1]).parameter
    if meets.epsilon > target:
        best = meets if start is None else min(ends[::-1], key=lambda point: point.epsilon)
        error = UnreachableTargetError(
            f"epsilon {target} is out of reach at both ends of {bounds[0]} to {bounds[1]}; "
            f"the best is {upper(best.epsilon)}, at {best.parameter}"
        )
        error.best_parameter, error.best_epsilon = best
        raise error
    return _narrow(at, target, meets, fails, whole).parameter


def _spread(
    at: Callable[[float], _Point],
    target: float,
    bounds: tuple[float, float],
    guess: float,
    trend: int,
) -> list[_Point]:
    """The last two of geometric steps, which end across the target or at a bound."""
    low, high = bounds
    previous = point = at(min(max(guess, low), high))
    meets = point.epsilon <= target
    upward = meets == (trend > 0)
    while (point.epsilon <= target) == meets and point.parameter != (high if upward else low):
        moved = point.parameter * 4 if upward else point.parameter / 4
        previous, point = point, at(min(max(moved, low), high))
    return [previous, point]


def _narrow(
    at: Callable[[float], _Point], target: float, meets: _Point, fails: _Point, whole: bool
) -> _Point:
    """False position on logarithmic scales, where epsilon is nearly a line, with Illinois' rule."""
    floor = 1e-12 * abs(meets.parameter - fails.parameter)
    weights, last_met, stalls = [1.0, 1.0], None, 0
    while True:
        low, high = sorted((meets.parameter, fails.parameter))
        least_step = (
            1 if whole else max(_TOLERANCE * min(abs(low), abs(high)), min(floor, 1e-12), 1e-300)
        )
        if high - low <= least_step:
            return meets
        share = 0.5
        if stalls < 3 and meets.epsilon > 0 and math.isfinite(fails.epsilon):
            below = weights[0] * (math.log(target) - math.log(meets.epsilon))
            above = weights[1] * (math.log(fails.epsilon) - math.log(target))
            share = below / (below + above) if below + above > 0 else 0.5
        if low > 0:
            trial = math.exp(
                (1 - share) * math.log(meets.parameter) + share * math.log(fails.parameter)
            )
        else:
            trial = (1 - share) * meets.parameter + share * fails.parameter
        margin = 1 if whole else least_step / 2
        point = at(min(max(trial, low + margin), high - margin))
        met = point.epsilon <= target
        meets, fails = (point, fails) if met else (meets, point)
        weights[not met] = 1.0
        weights[met] *= 0.5 if met == last_met else 1.0
        halved = abs(meets.parameter - fails.parameter) <= 0.6 * (high - low)
        last_met, stalls = met, 0 if halved or stalls >= 3 else stalls + 1
