"""The interpreter against the 100-digit oracles, which were written apart from it."""

import math

import pytest

from reference import binary, central, profiles
from reference.interpreter import tree
from reference.interpreter.tree import ADD_OR_REMOVE, REPLACE_ONE, Round
from reference.interpreter.worst_case import leak

EPSILONS = (0.0, 0.3, 1.0, 2.5)


def assert_profile(found, expected):
    for epsilon in EPSILONS:
        assert found.delta(epsilon) == pytest.approx(float(expected(epsilon)), rel=1e-11, abs=1e-15)


def bits(users, **options):
    return Round("heterogeneous_round", *zip(*users, strict=True), **options)


def test_inputs_are_chosen_after_earlier_outputs():
    users = [(1.0, 0.5), (0.5, 1.0), (2.0, 0.9)]
    each_target = [binary.worlds(users, [target]) for target in range(len(users))]

    def adaptive(epsilon):
        return max(profiles.adaptive_delta([worlds] * 2, epsilon) for worlds in each_target)

    def fixed(epsilon):
        twice = (profiles.compose([a, b]) for each in each_target for a in each for b in each)
        return profiles.delta(twice, epsilon)

    assert any(adaptive(epsilon) > 1.0001 * fixed(epsilon) for epsilon in EPSILONS)
    assert_profile(leak(tree.SelfComposed(bits(users), 2), REPLACE_ONE), adaptive)


def test_colluders_show_whether_they_were_drawn():
    users = [(1.0, 1.0), (0.5, 1.0), (2.0, 1.0), (2.0, 1.0)]
    worlds = binary.worlds(users, draw=2, colluding=1)
    event = tree.SampledWithoutReplacement(4, 2, bits(users, colluding=1))
    assert_profile(leak(event, REPLACE_ONE), lambda epsilon: profiles.delta(worlds, epsilon))


def test_one_sample_feeds_both_runs():
    twice = central.repeated_approximate_pair(1.0, 0.01, 2)
    event = tree.PoissonSampled(0.25, tree.SelfComposed(tree.EpsilonDelta(1.0, 0.01), 2))
    assert_profile(leak(event, ADD_OR_REMOVE), central.of_pair(central.sampled_pair(0.25, twice)))


@pytest.mark.parametrize(("shape", "parameter"), [(math.inf, 2), (0, 0.25), (0.5, 0.25)])
def test_the_best_of_several_runs(shape, parameter):
    generating, mean = central.run_count(shape, parameter)
    pair = central.approximate_pair(1.0, 0)[1:3]
    best = [central.of_pair(central.best_of(order, generating)) for order in (pair, pair[::-1])]
    event = tree.RepeatAndSelect(tree.EpsilonDelta(1.0, 0.0), float(mean), shape)
    assert_profile(leak(event, ADD_OR_REMOVE), central.worst(best))


@pytest.mark.parametrize("delta", [1e-6, 0.01, 0.1])
@pytest.mark.parametrize(
    ("event", "profile"),
    [
        (tree.Gaussian(1.0), central.gaussian(2)),
        (tree.SelfComposed(tree.Gaussian(2.0), 4), central.gaussian(2)),
        (tree.Laplace(1.0), central.laplace(2)),
        (tree.ExponentialMechanism(3.0), central.bounded_range(3)),
        (tree.PoissonSampled(0.5, tree.Gaussian(1.0)), central.sampled_gaussian(0.5, 1, True)),
        (
            tree.PoissonSampled(0.5, tree.SelfComposed(tree.Gaussian(1.0), 2)),
            central.sampled_gaussian(0.5, math.sqrt(2), True),
        ),
    ],
)
def test_binning_falls_short_by_less_than_its_allowance(event, profile, delta):
    found = leak(event, REPLACE_ONE)
    epsilon = found.epsilon(delta)
    assert profile(epsilon + found.allowance * (1 + epsilon)) < delta < profile(epsilon - 1e-9)


def test_coarsening_joins_no_losses_across_a_gap():
    """The losses of the last release are 4 apart, and this delta lies at the edge of a gap."""
    narrow, faint = tree.DiscreteGaussian(0.5, 1, 1), tree.Gaussian(4.0)
    found = leak(tree.Composed((faint, faint, narrow)), ADD_OR_REMOVE)
    assert found.epsilon(0.1) >= leak(narrow, ADD_OR_REMOVE).epsilon(0.1)
