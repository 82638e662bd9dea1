"""Noise around each of some centres, as an array of chances at ``[centre, output]``.

``step`` is the width of a bin of continuous noise, in units of its scale.
"""

import math

import numpy as np
from scipy import special

# Gaussian tails are cut into one bin this many deviations out, where they hold 4e-11.
_REACH = 6.5
# The same for discrete ones, whose results are held to round-off.
_DISCRETE_REACH = 9
# The loss in a Gaussian tail has no bound. Showing the centre this rarely keeps that at delta = 0.
_FAR_TAIL = 1e-30
WIDEST_EXACT_SIGMA = 10


def _binned(centres, edges, tail):
    """Symmetric noise, where ``tail(x)`` is its mass above ``x >= 0``."""
    offsets = np.r_[-np.inf, edges, np.inf] - centres[:, None]
    beyond = tail(np.abs(offsets))
    left, right = beyond[:, :-1], beyond[:, 1:]
    holds_centre = (offsets[:, :-1] < 0) & (offsets[:, 1:] > 0)
    return np.where(holds_centre, 1 - left - right, np.abs(left - right))


def _edges(low, high, width):
    return np.linspace(low, high, math.ceil((high - low) / width) + 1)


def sometimes_shown(laws, chance):
    """With this chance, the output is the centre itself."""
    return np.hstack([(1 - chance) * laws, chance * np.eye(len(laws))])


def gaussian(centres, sigma, step):
    if sigma == 0:
        return np.eye(len(centres))
    scaled = centres / sigma
    edges = _edges(scaled.min() - _REACH, scaled.max() + _REACH, step)
    return sometimes_shown(_binned(scaled, edges, lambda x: special.ndtr(-x)), _FAR_TAIL)


def laplace(centres, scale, step):
    """Outputs beyond the last centre all say the same, so they share a bin without loss."""
    if scale == 0:
        return np.eye(len(centres))
    scaled = centres / scale
    return _binned(scaled, _edges(scaled.min(), scaled.max(), step), lambda x: np.exp(-x) / 2)


def discrete_laplace(centres, decay):
    edges = np.arange(centres.min(), centres.max()) + 0.5
    ratio = math.exp(-decay)
    return _binned(
        centres, edges, lambda x: np.where(x < np.inf, ratio ** np.ceil(x), 0) / (1 + ratio)
    )


def discrete_gaussian(centres, sigma, step):
    reach = math.ceil(_DISCRETE_REACH * sigma)
    farthest = 2 * reach + int(np.ptp(centres)) + 1
    weights = np.exp(-((np.arange(farthest + 1) / sigma) ** 2) / 2)
    at_least = np.r_[np.cumsum(weights[::-1])[::-1], 0] / (2 * weights.sum() - 1)
    width = 1 if sigma <= WIDEST_EXACT_SIGMA else math.ceil(step * sigma)
    edges = np.arange(centres.min() - reach, centres.max() + reach, width) + 0.5
    laws = _binned(centres, edges, lambda x: at_least[np.ceil(x.clip(0, farthest + 1)).astype(int)])
    return sometimes_shown(laws, _FAR_TAIL)
