"""Rounds of the randomizers that systems deploy for more than one bit.

Where ``n`` and the noise may be sequences, each entry is a tier of that many users.
"""

from typing import Unpack

from numpy.typing import ArrayLike

from .errors import ParameterError
from .rounds import RoundOptions, ShuffleRound, remembering
from .rounds.noise import local_epsilon
from .values.arrays import floats, number


def summed_k_hot_round(
    n: ArrayLike,
    eps0: ArrayLike | None = None,
    k: int = 1,
    sample_rate: float = 1.0,
    *,
    flip_probability: ArrayLike | None = None,
    f: ArrayLike | None = None,
    **options: Unpack[RoundOptions],
) -> ShuffleRound:
    """Vectors with at most ``k`` ones, each bit flipped on its own, of which only the sum is seen.

    ``eps0`` is for one bit. ``2 k`` bits change under replace-one, and ``k`` under replace-special.
    """
    local = local_epsilon(2, eps0=eps0, flip_probability=flip_probability, f=f)
    return ShuffleRound._build(
        {"randomizer": "summed-k-hot", "k": k}, n, local, sample_rate, remembering(f, options)
    )


def summed_one_hot_round(
    n: ArrayLike,
    eps0: ArrayLike | None = None,
    sample_rate: float = 1.0,
    *,
    flip_probability: ArrayLike | None = None,
    f: ArrayLike | None = None,
    **options: Unpack[RoundOptions],
) -> ShuffleRound:
    """One-hot vectors, each bit flipped on its own, of which only the sum is seen.

    ``eps0`` is for one bit. Two bits change under replace-one, and one under replace-special.
    """
    return summed_k_hot_round(
        n, eps0, 1, sample_rate, flip_probability=flip_probability, f=f, **options
    )


def k_ary_round(
    n: ArrayLike,
    eps0: ArrayLike | None = None,
    k: int | None = None,
    sample_rate: float = 1.0,
    *,
    flip_probability: ArrayLike | None = None,
    noise_parameter: ArrayLike | None = None,
    num_buckets: int | None = None,
    **options: Unpack[RoundOptions],
) -> ShuffleRound:
    """Shuffled randomized response over ``k`` values, which may also be given as ``num_buckets``.

    Give the noise as ``eps0``, as the chance of reporting another value, or as
    ``noise_parameter``, the chance of a uniform draw from all ``k``.
    """
    sizes = [size for size in (k, num_buckets) if size is not None]
    if len(sizes) != 1:
        raise ParameterError("give exactly one of k and num_buckets")
    values = max(2, number("k", sizes[0]))
    local = local_epsilon(
        values, eps0=eps0, flip_probability=flip_probability, noise_parameter=noise_parameter
    )
    return ShuffleRound._build(
        {"randomizer": "k-ary", "k": sizes[0]}, n, local, sample_rate, options
    )


def rappor_round(
    n: int,
    eps0: float | None = None,
    sample_rate: float = 1.0,
    *,
    flip_probability: float | None = None,
    f: float | None = None,
    **options: Unpack[RoundOptions],
) -> ShuffleRound:
    """Symmetric RAPPOR, with whole vectors shuffled and not summed. ``eps0`` is for one bit."""
    local = number("eps0", local_epsilon(2, eps0=eps0, flip_probability=flip_probability, f=f))
    return ShuffleRound._build(
        {"randomizer": "rappor"}, n, local, sample_rate, remembering(f, options)
    )


def optimised_unary_round(
    n: int, eps0: float, sample_rate: float = 1.0, **options: Unpack[RoundOptions]
) -> ShuffleRound:
    """The optimised unary encoding, shuffled. ``eps0`` is for the whole vector.

    The set bit is a fair coin, and any other is 1 with probability ``1 / (1 + exp(eps0))``.
    """
    local = number("eps0", eps0)
    return ShuffleRound._build({"randomizer": "optimised-unary"}, n, local, sample_rate, options)


def channel_round(
    n: int, matrix: ArrayLike, sample_rate: float = 1.0, **options: Unpack[RoundOptions]
) -> ShuffleRound:
    """Any finite randomizer, shuffled. ``matrix[x, y]`` is the chance of ``y`` on input ``x``.

    Each row must add up to 1 within 1e-6, and stands for its own proportions.
    """
    rows = floats("matrix", matrix).copy()
    if rows.ndim != 2:
        raise ParameterError(f"matrix must have two dimensions, got shape {rows.shape}")
    return ShuffleRound._build(
        {"randomizer": "channel", "matrix": rows}, n, 0.0, sample_rate, options
    )


def ldp_round(
    n: ArrayLike, eps0: ArrayLike, sample_rate: float = 1.0, **options: Unpack[RoundOptions]
) -> ShuffleRound:
    """Any ``eps0``-locally private randomizer, shuffled. Users hide within their tier."""
    return ShuffleRound._build({"randomizer": "ldp"}, n, eps0, sample_rate, options)
