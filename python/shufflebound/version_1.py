"""Checks the sentences that are all the evidence in a version 1 certificate.

Where today's attack is the same, a witness must be today's. Where it has changed since, the witness
must be a sentence that version 1 could write, about a user of that step.
"""

import math
import re

from . import _core
from .central import TruncatedSubsampledGaussianDpEvent
from .certificate import Certificate
from .events import DpEvent, ParallelComposedDpEvent, RepeatAndSelectDpEvent
from .events.rewrite import find
from .evidence import Assumption
from .rounds import ShuffleRound

# Version 1 cut a list short after this many sentences.
_MORE, _MOST_SENTENCES = "and more", 6
_METHODS = {
    *("Gaussian mixture profile", "Gaussian profile", "Laplace profile", "exact profile"),
    *("Renyi curve", "bounded range", "worst-case loss", "too little noise to bound"),
    *("Poisson sampling by joint convexity", "Poisson sampling of a dominating pair"),
    *("sampling that shrinks delta only", "sampling with replacement", "mixture of cases"),
    *("sampling without replacement", "composition inside the sample", "group privacy"),
    *("enumeration", "blocks of equal users", "blocks over tiers", "thinning to equal users"),
    *("Poisson family", "two-binomial family", "fair coins", "local randomization alone"),
    *("bits composed for each sample size", "privacy blanket", "clones", "releases nothing"),
    *("max-survival envelope of every dataset", _MORE),
}
_ALWAYS_STATED = {"reports", "secret-senders", "untrusted-users", "visible-tiers", "secret-sample"}
_SOMETIMES_STATED = {"absent-tier", "disjoint-parts", "only-best-run"}
# Two lower bounds within this share come from one attack.
_SAME_ATTACK = 1e-6
# Among so few users, several datasets often leak exactly as much.
_FEW_USERS = 10

_USER = r"eps0 = ([\d.]+|inf)( and rate [\d.]+)?"
_INPUT = r"(input \d+|all zeros|(one|a second|a third|a fourth) (value|bucket))"
_HOLDERS = r"\d+ with eps0 = ([\d.]+|inf)( and rate [\d.]+)?"
_BITS = r" \(in each bit that changes[^)]*\)"
_SHOWN = ", and the output shows whether the record was sampled"
_WITNESS = re.compile(
    "|".join(
        [
            rf"a user with {_USER} holds (0 in one dataset and 1|1 in one dataset and 0) in the "
            rf"other; (every other "
            rf"user holds 0|the others hold 0, except for these, who hold 1: ({_HOLDERS}(, )?)+)",
            rf"a user holds {_INPUT} in one dataset and {_INPUT} in the other; every other user "
            rf"holds {_INPUT}",
            r"a user's vector differs in \d+ bits, in buckets where no other user has a one",
            r"the record moves (the noisy sum|one coordinate) as far as it may",
            r"the record's answer changes|a choice between two candidates",
            rf"the least private mechanism with this guarantee|{_core.NO_ATTACK}|{_MORE}",
        ]
    )
)


def sentences_agree(claim: Certificate, fresh: Certificate) -> bool:
    users = max((round.n for round in find(claim.steps, ShuffleRound)), default=0)
    return (claim.witness_user is None or claim.witness_user in range(users)) and all(
        set(claim.methods[step].split(", ")) <= _METHODS
        and _assumptions_agree(claim, fresh, step)
        and _witness_agrees(claim, fresh, step)
        for step in range(len(claim.steps))
    )


def _holds(step: DpEvent, *kinds: type[DpEvent]) -> bool:
    return any(any(find([step], kind)) for kind in kinds)


def _as_first_worded(assumption: Assumption) -> str:
    match assumption.topic:
        case "visible-tiers":
            return "users hide only within their tier"
        case "disjoint-parts":
            return "each record is in one part only, under both datasets"
    return assumption.words.replace("who were given the same", "with the same")


def _assumptions_agree(claim: Certificate, fresh: Certificate, step: int) -> bool:
    assert fresh.evidence is not None
    topics = {_as_first_worded(each): each.topic for each in fresh.evidence.assumptions_of(step)}
    needed = _ALWAYS_STATED
    # Version 1 left out what lay inside these events, or inside a step that hides all or nothing.
    if fresh.per_step_epsilon[step] in (0, math.inf) or _holds(
        claim.steps[step], ParallelComposedDpEvent
    ):
        needed = set()
    elif _holds(claim.steps[step], RepeatAndSelectDpEvent):
        needed = set() if "secret-sample" in topics.values() else {"only-best-run"}
    elif _holds(claim.steps[step], TruncatedSubsampledGaussianDpEvent):
        needed = needed - {"secret-sample"}
    stated = set(re.split(r"[;.] ", claim.assumptions[step])) - {""}
    # It could lose a round's tier name, and then said that the bound is for everyone.
    for_everyone = {words for words in stated if words.endswith("so the bound is for every user")}
    known = {words for words in topics if topics[words] in _ALWAYS_STATED | _SOMETIMES_STATED}
    missing = {words for words in topics if topics[words] in needed} - stated
    if claim.assumptions[step].split(". ")[_MOST_SENTENCES:] == [_MORE]:
        stated, missing = stated - {_MORE}, set()
    return stated - for_everyone <= known and not missing


def _plain(witness: str) -> str:
    """Without the differences in wording, or in which of two alike inputs is named."""
    witness = re.sub(rf"{_BITS}|, and is all zeros in the \w+ dataset", "", witness)
    witness = re.sub(r"the vector of a user with eps0 = \S+", "a user's vector", witness)
    return witness.replace("a fourth bucket", "a third bucket")


def _mirrored(witness: str) -> str:
    return re.sub(r"(holds? |dataset and )([01])\b", lambda m: m[1] + str(1 - int(m[2])), witness)


def _witness_agrees(claim: Certificate, fresh: Certificate, step: int) -> bool:
    stated, own = _plain(claim.witnesses[step]), _plain(fresh.witnesses[step])
    if stated in (own, _mirrored(own)):
        return True
    if not _attack_has_changed(claim, fresh, step):
        return False
    eps0s = {eps0 for round in find([claim.steps[step]], ShuffleRound) for eps0 in round.eps0s}
    found = map(_WITNESS.fullmatch, re.split(r"\. |, and then ", stated.replace(_SHOWN, "")))
    return (
        all(found)
        and {float(eps0) for eps0 in re.findall(r"eps0 = ([\d.]*\d|inf)", stated)} <= eps0s
    )


def _attack_has_changed(claim: Certificate, fresh: Certificate, step: int) -> bool:
    own = fresh.witnesses[step]
    # What the steps' pairs must have in common has changed.
    is_coupled = claim.relation == "replace-special" or claim.settings.tier or len(claim.steps) > 1
    proves_the_same = math.isclose(claim.epsilon_lower, fresh.epsilon_lower, rel_tol=_SAME_ATTACK)
    return bool(
        claim.delta == 0
        or fresh.epsilon_lower in (0, math.inf)
        or (is_coupled and not proves_the_same)
        or fresh.per_step_epsilon[step] == 0
        or any(round.n <= _FEW_USERS for round in find([claim.steps[step]], ShuffleRound))
        or any(words in own for words in ("all zeros in", "every other record", _SHOWN))
        or _holds(claim.steps[step], ParallelComposedDpEvent)
    )
