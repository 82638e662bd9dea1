"""Relations between answers. Each answer is within the accuracy of a bound that obeys them."""

import math
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

import shufflebound as sb

ACCURACY = 1e-3
SLACK = 1 + 2 * ACCURACY
# The accuracy setting is about upper bounds. The aim for the lower bound is 1%.
WITNESS_GAP = 1.01
ACCOUNTANT = sb.Accountant()
epsilon = ACCOUNTANT.epsilon

eps0s = st.floats(0.1, 6)
sizes = st.floats(0, 6).map(lambda exponent: round(10**exponent))
deltas = st.floats(-20, -2).map(lambda exponent: 10**exponent)
rounds = st.one_of(
    st.builds(sb.homogeneous_round, sizes, eps0s),
    st.builds(sb.homogeneous_round, st.integers(1, 20), eps0s, st.floats(0.05, 1)),
    st.builds(sb.heterogeneous_round, st.lists(eps0s, min_size=2, max_size=6)),
)
transcripts = st.lists(rounds, min_size=1, max_size=3)


@given(transcripts, deltas, st.floats(1, 100))
def test_epsilon_falls_as_delta_grows(transcript, delta, factor):
    strict, lax = epsilon(transcript, [delta, delta * factor])
    assert lax <= strict * SLACK


@given(transcripts, deltas)
def test_delta_inverts_epsilon(transcript, delta):
    found = epsilon(transcript, delta)
    assert ACCOUNTANT.delta(transcript, found * SLACK) <= delta
    assert found == 0 or ACCOUNTANT.delta(transcript, found / SLACK) >= delta


@given(sizes, eps0s, st.floats(1, 1.5), deltas)
def test_epsilon_grows_with_eps0(n, eps0, factor, delta):
    private, exposed = (sb.homogeneous_round(n, value) for value in (eps0, eps0 * factor))
    assert epsilon(private, delta) <= epsilon(exposed, delta) * SLACK


@given(rounds, st.integers(1, 300), st.integers(1, 10), deltas)
def test_epsilon_grows_with_count(event, count, more, delta):
    short, long = (sb.SelfComposedDpEvent(event, runs) for runs in (count, count + more))
    assert epsilon(short, delta) <= epsilon(long, delta) * SLACK


@given(st.lists(rounds, min_size=2, max_size=4), deltas, st.data())
def test_order_is_irrelevant(transcript, delta, data):
    shuffled = data.draw(st.permutations(transcript))
    assert epsilon(shuffled, delta) == pytest.approx(epsilon(transcript, delta), rel=ACCURACY)


@given(rounds, st.integers(0, 12), deltas)
def test_repeats_equal_a_list(event, count, delta):
    repeated = epsilon(sb.SelfComposedDpEvent(event, count), delta)
    assert repeated == epsilon([event] * count, delta)
    assert repeated == epsilon(sb.ComposedDpEvent([event] * count), delta)


@given(st.lists(rounds, min_size=2, max_size=4), deltas)
def test_attribution_equals_direct_recomputation(transcript, delta):
    certificate = ACCOUNTANT.certify(transcript, delta)
    gains = certificate.leave_one_out_gain
    for step, event in enumerate(transcript):
        without = epsilon(transcript[:step] + transcript[step + 1 :], delta)
        direct = certificate.epsilon - without
        assert gains[step] == pytest.approx(direct, abs=2 * ACCURACY * certificate.epsilon)
        alone = epsilon(event, delta)
        assert certificate.per_step_epsilon[step] == pytest.approx(alone, rel=2 * ACCURACY)
    assert gains[certificate.dominant_step] == max(gains)


@pytest.mark.slow
def test_one_thread_equals_many():
    script = """
import numpy as np, shufflebound as sb
transcript = [
    sb.heterogeneous_round(np.linspace(0.3, 2, 9), np.linspace(0.9, 0.3, 9)),
    sb.heterogeneous_round(np.linspace(0.5, 3, 20000)),
    sb.homogeneous_round(10**5, 2.0, 0.1),
    sb.SelfComposedDpEvent(sb.homogeneous_round(300, 1.0), 100),
]
print(vars(sb.Accountant().certify(transcript, 1e-8)))
print(sb.Accountant().epsilon_batch(transcript, 1e-6).tolist())
"""
    one, many = (
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"RAYON_NUM_THREADS": threads}
        )
        for threads in ("1", "5")
    )
    assert one == many


@pytest.mark.slow
@pytest.mark.parametrize("delta", [1e-6, 1e-30])
@pytest.mark.parametrize("eps0", [1e-5, 1e-3, 1.0])
def test_a_billion_repeats_of_one_user(eps0, delta):
    count, truthful = 10**9, 1 / (1 + math.exp(-eps0))
    reach = 20 * math.isqrt(count)
    hits = round(count * truthful) + np.arange(-reach, reach)
    masses, losses = stats.binom.pmf(hits, count, truthful), (2 * hits - count) * eps0

    def excess(value):
        return masses @ -np.expm1(np.minimum(value - losses, 0)) - delta

    exact = optimize.brentq(excess, 0, losses[-1])
    event = sb.SelfComposedDpEvent(sb.homogeneous_round(1, eps0), count)
    certificate = ACCOUNTANT.certify(event, delta)
    assert exact / WITNESS_GAP <= certificate.epsilon_lower <= exact
    assert exact <= certificate.epsilon <= exact * SLACK


@pytest.mark.slow
def test_a_billion_repeats_of_a_billion_users():
    event = sb.SelfComposedDpEvent(sb.homogeneous_round(10**9, 1.0), 10**9)
    certificate = ACCOUNTANT.certify(event, 1e-10)
    # At this size every dataset's total loss is Gaussian to many digits.
    shift = 2 * math.sinh(0.5)

    def excess(epsilon):
        tails = stats.norm.sf(epsilon / shift + np.array([-shift, shift]) / 2)
        return tails[0] - math.exp(epsilon) * tails[1] - 1e-10

    limit = optimize.brentq(excess, 1, 20)
    assert 0 < certificate.epsilon_lower <= limit <= certificate.epsilon <= limit * SLACK


def assert_no_cliff(events, delta=1e-6):
    """Each event adds a user who is not the worst target, so the truth cannot rise."""
    values = ACCOUNTANT.epsilon_batch(events, delta)
    assert (values[1:] / values[:-1]).max() <= 1 + ACCURACY


@pytest.mark.slow
@pytest.mark.parametrize("delta", [1e-2, 1e-4])
def test_no_cliff_where_enumeration_ends(delta):
    users = np.linspace(1.5, 0.3, 27)
    assert_no_cliff([sb.heterogeneous_round(users[:n]) for n in range(16, 28)], delta)


@pytest.mark.parametrize(
    ("eps0s", "counts"), [([0.5, 2.0], [120, 128]), ([0.5, 1.0, 2.0], [10, 18, 220])]
)
def test_no_cliff_at_250_users_in_tiers(eps0s, counts):
    grown = [[counts[0] + added, *counts[1:]] for added in range(6)]
    assert_no_cliff([sb.heterogeneous_round(eps0s, counts=counts) for counts in grown])


@pytest.mark.parametrize("least", [0.5, 2.99])
def test_no_cliff_where_epsilons_are_binned(least):
    users = np.linspace(3.0, least, 8195)
    assert_no_cliff([sb.heterogeneous_round(users[:n]) for n in range(8191, 8196)])


@pytest.mark.parametrize("n", [199, 249, 400, 1000, 10**4, 10**5])
def test_no_cliff_for_sampled_equal_users(n):
    assert_no_cliff([sb.homogeneous_round(n + added, 2.0, 0.1) for added in range(5)])
