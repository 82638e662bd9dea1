"""Known figures for the central events. Each floor was computed independently."""

import math

import pytest

import shufflebound as sb

REPLACE, ADD, SPECIAL = "replace-one", "add-or-remove-one", "replace-special"


def sgd(rate, noise, steps):
    return sb.SelfComposedDpEvent(sb.PoissonSampledDpEvent(rate, sb.GaussianDpEvent(noise)), steps)


# Each case is (transcript, relation, delta, floor, the share by which epsilon may exceed it).
CASES = [
    (sgd(0.01, 1.0, 10000), ADD, 1e-05, 6.1877123219, 0.001),
    (sgd(0.001, 0.8, 100000), ADD, 1e-06, 2.9144783029, 0.001),
    (sgd(0.2, 3.0, 500), ADD, 1e-08, 9.5973048027, 0.001),
    (sb.SelfComposedDpEvent(sb.LaplaceDpEvent(10.0), 1000), ADD, 1e-06, 18.950287159, 0.001),
    (
        [
            event(10 + 0.2 * i)
            for i in range(100)
            for event in (sb.GaussianDpEvent, sb.LaplaceDpEvent)
        ],
        ADD,
        1e-06,
        3.8637032221,
        0.001,
    ),
    ([sgd(0.01, 1 + 0.01 * i, 100) for i in range(100)], ADD, 1e-05, 3.6322582205, 0.001),
    (
        sb.SelfComposedDpEvent(sb.TruncatedSubsampledGaussianDpEvent(60000, 0.01, 660, 1.0), 1000),
        ADD,
        1e-05,
        4.4788860187,
        0.001,
    ),
    (
        sb.SelfComposedDpEvent(
            sb.MixtureOfGaussiansDpEvent(2.0, [0.0, 1.0, 2.0], [0.9801, 0.0198, 0.0001]), 1000
        ),
        ADD,
        1e-05,
        1.3325671472,
        0.001,
    ),
    (
        sb.SelfComposedDpEvent(sb.DiscreteGaussianDpEvent(10.0, 1, 1), 100),
        ADD,
        1e-06,
        4.8865707405,
        0.001,
    ),
    (sb.GaussianDpEvent(1.0), ADD, 1e-12, 7.2384944129, 0.001),
    (sb.GaussianDpEvent(1.0), ADD, 1e-14, 7.8687364605, 0.001),
    (sb.GaussianDpEvent(1.0), ADD, 1e-20, 9.5109362311, 0.001),
    (sb.GaussianDpEvent(1.0), ADD, 1e-30, 11.743883013, 0.001),
    (sgd(0.01, 1.0, 10000), ADD, 1e-10, 9.3161384234, 0.001),
    (sgd(0.01, 1.0, 10000), ADD, 1e-12, 10.346689724, 0.001),
    (sgd(0.01, 1.0, 10000), ADD, 1e-13, 10.833099769, 0.001),
    (sgd(0.01, 1.0, 10000), ADD, 1e-15, 11.759978373, 0.001),
    (sgd(0.01, 1.0, 10000), ADD, 1e-30, 17.635060859, 0.001),
    (
        sb.SelfComposedDpEvent(sb.EpsilonDeltaDpEvent(0.1, 0.0), 1000),
        ADD,
        1e-12,
        26.529186892,
        0.001,
    ),
    (
        sb.SelfComposedDpEvent(sb.EpsilonDeltaDpEvent(0.1, 0.0), 1000),
        ADD,
        1e-30,
        40.173959523,
        0.001,
    ),
    (sb.SelfComposedDpEvent(sb.LaplaceDpEvent(10.0), 1000), ADD, 1e-30, 39.465213944, 0.001),
    (sb.GaussianDpEvent(0.3), ADD, 1e-05, 19.130767815, 0.001),
    (sb.GaussianDpEvent(0.05), ADD, 1e-05, 284.39184921, 0.001),
    (sb.SelfComposedDpEvent(sb.GaussianDpEvent(0.3), 100), ADD, 1e-05, 696.77779084, 0.001),
    (sb.SelfComposedDpEvent(sb.GaussianDpEvent(0.05), 1000), ADD, 1e-05, 202696.35693, 0.001),
    (sb.PoissonSampledDpEvent(0.01, sb.GaussianDpEvent(0.05)), ADD, 1e-05, 256.27016131, 0.001),
    (sb.EpsilonDeltaDpEvent(25.0, 0.0), ADD, 1e-06, 24.999998975, 0.001),
    (
        sb.SelfComposedDpEvent(sb.EpsilonDeltaDpEvent(25.0, 0.0), 100),
        ADD,
        1e-06,
        2499.9999965,
        0.001,
    ),
    (sb.EpsilonDeltaDpEvent(700.0, 0.0), ADD, 1e-06, 699.9999983, 0.001),
    (sb.EpsilonDeltaDpEvent(710.0, 0.0), ADD, 1e-06, 709.99999829, 0.001),
    (sb.PoissonSampledDpEvent(1e-09, sb.GaussianDpEvent(1.0)), ADD, 1e-12, 2.2073171533e-08, 0.01),
    (sgd(1e-06, 1.0, 10**7), ADD, 1e-06, 0.01298876468, 0.001),
    (sgd(1e-05, 2.0, 10**9), ADD, 1e-06, 0.69404081235, 0.001),
    (sgd(1e-09, 1.0, 10**12), ADD, 1e-09, 0.0058715989997, 0.01),
    (
        sb.SelfComposedDpEvent(sb.EpsilonDeltaDpEvent(0.001, 0.0), 10**7),
        ADD,
        1e-06,
        19.423648234,
        0.001,
    ),
    (
        sb.SelfComposedDpEvent(sb.EpsilonDeltaDpEvent(1e-05, 0.0), 10**6),
        ADD,
        1e-06,
        0.033673752319,
        0.001,
    ),
    (sgd(0.00033, 4.0, 10000), ADD, 1.1e-18, 0.06721361288, 0.001),
    (sgd(0.125, 0.8, 1000), ADD, 1e-06, 56.725949354, 0.001),
    (sgd(0.2, 1.0, 10), ADD, 1e-05, 4.9842133439, 0.001),
    (sb.PoissonSampledDpEvent(0.00105, sb.GaussianDpEvent(1.0)), ADD, 0.001, 0.0, 0.001),
    (
        sb.SelfComposedDpEvent(sb.PoissonSampledDpEvent(0.1, sb.LaplaceDpEvent(1.0)), 10),
        ADD,
        1e-05,
        1.1741971702,
        0.001,
    ),
    (
        sb.SelfComposedDpEvent(sb.EpsilonDeltaDpEvent(0.01, 0.0), 100000),
        ADD,
        1e-12,
        26.717810404,
        0.001,
    ),
    (sgd(0.001, 0.8, 100000), ADD, 1e-12, 4.6466250744, 0.001),
    (sgd(0.001, 1.0, 10**6), ADD, 1e-12, 9.7964415722, 0.001),
    (sgd(0.001, 1.0, 10**6), ADD, 1e-14, 10.631750456, 0.001),
    (sb.GaussianDpEvent(1.0), REPLACE, 1e-05, 9.9972561364, 0.001),
    (
        sb.SampledWithoutReplacementDpEvent(100, 100, sb.GaussianDpEvent(1.0)),
        REPLACE,
        1e-05,
        9.9972561364,
        0.001,
    ),
    (
        sb.SelfComposedDpEvent(sb.RandomizedResponseDpEvent(0.5, 2), 100),
        REPLACE,
        1e-05,
        90.781538417,
        0.001,
    ),
    (sb.RandomizedResponseDpEvent(1.0, 4), REPLACE, 1e-05, 0.0, 0.001),
    (
        sb.ComposedDpEvent([sb.ExponentialMechanismDpEvent(0.0), sb.GaussianDpEvent(1.0)]),
        ADD,
        1e-05,
        4.3771780913,
        0.001,
    ),
    (
        sb.ComposedDpEvent([sb.ExponentialMechanismDpEvent(0.0), sb.NonPrivateDpEvent()]),
        ADD,
        1e-05,
        math.inf,
        0.001,
    ),
    (sb.EpsilonDeltaDpEvent(math.inf, 0.0), ADD, 1e-05, math.inf, 0.001),
    (
        sb.ComposedDpEvent(
            [sb.SelfComposedDpEvent(sb.GaussianDpEvent(0.0), 0), sb.GaussianDpEvent(1.0)]
        ),
        ADD,
        1e-05,
        4.3771780913,
        0.001,
    ),
    (
        sb.PoissonSampledDpEvent(0.1, sb.SelfComposedDpEvent(sb.GaussianDpEvent(1.0), 4)),
        ADD,
        1e-05,
        6.5755397997,
        0.001,
    ),
    (sb.PoissonSampledDpEvent(1e-06, sb.GaussianDpEvent(0.0)), ADD, 1e-05, 0.0, 0.001),
    (
        sb.SelfComposedDpEvent(
            sb.PoissonSampledDpEvent(0.01, sb.EpsilonDeltaDpEvent(2.0, 0.0)), 1000
        ),
        ADD,
        1e-06,
        3.6545411257,
        0.001,
    ),
    (sb.LaplaceDpEvent(1.0), ADD, 0.0, 0.999999999, 0.001),
    (sb.SelfComposedDpEvent(sb.EpsilonDeltaDpEvent(1.0, 0.0), 20), ADD, 0.0, 19.99999998, 0.001),
    (sb.SingleEpochTreeAggregationDpEvent(2.0, 7), SPECIAL, 1e-05, 3.7086349268, 0.001),
    (sgd(0.01, 1.0, 100), ADD, 0.5, 0.0, 0.001),
]


@pytest.mark.parametrize(("transcript", "relation", "delta", "floor", "within"), CASES)
def test_epsilon_is_just_above_the_floor(transcript, relation, delta, floor, within):
    certificate = sb.Accountant(relation).certify(transcript, delta)
    assert floor <= certificate.epsilon <= floor * (1 + within) + 1e-12
    assert 0 <= certificate.epsilon_lower <= certificate.epsilon
