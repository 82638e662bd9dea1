"""Random event trees against ``dp_accounting``, whose answers are upper bounds too."""

import math

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import shufflebound as sb
from reference import central as exact

dp = pytest.importorskip("dp_accounting")
peer = dp.dp_event
Relation = dp.NeighboringRelation

deltas = st.sampled_from([1e-3, 1e-5, 1e-6, 1e-8])
noises = st.integers(8, 100).map(lambda tenths: tenths / 10)
epsilons = st.integers(2, 150).map(lambda hundredths: hundredths / 100)
rates = st.integers(1, 500).map(lambda thousandths: thousandths / 1000)
gaussians = st.builds(peer.GaussianDpEvent, noises)


def leaves(relation):
    """The peer's sampling without replacement is left out: the last test shows it wrong."""
    kinds = [
        gaussians,
        st.builds(peer.PoissonSampledDpEvent, rates, gaussians),
        st.builds(peer.EpsilonDeltaDpEvent, epsilons, st.sampled_from([0.0, 1e-13])),
        st.builds(peer.ExponentialMechanismDpEvent, epsilons),
        st.builds(peer.ZCDpEvent, epsilons.map(lambda epsilon: epsilon**2 / 2)),
        st.builds(peer.DiscreteGaussianDpEvent, noises),
        st.builds(
            peer.TruncatedSubsampledGaussianDpEvent, st.just(200), rates, st.integers(5, 90), noises
        ),
    ]
    if relation != Relation.REPLACE_ONE:
        laplaces = st.builds(peer.LaplaceDpEvent, noises)
        kinds += [
            laplaces,
            st.builds(peer.PoissonSampledDpEvent, rates, laplaces),
            st.builds(peer.DiscreteLaplaceDpEvent, epsilons, st.integers(1, 2)),
            st.builds(peer.PermuteAndFlipDpEvent, epsilons),
        ]
    if relation != Relation.ADD_OR_REMOVE_ONE:
        noise = rates.map(lambda rate: 1 - rate)
        kinds.append(st.builds(peer.RandomizedResponseDpEvent, noise, st.integers(2, 5)))
    if relation == Relation.REPLACE_SPECIAL:
        kinds.append(st.builds(peer.SingleEpochTreeAggregationDpEvent, noises, st.integers(1, 99)))
    return st.one_of(kinds)


def trees(relation, depth=2):
    if depth == 0:
        return leaves(relation)
    inner = trees(relation, depth - 1)
    several = st.lists(inner, min_size=2, max_size=3)
    shapes = st.sampled_from([0.0, 0.5, 1.0, math.inf])
    return st.one_of(
        inner,
        st.builds(peer.SelfComposedDpEvent, inner, st.integers(2, 20)),
        st.builds(peer.ComposedDpEvent, several),
        st.builds(peer.ParallelComposedDpEvent, several),
        st.builds(peer.RepeatAndSelectDpEvent, inner, st.integers(2, 50), shapes),
    )


def peer_epsilon(event, relation, delta):
    accountants = [
        dp.pld.PLDAccountant(relation, value_discretization_interval=0.01),
        dp.rdp.RdpAccountant(neighboring_relation=relation),
    ]
    each = (one.compose(event).get_epsilon(delta) for one in accountants if one.supports(event))
    return min(each, default=math.inf)


@pytest.mark.parametrize("relation", Relation)
@given(st.data(), deltas)
def test_never_looser_than_the_peer(relation, data, delta):
    event = data.draw(trees(relation))
    theirs = peer_epsilon(event, relation, delta)
    assume(theirs < math.inf)
    certificate = sb.Accountant(relation).certify(event, delta)
    assert certificate.epsilon <= theirs * 1.001
    # The peer does not round outward.
    assert certificate.epsilon_lower <= theirs * (1 + 1e-6)


@pytest.mark.parametrize("relation", Relation)
@pytest.mark.parametrize(
    "step",
    [
        peer.PoissonSampledDpEvent(0.1, peer.GaussianDpEvent(2.0)),
        peer.TruncatedSubsampledGaussianDpEvent(200, 0.1, 24, 3.0),
    ],
)
def test_agrees_with_the_peer_on_a_fine_grid(relation, step):
    theirs = dp.pld.PLDAccountant(relation, 1e-3).compose(step, 30).get_epsilon(1e-6)
    ours = sb.Accountant(relation).epsilon(peer.SelfComposedDpEvent(step, 30), 1e-6)
    assert ours == pytest.approx(theirs, rel=0.001)


@pytest.mark.parametrize(("epsilon", "count", "delta"), [(1.13, 18, 1e-5), (0.87, 320, 1e-8)])
def test_many_exponential_mechanisms_are_no_looser_than_their_renyi_curve(epsilon, count, delta):
    event = peer.SelfComposedDpEvent(peer.ExponentialMechanismDpEvent(epsilon), count)
    theirs = peer_epsilon(event, Relation.REPLACE_ONE, delta)
    assert sb.Accountant().epsilon(event, delta) <= theirs * 1.001


def test_the_peer_understates_sampling_without_replacement():
    event = peer.SampledWithoutReplacementDpEvent(100, 100, peer.GaussianDpEvent(1.0))
    truth = exact.gaussian(2)
    assert truth(peer_epsilon(event, Relation.REPLACE_ONE, 1e-5)) > 1e-5
    assert truth(sb.Accountant(Relation.REPLACE_ONE).epsilon(event, 1e-5)) <= 1e-5
