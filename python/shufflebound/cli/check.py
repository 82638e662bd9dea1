"""``shufflebound check``: the gate, whose exit status says whether a guarantee holds."""

import dataclasses
import sys
from pathlib import Path
from typing import Any, NamedTuple

import click

from ..certificate import Certificate
from ..errors import ParameterError
from ..exit_status import Status
from ..files import documents
from ..pipeline import Pipeline
from ..text.rounding import exact, upper
from ..verification import LAST_DIGITS, verify
from . import inputs
from .output import scope


@click.command()
@click.argument("file", type=inputs.FILE)
@inputs.budget_option
@inputs.delta_option
@inputs.scope_options
@inputs.json_option
def check(file: Path, as_json: bool, **flags: Any) -> None:
    """Check a pipeline FILE against its budget, or compute a saved certificate again.

    A flag pins its term, whatever the file says. The exit status is 0 if the guarantee holds, 1 if
    it does not, 2 on bad input, and higher if the check could not finish.

    \b
    Examples:
      shufflebound check pipeline.toml
      shufflebound check certificate.json --budget 2
      shufflebound check pipeline.toml --budget 2 --delta 1e-6 \\
          --relation replace-one --every-user
    """
    source = inputs.read_file(file)
    pinned = inputs.overridden(inputs.as_pipeline(source), flags)
    if pinned.delta == 1:
        raise ParameterError("delta must be below 1 for a check, since anything passes at 1")
    if isinstance(source, Certificate):
        verdict = _on_certificate(source, pinned)
    elif pinned.budget is None:
        raise click.UsageError(f"{file} has no budget; add one, or give --budget")
    else:
        verdict = _against_budget(_epsilon(pinned), pinned.budget, pinned)
    click.echo(verdict.to_json(pinned) if as_json else verdict.line(), nl=False)
    sys.exit(Status.DONE if verdict.holds else Status.DOES_NOT_HOLD)


class _Verdict(NamedTuple):
    holds: bool
    epsilon: float
    reason: str

    def line(self) -> str:
        return f"{'ok' if self.holds else 'FAILED'}: {self.reason}\n"

    def to_json(self, pinned: Pipeline) -> str:
        return documents.to_json(
            {
                "ok": self.holds,
                "epsilon": self.epsilon,
                "delta": pinned.delta,
                "budget": pinned.budget,
                "relation": pinned.accountant.relation,
                "tier": pinned.accountant.tier,
            }
        )


def _on_certificate(certificate: Certificate, pinned: Pipeline) -> _Verdict:
    """A certificate's epsilon says nothing about other terms, so those get a fresh one."""
    same_terms = dataclasses.replace(pinned, budget=None) == inputs.as_pipeline(certificate)
    epsilon = certificate.epsilon if same_terms else _epsilon(pinned)
    if not verify(certificate):
        return _Verdict(False, epsilon, "the certificate's bounds do not follow from its inputs")
    if pinned.budget is not None:
        if same_terms:
            # What `verify` let pass in the last digits must not get under a budget.
            epsilon = max(epsilon, min(_epsilon(pinned), epsilon * (1 + LAST_DIGITS)))
        return _against_budget(epsilon, pinned.budget, pinned)
    if same_terms:
        return _Verdict(True, epsilon, f"{_bound(epsilon, pinned)}, as certified")
    claim = f"the {upper(certificate.epsilon)} that was certified under other terms"
    return _against(epsilon, certificate.epsilon, claim, pinned)


def _against_budget(epsilon: float, budget: float, pinned: Pipeline) -> _Verdict:
    return _against(epsilon, budget, f"the budget of {exact(budget)}", pinned)


def _against(epsilon: float, limit: float, limit_in_words: str, pinned: Pipeline) -> _Verdict:
    within = epsilon <= limit
    side = "within" if within else "over"
    return _Verdict(within, epsilon, f"{_bound(epsilon, pinned)}, {side} {limit_in_words}")


def _epsilon(pinned: Pipeline) -> float:
    return pinned.accountant.epsilon(pinned.steps, pinned.delta)


def _bound(epsilon: float, pinned: Pipeline) -> str:
    return f"epsilon <= {upper(epsilon)} at delta = {pinned.delta!r} ({scope(pinned)})"
