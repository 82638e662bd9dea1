"""The standard central mechanisms, with the fields and meanings of ``dp_accounting``'s events."""

from collections.abc import Sequence

from .events import DpEvent
from .events.base import event_type


@event_type
class GaussianDpEvent(DpEvent):
    """A sum with Gaussian noise, of this many times the bound on a record's 2-norm."""

    noise_multiplier: float


@event_type
class LaplaceDpEvent(DpEvent):
    """A sum with Laplace noise, whose scale is this many times the bound on a record's 1-norm."""

    noise_multiplier: float


@event_type
class DiscreteLaplaceDpEvent(DpEvent):
    """A sum with noise proportional to ``exp(-noise_parameter * |x|)``.

    ``sensitivity`` bounds a record's 1-norm.
    """

    noise_parameter: float
    sensitivity: int


@event_type
class DiscreteGaussianDpEvent(DpEvent):
    """Discrete Gaussian noise. The 2-norm ``sensitivity`` already accounts for the relation.

    ``dimension=None`` stands for any dimension.
    """

    sigma: float
    sensitivity: float = 1.0
    dimension: int | None = None


@event_type
class TruncatedSubsampledGaussianDpEvent(DpEvent):
    """A Gaussian on a Poisson sample that is cut at random to ``truncated_batch_size``."""

    dataset_size: int
    sampling_probability: float
    truncated_batch_size: int
    noise_multiplier: float


@event_type
class MixtureOfGaussiansDpEvent(DpEvent):
    """Gaussian noise, where the record shifts the sum by a random one of the ``sensitivities``."""

    standard_deviation: float
    sensitivities: Sequence[float]
    sampling_probs: Sequence[float]


@event_type
class ExponentialMechanismDpEvent(DpEvent):
    """The ``epsilon``-DP exponential mechanism, whose loss has a bounded range."""

    epsilon: float


@event_type
class PermuteAndFlipDpEvent(DpEvent):
    """Permute-and-flip, accounted for as Laplace noise of scale ``1 / epsilon``."""

    epsilon: float


@event_type
class RandomizedResponseDpEvent(DpEvent):
    """One record's bucket, or with probability ``noise_parameter`` a uniform one."""

    noise_parameter: float
    num_buckets: int


@event_type
class EpsilonDeltaDpEvent(DpEvent):
    """Any mechanism that is ``(epsilon, delta)``-DP under the accountant's relation."""

    epsilon: float
    delta: float


@event_type
class ZCDpEvent(DpEvent):
    """Any mechanism whose Renyi divergence of each order is at most ``xi + rho * order``."""

    rho: float
    xi: float = 0.0


@event_type
class SingleEpochTreeAggregationDpEvent(DpEvent):
    """Gaussian noise on the nodes of one or more trees, with each record in at most one leaf."""

    noise_multiplier: float
    step_counts: int | Sequence[int]
