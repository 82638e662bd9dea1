"""Plausible shortcuts that fall below a real dataset. Ours must not."""

import math
from collections import defaultdict

import numpy as np
import pytest
from scipy import special, stats

import shufflebound as sb
from reference import binary, families, profiles, search

ACCOUNTANT = sb.Accountant()


def assert_trap(shortcut, users, delta):
    """``shortcut`` is the pairs that it takes to be the worst."""
    truth = profiles.epsilon(binary.worlds(users), delta)
    ours = ACCOUNTANT.epsilon(sb.heterogeneous_round(*zip(*users, strict=True)), delta)
    assert 1.01 * profiles.epsilon(shortcut, delta) < truth <= ours


def test_ignoring_the_number_of_messages():
    users = [(1.0, 0.3)] * 5

    def ones_alone(bits):
        law = defaultdict(int)
        for (_, ones), mass in binary.law_of(users, bits).items():
            law[ones] += mass
        return law

    laws = [ones_alone([1] * holders + [0] * (5 - holders)) for holders in range(6)]
    neighbours = [(laws[a], laws[b]) for a in range(6) for b in range(6) if abs(a - b) == 1]
    assert_trap([profiles.pair_of(*pair) for pair in neighbours], users, 1e-3)


def test_assuming_that_everyone_else_holds_the_same_bit():
    user = 1.0, 1.0
    assert_trap([binary.world(user, [user] * 5, [bit] * 5) for bit in (0, 1)], [user] * 6, 0.1)


def test_trying_only_the_largest_eps0_as_the_target():
    users = [(2.0, 0.1), (1.9, 0.9), (2.0, 0.1)]
    assert_trap(binary.worlds(users, targets=[0]), users, 0.01)


def test_the_rule_for_a_range_of_targets_under_unequal_rates():
    # The rule takes the signal of the largest eps0, and removes the user with the smallest.
    users = [(2.0, 0.1), (1.9, 0.9), (2.0, 0.1)]
    assert_trap(binary.worlds([users[0]] * 3), users, 0.01)


def test_rounding_rates_up():
    assert_trap(binary.worlds([(1.0, 0.5)] * 3), [(1.0, 0.5), (1.0, 0.1), (1.0, 0.1)], 0.01)


def test_textbook_amplification_at_the_nominal_rate():
    n, eps0, rate, delta = 50, 1.0, 0.1, 1e-6
    user, sampled = (eps0, 1.0), (eps0, rate)
    others = round(n * rate) - 1
    unsampled = profiles.epsilon(binary.worlds([user] * (others + 1)), delta / rate)
    textbook = math.log1p(rate * math.expm1(unsampled))
    real = [binary.world(sampled, [sampled] * (n - 1), [bit] * (n - 1)) for bit in (0, 1)]
    truth = profiles.epsilon(real, delta)
    assert (textbook, truth) == pytest.approx((0.159, 0.206), abs=1e-3)
    assert truth <= ACCOUNTANT.epsilon(sb.homogeneous_round(n, eps0, rate), delta)


def test_tying_the_unsampled_users_at_the_smallest_sample_of_a_range():
    n, eps0, epsilon, fewest, most = 6, 3.0, 2.0, 4, 5
    p, q = special.expit([eps0, -eps0])

    def shortcut(holders, messages, share):
        """The last message is the target's with chance ``share``, or else an unsampled user's."""
        laws = np.zeros((2, messages + 1))
        for seen in range(messages):
            noise = families.bernoulli_sum([p] * seen + [q] * (messages - 1 - seen))
            noise *= stats.hypergeom.pmf(seen, n - 1, holders, messages - 1)
            other = q + (p - q) * (holders - seen) / (n - messages)
            for law, own in zip(laws, (p, q), strict=True):
                one = share * own + (1 - share) * other
                law += np.convolve(noise, [1 - one, one])
        return search.hockey_stick(*laws, epsilon)

    truth = profiles.delta(binary.worlds([(eps0, 1.0)] * n, draw=most), epsilon)
    assert max(shortcut(holders, most, most / n) for holders in range(n)) == pytest.approx(truth)
    assert 1.4 * max(shortcut(holders, fewest, most / n) for holders in range(n)) < truth
    event = sb.SampledWithoutReplacementDpEvent(n, most, sb.homogeneous_round(n, eps0))
    assert truth <= ACCOUNTANT.delta(event, epsilon)


def test_dropping_the_quarter_from_the_poisson_family():
    signal = families.Signal(special.expit(6), special.expit(-6), 1.0)
    probs = [special.expit(6)] * 1000 + [special.expit(-0.5)]
    variance = sum(p * (1 - p) for p in probs)
    truth = signal.delta(families.bernoulli_sum(probs))
    assert truth == pytest.approx(0.07529, abs=1e-5)
    assert families.worst_poisson(signal, variance) == pytest.approx(0.07218, abs=1e-5)
    assert truth <= families.worst_poisson(signal, variance - 0.25)
    assert truth <= ACCOUNTANT.delta(sb.heterogeneous_round([6.0, 0.5], counts=[1001, 1]), 1.0)


def test_keeping_a_mixture_exact_beside_the_poisson_family():
    signal = families.Signal(0.75, 0.25, math.log(2.99))
    comb = np.zeros(21)
    comb[::4] = 1 / 6
    truth = signal.delta(families.bernoulli_sum([0.5, 0.5]), comb)
    assert truth == pytest.approx(0.000625, abs=1e-6)
    assert families.worst_poisson(signal, 0.25, comb) == pytest.approx(0.000325, abs=1e-6)
    # Conditioning on the mixture leaves the two fair coins, which is a round that we can state.
    assert truth <= families.worst_poisson(signal, 0.25)
    assert truth <= ACCOUNTANT.delta(sb.heterogeneous_round([math.log(3), 0, 0]), signal.epsilon)
