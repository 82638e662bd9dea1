"""A transcript as one of ``dp_accounting``'s loss distributions."""

from dp_accounting.pld import pld_pmf, privacy_loss_distribution

from ..accountant import Accountant
from ..events.transcripts import Transcript, handles
from ..values.arrays import number


def to_privacy_loss_distribution(
    transcript: Transcript,
    accountant: Accountant | None = None,
    value_discretization_interval: float = 1e-4,
) -> privacy_loss_distribution.PrivacyLossDistribution:
    """Exports a transcript, to compose it or read it with ``dp_accounting``.

    Args:
        transcript: An event, a sequence of them, or a mapping from step names to events.
        accountant: The relation and the other settings. By default, replace-one.
        value_discretization_interval: The step of the loss grid.

    Returns:
        A distribution that dominates the transcript, with 1e-18 at infinity.

    Example:
        >>> from shufflebound.interop import to_privacy_loss_distribution
        >>> exported = to_privacy_loss_distribution(sb.homogeneous_round(1000, eps0=1.0))
        >>> round(float(exported.get_epsilon_for_delta(1e-6)), 1)
        0.1
    """
    step = number("value_discretization_interval", value_discretization_interval)
    directions = (accountant or Accountant())._engine().loss_distribution(handles(transcript), step)
    return privacy_loss_distribution.PrivacyLossDistribution(
        *(
            pld_pmf.DensePLDPmf(step, *direction, pessimistic_estimate=True)
            for direction in directions
        )
    )
