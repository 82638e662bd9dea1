"""The accountant: from a transcript to an epsilon, a certificate or a calibrated parameter."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from .certificate import Certificate
from .errors import ParameterError, ShuffleboundError, UnsupportedEventError
from .events import ComposedDpEvent, DpEvent, PoissonSampledDpEvent, SelfComposedDpEvent
from .events.rewrite import find, rewrite
from .events.transcripts import Transcript, handles, steps_of
from .files.documents import StrPath
from .planning import batch
from .planning.batch import Progress, Report
from .planning.search import search
from .rounds import ShuffleRound
from .settings import Settings
from .values.arrays import Floats, floats, number, vector

if TYPE_CHECKING:
    from concurrent.futures import Executor

_Parameter = TypeVar("_Parameter", int, float)
_Errors = Literal["raise", "return"]
_MOST_CELLS = 10**7


@dataclasses.dataclass(frozen=True)  # Inherited freezing covers only the fields' own names.
class Accountant(Settings):
    """Bounds what a transcript leaks. It holds settings only, so threads can share one.

    ``Accountant(relation="replace-one", *, accuracy=1e-3, grid_size=None, envelope="profile",
    tier=None)``: see ``Settings``.
    """

    def for_tier(self, tier: str | None) -> Self:
        """The same accountant, for the users of one named tier."""
        return dataclasses.replace(self, tier=tier)

    def check(self, transcript: Transcript) -> None:
        """Raises ``UnsupportedEventError``, with the path and the reason, if there is no bound."""
        self._engine().check(handles(transcript))

    def supports(self, event: Transcript) -> bool:
        """Whether there is a bound under this relation. Nothing is computed."""
        try:
            self.check(event)
        except UnsupportedEventError:
            return False
        return True

    def certify(self, transcript: Transcript, delta: float) -> Certificate:
        """Epsilon at ``delta``, with a lower bound and each step's share."""
        names, steps = steps_of(transcript)
        fields = self._engine().certify(handles(steps), number("delta", delta))
        return self._certificate(fields, names, steps)

    @overload
    def epsilon(self, transcript: Transcript, delta: float) -> float: ...
    @overload
    def epsilon(self, transcript: Transcript, delta: ArrayLike) -> Floats: ...
    def epsilon(self, transcript: Transcript, delta: ArrayLike) -> float | Floats:
        """An upper bound on epsilon at ``delta``, which may be an array."""
        deltas = floats("delta", delta)
        return _shaped(self._engine().epsilons(handles(transcript), deltas.ravel()), deltas)

    @overload
    def delta(self, transcript: Transcript, epsilon: float) -> float: ...
    @overload
    def delta(self, transcript: Transcript, epsilon: ArrayLike) -> Floats: ...
    def delta(self, transcript: Transcript, epsilon: ArrayLike) -> float | Floats:
        """An upper bound on delta at ``epsilon``, which may be an array."""
        epsilons = floats("epsilon", epsilon)
        return _shaped(self._engine().deltas(handles(transcript), epsilons.ravel()), epsilons)

    def certify_batch(
        self,
        transcripts: Iterable[Transcript],
        delta: ArrayLike,
        *,
        errors: _Errors = "raise",
        executor: "Executor | None" = None,
        progress: Progress = None,
    ) -> list[Any]:
        """A certificate for each transcript, in parallel. ``delta`` is one value, or one each.

        With ``errors="return"``, a bad item's exception takes its place in the result.
        """
        items, results = self._batch(transcripts, delta, True, errors, executor, progress)
        return [
            result if isinstance(result, Exception) else self._certificate(result, *item)
            for result, item in zip(results, items, strict=True)
        ]

    def epsilon_batch(
        self,
        transcripts: Iterable[Transcript],
        delta: ArrayLike,
        *,
        errors: _Errors = "raise",
        executor: "Executor | None" = None,
        progress: Progress = None,
    ) -> Any:
        """An array with an epsilon for each transcript. See ``certify_batch``.

        With ``errors="return"``, this is a list of floats and exceptions.
        """
        results = self._batch(transcripts, delta, False, errors, executor, progress)[1]
        return results if errors == "return" else np.array(results, dtype=float)

    def _batch(
        self,
        transcripts: Iterable[Transcript],
        delta: ArrayLike,
        certify: bool,
        errors: _Errors,
        executor: "Executor | None",
        progress: Progress,
    ) -> tuple[list[Any], list[Any]]:
        if errors not in ("raise", "return"):
            raise ParameterError(f'errors must be "raise" or "return", got {errors!r}')
        items: list[Any] = []
        unreadable: dict[int, Exception] = {}
        for index, transcript in enumerate(transcripts):
            try:
                items.append(steps_of(transcript))
            except (TypeError, ShuffleboundError) as error:
                own = isinstance(error, ShuffleboundError)
                unreadable[index] = (
                    _at(error, index) if own else TypeError(f"item {index}: {error}")
                )
                if errors == "raise":
                    raise unreadable[index] from None
                items.append((None, ()))
        deltas = vector("delta", delta)
        if len(deltas) not in (1, len(items)):
            raise ParameterError(f"got {len(deltas)} deltas for {len(items)} transcripts")
        each = zip(items, np.broadcast_to(deltas, len(items)).tolist(), strict=True)
        work = functools.partial(self._run_batch, certify, errors == "raise")
        chunks = batch.run(work, [(item[1], delta) for item, delta in each], executor, progress)
        results = enumerate(result for chunk in chunks for result in chunk)
        return items, [unreadable.get(index) or _at(result, index) for index, result in results]

    def _run_batch(
        self, certify: bool, stop_at_error: bool, items: Sequence[Any], report: Report | None
    ) -> list[Any]:
        work = [(handles(steps), delta) for steps, delta in items]
        return self._engine().batch(work, certify, stop_at_error, report)

    def _certificate(
        self, fields: dict[str, Any], names: tuple[str, ...] | None, steps: tuple[DpEvent, ...]
    ) -> Certificate:
        frozen: dict[str, Any] = {
            k: tuple(v) if isinstance(v, list) else v for k, v in fields.items()
        }
        return Certificate(**frozen, settings=Settings(**vars(self)), steps=steps, step_names=names)

    def sweep(
        self,
        template: ShuffleRound,
        delta: ArrayLike,
        *,
        n: ArrayLike | None = None,
        eps0: ArrayLike | None = None,
        sample_rate: ArrayLike | None = None,
        k: ArrayLike | None = None,
        repeats: ArrayLike | None = None,
        executor: "Executor | None" = None,
        progress: Progress = None,
    ) -> Floats:
        """Epsilon over a grid. The arrays broadcast, and replace the template's own values."""
        if not isinstance(template, ShuffleRound):
            raise TypeError(f"template must be a round, got {template!r}")
        named = {"n": n, "eps0": eps0, "sample_rate": sample_rate, "k": k, "repeats": repeats}
        given = {name: floats(name, value) for name, value in named.items() if value is not None}
        given["delta"] = floats("delta", delta)
        try:
            grid = np.broadcast(*given.values())
        except ValueError:
            shapes = {name: array.shape for name, array in given.items()}
            raise ParameterError(f"the shapes do not broadcast: {shapes}") from None
        if grid.size > _MOST_CELLS:
            raise ParameterError(f"a sweep may have at most {_MOST_CELLS} cells, got {grid.size}")
        cells = np.stack(np.broadcast_arrays(*given.values()), axis=-1).reshape(-1, len(given))
        places = [list(given).index(name) if name in given else None for name in named]
        chunks = batch.run(
            functools.partial(self._run_sweep, template, places), cells, executor, progress
        )
        return np.concatenate([[], *chunks]).reshape(grid.shape)

    def _run_sweep(
        self, template: ShuffleRound, places: list[int | None], cells: Floats, report: Report | None
    ) -> Any:
        columns = [None if place is None else cells[:, place] for place in places]
        return self._engine().sweep(template._handle, columns, cells[:, -1], report)

    def calibrate(
        self,
        make: Callable[[_Parameter], Transcript],
        epsilon: float,
        delta: float,
        bounds: tuple[_Parameter, _Parameter],
    ) -> _Parameter:
        """The parameter nearest the limit for which ``make(parameter)`` meets the target.

        Epsilon may rise or fall with it. Two integer bounds mean an integer search. The value
        returned was itself certified. Raises ``UnreachableTargetError`` if neither bound will do.
        """
        found: _Parameter = search(lambda value: self.epsilon(make(value), delta), epsilon, bounds)
        return found

    def fewest_users(self, transcript: Transcript, epsilon: float, delta: float) -> int:
        """The least ``n`` that meets the target, if every round in the transcript has that many."""
        steps, rounds = _with_rounds(transcript)
        least = max(round._handle.fewest_users() for round in rounds)
        at = self._varying(steps, "n", delta)
        return int(search(at, epsilon, (least, _core.MAX_USERS), (4096, -1)))

    def largest_eps0(self, transcript: Transcript, epsilon: float, delta: float) -> float:
        """The largest ``eps0`` that meets the target, if every user in every round has it."""
        at = self._varying(_with_rounds(transcript)[0], "eps0", delta)
        return float(search(at, epsilon, (1e-9, 1e6), (4.0, 1)))

    def largest_sample_rate(self, transcript: Transcript, epsilon: float, delta: float) -> float:
        """The largest rate that meets the target, if every round has it.

        In a transcript without rounds, it is the rate of every ``PoissonSampledDpEvent``.
        """
        steps = steps_of(transcript)[1]

        def central(rate: float) -> float:
            return self.epsilon(_resampled(steps, rate), delta)

        only_central = any(find(steps, PoissonSampledDpEvent)) and not any(
            find(steps, ShuffleRound)
        )
        at = (
            central if only_central else self._varying(_with_rounds(steps)[0], "sample_rate", delta)
        )
        return float(search(at, epsilon, (1e-12, 1.0), (1.0, 1)))

    def most_releases(self, transcript: Transcript, epsilon: float, delta: float) -> int:
        """How often the whole transcript may be repeated within the target, up to 1e9 times."""
        once = ComposedDpEvent(steps_of(transcript)[1])

        def at(count: int) -> float:
            return self.epsilon(SelfComposedDpEvent(once, count), delta)

        return int(search(at, epsilon, (1, 10**9), (16, 1)))

    def _varying(self, steps: Sequence[DpEvent], name: str, delta: float) -> Callable[[Any], float]:
        def at(value: Any) -> float:
            return self.epsilon(
                rewrite(steps, ShuffleRound, lambda r: r.replace(**{name: value})), delta
            )

        return at


def verify(certificate: Certificate | StrPath) -> bool:
    """Whether a certificate, or a saved one, holds when computed again from its inputs.

    Its epsilon must be at least a freshly certified one. Its other figures must agree with fresh
    ones, and so must its assumptions if this release wrote it.
    """
    claim = certificate if isinstance(certificate, Certificate) else Certificate.load(certificate)
    accountant = Accountant(**vars(claim.settings))
    fresh = accountant.certify(claim.steps, claim.delta)
    epsilon = fresh.epsilon
    if epsilon > claim.epsilon:
        # Another machine or release may round differently. A finer bound settles that.
        finer = dataclasses.replace(accountant, accuracy=max(accountant.accuracy / 8, 1e-5))
        epsilon = finer.epsilon(claim.steps, claim.delta)
    # A later release may be tighter, so the steps' figures may differ as much as the total does.
    drift = abs(claim.epsilon - fresh.epsilon) if math.isfinite(fresh.epsilon) else 0
    leeway = drift + (2e-3 * fresh.epsilon if math.isfinite(fresh.epsilon) else 0)
    shares = [(*each.per_step_epsilon, *each.leave_one_out_gain) for each in (claim, fresh)]
    gains = claim.leave_one_out_gain
    same_release = claim.software_version == fresh.software_version
    states_exposure = same_release or claim.exposure_chance is not None
    least_exposure = 0.999 * (fresh.exposure_chance or 0.0) if states_exposure else 0.0
    return (
        epsilon <= claim.epsilon
        and claim.epsilon_lower <= min(1.001 * fresh.epsilon_lower, epsilon)
        and (claim.exposure_chance or 0.0) >= least_exposure
        and np.allclose(shares[0], shares[1], rtol=2e-3, atol=leeway)
        and (
            not gains
            or (claim.dominant_step is not None and gains[claim.dominant_step] == max(gains))
        )
        and (not same_release or claim.assumptions == fresh.assumptions)
    )


def _with_rounds(transcript: Transcript) -> tuple[Sequence[DpEvent], list[ShuffleRound]]:
    steps = steps_of(transcript)[1]
    if not (rounds := list(find(steps, ShuffleRound))):
        raise ParameterError("the transcript has no round whose parameter could be varied")
    return steps, rounds


def _resampled(events: Iterable[DpEvent], rate: float) -> list[DpEvent]:
    """With this rate in every Poisson sample, nested ones too."""

    def change(sampled: PoissonSampledDpEvent) -> DpEvent:
        return PoissonSampledDpEvent(rate, *_resampled([sampled.event], rate))

    return rewrite(events, PoissonSampledDpEvent, change)


def _at(result: Any, index: int) -> Any:
    if isinstance(result, ShuffleboundError):
        result.index = index
    return result


def _shaped(values: Floats, like: Floats) -> float | Floats:
    return values.reshape(like.shape) if like.ndim else float(values[0])
