"""Replays a certificate's attack: the best test on its two datasets, found without the engine."""

import dataclasses
import math

import numpy as np

from . import limits
from .laws import Laws, losses_of
from .pairs import Runs

# Beyond these, chances would underflow.
_LEAST_DELTA, _LARGEST_EPSILON = 1e-100, 300
# Events below this share of delta, under both datasets, are left out.
_NEGLIGIBLE = 1e-18
# Shares of `1 + epsilon`: what is taken off for round-off, and by how much a replay may fall short
# without bins and with them.
_ROUND_OFF, _EXACT, _BINNED = 1e-9, 1e-8, 5e-4
# A chance that passes delta by a smaller share may owe that to round-off.
_CLEAR_MARGIN = 1e-9


@dataclasses.dataclass(frozen=True)
class Replay:
    """A test that names the first dataset if ``ln(P / Q)`` of all outputs is at least a threshold.

    It proves ``epsilon >= ln((true_positive - delta) / false_positive)``. At delta 0 the test is
    for the largest loss, whose chances are left out.
    """

    confirmed: bool
    """Whether ``epsilon`` reaches ``epsilon_lower``, within 0.05% of ``1 + epsilon`` after bins."""
    epsilon: float
    threshold: float
    true_positive: float | None
    false_positive: float | None


def _lowered(epsilon: float, share: float) -> float:
    return max((1 + epsilon) * (1 - share) - 1, 0.0)


def replay(attack: Runs, delta: float, claimed: float) -> Replay:
    limits.check(attack)
    if 0 < delta < _LEAST_DELTA or _LARGEST_EPSILON < claimed < math.inf:
        raise limits.cannot_replay(
            f"a delta below {_LEAST_DELTA}, or an epsilon above {_LARGEST_EPSILON}"
        )
    laws = Laws(_NEGLIGIBLE * delta)
    if delta == 0:
        largest = laws.largest_loss(attack)
        epsilon = _lowered(largest, _ROUND_OFF)
        return Replay(epsilon >= _lowered(claimed, _EXACT), epsilon, largest, None, None)
    # The last event is never seen under the first dataset. It keeps the law from being empty.
    law = np.vstack([laws.of(attack), [0, 1]])
    law = law[np.argsort(-losses_of(law))]
    p, q = np.cumsum(law, axis=0).T
    with np.errstate(divide="ignore", invalid="ignore"):
        proved = np.where(p > delta * (1 + _CLEAR_MARGIN), np.log((p - delta) / q), -np.inf)
    best = int(np.argmax(proved))
    epsilon = _lowered(float(proved[best]), _ROUND_OFF)
    confirmed = epsilon >= _lowered(claimed, _BINNED if laws.binned else _EXACT)
    return Replay(confirmed, epsilon, float(losses_of(law)[best]), float(p[best]), float(q[best]))
