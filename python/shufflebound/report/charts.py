"""The curves that describe a certificate, as plain data. The report and ``plots`` draw them."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from ..accountant import Accountant
from ..certificate import Certificate
from ..errors import ParameterError
from ..events import DpEvent, SelfComposedDpEvent
from ..events.rewrite import find, rewrite
from ..events.transcripts import handles
from ..rounds import ShuffleRound
from ..text.rounding import lower, upper
from ..text.wording import unit
from ..values.arrays import Floats

_POINTS = 33


@dataclasses.dataclass(frozen=True)
class Line:
    label: str
    x: Floats
    y: Floats
    dashed: bool = False


@dataclasses.dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    y_label: str
    lines: tuple[Line, ...]
    caption: str
    log_y: bool = False


def _accountant(certificate: Certificate) -> Accountant:
    return Accountant(**vars(certificate.settings))


def _level(label: str, x: Floats, y: float | None) -> tuple[Line, ...]:
    return () if y is None else (Line(label, x[[0, -1]], np.array([y, y]), dashed=True),)


def _profile(certificate: Certificate) -> tuple[Floats, Floats]:
    reach = 1.25 * certificate.epsilon if 0 < certificate.epsilon < math.inf else 1.0
    epsilons = np.linspace(0, reach, _POINTS)
    engine = _accountant(certificate)._engine()
    return epsilons, engine.deltas(handles(certificate.steps), epsilons, agree=False)


def privacy_curve(certificate: Certificate) -> Chart:
    """Delta at each epsilon."""
    epsilons, deltas = _profile(certificate)
    shown = deltas > max(certificate.delta * 1e-6, 1e-40)
    lines = (
        Line("certified", epsilons[shown], deltas[shown]),
        *_level("chosen delta", epsilons, certificate.delta or None),
    )
    return Chart(
        "Privacy curve",
        "epsilon",
        "delta",
        lines,
        "Every marked point is a guarantee that holds.",
        log_y=True,
    )


def trade_off(certificate: Certificate) -> Chart:
    """The least rate of misses that any attack has, at each rate of false alarms."""
    epsilons, deltas = (values[:, None] for values in _profile(certificate))
    # Each guarantee is a line under the curve, and so is its mirror image. Sampling wherever two
    # lines cross keeps the drawn curve on them.
    slopes = np.exp(np.minimum(epsilons, 700))
    slopes, heights = np.append(slopes, 1 / slopes), np.append(1 - deltas, (1 - deltas) / slopes)
    heights[np.tile(epsilons.ravel() > 700, 2)] = 0
    with np.errstate(divide="ignore", invalid="ignore"):
        crossings = (heights[:, None] - heights) / (slopes[:, None] - slopes)
    alarms = np.append(crossings, [0, 1, *(heights / slopes)])
    alarms = np.unique(alarms[(alarms >= 0) & (alarms <= 1)])
    floors = heights[:, None] - slopes[:, None] * alarms
    lines = (
        Line("best attack", alarms, floors.max(axis=0).clip(0)),
        Line("guessing", alarms, 1 - alarms, dashed=True),
    )
    caption = (
        f"No test about one {unit(certificate.steps)} lies below the curve. "
        "With even odds beforehand, "
        f"the best guess is right at most {upper(50 + 50 * deltas[0, 0], 3)}% of the time."
    )
    return Chart(
        "Trade-off curve of the best attack", "false alarm rate", "miss rate", lines, caption
    )


def over_time(certificate: Certificate, budget: float | None = None) -> Chart:
    """Epsilon as releases accumulate. Steps with one repeat count run side by side."""
    runs = [
        (s.event, int(s.count)) if isinstance(s, SelfComposedDpEvent) else (s, 1)
        for s in certificate.steps
    ]
    counts = np.array([count for _, count in runs], dtype=np.int64)
    together = len(set(counts)) == 1 and counts[0] > 1
    starts = np.zeros_like(counts) if together else counts.cumsum() - counts
    total = (starts + counts).max(initial=0)
    times: Floats = np.unique(
        np.concatenate(
            [np.linspace(0, 1, _POINTS) ** 2 * total, (starts + counts)[:_POINTS]]
        ).round()
    )

    def until(time: float) -> list[DpEvent]:
        done = np.clip(time - starts, 0, counts)
        return [
            SelfComposedDpEvent(event, int(count))
            for (event, _), count in zip(runs, done, strict=True)
        ]

    epsilons = _accountant(certificate).epsilon_batch(
        map(until, times), certificate.delta, progress=False
    )
    lines = (Line("certified", times, epsilons), *_level("budget", times, budget))
    x_label = "repeats of every step" if together else "releases, in the order of the steps"
    return Chart(
        "Epsilon over time",
        x_label,
        "epsilon",
        lines,
        f"The marked points are certified, at delta = {certificate.delta!r}.",
    )


def _without(steps: Sequence[DpEvent], share: float) -> list[DpEvent]:
    def thinned(round: ShuffleRound) -> ShuffleRound:
        most = round.n - 1 - round.colluding
        return round.replace(dropouts=min(most, round.dropouts + math.ceil(share * round.n)))

    return rewrite(steps, ShuffleRound, thinned)


def dropouts(certificate: Certificate, budget: float | None = None) -> Chart:
    """Epsilon as users drop out, with the margin to the budget, or else to twice the epsilon."""
    accountant, steps, delta = _accountant(certificate), certificate.steps, certificate.delta
    if not any(find(steps, ShuffleRound)):
        raise ParameterError("the transcript has no round that users could drop out of")
    if certificate.epsilon == math.inf:
        raise ParameterError("epsilon is infinite already")
    shares = np.linspace(0, 0.9, 37)
    epsilons = accountant.epsilon_batch(
        [_without(steps, share) for share in shares], delta, progress=False
    )
    limit, limit_name = (
        (2 * certificate.epsilon, "twice its value") if budget is None else (budget, "the budget")
    )
    if epsilons[0] > limit:
        margin = "There is no margin: epsilon is over the budget with every user present."
    else:
        tenths = accountant.calibrate(
            lambda tenths: _without(steps, tenths / 1000), limit, delta, (0, 1000)
        )
        margin = (
            f"Margin: {tenths / 10}% of each round's users may drop out, beyond any declared, "
            f"before epsilon passes {limit_name}, {lower(limit)}."
        )
        if accountant.epsilon(_without(steps, 1), delta) <= limit:
            margin = f"Margin: however many users drop out, epsilon is within {limit_name}."
    lines = (
        Line("certified", 100 * shares, epsilons),
        *_level(limit_name.removeprefix("the "), 100 * shares, limit),
    )
    caption = (
        f"{margin} The noisiest users are assumed to go first. "
        "Between the marked points, epsilon can rise abruptly."
    )
    return Chart("Epsilon as users drop out", "users who drop out (%)", "epsilon", lines, caption)
