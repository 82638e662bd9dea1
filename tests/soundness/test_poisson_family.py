"""The three theorems behind the bounds for mixed users, attacked without the library."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

from reference import families

# The right sides are maxima found by search, in floats, and are often attained exactly.
SEARCH_ERROR = 1e-7

chances = st.one_of(st.floats(0, 1), st.floats(0, 0.1), st.floats(0.9, 1))
signals = st.builds(families.Signal, chances, chances, st.floats(-1, 3))
noises = st.lists(chances, min_size=1, max_size=30)
exact_parts = st.lists(chances, max_size=3)


def variance(probs):
    return sum(p * (1 - p) for p in probs)


@given(signals, noises, exact_parts, st.floats(0, 2), st.floats(0, 2))
def test_theorem_1_without_the_last_bernoulli(signal, probs, kept, added, taken):
    rest = np.convolve(families.bernoulli_sum(kept), families.skellam(added, taken))
    actual = signal.delta(families.bernoulli_sum(probs), rest)
    total = max(variance(probs) - 0.25, 0)
    assert actual <= families.worst_poisson(signal, total, rest) + SEARCH_ERROR


@given(signals, st.lists(chances, min_size=2, max_size=12), exact_parts)
def test_theorem_1_with_the_last_bernoulli(signal, probs, kept):
    rest = families.bernoulli_sum(kept)
    actual = signal.delta(families.bernoulli_sum(probs), rest)
    bound = families.worst_poisson_and_bernoulli(signal, variance(probs), rest)
    assert actual <= bound + SEARCH_ERROR


@given(signals, st.lists(chances, min_size=3, max_size=6), exact_parts)
def test_theorem_2(signal, probs, kept):
    rest = families.bernoulli_sum(kept)
    actual = signal.delta(families.bernoulli_sum(probs), rest)
    bound = families.worst_two_binomials(signal, len(probs), variance(probs), rest)
    assert actual <= bound + SEARCH_ERROR


@pytest.mark.slow
@pytest.mark.parametrize(
    ("signal", "n", "total"),
    [
        (families.Signal(0.9, 0.1, 0.0), 4, 0.6),
        (families.Signal(0.99, 0.01, 1.0), 6, 0.9),
        (families.Signal(0.75, 0.25, 0.4), 7, 1.5),
        (families.Signal(0.3, 0.02, 1.5), 5, 0.3),
    ],
)
def test_a_numerical_search_reaches_theorem_2_and_stays_below_theorem_1(signal, n, total):
    def leak(point):
        """Moves towards fair coins until there is enough variance."""
        offsets = point - 0.5
        shrink = min(np.sqrt((n / 4 - total) / (offsets @ offsets)), 1)
        return signal.delta(families.bernoulli_sum(0.5 + shrink * offsets))

    starts = np.random.default_rng(n).uniform(size=(12, n))
    ends = [optimize.minimize(lambda x: -leak(x), start, bounds=[(0, 1)] * n) for start in starts]
    found = max(leak(end.x) for end in ends)
    two_binomials = families.worst_two_binomials(signal, n, total)
    assert 0.97 * two_binomials <= found <= two_binomials + SEARCH_ERROR
    with_bernoulli = families.worst_poisson_and_bernoulli(signal, total)
    assert two_binomials <= with_bernoulli + SEARCH_ERROR
    assert with_bernoulli <= families.worst_poisson(signal, total - 0.25) + SEARCH_ERROR


@pytest.mark.slow
@pytest.mark.parametrize("upper", [True, False])
@pytest.mark.parametrize("seed", range(6))
def test_theorem_3(seed, upper):
    rng = np.random.default_rng(seed)
    signal = families.Signal(rng.uniform(0.7, 1), rng.uniform(0, 0.2), rng.uniform(0, 1))
    probs = rng.uniform(0, 1, 5) ** (1 + seed % 3)
    actual = families.one_test(signal, families.bernoulli_sum(probs), upper)
    assert actual <= families.worst_with_mean(signal, variance(probs), sum(probs), upper, actual)
