"""Converts the noise parameter that a deployment holds into a local epsilon."""

import numpy as np
from numpy.typing import ArrayLike

from ..errors import ParameterError
from ..values.arrays import floats


def local_epsilon(values: float, **given: ArrayLike | None) -> ArrayLike:
    """``eps0`` from the one parameter that is given, for a report with this many values.

    Each of the others fixes the chance that a report is a uniform draw.
    """
    present = {name: value for name, value in given.items() if value is not None}
    if len(present) != 1:
        got = " and ".join(present) or "none"
        raise ParameterError(f"give exactly one of {', '.join(given)}; got {got}")
    [(name, value)] = present.items()
    if name == "eps0":
        return value
    chance = floats(name, value) + 0.0  # Turns -0 into 0.
    largest = (values - 1) / values if name == "flip_probability" else 1.0
    wrong = ~((chance >= 0) & (chance <= largest))
    if wrong.any():
        raise ParameterError(f"{name} must be between 0 and {largest}, got {chance[wrong][0]}")
    with np.errstate(divide="ignore", over="ignore"):
        eps0 = np.log1p(values * (largest - chance) / chance)
    # Rounding must not understate the local epsilon. `largest` is inexact for most k.
    return eps0 * (1 + 2.0**-50) + (0 if largest in (0.5, 1.0) else values * 2.0**-52)
