"""Exact laws of the counts that a shuffler shows, in logarithms."""

from numpy.typing import ArrayLike

from . import _core
from .values.arrays import Floats, vector


def poisson_binomial_logpmf(probs: ArrayLike) -> Floats:
    """``log Pr(k ones)`` for ``k = 0..n``, where bit ``j`` is 1 with probability ``probs[j]``."""
    return _core.poisson_binomial_logpmf(vector("probs", probs))


def participation_logpmf(probs: ArrayLike, sample_rate: ArrayLike = 1.0) -> Floats:
    """``log Pr(m messages, k ones)`` at ``[m, k]``, as an ``n + 1`` by ``n + 1`` array.

    User ``j`` sends a message with their sample rate, and it is a one with probability
    ``probs[j]``.
    """
    ones = vector("probs", probs)
    law = _core.participation_logpmf(ones, vector("sample_rate", sample_rate))
    return law.reshape(len(ones) + 1, len(ones) + 1)
