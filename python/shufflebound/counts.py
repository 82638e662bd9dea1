"""Exact laws of the counts that a shuffler shows, in logarithms."""

from numpy.typing import ArrayLike

from . import _core
from .values.arrays import Floats, vector


def poisson_binomial_logpmf(probs: ArrayLike) -> Floats:
    """The law of the number of ones among ``n`` independent bits.

    Args:
        probs: Each bit's chance of being 1.

    Returns:
        ``log Pr(k ones)`` for ``k = 0..n``.

    Example:
        >>> import numpy as np
        >>> np.exp(sb.poisson_binomial_logpmf([0.5, 0.2])).round(6).tolist()
        [0.4, 0.5, 0.1]
    """
    return _core.poisson_binomial_logpmf(vector("probs", probs))


def participation_logpmf(probs: ArrayLike, sample_rate: ArrayLike = 1.0) -> Floats:
    """The joint law of the numbers of messages and of ones, from ``n`` sampled users.

    Args:
        probs: The chance that each user's message is a one.
        sample_rate: The chance that a user sends a message: one for all, or one each.

    Returns:
        ``log Pr(m messages, k ones)`` at ``[m, k]``, as an ``n + 1`` by ``n + 1`` array.

    Example:
        >>> import numpy as np
        >>> np.exp(sb.participation_logpmf([0.2], sample_rate=0.5)).round(6).tolist()
        [[0.5, 0.0], [0.4, 0.1]]
    """
    ones = vector("probs", probs)
    law = _core.participation_logpmf(ones, vector("sample_rate", sample_rate))
    return law.reshape(len(ones) + 1, len(ones) + 1)
