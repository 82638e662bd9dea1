"""One self-contained HTML page for a reviewer."""

import functools
import textwrap
from collections.abc import Callable
from html import escape

from ..certificate import Certificate, html_table
from ..errors import ParameterError, ShuffleboundError
from ..events import DpEvent, SelfComposedDpEvent
from ..files import documents
from ..files.documents import StrPath
from ..planning import batch
from ..planning.batch import Progress
from ..text import wording
from ..text.rounding import exact, lower, upper
from ..verification import verify

_MOST_STEPS = 200
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2430; max-width: 68rem; margin: 2rem auto;
  padding: 0 1rem; overflow-wrap: anywhere }
h2 { margin-top: 2.2rem } h3 { margin: 0 0 .3rem }
.bracket { font-size: 1.6rem; margin: .5rem 0 }
.verdict { padding: .5rem .8rem; border-left: 4px solid #1a7f37; background: #eefaf0 }
.verdict.over { border-color: #c0262d; background: #fdf0f0 }
table { border-collapse: collapse; width: 100%; font-size: .92rem; overflow-wrap: break-word }
th, td { text-align: left; vertical-align: top; padding: .35rem .6rem;
  border-bottom: 1px solid #d8dee6 }
.charts { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(26rem, 100%), 1fr));
  gap: 1.5rem }
figure { margin: 0; break-inside: avoid } figcaption, footer { font-size: .88rem; color: #4a5565 }
footer { margin-top: 2rem }
svg text { font-size: 13px; fill: #4a5565 } svg circle { fill: #1f5fbf }
.grid { stroke: #e3e8ee } .curve, .level { fill: none; stroke: #1f5fbf; stroke-width: 2 }
.level { stroke: #b45309; stroke-dasharray: 6 4 }
"""


def write_report(
    certificate: Certificate,
    path: StrPath,
    *,
    title: str | None = None,
    budget: float | None = None,
    progress: Progress = None,
) -> None:
    """Writes the bracket, the assumptions, the witness, each step's share and four plots.

    Args:
        certificate: What to report on. It is verified first.
        path: The HTML file, which is replaced if it exists.
        title: The page's heading.
        budget: The largest acceptable epsilon, for a verdict and a line in the plots.
        progress: ``True`` for a bar, ``False`` for none, or a function of ``(done, total)``.

    Example:
        >>> certificate = sb.Accountant().certify(sb.homogeneous_round(1000, eps0=1.0), 1e-6)
        >>> sb.write_report(certificate, "report.html", title="Survey", budget=1.0)
    """
    if not verify(certificate):
        raise ParameterError("the certificate does not follow from its inputs")
    heading = escape(title or "Privacy certificate")
    page = f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{heading}</title><style>{_STYLE}</style></head><body>
<h1>{heading}</h1>
{_bracket(certificate, budget)}
<h2>Steps</h2>
{_steps(certificate)}
<h2>Plots</h2>
<div class="charts">{_figures(certificate, budget, progress)}</div>
<h2>What this assumes</h2>
{_assumptions(certificate)}
<h2>The witness datasets</h2>
<p>The lower bound is what one test leaks between two datasets that differ in one
{wording.unit(certificate.steps)}.</p>
{_grouped(certificate, certificate.witnesses, "the two datasets")}
<footer>shufflebound {escape(certificate.software_version)},
at accuracy {certificate.settings.accuracy:g}.
Upper bounds are rounded up, and lower bounds down.</footer>
</body></html>
"""
    documents.write(path, page)


def _sentence(words: str) -> str:
    return escape(words[:1].upper() + words[1:])


def _bracket(certificate: Certificate, budget: float | None) -> str:
    who = escape(wording.subject(certificate.settings, certificate.steps))
    floor = f"{lower(certificate.epsilon_lower)} &le; " if certificate.epsilon_lower > 0 else ""
    findings = " ".join(f"{_sentence(finding)}." for finding in certificate.findings())
    text = f"""<p class="bracket">{floor}&epsilon; &le;
<strong>{upper(certificate.epsilon)}</strong> at &delta; = {certificate.delta!r}</p>
<p>The upper bound is proved for {who}. {findings}</p>"""
    if budget is None:
        return text
    within = certificate.epsilon <= budget
    style, verdict = ("verdict", "Within") if within else ("verdict over", "Over")
    return f'{text}<p class="{style}">{verdict} the budget of &epsilon; = {exact(budget)}.</p>'


def _steps(certificate: Certificate) -> str:
    rows = certificate.step_table(_MOST_STEPS)
    events = [
        "release",
        *(_described(certificate.steps[step]) for step in certificate.leading_steps(_MOST_STEPS)),
    ]
    hidden = len(certificate.steps) + 1 - len(rows)
    dominant = _sentence(certificate.headline()[-1]) + ". " if certificate.steps else ""
    return (
        f"<p>{dominant}"
        "A step's gain is how much epsilon falls without it.</p>"
        + html_table([[*row, event] for row, event in zip(rows, events, strict=True)])
        + (f"<p>{hidden} steps with smaller gains are not shown.</p>" if hidden else "")
    )


def _described(event: DpEvent) -> str:
    if isinstance(event, SelfComposedDpEvent):
        return f"{int(event.count):,} times: {_described(event.event)}"
    return textwrap.shorten(repr(event).strip("<>"), 300)


def _assumptions(certificate: Certificate) -> str:
    neighbours = wording.neighbours(certificate.relation, certificate.steps)
    general = (
        f"Datasets are neighbours if {neighbours} ({certificate.relation}).",
        "The adversary knows all other inputs, and may choose them after seeing earlier releases.",
        "The releases and their parameters are fixed in advance, and nothing else is released.",
        "The randomizers, the sampling, and the shuffler or aggregator work as described.",
    )
    items = "".join(f"<li>{escape(sentence)}</li>" for sentence in general)
    return f"<ul>{items}</ul>{_grouped(certificate, certificate.assumptions, 'also assumes')}"


def _grouped(certificate: Certificate, texts: tuple[str, ...], heading: str) -> str:
    """A table with one row for each distinct text, and the steps that it belongs to."""
    groups: dict[str, list[str]] = {}
    for step, text in enumerate(texts):
        groups.setdefault(text, []).append(certificate.step_name(step))
    rows = [[", ".join(names), text] for text, names in groups.items() if text]
    return html_table([["steps", heading], *rows]) if rows else ""


def _figures(certificate: Certificate, budget: float | None, progress: Progress) -> str:
    from . import charts, svg  # On demand, to keep the package's import short.

    makers: dict[str, Callable[[Certificate], charts.Chart]] = {
        "the privacy curve": charts.privacy_curve,
        "the trade-off curve": charts.trade_off,
        "epsilon over time": functools.partial(charts.over_time, budget=budget),
        "epsilon as users drop out": functools.partial(charts.dropouts, budget=budget),
    }
    figures: list[str] = []
    with batch.reporter(progress, len(makers)) as report:
        for name, make in makers.items():
            report(len(figures))
            try:
                chart = make(certificate)
            except ShuffleboundError as error:
                figures.append(f"<p>There is no plot of {name}: {escape(error.args[0])}.</p>")
            else:
                caption = f"<figcaption>{escape(chart.caption)}</figcaption>"
                figures.append(
                    f"<figure><h3>{escape(chart.title)}</h3>{svg.draw(chart)}{caption}</figure>"
                )
        report(len(figures))
    return "\n".join(figures)
