"""The ways to store some steps and read them again."""

import contextlib
import copy
import pickle

import shufflebound as sb

_ROOMY_BUDGET = {"epsilon": 1e4, "delta": 0.9}


def as_they_are(steps, accountant, folder):
    return steps


def pickled(steps, accountant, folder):
    return pickle.loads(pickle.dumps(steps))


def copied(steps, accountant, folder):
    return copy.deepcopy(steps)


def named_tuples(steps, accountant, folder):
    return [sb.DpEvent.from_named_tuple(step.to_named_tuple()) for step in steps]


def certificate_file(steps, accountant, folder):
    accountant.certify(steps, 0.1).save(folder / "certificate.json")
    return list(sb.Certificate.load(folder / "certificate.json").steps)


def budget_file(steps, accountant, folder):
    """A step that no budget admits is handed back as it is."""
    read = list(steps)
    for index, step in enumerate(steps):
        budget = sb.Budget(accountant=accountant, **_ROOMY_BUDGET)
        with contextlib.suppress(
            sb.UnsupportedEventError, sb.BudgetExceededError, sb.ParameterError
        ):
            budget.spend(step)
        if budget.spends:
            path = folder / "budget.json"
            budget.save(path)
            read[index] = sb.Budget.load(path).spends[0].event
            path.unlink()
    return read


STORES = (as_they_are, pickled, named_tuples, certificate_file, budget_file, copied)
