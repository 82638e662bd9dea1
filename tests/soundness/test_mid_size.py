"""Rounds too large to enumerate lie just above what a local search over the inputs finds."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shufflebound as sb
from reference import binary, profiles, search

ACCOUNTANT = sb.Accountant()
TIGHT = 0.01
"""The share by which a bound may exceed the epsilon of the worst dataset found."""


def round_of(tiers):
    counts, eps0s, rates = zip(*tiers, strict=True)
    return sb.heterogeneous_round(eps0s, rates, counts)


def bound_and_search(tiers, delta, draw=None, targets=None, tries=24):
    """The certified epsilon, and a function that gives the largest delta found at an epsilon."""
    event = round_of(tiers)
    if draw is not None:
        event = sb.SampledWithoutReplacementDpEvent(event.n, draw, event)
        tiers = [(count, eps0, draw / event.source_dataset_size) for count, eps0, _ in tiers]

    def worst_leak(epsilon):
        return max(
            search.worst_leak(*search.without_one(tiers, index), epsilon, draw, tries)
            for index in targets or range(len(tiers))
        )

    return ACCOUNTANT.epsilon(event, delta), worst_leak


def assert_just_above(epsilon, worst_leak, delta, gap):
    """The second check also shows that the search gets close enough to catch a fault."""
    assert worst_leak(epsilon) <= delta, "unsound"
    assert worst_leak(epsilon / (1 + gap)) > delta, "loose"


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


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tiers", "draw", "gap"),
    [
        ([(400, 1.0, 1.0)], None, TIGHT),
        ([(10**6, 9.0, 1.0)], None, TIGHT),
        ([(150, 0.5, 1.0), (200, 2.5, 1.0)], None, TIGHT),
        ([(3000, 4.0, 1.0), (3000, 6.0, 1.0), (4000, 8.0, 1.0)], None, TIGHT),
        ([(30, 0.1, 1.0), (10**5, 9.0, 1.0)], None, TIGHT),
        ([(300, 1.0, 0.1)], None, TIGHT),
        ([(3000, 4.0, 0.5)], None, TIGHT),
        ([(200, 1.0, 0.2), (200, 3.0, 0.2)], None, TIGHT),
        ([(20000, 1.0, 0.01), (10000, 2.0, 0.01)], None, 0.07),
        ([(200, 1.0, 0.6), (300, 3.0, 0.05)], None, TIGHT),
        ([(400, 2.0, 1.0), (2000, 3.0, 0.02)], None, TIGHT),
        ([(1000, 2.0, 1.0)], 100, TIGHT),
        ([(300, 1.0, 1.0), (300, 3.0, 1.0)], 150, TIGHT),
    ],
    ids=str,
)
def test_tiers(tiers, draw, gap):
    assert_just_above(*bound_and_search(tiers, 1e-5, draw), 1e-5, gap)


@pytest.mark.slow
@pytest.mark.parametrize(("n", "gap"), [(30, 0.08), (100, 0.035)])
def test_all_different_users(n, gap):
    tiers = [(1, eps0, 1.0) for eps0 in np.linspace(0.5, 2.0, n)]
    assert_just_above(*bound_and_search(tiers, 1e-3, targets=[n - 1], tries=60), 1e-3, gap)


@pytest.mark.parametrize(("factor", "fault"), [(1.1, "loose"), (0.99, "unsound")])
def test_a_wrong_bound_is_caught(factor, fault):
    epsilon, worst_leak = bound_and_search([(400, 1.0, 1.0)], 1e-5)
    with pytest.raises(AssertionError, match=f"^{fault}"):
        assert_just_above(factor * epsilon, worst_leak, 1e-5, TIGHT)


@given(
    st.lists(st.tuples(st.integers(300, 10**5), st.floats(0.1, 6)), min_size=1, max_size=3),
    st.floats(-8, -2),
)
def test_random_unsampled_tiers(tiers, exponent):
    tiers = sorted(((count, eps0, 1.0) for count, eps0 in tiers), key=lambda tier: -tier[1])
    epsilon, worst_leak = bound_and_search(tiers, 10**exponent, targets=[0], tries=8)
    assert worst_leak(epsilon) <= 10**exponent
