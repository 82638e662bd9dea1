"""Samples of different binary users: the claims behind the bounds, their traps, and the attacks."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import shufflebound as sb
from reference import families, search

ACCOUNTANT = sb.Accountant()


def round_of(tiers, draw=None, **options):
    counts, eps0s, rates = zip(*tiers, strict=True)
    if draw is None:
        return sb.heterogeneous_round(eps0s, rates, counts, **options)
    everyone = sb.heterogeneous_round(eps0s, counts=counts)
    return sb.SampledWithoutReplacementDpEvent(everyone.n, draw, everyone)


def ones_among(chances, sent):
    """The law of the ones from a uniform sample."""
    samples = itertools.combinations(chances, sent)
    return np.mean([families.bernoulli_sum(sample) for sample in samples], axis=0)


@given(st.lists(st.floats(0.01, 0.99), min_size=2, max_size=7), st.data())
def test_the_variance_of_a_sample(chances, data):
    sent, chances = data.draw(st.integers(1, len(chances))), np.array(chances)
    law, ones, mean = ones_among(chances, sent), np.arange(sent + 1), chances.mean()
    overlap = (sent - 1) / (len(chances) - 1)
    each = (1 - overlap) * mean * (1 - mean) + overlap * np.mean(chances * (1 - chances))
    assert law @ (ones - sent * mean) ** 2 == pytest.approx(sent * each)


def test_trap_the_stand_in_is_tied_to_the_senders():
    """With the pool's mean chance for the last message, the profile is too low."""
    chances, signal, share = [0.05, 0.05, 0.95], families.Signal(0.95, 0.05, 0.5), 3 / 4
    real, untied = (
        [
            share * np.convolve(ones_among(chances, 2), [1 - own, own]) + (1 - share) * absent
            for own in signal[:2]
        ]
        for absent in (
            ones_among(chances, 3),
            np.convolve(ones_among(chances, 2), ones_among(chances, 1)),
        )
    )
    assert search.hockey_stick(*untied, 0.5) < 0.99 * search.hockey_stick(*real, 0.5)


def test_trap_one_order_needs_the_whole_range_of_means():
    """The upper test is at its best when most of the others hold 1."""
    tiers, target = [(40, 1.0, 0.9), (40, 2.0, 0.9)], (2.0, 0.9)
    few, many = (
        max(search.hockey_stick(*search.laws(target, tiers, (k, k), 73), 0.7) for k in ones)
        for ones in (range(21), range(21, 41))
    )
    assert few < 0.9 * many
    event = round_of([tiers[0], (41, 2.0, 0.9)], draw=73)
    assert ACCOUNTANT.delta(event, 0.7) >= many


def test_trap_a_poisson_count_is_not_below_a_binomial_one_of_its_mean():
    """Above the mean the order turns, so a count of trials takes its own quantiles."""
    assert stats.binom.cdf(3, 10, 0.5) < stats.poisson.cdf(3, 5)
    assert stats.binom.cdf(6, 10, 0.5) > stats.poisson.cdf(6, 5)


def test_trap_the_worst_users_to_lose_need_not_have_the_least_eps0():
    tiers, target, delta = [(60, 1.0, 0.02), (60, 2.0, 0.5)], (2.0, 0.5), 1e-4
    certificate = ACCOUNTANT.certify(round_of(tiers, colluding=40), delta)

    def leak(first, epsilon):
        left = [(60 - first, 1.0, 0.02), (19 + first, 2.0, 0.5)]
        return search.leak(target, left, (0, 0), epsilon)

    assert max(leak(first, certificate.epsilon) for first in range(0, 41, 5)) <= delta
    assert leak(40, certificate.epsilon_lower) < delta / 2 < leak(0, certificate.epsilon_lower)
    assert certificate.replay().confirmed


@pytest.mark.parametrize(
    ("tiers", "draw", "gap"),
    [
        ([(600, 0.5, 0.1), (400, 3.0, 0.1)], 100, 0.05),
        ([(3000, 1.0, 0.5), (1000, 2.0, 0.5)], 2000, 0.03),
        ([(2000, 0.2, 0.01), (2000, 0.4, 0.01)], None, 0.03),
        ([(500, 4.0, 0.3), (500, 5.0, 0.3)], None, 0.1),
        ([(5000, 1.0, 0.02), (5000, 3.0, 0.05)], None, 0.07),
        ([(20000, 0.1, 0.002)], 40, 0.01),
    ],
    ids=str,
)
def test_a_certificate_brackets_real_datasets(tiers, draw, gap):
    delta = 1e-6
    certificate = ACCOUNTANT.certify(round_of(tiers, draw), delta)
    target, others = search.without_one(tiers, len(tiers) - 1)
    assert search.worst_leak(target, others, certificate.epsilon, draw, tries=8) <= delta
    assert certificate.epsilon_lower <= certificate.epsilon <= (1 + gap) * certificate.epsilon_lower


@pytest.mark.parametrize(
    ("rates", "draw"), [((0.3, 0.3), None), ((0.2, 0.5), None), ((1.0, 1.0), 150)], ids=str
)
def test_the_attacks_replay(rates, draw):
    tiers = [(4, eps0, rates[eps0 > 2]) for eps0 in np.linspace(0.5, 3.0, 70).tolist()]
    assert ACCOUNTANT.certify(round_of(tiers, draw), 1e-6).replay().confirmed


@pytest.mark.parametrize("draw", [None, 150])
def test_the_attack_on_many_tiers_is_just_below_its_own_dataset(draw):
    tiers = [(5, eps0, 0.3) for eps0 in np.linspace(0.5, 3.0, 100)]
    lower = ACCOUNTANT.certify(round_of(tiers, draw), 1e-6).epsilon_lower
    target, others = search.without_one(tiers, len(tiers) - 1)
    leaks = [search.leak(target, others, [0] * 100, x * lower, draw) for x in (1, 1.002)]
    assert leaks[0] >= 1e-6 > leaks[1]


@pytest.mark.parametrize(
    ("event", "runs", "gap"),
    [
        (sb.homogeneous_round(110, 6.9, sample_rate=0.41), 8100, 0.01),
        (sb.homogeneous_round(7800, 5.0, sample_rate=0.009), 1500, 0.02),
        (sb.homogeneous_round(1_200_000, 8.7, sample_rate=0.0085), 6900, 0.02),
        (sb.heterogeneous_round(np.linspace(2.4, 2.8, 11)), 1500, 0.01),
        (sb.heterogeneous_round(np.linspace(6.2, 8.1, 930), sample_rate=0.014), 410, 0.1),
    ],
)
def test_long_runs_with_little_noise_are_close_to_the_attack(event, runs, gap):
    certificate = ACCOUNTANT.certify(sb.SelfComposedDpEvent(event, runs), 1e-8)
    assert certificate.epsilon_lower <= certificate.epsilon <= (1 + gap) * certificate.epsilon_lower


@pytest.mark.slow
@pytest.mark.parametrize("rate", [0.01, 0.1])
def test_more_users_never_cost_more(rate):
    counts = [int(300 * 1.17**step) for step in range(5)]
    each = [ACCOUNTANT.epsilon(round_of([(n, 1.0, rate), (n, 3.0, rate)]), 1e-6) for n in counts]
    assert each == sorted(each, reverse=True)


@pytest.mark.slow
@pytest.mark.parametrize("share", [0.9, 0.999])
@pytest.mark.parametrize("is_fixed", [False, True])
@pytest.mark.parametrize(("count", "eps0s"), [(40, (1, 3)), (200, (3, 5)), (10**5, (0.5, 8))])
def test_a_sample_costs_no_more_than_everyone(count, eps0s, is_fixed, share):
    everyone = ACCOUNTANT.epsilon(round_of([(count, eps0, 1.0) for eps0 in eps0s]), 1e-6)
    draw = int(2 * count * share) if is_fixed else None
    sample = round_of([(count, eps0, share) for eps0 in eps0s], draw)
    assert ACCOUNTANT.epsilon(sample, 1e-6) <= everyone * (1 + ACCOUNTANT.accuracy)
