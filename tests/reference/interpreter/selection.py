"""The best of a random number of runs."""

import functools
import math

import numpy as np
from scipy import optimize, special

from ..central import run_count


@functools.cache
def _gamma(shape, mean):
    def excess(log_odds):
        return float(run_count(shape, special.expit(log_odds))[1]) - mean

    return special.expit(optimize.brentq(excess, -30, 30, xtol=1e-14))


def best_of_runs(laws, mean, shape):
    """For laws at ``[choice, output, dataset]`` whose outputs go from the worst to the best.

    The best run has an output with chance ``G(up_to) - G(up_to - laws)``, for the generating
    function ``G`` of the number of runs. It is arranged so that small chances keep their digits.
    """
    up_to = np.cumsum(laws, axis=1)
    if shape == math.inf:
        no_run = np.full_like(laws[:, :1], math.exp(-mean))
        return np.hstack([no_run, np.exp(mean * (up_to - 1)) * -np.expm1(-mean * laws)])
    if mean == 1:
        return laws
    gamma = _gamma(shape, mean)
    base = 1 - (1 - gamma) * up_to
    growth = np.log1p((1 - gamma) * laws / base)
    if shape == 0:
        return growth / -math.log(gamma)
    return base**-shape * -np.expm1(-shape * growth) / (gamma**-shape - 1)
