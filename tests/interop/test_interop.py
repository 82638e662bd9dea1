"""Events, relations, accountants and loss distributions, exchanged with ``dp_accounting``."""

import collections
import math
import subprocess
import sys

import pytest

import shufflebound as sb
from reference import central as exact
from reference.profiles import compose

dp = pytest.importorskip("dp_accounting")
interop = pytest.importorskip("shufflebound.interop")
peer = dp.dp_event
Relation = dp.NeighboringRelation
ROUND = sb.homogeneous_round(200, 1.0)


def every_event(module):
    gaussian = module.GaussianDpEvent(2.0)
    sampled = module.PoissonSampledDpEvent(0.1, gaussian)
    return [
        module.NoOpDpEvent(),
        module.NonPrivateDpEvent(),
        module.UnsupportedDpEvent(),
        gaussian,
        module.LaplaceDpEvent(2.0),
        module.DiscreteLaplaceDpEvent(0.5, 2),
        module.DiscreteGaussianDpEvent(3.0),
        module.DiscreteGaussianDpEvent(3.0, 2, 1),
        module.TruncatedSubsampledGaussianDpEvent(100, 0.1, 12, 2.0),
        module.MixtureOfGaussiansDpEvent(2.0, [0.0, 1.0], [0.75, 0.25]),
        module.ExponentialMechanismDpEvent(0.5),
        module.PermuteAndFlipDpEvent(0.5),
        module.RandomizedResponseDpEvent(0.5, 3),
        module.EpsilonDeltaDpEvent(0.5, 1e-9),
        module.ZCDpEvent(0.1, 0.2),
        module.SingleEpochTreeAggregationDpEvent(2.0, 7),
        module.SingleEpochTreeAggregationDpEvent(2.0, [3, 9]),
        sampled,
        module.SampledWithReplacementDpEvent(100, 3, gaussian),
        module.SampledWithoutReplacementDpEvent(100, 3, gaussian),
        module.SelfComposedDpEvent(sampled, 5),
        module.ComposedDpEvent([gaussian, module.ComposedDpEvent([sampled])]),
        module.ParallelComposedDpEvent([gaussian, sampled]),
        module.RepeatAndSelectDpEvent(gaussian, 5.0, 1.0),
    ]


twins = pytest.mark.parametrize(
    ("ours", "theirs"),
    list(zip(every_event(sb), every_event(peer), strict=True)),
    ids=lambda event: type(event).__name__,
)


@twins
def test_named_tuples_go_both_ways(ours, theirs):
    assert ours.to_named_tuple()._fields == theirs.to_named_tuple()._fields
    assert sb.DpEvent.from_named_tuple(theirs.to_named_tuple()) == ours
    assert sb.DpEvent.from_named_tuple(ours.to_named_tuple()) == ours
    assert peer.DpEvent.from_named_tuple(ours.to_named_tuple()) == theirs


def test_a_round_survives_a_named_tuple():
    event = sb.SelfComposedDpEvent(ROUND, 3)
    assert sb.DpEvent.from_named_tuple(event.to_named_tuple()) == event


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("this", "NoOpDpEvent"),
        ("dp_accounting_other", "NoOpDpEvent"),
        ("dp_accounting.dp_event", "NewDpEvent"),
        ("shufflebound", "Accountant"),
    ],
)
def test_unknown_names_are_refused_and_nothing_is_imported(module, name):
    unknown = collections.namedtuple("Unknown", "module_name class_name")(module, name)
    nested = sb.SelfComposedDpEvent(sb.NoOpDpEvent(), 2).to_named_tuple()._replace(event=unknown)
    before = set(sys.modules)
    for value in (unknown, nested):
        with pytest.raises(sb.ParameterError, match="not a known event"):
            sb.DpEvent.from_named_tuple(value)
    assert set(sys.modules) == before


@pytest.mark.slow
@twins
@pytest.mark.parametrize("relation", Relation)
def test_the_peers_events_and_relations_are_accepted(ours, theirs, relation):
    name = {
        Relation.REPLACE_ONE: "replace-one",
        Relation.ADD_OR_REMOVE_ONE: "add-or-remove-one",
        Relation.REPLACE_SPECIAL: "replace-special",
    }[relation]
    accountant, drop_in = sb.Accountant(relation), interop.PLDAccountant(relation)
    assert accountant == sb.Accountant(name)
    assert sb.SelfComposedDpEvent(theirs, 2) == sb.SelfComposedDpEvent(ours, 2)
    assert accountant.supports(ours) == accountant.supports(theirs) == drop_in.supports(theirs)
    if accountant.supports(ours):
        epsilon = accountant.epsilon(ours, 1e-6)
        assert accountant.epsilon(theirs, 1e-6) == epsilon
        assert drop_in.compose(theirs).get_epsilon(1e-6) == epsilon


def test_an_unknown_event_of_the_peers_is_unsupported():
    class Louder(peer.GaussianDpEvent):
        pass

    assert not sb.Accountant().supports(Louder(1.0))


def test_importing_the_package_does_not_import_the_peer():
    code = "import sys, shufflebound; sys.exit('dp_accounting' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_drop_in_starts_like_the_peers():
    ours, theirs = interop.PLDAccountant(), dp.pld.PLDAccountant()
    assert isinstance(ours, dp.PrivacyAccountant)
    assert ours.neighboring_relation == theirs.neighboring_relation
    assert ours.ledger == theirs.ledger == peer.NoOpDpEvent()
    assert ours.get_epsilon(1e-5) == ours.get_delta(0.0) == 0


@pytest.mark.parametrize("epsilon", [-2.0, -0.1, 0.0, 1.0, 8.0])
def test_the_drop_in_chains_and_counts(epsilon):
    step = peer.GaussianDpEvent(2.0)
    accountant = interop.PLDAccountant().compose(step, 3).compose(step)
    assert (
        accountant.ledger
        == dp.pld.PLDAccountant(Relation.ADD_OR_REMOVE_ONE, 0.1)
        .compose(step, 3)
        .compose(step)
        .ledger
    )
    truth = float(exact.gaussian(1)(epsilon))
    assert truth <= accountant.get_delta(epsilon) <= truth * 1.01


def test_a_refused_event_is_not_charged():
    accountant = interop.PLDAccountant()
    event = peer.ComposedDpEvent([peer.GaussianDpEvent(1.0), peer.UnsupportedDpEvent()])
    with pytest.raises(dp.UnsupportedEventError, match=r"events\[1\]"):
        accountant.compose(event)
    assert accountant.ledger == peer.NoOpDpEvent()
    assert accountant.get_epsilon(1e-5) == 0


def test_the_drop_in_takes_shuffled_rounds():
    gaussian = peer.GaussianDpEvent(20.0)
    accountant = interop.PLDAccountant(Relation.REPLACE_ONE).compose(ROUND, 3).compose(gaussian)
    expected = sb.Accountant().epsilon([ROUND] * 3 + [gaussian], 1e-6)
    assert accountant.get_epsilon(1e-6) == expected
    replayed = interop.PLDAccountant(Relation.REPLACE_ONE).compose(accountant.ledger)
    assert replayed.get_epsilon(1e-6) == expected
    assert not interop.PLDAccountant().supports(ROUND)


@pytest.mark.parametrize("module", [peer, sb])
def test_calibration_finds_the_least_noise(module):
    def event(noise):
        return module.SelfComposedDpEvent(module.GaussianDpEvent(noise), 60)

    noise = dp.calibrate_dp_mechanism(interop.PLDAccountant, event, 0.1, 1e-5)
    assert exact.gaussian(math.sqrt(60) / noise)(0.1) <= 1e-5
    assert noise <= 238.19 * 1.001


def test_calibration_beside_a_shuffled_round():
    def steps(noise):
        return sb.ComposedDpEvent([ROUND, sb.GaussianDpEvent(noise)])

    noise = dp.calibrate_dp_mechanism(
        lambda: interop.PLDAccountant(Relation.REPLACE_ONE), steps, 1.0, 1e-6, tol=1e-3
    )
    assert 0.995 <= sb.Accountant().epsilon(steps(noise), 1e-6) <= 1.0


SAMPLED = exact.sampled_pair(0.25, exact.approximate_pair(1.0, 1e-9))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("event", "once", "twice"),
    [
        (sb.GaussianDpEvent(2.0), exact.gaussian(0.5), exact.gaussian(math.sqrt(0.5))),
        ([sb.GaussianDpEvent(2.0)] * 2, exact.gaussian(math.sqrt(0.5)), exact.gaussian(1)),
        (
            sb.PoissonSampledDpEvent(0.25, sb.EpsilonDeltaDpEvent(1.0, 1e-9)),
            exact.of_pair(SAMPLED),
            exact.of_pair(compose([SAMPLED] * 2)),
        ),
    ],
)
@pytest.mark.parametrize("delta", [0.05, 1e-3, 1e-8])
def test_an_exported_distribution_dominates_and_composes(event, once, twice, delta):
    exported = interop.to_privacy_loss_distribution(event, sb.Accountant("add-or-remove-one"))
    for distribution, truth in [(exported, once), (exported.self_compose(2), twice)]:
        epsilon = distribution.get_epsilon_for_delta(delta)
        assert truth(epsilon) <= delta < truth(epsilon * 0.999 - 2e-4)


def test_an_exported_transcript_composes_with_the_peers_own():
    exported = interop.to_privacy_loss_distribution([ROUND] * 5, value_discretization_interval=1e-3)
    theirs = dp.pld.privacy_loss_distribution.from_gaussian_mechanism(
        5.0, value_discretization_interval=1e-3
    )
    certificate = sb.Accountant().certify([ROUND] * 5 + [sb.GaussianDpEvent(10.0)], 1e-6)
    epsilon = exported.compose(theirs).get_epsilon_for_delta(1e-6)
    assert certificate.epsilon_lower <= epsilon <= certificate.epsilon * 1.005


def test_an_export_too_large_for_its_grid_is_refused():
    with pytest.raises(sb.ParameterError, match="value_discretization_interval"):
        interop.to_privacy_loss_distribution(sb.GaussianDpEvent(1e-3))
