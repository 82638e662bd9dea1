"""Replays a certificate's attack in NumPy, and shares no arithmetic with the engine.

A law is an array with a row for each event: its chance under the first dataset, and under the
second. Leaving events out, or merging them, only weakens a test, so what is found really leaks.
"""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..errors import ParameterError
from .pairs import Among, NoisySum, Pair, Reports, Runs, Sampled, Swapped, Tables, Users

_Law: TypeAlias = NDArray[np.float64]

_MOST_PARTS, _MOST_RUNS, _MOST_USERS, _MOST_SUMMED_BITS = 100, 10**5, 10**4, 8
_MOST_OUTCOMES, _MOST_SHIFTS, _WIDEST_DISCRETE_NOISE = 200_000, 200, 2000
# Beyond these, chances would underflow.
_LEAST_DELTA, _LARGEST_EPSILON, _LEAST_CHANCE = 1e-100, 300, 1e-300
# Events below this share of delta, under both datasets, are left out.
_NEGLIGIBLE = 1e-18
# Continuous noise, and a law with more events, get this many bins.
_BINS = 1000
# The share of epsilon that round-off may cost, and that bins may.
_ROUND_OFF, _BINNING = 1e-8, 1e-3


@dataclasses.dataclass(frozen=True)
class Replay:
    """A test that names the first dataset if ``ln(P / Q)`` of all outputs is at least a threshold.

    It proves ``epsilon >= ln((true_positive - delta) / false_positive)``. At delta 0 the test is
    for the largest loss, whose chances are left out.
    """

    confirmed: bool
    """Whether ``epsilon`` reaches ``epsilon_lower``, within 0.1% if there were bins."""
    epsilon: float
    threshold: float
    true_positive: float | None
    false_positive: float | None


def replay(attack: Runs, delta: float, claimed: float) -> Replay:
    _limit("attacked parts", len(attack.pairs), _MOST_PARTS)
    if 0 < delta < _LEAST_DELTA or _LARGEST_EPSILON < claimed < math.inf:
        raise _too_large(f"a delta below {_LEAST_DELTA}, or an epsilon above {_LARGEST_EPSILON}")
    laws = _Laws(_NEGLIGIBLE * delta)
    if delta == 0:
        largest = laws.largest_loss(attack)
        return Replay(largest >= claimed * (1 - _ROUND_OFF), largest, largest, None, None)
    law = np.vstack([laws.of(attack), [0, 1]])
    law = law[np.argsort(-_losses(law))]
    p, q = np.cumsum(law, axis=0).T
    with np.errstate(divide="ignore", invalid="ignore"):
        proved = np.where(p > delta * (1 - _ROUND_OFF), np.log(np.abs(p - delta) / q), -np.inf)
    best = int(np.nanargmax(proved))
    epsilon = max(float(proved[best]), 0.0)
    confirmed = epsilon + _ROUND_OFF >= claimed * (1 - (_BINNING if laws.binned else _ROUND_OFF))
    return Replay(confirmed, epsilon, float(_losses(law)[best]), float(p[best]), float(q[best]))


def _too_large(what: str) -> ParameterError:
    return ParameterError(f"an attack cannot be replayed with {what}")


def _limit(what: str, size: float, most: int) -> None:
    if size > most:
        raise _too_large(f"more than {most:,} {what}")


def _losses(law: _Law) -> _Law:
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(law[:, 0]) - np.log(law[:, 1]))


def _summed_by(keys: NDArray[np.generic], law: _Law) -> tuple[NDArray[np.generic], _Law]:
    distinct, places = np.unique(keys, return_inverse=True)
    return distinct, np.column_stack([np.bincount(places, column) for column in law.T])


class _Laws:
    def __init__(self, floor: float) -> None:
        self.floor, self.binned = floor, False

    def of(self, pair: Pair) -> _Law:
        match pair:
            case Reports():
                law = self._of_round(pair)
            case NoisySum():
                law = self._of_sum(pair)
            case Tables():
                law = np.array(list(zip(pair.first, pair.second, strict=True)))
            case Sampled(rate, True, inner):
                law = np.vstack([rate * self.of(inner), [1 - rate] * 2])
            case Sampled(rate, _, inner):
                law = self.of(inner) @ np.array([[rate, 0], [1 - rate, 1]])
            case Swapped(inner):
                law = self.of(inner)[:, ::-1]
            case Among(_, inner):
                law = self.of(inner)
            case Runs(pairs, counts):
                each = map(self._repeated, map(self.of, pairs), counts)
                law = functools.reduce(self._joint, each, np.ones((1, 2)))
        return np.asarray(law[law.max(axis=1) > self.floor])

    def largest_loss(self, pair: Pair) -> float:
        match pair:
            case NoisySum(noise, scale, first, second):
                reach = max(value for _, value in first) - max(value for _, value in second)
                return math.inf if reach > 0 and "gaussian" in noise else max(reach, 0) / scale
            case Sampled(rate, shown, inner):
                loss = self.largest_loss(inner)
                return loss if shown else loss + math.log(rate + (1 - rate) * math.exp(-loss))
            case Among(_, inner):
                return self.largest_loss(inner)
            case Runs(pairs, counts):
                return sum(self.largest_loss(p) * n for p, n in zip(pairs, counts, strict=True))
            case Swapped():
                return 0.0
        return float(_losses(self.of(pair)).max(initial=0))

    def _merged(self, law: _Law) -> _Law:
        """Events of equal loss are one. If too many are left, so are those of nearly equal loss."""
        law = law[law.max(axis=1) > self.floor]
        law = _summed_by(_losses(law).round(12), law)[1] if len(law) < _MOST_OUTCOMES else law
        if len(law) <= _BINS:
            return law
        self.binned, losses = True, _losses(law)
        finite = np.isfinite(losses)
        spread = math.sqrt(np.sum(law[finite].min(axis=1) * losses[finite] ** 2))
        # Bins are narrow where most of the mass is, and widen in proportion to the loss.
        scaled = np.arcsinh(losses / max(spread, 1e-3 * np.abs(losses[finite]).max()))
        low, width = scaled[finite].min(), np.ptp(scaled[finite]) / (_BINS - 4)
        bins = np.clip((scaled - low) / width + 1.5, 0, _BINS - 1).astype(int)
        law = np.column_stack([np.bincount(bins, column) for column in law.T])
        return np.asarray(law[law.any(axis=1)])

    def _joint(self, first: _Law, second: _Law) -> _Law:
        if len(first) > 1:
            first, second = self._merged(first), self._merged(second)
        return (first[:, None] * second).reshape(-1, 2)

    def _repeated(self, law: _Law, count: int) -> _Law:
        _limit("runs of one part", count, _MOST_RUNS)
        if count <= 1:
            return law
        half = self._merged(self._repeated(law, count // 2))
        both = self._joint(half, half)
        return self._joint(both, law) if count % 2 else both

    def _of_round(self, pair: Reports) -> _Law:
        """An outcome's digits are the number of senders, and then each output's or bit's total."""
        others = pair.datasets()[0][1:]
        users = 1 + sum(group.count for group in others)
        _limit("users in a round", users, _MOST_USERS)
        # A sample of fixed size is a Poisson sample that happens to have that size.
        share = None if pair.drawn is None else pair.drawn / users
        keys, law = np.zeros(1, np.int64), np.ones((1, 2))
        for group in (*others, None):
            both = pair.target if group is None else (group, group)
            sent = [_sent(user, pair.report, users + 1, share or user.rate) for user in both]
            moves, chances = sent[0][0], np.column_stack([sent[0][1], sent[1][1]])
            for _ in range(both[0].count):
                if law[law > 0].min() * chances[chances > 0].min() < _LEAST_CHANCE > self.floor:
                    raise _too_large("outcomes so rare, at delta 0")
                outcomes = (keys[:, None] + moves).ravel()
                distinct, law = _summed_by(outcomes, (law[:, None] * chances).reshape(-1, 2))
                kept = law.max(axis=1) > self.floor
                keys, law = distinct[kept].astype(np.int64), law[kept]
                _limit("outcomes of a round", len(keys), _MOST_OUTCOMES)
        if pair.drawn is None or share is None:
            return law
        ln_ways = math.log(math.comb(users, pair.drawn))
        ln_each = pair.drawn * math.log(share) + (users - pair.drawn) * math.log1p(-share)
        return np.asarray(law[keys % (users + 1) == pair.drawn] / math.exp(ln_ways + ln_each))

    def _of_sum(self, pair: NoisySum) -> _Law:
        values = [value for _, value in (*pair.first, *pair.second)]
        _limit("values of a sum", len(values), _MOST_SHIFTS)
        ln_floor = -math.log(self.floor)
        reach = pair.scale * (math.sqrt(2 * ln_floor) if "gaussian" in pair.noise else ln_floor)
        low, high = min(values), max(values)
        if pair.noise == "laplace":
            # Outside the two sums, the loss does not change.
            outputs = np.concatenate([[-np.inf], np.linspace(low, high, _BINS - 1), [np.inf]])
        elif pair.noise == "gaussian":
            outputs = np.linspace(low - reach, high + reach, _BINS)
        else:
            _limit("steps in discrete noise", high - low + pair.scale, _WIDEST_DISCRETE_NOISE)
            outputs = np.arange(math.floor(low - reach), high + reach + 1)
        self.binned |= "discrete" not in pair.noise
        noise = _NOISES[pair.noise]
        return np.column_stack(
            [
                sum(chance * noise((outputs - value) / pair.scale) for chance, value in sums)
                for sums in (pair.first, pair.second)
            ]
        )


def _sent(user: Users, report: str, base: int, rate: float) -> tuple[NDArray[np.int64], _Law]:
    """What one user may add to an outcome, silence first, and the chances."""
    chances = np.array(user.chances)
    digits = len(chances) // 2 if report == "summed-bits" else len(chances)
    if base ** (digits + 1) >= 2**63:
        raise _too_large("so many kinds of report among so many users")
    moves = base ** np.arange(1, digits + 1, dtype=np.int64)
    if report == "summed-bits":
        _limit("changing bits", digits, _MOST_SUMMED_BITS)
        bits = np.arange(2**digits)[:, None] >> np.arange(digits) & 1
        moves, chances = bits @ moves, chances[2 * np.arange(digits) + bits].prod(axis=1)
    return np.append(0, moves + 1), np.append(1 - rate, rate * chances)


def _between(tail: Callable[[float], float], edges: _Law) -> _Law:
    """The mass between edges, from the tail of a symmetric law, so that small ones keep digits."""
    beyond = np.array([tail(abs(edge)) for edge in edges])
    straddles = (edges[:-1] < 0) & (edges[1:] >= 0)
    return np.where(straddles, 1 - beyond[:-1] - beyond[1:], np.abs(np.diff(beyond)))


def _in_proportion(weights: _Law) -> _Law:
    return np.asarray(weights / weights.sum())


_NOISES: dict[str, Callable[[_Law], _Law]] = {
    "gaussian": functools.partial(_between, lambda x: math.erfc(x / math.sqrt(2)) / 2),
    "laplace": functools.partial(_between, lambda x: math.exp(-x) / 2),
    "discrete-gaussian": lambda x: _in_proportion(np.exp(-(x**2) / 2)),
    "discrete-laplace": lambda x: _in_proportion(np.exp(-np.abs(x))),
}
