"""How noisy the counts are that an analyst estimates from a matrix's reports."""

import math

import numpy as np

from ..values.arrays import Floats


def least_squares_std(matrix: Floats, n: int, rate: float, true_count: float) -> float:
    if rate == 0 or np.linalg.matrix_rank(matrix) < len(matrix):
        return math.inf
    variances = matrix @ np.linalg.pinv(matrix) ** 2 / rate - np.eye(len(matrix))
    own = variances.diagonal()
    others = np.where(np.eye(len(matrix)), 0, variances).max(axis=0)
    return math.sqrt(max(0, np.max(true_count * own + (n - true_count) * others)))
