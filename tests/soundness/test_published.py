"""Deployed randomizers against published figures, and against what real datasets leak."""

import pytest

from shufflebound import (
    Accountant,
    SelfComposedDpEvent,
    k_ary_round,
    ldp_round,
    rappor_round,
    summed_one_hot_round,
)

ONE, SPECIAL = "replace-one", "replace-special"

# The floor is what one concrete pair of datasets leaks. The last entry is the share above it that
# an answer may be.
DEPLOYED = [
    (summed_one_hot_round(100_000, 5.0), ONE, 1e-9, 0.297408125, 0.005),
    (summed_one_hot_round(100_000, 6.5), ONE, 1e-9, 0.700164433, 0.005),
    (summed_one_hot_round(100_000, 7.0), ONE, 1e-9, 0.950456841, 0.005),
    (summed_one_hot_round(100_000, 8.0), ONE, 1e-6, 1.31753595, 0.005),
    (SelfComposedDpEvent(summed_one_hot_round(10**6, 8.0), 365), ONE, 1e-6, 7.69044869, 0.02),
    (summed_one_hot_round(3, 1.0, sample_rate=0.3), ONE, 0.02, 1.01149256, 0.5),
    (summed_one_hot_round(10**6, 4.0, sample_rate=0.05), ONE, 1e-6, 0.00711472407, 0.15),
    (summed_one_hot_round(10_000, 8.0), SPECIAL, 1e-6, 7.99997058, 0.005),
    (summed_one_hot_round(40_000, 8.0), SPECIAL, 1e-6, 6.88885121, 0.005),
    (summed_one_hot_round(100_000, 8.0), SPECIAL, 1e-6, 1.01010528, 0.005),
    (summed_one_hot_round(10**6, 8.0), SPECIAL, 1e-6, 0.224995896, 0.005),
    (summed_one_hot_round(10**7, 8.0), SPECIAL, 1e-6, 0.061934127, 0.005),
    (k_ary_round(20, 1.0, 5), ONE, 1e-3, 0.454861688, 0.02),
    (k_ary_round(100, 2.0, 10), ONE, 1e-6, 0.883452977, 0.01),
    (k_ary_round(100_000, 4.0, 100), ONE, 1e-6, 0.0684301169, 0.005),
    (SelfComposedDpEvent(k_ary_round(100_000, 4.0, 100), 365), ONE, 1e-6, 1.619438, 0.005),
]

# Apple and Google, Exposure Notification Privacy-preserving Analytics, figure 2: eps0 = 8, for a
# change of one bit, at delta = 1e-1, ..., 1e-6.
EXPOSURE_ANALYTICS = {
    10**4: [0.53, 7.67, 7.98, 8.00, 8.00, 8.00],
    10**5: [0.01, 0.25, 0.46, 0.66, 0.84, 1.02],
    10**6: [0.01, 0.04, 0.10, 0.15, 0.19, 0.23],
    10**7: [0.01, 0.01, 0.03, 0.04, 0.06, 0.07],
}


@pytest.mark.parametrize(("event", "relation", "delta", "floor", "within"), DEPLOYED)
def test_epsilon_is_just_above_the_floor(event, relation, delta, floor, within):
    certificate = Accountant(relation).certify(event, delta)
    assert floor <= certificate.epsilon <= floor * (1 + within)
    assert floor * (1 - within) <= certificate.epsilon_lower <= certificate.epsilon


@pytest.mark.parametrize("column", range(6))
@pytest.mark.parametrize("n", EXPOSURE_ANALYTICS)
def test_exposure_analytics_cell(n, column):
    ours = Accountant(SPECIAL).epsilon(summed_one_hot_round(n, 8.0), 10.0 ** -(column + 1))
    assert ours <= EXPOSURE_ANALYTICS[n][column]


def test_exposure_analytics_table_does_not_cover_a_move_between_buckets():
    certificate = Accountant(ONE).certify(summed_one_hot_round(10**5, 8.0), 1e-6)
    assert certificate.epsilon_lower > EXPOSURE_ANALYTICS[10**5][-1]


@pytest.mark.parametrize(
    ("eps0", "published", "floor", "deviation"),
    [(5.0, 0.317, 0.2974, 26.1337), (6.5, 0.906, 0.7001, 12.2800), (7.0, 1.528, 0.9504, 9.5580)],
)
def test_ietf_symmetric_rappor_row(eps0, published, floor, deviation):
    """From draft-wang-ppm-differential-privacy."""
    event = summed_one_hot_round(100_000, eps0)
    assert floor <= Accountant().epsilon(event, 1e-9) <= published
    assert event.count_std() == pytest.approx(deviation, abs=1e-4)


def test_clone_example():
    """The first clone pair gives 0.16754 (README of apple/ml-shuffling-amplification).

    The variation-ratio code of wangsw/PrivacyAmplification gives 0.1182 for the stronger one.
    """
    assert Accountant().epsilon(ldp_round(100_000, 4.0), 1e-6) == pytest.approx(0.1182, abs=1e-4)


def test_shuffled_vectors_leak_far_more_than_their_sum():
    certificate = Accountant().certify(rappor_round(100_000, 5.0), 1e-9)
    assert 3.9 <= certificate.epsilon_lower <= certificate.epsilon <= 10
