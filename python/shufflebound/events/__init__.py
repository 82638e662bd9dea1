"""Events: immutable descriptions of what is released. The accountant says what they cost.

The classes have the names, fields and meanings of those in ``dp_accounting.dp_event``. Those here
have no mechanism of their own. Stored pickles name this module, so they are defined in it.
"""

from collections.abc import Sequence

from .base import DpEvent, event_type

__all__ = [
    "ComposedDpEvent",
    "DpEvent",
    "NoOpDpEvent",
    "NonPrivateDpEvent",
    "ParallelComposedDpEvent",
    "PoissonSampledDpEvent",
    "RepeatAndSelectDpEvent",
    "SampledWithReplacementDpEvent",
    "SampledWithoutReplacementDpEvent",
    "SelfComposedDpEvent",
    "UnsupportedDpEvent",
]


@event_type
class NoOpDpEvent(DpEvent):
    """Releases nothing."""


@event_type
class NonPrivateDpEvent(DpEvent):
    """Releases something with no privacy at all."""


@event_type
class UnsupportedDpEvent(DpEvent):
    """Releases something that has no analysis. No accountant supports it."""


@event_type
class SelfComposedDpEvent(DpEvent):
    """``count`` runs of ``event``, each of which may depend on the earlier outputs."""

    event: DpEvent
    count: int


@event_type
class ComposedDpEvent(DpEvent):
    """The ``events`` in order, each of which may depend on the earlier outputs."""

    events: Sequence[DpEvent]


@event_type
class ParallelComposedDpEvent(DpEvent):
    """The ``events`` on disjoint parts of the data, so that a record meets at most one."""

    events: Sequence[DpEvent]


@event_type
class PoissonSampledDpEvent(DpEvent):
    """``event`` on one secret sample, which holds each record independently."""

    sampling_probability: float
    event: DpEvent


@event_type
class SampledWithoutReplacementDpEvent(DpEvent):
    """``event`` on one secret sample of ``sample_size`` different records."""

    source_dataset_size: int
    sample_size: int
    event: DpEvent


@event_type
class SampledWithReplacementDpEvent(DpEvent):
    """``event`` on ``sample_size`` secret, independent draws, which may repeat a record."""

    source_dataset_size: int
    sample_size: int
    event: DpEvent


@event_type
class RepeatAndSelectDpEvent(DpEvent):
    """The best of a random number of runs of ``event``.

    The number has this ``mean``. Its law is logarithmic for ``shape = 0``, geometric for 1,
    Poisson for infinity, and otherwise truncated negative binomial.
    """

    event: DpEvent
    mean: float
    shape: float
