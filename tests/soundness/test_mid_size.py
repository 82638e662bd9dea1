"""Rounds too large to enumerate are never below a local search over the others' inputs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shufflebound as sb
from reference import binary, profiles, search

ACCOUNTANT = sb.Accountant()


def round_of(tiers):
    counts, eps0s, rates = zip(*tiers, strict=True)
    return sb.heterogeneous_round(eps0s, rates, counts)


def assert_above_search(tiers, delta, draw=None, targets=None, tries=24):
    event = round_of(tiers)
    if draw is not None:
        event = sb.SampledWithoutReplacementDpEvent(event.n, draw, event)
        tiers = [(count, eps0, draw / event.source_dataset_size) for count, eps0, _ in tiers]
    epsilon = ACCOUNTANT.epsilon(event, delta)
    leaks = [
        search.worst_leak(*search.without_one(tiers, index), epsilon, draw, tries)
        for index in targets or range(len(tiers))
    ]
    assert max(leaks) <= delta
    return max(leaks)


@pytest.mark.parametrize("draw", [None, 3])
def test_the_float_laws_agree_with_brute_force(draw):
    rates = (0.3, 0.8, 1.0) if draw is None else (0.5, 0.5, 0.5)
    target, first, second = zip((2.0, 0.7, 1.5), rates, strict=True)
    others = [first] * 3 + [second] * 2
    pairs = [
        binary.world(target, others, bits, draw) for bits in ([1, 0, 0, 1, 1], [0, 1, 1, 0, 0])
    ]
    found = search.leak(target, [(3, *first), (2, *second)], (1, 2), 0.2, draw)
    assert found == pytest.approx(profiles.delta(pairs, 0.2), rel=1e-12)


@pytest.mark.parametrize(
    ("tiers", "draw"),
    [
        ([(400, 1.0, 1.0)], None),
        ([(10**6, 9.0, 1.0)], None),
        ([(150, 0.5, 1.0), (200, 2.5, 1.0)], None),
        ([(3000, 4.0, 1.0), (3000, 6.0, 1.0), (4000, 8.0, 1.0)], None),
        ([(30, 0.1, 1.0), (10**5, 9.0, 1.0)], None),
        ([(300, 1.0, 0.1)], None),
        ([(3000, 4.0, 0.5)], None),
        ([(200, 1.0, 0.2), (200, 3.0, 0.2)], None),
        ([(20000, 1.0, 0.01), (10000, 2.0, 0.01)], None),
        ([(200, 1.0, 0.6), (300, 3.0, 0.05)], None),
        ([(400, 2.0, 1.0), (2000, 3.0, 0.02)], None),
        ([(1000, 2.0, 1.0)], 100),
        ([(300, 1.0, 1.0), (300, 3.0, 1.0)], 150),
    ],
    ids=str,
)
def test_tiers(tiers, draw):
    # The floor on the leak shows that the search gets close enough to catch a fault.
    assert assert_above_search(tiers, 1e-5, draw) > 1e-10


@pytest.mark.parametrize("n", [30, 100])
def test_all_different_users(n):
    tiers = [(1, eps0, 1.0) for eps0 in np.linspace(0.5, 2.0, n)]
    assert assert_above_search(tiers, 1e-3, targets=[n - 1], tries=60) > 1e-5


@given(
    st.lists(st.tuples(st.integers(300, 10**5), st.floats(0.1, 6)), min_size=1, max_size=3),
    st.floats(-8, -2),
)
def test_random_unsampled_tiers(tiers, exponent):
    tiers = sorted(((count, eps0, 1.0) for count, eps0 in tiers), key=lambda tier: -tier[1])
    assert_above_search(tiers, 10**exponent, targets=[0], tries=8)
