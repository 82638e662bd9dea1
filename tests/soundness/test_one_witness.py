"""The lower bound is what one pair of datasets leaks: one person, in one order."""

import math

import pytest

import shufflebound as sb
from shufflebound import heterogeneous_round as different
from support import witnesses

ACCOUNTANT = sb.Accountant()
SPECIAL = sb.Accountant("replace-special")


def test_the_attack_counts_the_noise_of_the_others_sampling():
    inner = sb.PoissonSampledDpEvent(0.9, sb.GaussianDpEvent(1.0))
    certificate = ACCOUNTANT.certify(sb.SampledWithoutReplacementDpEvent(10000, 1000, inner), 1e-6)
    assert 2.0 <= certificate.epsilon_lower <= 2.181


def test_a_sum_does_not_show_whether_its_record_was_sampled():
    # Only the second part can show its size, and it leaks less than the sampled sum does.
    parts = [sb.LaplaceDpEvent(0.5), sb.EpsilonDeltaDpEvent(0.1, 0.0)]
    event = sb.PoissonSampledDpEvent(0.1, sb.ParallelComposedDpEvent(parts))
    sampled_sum = ACCOUNTANT.epsilon(sb.PoissonSampledDpEvent(0.1, parts[0]), 0.0)
    assert 0 < ACCOUNTANT.certify(event, 0.0).epsilon_lower <= sampled_sum


def test_a_selection_that_may_not_run_is_not_taken_to_expose():
    # There is no run at all with probability 1 / e, so the true delta is below 0.7.
    event = sb.RepeatAndSelectDpEvent(sb.NonPrivateDpEvent(), 1.0, math.inf)
    assert ACCOUNTANT.certify(event, 0.7).epsilon_lower == 0


def test_the_attack_on_a_tier_follows_one_person():
    names = ["b", "a", "a"]
    steps = [
        different([0.1, 0.1, 5], names=names, tier_visible=True),
        different([0.1, 5, 0.1], names=names),
    ]
    assert 5.0 <= ACCOUNTANT.for_tier("a").certify(steps, 1e-6).epsilon_lower <= 5.1


@pytest.mark.parametrize(
    "second",
    [
        different([0.1, 0.1, 5]),
        different([0.1, 0.1, 5], names=["a", "b", "a"]),
        sb.ldp_round([1, 1, 1], [0.1, 0.1, 5]),
        sb.k_ary_round([1, 1, 1], [0.1, 0.1, 5], 3),
    ],
    ids=repr,
)
def test_the_attacked_person_is_in_the_tier(second):
    first = different([1, 1, 0.1], names=["a", "a", "b"])
    certificate = ACCOUNTANT.for_tier("a").certify([first, second], 0.0)
    assert 0.999 < certificate.epsilon_lower <= (5 if second.names else 1.1)


@pytest.mark.slow
def test_a_tier_that_starts_at_different_positions_is_attacked_in_every_round():
    days = [different([0.5, 3], counts=[n, 5000], names=["a", "b"]) for n in (200, 300, 250)]
    certificate = ACCOUNTANT.for_tier("b").certify(days, 1e-6)
    assert certificate.witness_user == 300
    assert certificate.epsilon_lower > 0.95 * certificate.epsilon


def test_the_attack_keeps_one_order_of_the_datasets():
    steps = [sb.optimised_unary_round(2, 3.0), sb.rappor_round(2, 1.0)]
    assert 2.0 <= SPECIAL.certify(steps, 0.1).epsilon_lower <= 2.51385


@pytest.mark.parametrize("delta", [0.0, 1e-3, 0.1])
def test_every_witness_has_the_zeros_on_the_same_side(delta):
    steps = [
        sb.optimised_unary_round(2, 3.0),
        sb.rappor_round(3, 1.0),
        sb.summed_one_hot_round(20, 1.0),
        sb.summed_one_hot_round(3, 2.0, 0.5),
    ]
    rounds = witnesses.first_rounds(SPECIAL.certify(steps, delta))
    assert len({each.target[0].input in ("all zeros", "0") for each in rounds if each}) == 1


def test_the_witness_at_delta_0_is_the_user_with_that_loss():
    certificate = ACCOUNTANT.certify(different([5, 1], [0.001, 0.9]), 0.0)
    assert certificate.epsilon_lower == pytest.approx(5)
    target = witnesses.first_rounds(certificate)[0].target[0]
    assert (target.eps0, target.rate, target.input) == (5, 0.001, "1")


def test_the_witness_at_delta_0_is_the_pair_with_that_loss():
    matrix = [[0.9, 0.099, 0.001], [0.1, 0.895, 0.005], [0.45, 0.45, 0.1]]
    certificate = ACCOUNTANT.certify(sb.channel_round(50, matrix), 0.0)
    assert certificate.epsilon_lower == pytest.approx(math.log(100))
    assert witnesses.inputs(witnesses.first_rounds(certificate)[0])[:2] == ("input 2", "input 0")


def test_a_tier_is_attacked_in_its_own_part():
    strict = sb.homogeneous_round(10_000, 1.0, names=["strict"])
    lax = sb.homogeneous_round(100, 6.0, names=["lax"])
    accountant = sb.Accountant().for_tier("strict")
    lower = accountant.certify(sb.ParallelComposedDpEvent([lax, strict]), 1e-6).epsilon_lower
    assert 0.9 < lower / accountant.epsilon(strict, 1e-6) <= 1
