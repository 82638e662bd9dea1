"""A sample of fixed size draws another record in the target's place, maybe from another part."""

import itertools

import pytest

import shufflebound as sb
from reference import central, profiles
from shufflebound import ParallelComposedDpEvent as Parallel
from shufflebound import SampledWithoutReplacementDpEvent as Drawn
from shufflebound import SampledWithReplacementDpEvent as DrawnAgain

ACCOUNTANT = sb.Accountant()
GAUSSIAN = sb.GaussianDpEvent(1.0)


def test_a_stand_in_may_sit_in_another_part():
    noise = sb.DiscreteGaussianDpEvent(1.0, 1, 1)
    assert ACCOUNTANT.epsilon(Drawn(1000, 10, Parallel([noise, noise])), 1e-6) >= 1.2985


@pytest.mark.parametrize("relation", ["replace-one", "replace-special"])
@pytest.mark.parametrize("parts", [1, 2])
@pytest.mark.parametrize("sample", [Drawn, DrawnAgain])
def test_a_part_may_show_that_the_target_was_drawn(relation, parts, sample):
    # The target is alone in a part, which releases its size beside a randomized bit.
    event = sample(100, 1, Parallel([sb.EpsilonDeltaDpEvent(2.0, 0.0)] * parts))
    shown = [(0.01 * p, 0.01 * q) for p, q in central.approximate_pair(2.0, 0.0)]
    exact = profiles.epsilon([shown], 1e-3)
    assert exact <= sb.Accountant(relation).epsilon(event, 1e-3) <= 1.002 * exact


@pytest.mark.parametrize("relation", ["replace-one", "replace-special"])
@pytest.mark.parametrize("replace", [False, True])
def test_sums_in_two_parts_against_every_dataset(relation, replace):
    # Each part is a sum with noise. Sampling inside the second makes the parts unlike.
    decays, rate, delta = (0.6, 1.5), 0.3, 0.01
    first, second = (sb.DiscreteLaplaceDpEvent(decay, 1) for decay in decays)
    parts = Parallel([first, sb.PoissonSampledDpEvent(rate, second)])
    event = (DrawnAgain if replace else Drawn)(2, 1, parts)

    def noisy_sum(decay, values):
        return central.discrete_laplace_law(decay, sum(values), -1, 1)

    def release(records):
        own = [[value for part, value in records if part == index] for index in (0, 1)]
        sampled = central.poisson_samples(rate, own[1])
        laws = (
            noisy_sum(decays[0], own[0]),
            central.sampled_law(sampled, lambda values: noisy_sum(decays[1], values)),
        )
        return {(a, b): laws[0][a] * laws[1][b] for a, b in itertools.product(*laws)}

    def law(*dataset):
        return central.sampled_law(central.fixed_size_samples(1, replace, dataset), release)

    values = (-1, 0, 1)
    changes = [
        pair for pair in itertools.permutations(values, 2) if relation == "replace-one" or 0 in pair
    ]
    pairs = [
        profiles.pair_of(law((part, a), other), law((part, b), other))
        for part, (a, b) in itertools.product((0, 1), changes)
        for other in itertools.product((0, 1), values)
    ]
    certificate = sb.Accountant(relation).certify(event, delta)
    assert certificate.epsilon_lower <= profiles.epsilon(pairs, delta) <= certificate.epsilon


def test_gaussian_parts_keep_their_amplification():
    parts = Parallel([GAUSSIAN, sb.GaussianDpEvent(2.0)])
    in_parts, whole = (ACCOUNTANT.epsilon(Drawn(1000, 10, e), 1e-6) for e in (parts, GAUSSIAN))
    assert in_parts == pytest.approx(whole, rel=1e-6)


@pytest.mark.parametrize(
    "inner",
    [
        Drawn(50, 5, GAUSSIAN),
        DrawnAgain(50, 5, GAUSSIAN),
        sb.TruncatedSubsampledGaussianDpEvent(50, 0.1, 5, 1.0),
    ],
    ids=lambda event: type(event).__name__,
)
def test_a_nested_sample_must_draw_from_what_it_is_given(inner):
    assert ACCOUNTANT.supports(Drawn(100, 50, inner))
    assert ACCOUNTANT.supports(Parallel([inner, GAUSSIAN]))
    for event, given in [
        (Drawn(100, 10, inner), "10 records"),
        (DrawnAgain(100, 60, sb.ComposedDpEvent([inner])), "60 records"),
        (sb.PoissonSampledDpEvent(0.5, inner), "a random number"),
        (Drawn(20, 20, Parallel([inner, GAUSSIAN])), "at most 20 records"),
        (Drawn(100, 50, Parallel([inner, GAUSSIAN])), "a random number"),
    ]:
        with pytest.raises(sb.UnsupportedEventError, match=f"draws from 50 .* gives it {given}"):
            ACCOUNTANT.check(event)


def test_a_sampled_round_cannot_draw_from_more_records_than_it_is_given():
    drawn = sb.SampledWithoutReplacementDpEvent(10**6, 10, sb.homogeneous_round(10, 3.0))
    both = sb.ComposedDpEvent([drawn, sb.NoOpDpEvent()])
    with pytest.raises(sb.UnsupportedEventError, match="gives it 100 records"):
        sb.Accountant().check(sb.SampledWithoutReplacementDpEvent(100, 100, both))


def test_a_round_cannot_hide_among_more_records_than_it_is_given():
    many = sb.homogeneous_round(10**5, 3.0)
    for inner in (sb.SelfComposedDpEvent(many, 2), sb.ParallelComposedDpEvent([many])):
        with pytest.raises(sb.UnsupportedEventError, match="gives it 100 records"):
            sb.Accountant().check(sb.SampledWithoutReplacementDpEvent(100, 100, inner))
