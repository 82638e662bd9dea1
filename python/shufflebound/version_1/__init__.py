"""Checks the sentences that are all the evidence in a version 1 certificate.

A witness must be one that release 0.1.0 could write for its step. Where that leaves a choice, the
pairs are replayed if they can be. Today's witness counts only if it is a binary round's, in that
release's words, and proves the same bound. So a stronger attack rejects no right file.
"""

import math
import re
from collections import Counter

from ..central import TruncatedSubsampledGaussianDpEvent
from ..certificate import Certificate
from ..errors import ParameterError
from ..events import DpEvent, ParallelComposedDpEvent, RepeatAndSelectDpEvent
from ..events.rewrite import find
from ..evidence import Assumption, Reports, Runs
from ..evidence.replay import replay
from ..rounds import ShuffleRound
from .rounds import Round
from .sentences import MORE, MOST_SENTENCES, NO_ATTACK, SAMPLES, could_write, fits, parts

_METHODS = {
    *("Gaussian mixture profile", "Gaussian profile", "Laplace profile", "exact profile"),
    *("Renyi curve", "bounded range", "worst-case loss", "too little noise to bound"),
    *("Poisson sampling by joint convexity", "Poisson sampling of a dominating pair"),
    *("sampling that shrinks delta only", "sampling with replacement", "mixture of cases"),
    *("sampling without replacement", "composition inside the sample", "group privacy"),
    *("enumeration", "blocks of equal users", "blocks over tiers", "thinning to equal users"),
    *("Poisson family", "two-binomial family", "fair coins", "local randomization alone"),
    *("bits composed for each sample size", "privacy blanket", "clones", "releases nothing"),
    *("max-survival envelope of every dataset", MORE),
}
_ALWAYS_STATED = {"reports", "secret-senders", "untrusted-users", "visible-tiers", "secret-sample"}
_SOMETIMES_STATED = {"absent-tier", "disjoint-parts", "only-best-run"}
# Two lower bounds within this share come from one attack.
_SAME_ATTACK = 1e-6
# Among so few users, several datasets often leak exactly as much.
_FEW_USERS = 10
# Of a replay, in terms added. More would check larger files, and take seconds.
_MOST_WORK = 10**8
_MOST_REPLAYED_USERS = 10**4


def sentences_agree(claim: Certificate, fresh: Certificate) -> bool:
    users = max((round.n for round in find(claim.steps, ShuffleRound)), default=0)
    return (
        (claim.witness_user is None or claim.witness_user in range(users))
        and (claim.epsilon_lower == 0 or not set(claim.witnesses) <= {"", NO_ATTACK})
        and all(
            set(claim.methods[step].split(", ")) <= _METHODS
            and _assumptions_agree(claim, fresh, step)
            and could_write(claim, step, claim.witnesses[step])
            and not _differs_from_the_same_attack(claim, fresh, step)
            for step in range(len(claim.steps))
        )
        and not _leaks_less_than_claimed(claim)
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
    # It also left out the assumptions of a part that releases nothing.
    silent = [part for part, _ in parts(claim.steps[step]) if fits(claim, part, "")]
    if any(_holds(part, ShuffleRound) for part in silent):
        needed = set()
    elif any(_holds(part, *SAMPLES, TruncatedSubsampledGaussianDpEvent) for part in silent):
        needed = needed - {"secret-sample"}
    stated = set(re.split(r"[;.] ", claim.assumptions[step])) - {""}
    # It could lose a round's tier name, and then said that the bound is for everyone.
    for_everyone = {words for words in stated if words.endswith("so the bound is for every user")}
    known = {words for words in topics if topics[words] in _ALWAYS_STATED | _SOMETIMES_STATED}
    missing = {words for words in topics if topics[words] in needed} - stated
    if claim.assumptions[step].split(". ")[MOST_SENTENCES:] == [MORE]:
        stated, missing = stated - {MORE}, set()
    return stated - for_everyone <= known and not missing


def _differs_from_the_same_attack(claim: Certificate, fresh: Certificate, step: int) -> bool:
    """For a binary round, whose sentence may name any of very many datasets."""
    rounds = [Round.of(part, claim) for part, _ in parts(claim.steps[step])]
    is_same_attack = (
        all(each and each.is_bitwise and each.least_crowd > _FEW_USERS for each in rounds)
        and claim.delta > 0
        and fresh.per_step_epsilon[step] > 0
        and 0 < claim.epsilon_lower < math.inf
        and math.isclose(claim.epsilon_lower, fresh.epsilon_lower, rel_tol=_SAME_ATTACK)
    )
    stated, own = (re.sub(r" \(.*?\)", "", each.witnesses[step]) for each in (claim, fresh))
    alike = [own, _mirrored(own)]
    # These can leak too nearly as much to tell: the dataset without its few holders of a 1, and
    # among other steps the other order.
    alike += [re.sub("the others hold 0, .*", "every other user holds 0", each) for each in alike]
    if len(claim.steps) > 1:
        alike += [_mirrored(each.partition(";")[0]) + each[each.find(";") :] for each in alike]
    return (
        is_same_attack
        and stated not in alike
        and any(could_write(claim, step, each) for each in alike[:2])
    )


def _mirrored(witness: str) -> str:
    return re.sub(r"(holds? |dataset and )([01])\b", lambda m: m[1] + str(1 - int(m[2])), witness)


def _leaks_less_than_claimed(claim: Certificate) -> bool:
    """Replays the stated pairs, if each step that has any is one round."""
    # At delta 0 the lower bound was a formula, and need not be that of the stated pair.
    if claim.delta == 0 or claim.epsilon_lower in (0, math.inf):
        return False
    pairs = Counter[Reports]()
    for step, witness in zip(claim.steps, claim.witnesses, strict=True):
        if witness in ("", NO_ATTACK):
            continue
        (part, runs), *more = parts(step)
        if more or (own := Round.of(part, claim)) is None or own.round.n > _MOST_REPLAYED_USERS:
            return False
        if (pair := own.pair(witness)) is None:
            return False
        pairs[pair] += runs * own.changed_bits
    if sum(map(_work, pairs)) > _MOST_WORK:
        return False
    try:
        attack = Runs(tuple(pairs), tuple(pairs.values()))
        return not replay(attack, claim.delta, claim.epsilon_lower).confirmed
    except ParameterError:  # Too large to replay.
        return False


def _work(pair: Reports) -> int:
    """At most: each user adds each output, or silence, to each outcome."""
    groups = pair.datasets()[0]
    users = sum(group.count for group in groups)
    outputs = len(groups[0].chances) + any(group.rate < 1 for group in groups)
    return users * outputs * math.comb(users + outputs - 1, users)
