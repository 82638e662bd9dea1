"""One report hidden in integer noise, and the worst noise in each family of a given variance.

A noise is an array of probabilities. Its offset does not matter.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
from scipy import special


class Signal(NamedTuple):
    """The target's chance of a one under each dataset, and the epsilon to read delta at."""

    first: float
    second: float
    epsilon: float

    def delta(self, noise, rest=(1.0,)):
        factor = math.exp(self.epsilon)
        report = [1 - self.first - factor * (1 - self.second), self.first - factor * self.second]
        return float(np.maximum(np.convolve(np.convolve(noise, rest), report), 0).sum())


def bernoulli_sum(probs):
    return functools.reduce(np.convolve, ([1 - p, p] for p in probs), np.ones(1))


def poisson(mean):
    counts = np.arange(int(mean + 10 * math.sqrt(mean)) + 15)
    return np.exp(special.xlogy(counts, mean) - mean - special.gammaln(counts + 1))


def skellam(added, taken):
    return np.convolve(poisson(added), poisson(taken)[::-1])


def _largest(function, low, high, points=41, rounds=5):
    """A grid search that zooms in on its best point."""
    best = -math.inf
    for size in [points] + [9] * rounds:
        grid = np.linspace(low, high, size)
        values = [function(x) for x in grid]
        peak = int(np.argmax(values))
        best, low, high = (
            max(best, values[peak]),
            grid[max(peak - 1, 0)],
            grid[min(peak + 1, size - 1)],
        )
    return best


def _chance(variance):
    """The Bernoulli parameter, at most 1/2, with this variance."""
    return 0.5 - math.sqrt(0.25 - min(max(variance, 0), 0.25))


def worst_poisson(signal, total, rest=(1.0,), **effort):
    """Over ``Poisson(a) - Poisson(b)`` with ``a + b = total``."""
    return _largest(lambda a: signal.delta(skellam(a, max(total - a, 0)), rest), 0, total, **effort)


def worst_poisson_and_bernoulli(signal, total, rest=(1.0,)):
    """Over ``Poisson(a) - Poisson(b) + Bernoulli(c)`` with this variance."""

    def given(c):
        left, others = max(total - c * (1 - c), 0), np.convolve(rest, [1 - c, c])
        return worst_poisson(signal, left, others, points=9, rounds=0)

    most = _chance(total)
    return max(_largest(given, *ends, points=11, rounds=3) for ends in ((0, most), (1 - most, 1)))


def worst_two_binomials(signal, n, total, rest=(1.0,)):
    """Over ``Binomial(k, x) + Binomial(n - k, y)`` with this variance."""

    def given(k, flip_x, flip_y, variance):
        x, y = _chance(variance), _chance((total - k * variance) / (n - k))
        probs = [abs(flip_x - x)] * k + [abs(flip_y - y)] * (n - k)
        return signal.delta(bernoulli_sum(probs), rest)

    values = [given(0, 0, flip, 0) for flip in (0, 1)]
    for k in range(1, n // 2 + 1):
        ends = max(total - (n - k) / 4, 0) / k, min(total / k, 0.25)
        for flips in (0, 0), (0, 1), (1, 0), (1, 1):
            values.append(_largest(functools.partial(given, k, *flips), *ends, points=17, rounds=4))
    return max(values)


def one_test(signal, noise, upper):
    """The best test that accepts the large totals, or the small ones, if the first law has more."""
    first, second = sorted(signal[:2], reverse=True)
    return Signal(first, second, signal.epsilon).delta(noise if upper else noise[::-1])


def worst_with_mean(signal, total, mean, upper, enough=math.inf):
    """Over ``Poisson(a) + Binomial(k, x) + Bernoulli(y)`` with ``y <= x``, at least this variance
    and at most this mean. The search stops once it has found ``enough``."""

    def given(k, x, y):
        added = max(total - k * x * (1 - x) - y * (1 - y), 0)
        if added + k * x + y > mean + 1e-12:
            return 0.0
        return one_test(signal, np.convolve(poisson(added), bernoulli_sum([x] * k + [y])), upper)

    def among(k):
        def at(x):
            return _largest(lambda y: given(k, x, y), 0, x, points=9, rounds=4)

        return _largest(at, 0, min(1, mean / k), points=21, rounds=4)

    best = 0.0
    for k in range(1, 9):
        if (best := max(best, among(k))) >= enough:
            break
    return best
