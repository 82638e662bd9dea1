"""Compares the package's figures with the interpreter's."""

import contextlib

import hypothesis

import shufflebound as sb
from reference.interpreter.refusals import reason_to_refuse
from reference.interpreter.worst_case import leak

# The interpreter works in floats. This covers their round-off, in epsilon and as a share of delta.
ROUND_OFF = 1e-9
# The same for a delta that is a difference of two numbers near 1.
_CANCELLATION = 1e-14
# How much finer the bins are made before a lower bound is called wrong.
_SECOND_LOOK = 3


def accountant(query):
    return sb.Accountant(
        query.relation, accuracy=query.accuracy, envelope=query.envelope, tier=query.tier
    )


@contextlib.contextmanager
def unless_refused():
    """A refusal is never a wrong bound. ``--hypothesis-show-statistics`` gives their share."""
    try:
        yield
    except sb.ShuffleboundError:
        if hypothesis.currently_in_test_context():
            hypothesis.event("refused")


def truth(query, detail=1):
    """What the query's transcript leaks, now that the package has accepted it."""
    reason = reason_to_refuse(query.event, query.relation)
    assert reason is None, f"accepted, although {reason}"
    return leak(query.event, query.relation, query.tier, detail)


def check_epsilon(exact, epsilon, delta):
    least = exact.epsilon(delta * (1 + ROUND_OFF))
    assert least <= epsilon + ROUND_OFF, f"epsilon is {epsilon}, but {least} leaks"


def check_delta(exact, epsilon, delta):
    least = exact.delta(epsilon + ROUND_OFF)
    assert least <= delta * (1 + ROUND_OFF) + _CANCELLATION, f"delta is {delta}, but {least} leaks"


def check_certificate(query, certificate):
    """``epsilon_lower <= exact <= epsilon``. Returns what leaks."""
    exact = truth(query)
    check_epsilon(exact, certificate.epsilon, query.delta)
    most = exact.epsilon(query.delta * (1 - ROUND_OFF))
    slack = ROUND_OFF + (exact.allowance * (1 + most) if exact.allowance else 0)
    if exact.allowance and certificate.epsilon_lower > most + slack:
        most = truth(query, _SECOND_LOOK).epsilon(query.delta * (1 - ROUND_OFF))
    assert certificate.epsilon_lower <= most + slack, (
        f"epsilon_lower is {certificate.epsilon_lower}, but at most {most} leaks"
    )
    return exact


def check_one_of(queries, check):
    """Where a rewritten tree may be any of several, one of them must pass."""
    assert queries, "accepted, although the users cannot be shared out"
    for query in queries[:-1]:
        with contextlib.suppress(AssertionError):
            return check(query)
    return check(queries[-1])


def examples(times):
    """So many times the number of examples that other tests get."""
    return hypothesis.settings(max_examples=times * hypothesis.settings.default.max_examples)
