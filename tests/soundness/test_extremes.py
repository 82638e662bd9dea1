"""Values at the ends of their ranges give a bound. Each of these could make a NaN on the way."""

import math
from fractions import Fraction

import pytest

import shufflebound as sb
from shufflebound import SelfComposedDpEvent as Repeated
from shufflebound import heterogeneous_round as different

ACCOUNTANT = sb.Accountant("replace-special")


@pytest.mark.parametrize("delta", [0.0, 1e-6])
@pytest.mark.parametrize(
    "transcript",
    [
        sb.LaplaceDpEvent(math.inf),
        [sb.rappor_round(1, math.inf), sb.ExponentialMechanismDpEvent(1.0)],
        Repeated(sb.optimised_unary_round(2, math.inf), 2),
        Repeated(sb.optimised_unary_round(61, 1e238, colluding=3), 10_000),
        Repeated(sb.MixtureOfGaussiansDpEvent(1e-17, [0.4, 0.07], [1.0, 0.0]), 1000),
        Repeated(sb.ExponentialMechanismDpEvent(2e303), 22),
        different([4.2, 18.0, 0.0, 6e8], [1 - 4e-11, 7e-272, 1.0, 2e-319], [3, 3, 2, 300]),
    ],
    ids=repr,
)
def test_the_bounds_are_in_order(transcript, delta):
    certificate = ACCOUNTANT.certify(transcript, delta)
    assert 0 <= certificate.epsilon_lower <= certificate.epsilon


def test_delta_at_a_huge_epsilon_is_the_chance_of_exposure():
    event = Repeated(sb.homogeneous_round(1, math.inf, 0.01), 4)
    assert 1 - (1 - Fraction(0.01)) ** 4 <= ACCOUNTANT.delta(event, 7e299) <= 0.04
