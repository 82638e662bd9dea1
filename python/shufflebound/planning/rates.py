"""Gives a whole transcript one sample rate."""

from collections.abc import Iterable

from ..events import DpEvent, PoissonSampledDpEvent
from ..events.rewrite import find, rewrite
from ..rounds import ShuffleRound


def with_poisson_rates(events: Iterable[DpEvent], rate: float) -> list[DpEvent]:
    """With this rate in every Poisson sample, nested ones too."""

    def change(sampled: PoissonSampledDpEvent) -> DpEvent:
        return PoissonSampledDpEvent(rate, *with_poisson_rates([sampled.event], rate))

    return rewrite(events, PoissonSampledDpEvent, change)


def with_round_rates(events: Iterable[DpEvent], rate: float) -> list[DpEvent]:
    """With this chance of taking part in every round, Poisson samples around it included."""

    def at_rate(events: Iterable[DpEvent], rate: float) -> list[DpEvent]:
        return rewrite(events, ShuffleRound, lambda round: round.replace(sample_rate=rate))

    def once(sampled: PoissonSampledDpEvent) -> DpEvent:
        if not any(find([sampled], ShuffleRound)):
            return sampled
        if sampled.sampling_probability == 1:
            return PoissonSampledDpEvent(1, *rewrite([sampled.event], PoissonSampledDpEvent, once))
        # The outermost sample carries the rate, so that runs which share it go on sharing it.
        return PoissonSampledDpEvent(rate, *with_poisson_rates(at_rate([sampled.event], 1), 1))

    return rewrite(at_rate(events, rate), PoissonSampledDpEvent, once)
