"""The witnesses that release 0.1.0 could write for a step, from the step's events alone.

It wrote one sentence for each part, and left out repeats. A part that holds others has the
sentence of one of them. In this module the empty sentence means that a part releases nothing.
"""

import math
from collections.abc import Iterator

from .. import central, events
from ..certificate import Certificate
from ..events import DpEvent
from ..events.rewrite import find, leaves
from .rounds import Round

NO_ATTACK = "no real pair is defined, so this counts as 0"
# A list was cut short after this many sentences.
MORE, MOST_SENTENCES = "and more", 6

_SUM = "the record moves the noisy sum as far as it may"
_COORDINATE = "the record moves one coordinate as far as it may"
_LEAST_PRIVATE = "the least private mechanism with this guarantee"
_SHOWN = ", and the output shows whether the record was sampled"
_ADDITIVE = (
    central.GaussianDpEvent,
    central.LaplaceDpEvent,
    central.DiscreteLaplaceDpEvent,
    central.MixtureOfGaussiansDpEvent,
    events.NoOpDpEvent,
)
# These were one part throughout a transcript, which had no noise if one of them had none.
_POOLED = (central.GaussianDpEvent, central.SingleEpochTreeAggregationDpEvent)
_FIXED_SIZE = (events.SampledWithoutReplacementDpEvent, events.SampledWithReplacementDpEvent)
SAMPLES = (events.PoissonSampledDpEvent, *_FIXED_SIZE)
# Somewhere above this ratio of signal to noise, an event was treated as having no noise.
_LOUD = 1e3


def could_write(claim: Certificate, step: int, witness: str) -> bool:
    stated = witness.split(". ") if witness else []
    is_cut = stated[MOST_SENTENCES:] == [MORE]
    stated = stated[:-1] if is_cut else stated
    own = {part for part, _ in parts(claim.steps[step])}
    return (
        len(set(stated) - {""}) == len(stated)
        and all(any(fits(claim, part, sentence) for part in own) for sentence in stated)
        and (is_cut or all(any(fits(claim, part, each) for each in [*stated, ""]) for part in own))
    )


def parts(event: DpEvent, runs: int = 1) -> Iterator[tuple[DpEvent, int]]:
    """What is composed in an event, and how often."""
    match event:
        case events.ComposedDpEvent():
            for each in event.events:
                yield from parts(each, runs)
        case events.SelfComposedDpEvent():
            yield from parts(event.event, runs * event.count) if event.count else ()
        case events.PoissonSampledDpEvent(sampling_probability=1):
            yield from parts(event.event, runs)
        case events.SampledWithoutReplacementDpEvent() if (
            event.sample_size == event.source_dataset_size
        ):
            yield from parts(event.event, runs)
        case _:
            yield event, runs


def fits(claim: Certificate, part: DpEvent, sentence: str) -> bool:
    if (round := Round.of(part, claim)) is not None:
        if sentence == NO_ATTACK:
            return round.may_have_no_attack
        return round.could_write(sentence)
    match part:
        case events.ParallelComposedDpEvent():
            each = (_fits_one(claim, event, sentence) for event in part.events)
            if sentence != NO_ATTACK:
                return any(each) if sentence else all(each)
            # If only one of them released anything, its parts were not joined.
            inner = (own for event in part.events for own, _ in parts(event))
            return any(fits(claim, own, sentence) for own in inner)
        case events.RepeatAndSelectDpEvent():
            if sentence == NO_ATTACK:
                return True
            return _fits_one(claim, part.event, "") if not sentence else sentence == _LEAST_PRIVATE
        case events.PoissonSampledDpEvent():
            return _fits_poisson(claim, part, sentence)
        case events.SampledWithoutReplacementDpEvent():
            return _fits_one(claim, part.event, sentence) if part.sample_size else not sentence
        case events.SampledWithReplacementDpEvent():
            if not part.sample_size:
                return not sentence
            return sentence == NO_ATTACK or _fits_one(claim, part.event, sentence)
    if isinstance(part, _POOLED) and sentence in (_LEAST_PRIVATE, NO_ATTACK):
        pool = (leaf for leaf in leaves(claim.steps) if isinstance(leaf, _POOLED))
        return any(sentence in _of_central(leaf, claim.relation) for leaf in pool)
    return sentence in _of_central(part, claim.relation)


def _fits_one(claim: Certificate, event: DpEvent, sentence: str) -> bool:
    """For parts that were joined into one. Any attack among them came before none."""
    inner = [part for part, _ in parts(event)]
    if not sentence:
        return all(fits(claim, part, "") for part in inner)
    others = [part for part in inner if not fits(claim, part, sentence)]
    if sentence == NO_ATTACK and not all(fits(claim, part, "") for part in others):
        return False
    return len(others) < len(inner)


def _fits_poisson(claim: Certificate, part: events.PoissonSampledDpEvent, sentence: str) -> bool:
    rate, inner = part.sampling_probability, part.event
    while isinstance(inner, events.PoissonSampledDpEvent):
        rate, inner = rate * inner.sampling_probability, inner.event
    if rate == 0:
        return not sentence
    is_additive = all(isinstance(leaf, _ADDITIVE) for leaf in leaves([inner])) and not any(
        any(find([inner], kind)) for kind in _FIXED_SIZE
    )
    is_shown = rate < 1 and claim.relation != "add-or-remove-one" and not is_additive
    if is_shown and sentence not in ("", NO_ATTACK):
        own = sentence.removesuffix(_SHOWN)
        return own not in (sentence, "", NO_ATTACK) and _fits_one(claim, inner, own)
    return _fits_one(claim, inner, sentence)


def _of_central(event: DpEvent, relation: str) -> set[str]:
    match event:
        case central.GaussianDpEvent():
            return _by_signal(1, event.noise_multiplier, _SUM)
        case central.LaplaceDpEvent():
            return _by_signal(1, event.noise_multiplier, _COORDINATE)
        case central.DiscreteLaplaceDpEvent():
            return _by_signal(event.noise_parameter * event.sensitivity, 1, _COORDINATE)
        case central.DiscreteGaussianDpEvent():
            return _by_signal(event.sensitivity, event.sigma, _SUM, NO_ATTACK)
        case central.MixtureOfGaussiansDpEvent():
            cases = zip(event.sensitivities, event.sampling_probs, strict=True)
            reach = max(shift for shift, chance in cases if chance > 0)
            return _by_signal(reach, event.standard_deviation, _SUM)
        case central.TruncatedSubsampledGaussianDpEvent():
            is_empty = 0 in (event.dataset_size, event.truncated_batch_size)
            own = _SUM if event.truncated_batch_size >= event.dataset_size else NO_ATTACK
            signal = not is_empty and event.sampling_probability > 0
            return _by_signal(signal, event.noise_multiplier, own)
        case central.SingleEpochTreeAggregationDpEvent():
            counts = event.step_counts
            has_steps = counts > 0 if isinstance(counts, int) else any(counts)
            return _by_signal(has_steps, event.noise_multiplier, _SUM)
        case central.ExponentialMechanismDpEvent():
            return _by_signal(event.epsilon, 1, "a choice between two candidates")
        case central.PermuteAndFlipDpEvent():
            return _by_signal(event.epsilon, 1, _COORDINATE)
        case central.RandomizedResponseDpEvent():
            if 1 in (event.noise_parameter, event.num_buckets):
                return {""}
            is_exposed = event.noise_parameter == 0 and relation != "replace-special"
            return {_LEAST_PRIVATE if is_exposed else "the record's answer changes"}
        case central.EpsilonDeltaDpEvent():
            return {_LEAST_PRIVATE if event.epsilon or event.delta else ""}
        case central.ZCDpEvent():
            return _by_signal(event.rho + event.xi, 1, NO_ATTACK)
        case events.NonPrivateDpEvent():
            return {_LEAST_PRIVATE}
        case events.NoOpDpEvent():
            return {""}
    return set()


def _by_signal(signal: float, noise: float, *sentences: str) -> set[str]:
    if signal == 0 or noise == math.inf:
        return {""}
    return {*sentences, *((_LEAST_PRIVATE, NO_ATTACK) if signal > _LOUD * noise else ())}
