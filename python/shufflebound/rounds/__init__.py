"""Rounds in which every user randomizes their own report."""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn, Self, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from ..errors import ParameterError
from ..events import DpEvent
from ..events.base import EVENT_TYPES
from ..values.arrays import Floats, floats, number, vector
from ..values.names import as_written, tier_labels
from .noise import local_epsilon


class RoundOptions(TypedDict, total=False):
    """The keyword arguments that every kind of round takes."""

    names: Sequence[str] | None
    """A tier name for each entry. Entries may share one."""
    tier_visible: bool
    """Whether a message shows its sender's tier, so that users hide only within it."""
    colluding: int
    """How many users may share their reports and their sampling with the adversary."""
    dropouts: int
    """How many users may stay away, before any sampling."""
    fresh_noise: bool
    """Whether every run draws its own noise. By default it does, unless the noise is given as
    ``f``, which RAPPOR's clients remember. A round without fresh noise may run only once."""


_DEFAULTS = {"tier_visible": False, "colluding": 0, "dropouts": 0, "fresh_noise": True}


@dataclasses.dataclass(frozen=True)
class BinaryRRChannel:
    """Reports a bit truthfully with probability ``1 / (1 + exp(-eps0))``, and else flips it."""

    eps0: float

    def __post_init__(self) -> None:
        homogeneous_round(1, number("eps0", self.eps0))


class ShuffleRound(DpEvent):
    """One release of randomized reports, of which the adversary cannot tell who sent which.

    Build one from a channel for each user, or with a function such as ``homogeneous_round``.
    """

    _settings: dict[str, Any]

    def __init__(
        self,
        channels: Iterable[BinaryRRChannel],
        sample_rate: ArrayLike = 1.0,
        **options: Unpack[RoundOptions],
    ) -> None:
        eps0s = [channel.eps0 for channel in channels]
        vars(self).update(vars(heterogeneous_round(eps0s, sample_rate, **options)))

    @classmethod
    def _build(
        cls,
        randomizer: dict[str, Any],
        n: ArrayLike | None,
        eps0: ArrayLike,
        sample_rate: ArrayLike,
        options: RoundOptions,
        crowds: Sequence[int] | None = None,
    ) -> Self:
        for name in options.keys() - RoundOptions.__annotations__.keys():
            raise TypeError(f"unexpected keyword argument {name!r}")
        settings = _DEFAULTS | randomizer | options
        population = _population(n, eps0, sample_rate, options.get("names")) | {"crowds": crowds}
        settings.pop("names", None)
        return cls._around(_core.Event("ShuffleRound", population | settings), settings)

    @classmethod
    def _around(cls, handle: _core.Event, settings: dict[str, Any]) -> Self:
        built = object.__new__(cls)
        vars(built).update(_handle=handle, _settings=settings)
        return built

    @property
    def randomizer(self) -> str:
        """The kind of report, such as ``"binary"`` or ``"k-ary"``."""
        return str(self._settings["randomizer"])

    @property
    def eps0s(self) -> Floats:
        """Each entry's local epsilon. Equal neighbours form one entry."""
        return self._handle.entries()[0]

    @property
    def sample_rates(self) -> Floats:
        return self._handle.entries()[1]

    @property
    def counts(self) -> NDArray[np.int64]:
        return self._handle.entries()[2].astype(np.int64)

    @property
    def names(self) -> list[str] | None:
        return self._handle.entries()[3]

    @property
    def n(self) -> int:
        """The number of users."""
        return int(self.counts.sum())

    @property
    def colluding(self) -> int:
        return int(self._settings["colluding"])

    @property
    def dropouts(self) -> int:
        return int(self._settings["dropouts"])

    def replace(
        self,
        *,
        n: int | None = None,
        eps0: float | None = None,
        sample_rate: float | None = None,
        colluding: int | None = None,
        dropouts: int | None = None,
    ) -> Self:
        """The same round with other values, each of which then holds for every user.

        Tiers stay apart, whatever their new values. They share a new ``n`` in their present
        proportions, and none loses its most exposed user.
        """
        untrusted = {
            "colluding": self.colluding if colluding is None else colluding,
            "dropouts": self.dropouts if dropouts is None else dropouts,
        }
        handle = self._handle.changed(n, eps0, sample_rate, *untrusted.values())
        return self._around(handle, self._settings | untrusted)

    def count_std(self, true_count: float = 0) -> float:
        """The standard deviation of one value's debiased count, if so many users hold it.

        For a matrix, the estimate is by least squares, and the value and the others' inputs are
        the worst ones. Dropouts are not subtracted.
        """
        deviation = self._handle.count_deviation(number("true_count", true_count))
        if deviation is not None:
            return deviation
        if "matrix" not in self._settings:
            raise ParameterError("an unknown randomizer has no count estimator")
        return _least_squares_std(
            self._settings["matrix"], self.n, self.sample_rates[0], true_count
        )

    def _fields(self) -> dict[str, Any]:
        eps0s, rates, counts, names = self._handle.entries()
        common = rates.min() == rates.max()
        population = {
            "eps0s": eps0s,
            "counts": counts.astype(np.int64) if counts.max() > 1 else None,
            "sample_rate": rates[0] if common else rates,
        }
        fields = self._settings | population | {"names": names, "crowds": self._handle.crowds()}
        return {
            k: v.tolist() if isinstance(v, np.ndarray | np.generic) else v
            for k, v in fields.items()
        }

    def _origin(self) -> tuple[str, str]:
        return __name__, restore_round.__name__

    def __reduce__(self) -> tuple[Any, ...]:
        eps0s, rates, counts, names = self._handle.entries()
        options, crowds = {"names": names and as_written(names)}, self._handle.crowds()
        return self._build, (self._settings, counts, eps0s, rates, options, crowds)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise dataclasses.FrozenInstanceError(f"cannot assign to field {name!r}")

    def __delattr__(self, name: str) -> NoReturn:
        raise dataclasses.FrozenInstanceError(f"cannot delete field {name!r}")

    def __repr__(self) -> str:
        def span(values: Floats) -> str:
            low, high = values.min(), values.max()
            return f"{low:g}" if low == high else f"{low:g}..{high:g}"

        eps0s, rates, counts, _ = self._handle.entries()
        shown = {"n": int(counts.sum())} | (
            {} if "matrix" in self._settings else {"eps0": span(eps0s)}
        )
        shown |= {"sample_rate": span(rates)} if rates.min() < 1 else {}
        shown |= {
            name: self._settings[name]
            for name in ("k", *_DEFAULTS)
            if self._settings.get(name) != _DEFAULTS.get(name)
        }
        return f"<{self.randomizer} round: {', '.join(f'{k}={v}' for k, v in shown.items())}>"


def restore_round(
    randomizer: str,
    eps0s: ArrayLike,
    counts: ArrayLike | None = None,
    sample_rate: ArrayLike = 1.0,
    k: int | None = None,
    matrix: ArrayLike | None = None,
    crowds: Sequence[int] | None = None,
    **options: Unpack[RoundOptions],
) -> ShuffleRound:
    """A round of any kind, from the fields under which it is saved.

    ``crowds`` numbers the entries, so that users hide only among those with their own number.
    """
    kind: dict[str, Any] = {"randomizer": randomizer} | ({} if k is None else {"k": k})
    if isinstance(names := options.get("names"), list):
        options["names"] = as_written(names)
    if matrix is not None:
        kind["matrix"] = floats("matrix", matrix).copy()
    return ShuffleRound._build(kind, counts, eps0s, sample_rate, options, crowds)


EVENT_TYPES[restore_round.__name__] = restore_round


def remembering(f: ArrayLike | None, options: RoundOptions) -> RoundOptions:
    """RAPPOR's ``f`` is permanent noise, unless the options say that it is not."""
    return {"fresh_noise": f is None} | options


def _population(
    n: ArrayLike | None, eps0: ArrayLike, sample_rate: ArrayLike, names: Sequence[str] | None
) -> dict[str, Any]:
    """Equal users from three numbers, or else tiers. ``n = None`` is one user for each entry."""
    sizes = None if n is None else floats("n", n)
    eps0s, rates = floats("eps0", eps0), floats("sample_rate", sample_rate)
    if sizes is not None and sizes.ndim == 0:
        if eps0s.ndim or rates.ndim:
            raise ParameterError("with several eps0 or sample rates, give a count for each")
        if names is None:
            return {"n": float(sizes), "eps0": float(eps0s), "sample_rate": float(rates)}
    if sizes is not None and eps0s.ndim == 0:
        eps0s = np.full(sizes.shape, eps0s)
    population: dict[str, Any] = {
        "eps0s": vector("eps0s", eps0s),
        "sample_rate": vector("sample_rate", rates),
        "counts": None if sizes is None else vector("counts", sizes),
    }
    if names is not None:
        population["labels"] = tier_labels(names)
    return population


def _least_squares_std(matrix: Floats, n: int, rate: float, true_count: float) -> float:
    if rate == 0 or np.linalg.matrix_rank(matrix) < len(matrix):
        return math.inf
    variances = matrix @ np.linalg.pinv(matrix) ** 2 / rate - np.eye(len(matrix))
    own = variances.diagonal()
    others = np.where(np.eye(len(matrix)), 0, variances).max(axis=0)
    return math.sqrt(max(0, np.max(true_count * own + (n - true_count) * others)))


def homogeneous_round(
    n: int,
    eps0: float | None = None,
    sample_rate: float = 1.0,
    *,
    flip_probability: float | None = None,
    f: float | None = None,
    **options: Unpack[RoundOptions],
) -> ShuffleRound:
    """``n`` users who each send one randomized bit, with probability ``sample_rate``.

    Give the noise as ``eps0``, as the chance of a flip, or as RAPPOR's ``f``, which is twice that.
    Clients remember the noise of ``f``, so to repeat such a round, say ``fresh_noise=True``.
    """
    local = local_epsilon(2, eps0=eps0, flip_probability=flip_probability, f=f)
    return ShuffleRound._build(
        {"randomizer": "binary"}, n, local, sample_rate, remembering(f, options)
    )


def heterogeneous_round(
    eps0s: ArrayLike | None = None,
    sample_rate: ArrayLike = 1.0,
    counts: ArrayLike | None = None,
    *,
    flip_probability: ArrayLike | None = None,
    f: ArrayLike | None = None,
    **options: Unpack[RoundOptions],
) -> ShuffleRound:
    """Users who each send one bit with their own noise: an entry each, or tiers of ``counts``."""
    local = vector("eps0s", local_epsilon(2, eps0=eps0s, flip_probability=flip_probability, f=f))
    sizes = None if counts is None else vector("counts", counts)
    return ShuffleRound._build(
        {"randomizer": "binary"}, sizes, local, sample_rate, remembering(f, options)
    )
