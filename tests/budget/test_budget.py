"""The running budget."""

import concurrent.futures
import functools
import json
import math
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

import shufflebound as sb

DAY = sb.homogeneous_round(100_000, 4.0)


@pytest.mark.parametrize(
    "event",
    [
        DAY,
        sb.GaussianDpEvent(60),
        sb.EpsilonDeltaDpEvent(0.02, 1e-10),
        sb.ZCDpEvent(1e-4),
        sb.homogeneous_round(1000, 2.0, 0.1),
    ],
)
def test_what_is_admitted_is_within_the_budget_and_not_far_short(event):
    count = sb.Budget(2.0, 1e-6).releases_left(event)
    assert 1.7 < sb.Accountant().epsilon(sb.SelfComposedDpEvent(event, count), 1e-6) <= 2.0


@given(st.floats(1, 4), st.floats(0.01, 0.3), st.sampled_from([None, 2.5, 6.0, math.inf]))
def test_the_best_adaptive_adversary_stays_within_delta(epsilon, delta, order):
    """Tries every choice among three randomized responses, after every output."""
    try:
        budget = sb.Budget(epsilon, delta, order=order)
    except sb.ParameterError:
        budget = sb.Budget(epsilon, delta)
    menu = [(0.3, 0.0), (0.9, 0.0), (0.6, delta / 20)]
    costs = [budget.cost(sb.EpsilonDeltaDpEvent(*option)) for option in menu]

    @functools.cache
    def best(counts, loss):
        value = max(0.0, -math.expm1(epsilon - 0.3 * loss))
        for index, (size, failure) in enumerate(menu):
            more = tuple(count + (index == other) for other, count in enumerate(counts))
            totals = (
                sum(count * cost[part] for count, cost in zip(more, costs, strict=True))
                for part in (0, 1)
            )
            if all(
                total <= allowed for total, allowed in zip(totals, budget.allowance, strict=True)
            ):
                p, steps = 1 / (1 + math.exp(-size)), round(size / 0.3)
                onward = p * best(more, loss + steps) + (1 - p) * best(more, loss - steps)
                value = max(value, failure + (1 - failure) * onward)
        return value

    assert best((0, 0, 0), 0) <= delta


def test_a_refused_or_failed_spend_changes_nothing():
    budget = sb.Budget(1.0, 1e-6)
    budget.spend(DAY, "monday")
    before = budget.to_json(), budget.remaining
    for release, error in [
        (sb.SelfComposedDpEvent(DAY, 1000), sb.BudgetExceededError),
        (sb.NonPrivateDpEvent(), sb.BudgetExceededError),
        ([DAY, sb.UnsupportedDpEvent()], sb.UnsupportedEventError),
        ("text", TypeError),
    ]:
        with pytest.raises(error):
            budget.spend(release)
    assert budget.would_exceed(sb.SelfComposedDpEvent(DAY, 1000))
    assert not budget.would_exceed(DAY)
    assert (budget.to_json(), budget.remaining) == before


def test_pure_epsilons_add_up_at_delta_zero():
    budget = sb.Budget(1.0, 0.0)
    for _ in range(4):
        budget.spend(sb.EpsilonDeltaDpEvent(0.25, 0))
    assert budget.remaining == 0
    assert budget.would_exceed(sb.EpsilonDeltaDpEvent(1e-300, 0))
    assert not budget.would_exceed(sb.NoOpDpEvent())


def test_threads_cannot_overspend():
    budget, release = sb.Budget(1.0, 1e-6), sb.GaussianDpEvent(40)
    allowed = budget.releases_left(release)
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        for _ in range(3 * allowed):
            pool.submit(budget.spend, release)
    assert len(budget.spends) == allowed


@pytest.mark.parametrize("order", [None, math.inf])
def test_a_saved_budget_is_restored_whole(tmp_path, order):
    budget = sb.Budget(3.0, 1e-6, sb.Accountant("replace-special", accuracy=0.01), order=order)
    budget.spend(DAY, "=day")
    budget.spend([sb.LaplaceDpEvent(9), sb.heterogeneous_round([0.1, 0.2], names=["a", "b"])])
    budget.save(tmp_path / "budget.json")
    for restored in (
        sb.Budget.load(tmp_path / "budget.json"),
        sb.Budget.from_json(budget.to_json()),
        pickle.loads(pickle.dumps(budget)),
    ):
        assert (restored.spends, restored.remaining) == (budget.spends, budget.remaining)
        assert restored.cost(DAY) == budget.cost(DAY)


@pytest.mark.parametrize(("cost", "message"), [(-1, "at least 0"), (50, "of the budget")])
def test_impossible_saved_costs_are_refused(cost, message):
    budget = sb.Budget(1.0, 1e-6)
    budget.spend(DAY)
    document = json.loads(budget.to_json())
    document["spends"][0]["divergence"] = cost
    with pytest.raises(sb.FileFormatError, match=message):
        sb.Budget.from_json(json.dumps(document))


def test_saving_never_loses_another_copys_spends(tmp_path):
    sb.Budget(1.0, 1e-6).save(path := tmp_path / "budget.json")
    path.chmod(0o600)
    first, second = sb.Budget.load(path), sb.Budget.load(path)
    first.spend(DAY, "first")
    first.save(path)
    second.spend(DAY, "second")
    with pytest.raises(sb.FileFormatError, match="spends that this budget lacks"):
        second.save(path)
    assert sb.Budget.load(path).spends == first.spends
    assert path.stat().st_mode & 0o777 == 0o600


def test_saved_costs_cannot_move_to_another_order():
    document = json.loads(sb.Budget(1.0, 1e-6).to_json())
    with pytest.raises(sb.FileFormatError, match="changed after saving"):
        sb.Budget.from_json(json.dumps(document | {"order": 1000}))
