"""A transcript as one of ``dp_accounting``'s loss distributions."""

from typing import Any

from dp_accounting.pld import pld_pmf, privacy_loss_distribution

from ..accountant import Accountant
from ..events.transcripts import Transcript, handles
from ..values.arrays import number


def to_privacy_loss_distribution(
    transcript: Transcript,
    accountant: Accountant | None = None,
    value_discretization_interval: float = 1e-4,
) -> Any:
    """A ``PrivacyLossDistribution`` that dominates the transcript, with 1e-18 at infinity."""
    step = number("value_discretization_interval", value_discretization_interval)
    directions = (accountant or Accountant())._engine().loss_distribution(handles(transcript), step)
    return privacy_loss_distribution.PrivacyLossDistribution(
        *(
            pld_pmf.DensePLDPmf(step, *direction, pessimistic_estimate=True)
            for direction in directions
        )
    )
