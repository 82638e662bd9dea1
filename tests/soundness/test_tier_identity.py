"""A tier is who it was when the round was built, whatever is done to its values or its size."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shufflebound as sb

ACCOUNTANT = sb.Accountant()
DELTA = 1e-6
TIERED = {
    "binary": lambda n, eps0, **options: sb.heterogeneous_round(eps0, counts=n, **options),
    "one-hot": sb.summed_one_hot_round,
    "k-hot": lambda n, eps0, **options: sb.summed_k_hot_round(n, eps0, 2, **options),
    "k-ary": lambda n, eps0, **options: sb.k_ary_round(n, eps0, 5, **options),
    "ldp": sb.ldp_round,
}
each_kind = pytest.mark.parametrize("build", TIERED.values(), ids=TIERED)


def epsilon(event):
    return ACCOUNTANT.epsilon(event, DELTA)


def stored_copies(event, folder):
    ACCOUNTANT.certify(event, DELTA).save(folder / "certificate.json")
    budget = sb.Budget(1000, DELTA)
    budget.spend(event)
    return [
        pickle.loads(pickle.dumps(event)),
        sb.DpEvent.from_named_tuple(event.to_named_tuple()),
        sb.Certificate.load(folder / "certificate.json").steps[0],
        sb.Budget.from_json(budget.to_json()).spends[0].event,
    ]


def test_visible_tiers_with_one_eps0_stay_apart():
    tiers = sb.heterogeneous_round([3, 3], counts=[20, 100_000], tier_visible=True)
    assert 2.99999 <= epsilon(tiers) <= 3.001


@each_kind
@pytest.mark.parametrize(("n", "eps0"), [([300, 9000], [2, 2]), ([300, 9000, 9000], [2, 1, 2])])
def test_a_visible_tier_hides_only_in_itself(build, n, eps0):
    alone = epsilon(build([300], [2]))
    assert epsilon(build(n, eps0, tier_visible=True)) == pytest.approx(alone, rel=2e-3)


@pytest.mark.slow
@each_kind
def test_new_values_do_not_merge_tiers(build, tmp_path):
    tiers = build([300, 9000], [1, 3], tier_visible=True)
    alone = pytest.approx(epsilon(build([300], [2], sample_rate=0.5)), rel=2e-3)
    changed = tiers.replace(eps0=2, sample_rate=0.5)
    assert epsilon(changed) == alone
    assert ACCOUNTANT.sweep(tiers, DELTA, eps0=[2], sample_rate=0.5)[0] == alone
    assert stored_copies(changed, tmp_path) == [changed] * 4


def test_calibration_keeps_visible_tiers_apart():
    tiers = sb.heterogeneous_round([1, 3], counts=[200, 100_000], tier_visible=True)
    assert 1.38 <= ACCOUNTANT.largest_eps0(tiers, 0.5, DELTA) <= 1.39


def test_single_users_keep_the_tiers_that_they_were_listed_in(tmp_path):
    users = sb.heterogeneous_round([1, 3, 3, 3] * 100, tier_visible=True).replace(eps0=1)
    assert epsilon(users) == pytest.approx(epsilon(sb.homogeneous_round(100, 1)), rel=2e-3)
    assert stored_copies(users, tmp_path) == [users] * 4


def test_a_new_eps0_does_not_make_two_unknown_randomizers_one(tmp_path):
    changed = sb.ldp_round([300, 9000], [1, 3]).replace(eps0=2)
    assert epsilon(changed) == epsilon(sb.ldp_round(300, 2))
    assert stored_copies(changed, tmp_path) == [changed] * 4
    assert epsilon(sb.ldp_round([300, 9000], [2, 2])) == epsilon(sb.ldp_round(9300, 2))


def test_resizing_keeps_the_most_exposed_tier():
    tiers = sb.heterogeneous_round(
        [2, 3], counts=[10, 10**6], names=["small", "big"], tier_visible=True
    )
    needed = ACCOUNTANT.fewest_users(sb.homogeneous_round(1, 2), 0.5, DELTA)
    found = ACCOUNTANT.fewest_users(tiers, 0.5, DELTA)
    assert found * 10 // tiers.n == needed


@pytest.mark.parametrize(
    ("tiers", "exposed_eps0"),
    [
        (sb.heterogeneous_round([2, 3], [1.0, 0.001], [10, 10**6]), 2),
        (sb.heterogeneous_round([2, 3], counts=[10, 10**6], names=["a", "b"]), 2),
        (sb.summed_one_hot_round([10, 10**6], [2, 3]), 2),
        (sb.ldp_round([10, 10**6], [2, 3]), 2),
        (sb.k_ary_round([10, 10**6], [3, 2], 4), 3),
    ],
    ids=repr,
)
def test_whoever_could_be_the_most_exposed_is_not_rounded_away(tiers, exposed_eps0):
    resized = tiers.replace(n=100)
    assert (resized.eps0s[0], resized.counts.tolist()) == (exposed_eps0, [1, 99])


def test_too_few_users_for_the_tiers_are_refused():
    tiers = sb.heterogeneous_round([1, 1, 1], counts=[5, 5, 5], tier_visible=True)
    with pytest.raises(sb.ParameterError, match="n must be at least 3"):
        tiers.replace(n=2)
    assert ACCOUNTANT.fewest_users(tiers, 5.0, DELTA) == 3


@given(st.lists(st.integers(1, 500), min_size=2, max_size=6), st.integers(6, 5000))
def test_visible_tiers_share_a_new_size_without_flattering_the_smallest(counts, n):
    tiers = sb.heterogeneous_round([2.0] * len(counts), counts=counts, tier_visible=True)
    resized, shares = tiers.replace(n=n).counts, np.array(counts) * n / sum(counts)
    assert resized.sum() == n
    assert 1 <= resized.min() <= max(1, shares.min())
    assert (resized < shares + 1).all()


def test_the_largest_rate_holds_for_nested_samples_too():
    def nested(rate):
        inner = sb.PoissonSampledDpEvent(rate, sb.GaussianDpEvent(1.0))
        return sb.PoissonSampledDpEvent(rate, inner)

    assert epsilon(nested(ACCOUNTANT.largest_sample_rate(nested(1e-3), 0.5, DELTA))) <= 0.5


def test_a_round_that_lists_only_its_sample_keeps_its_tier():
    event = sb.SampledWithoutReplacementDpEvent(300, 20, sb.homogeneous_round(20, 1.0, names=["a"]))
    assert ACCOUNTANT.for_tier("a").epsilon(event, DELTA) == epsilon(event)


def test_a_blank_name_in_a_file_stays_a_name(tmp_path):
    step = 'type = "heterogeneous_round"\neps0s = [1, 2]\nnames = ["", "a"]\n'
    (tmp_path / "p.toml").write_text("version = 1\ndelta = 1e-6\n[[steps]]\n" + step)
    [event] = sb.Pipeline.load(tmp_path / "p.toml").steps.values()
    assert event.names == ["", "a"]
    assert stored_copies(event, tmp_path) == [event] * 4


def test_stored_single_users_without_crowds_are_each_a_tier():
    stored = sb.rounds.restore_round("binary", [1.0, 0.5] * 200, tier_visible=True)
    assert sb.Accountant().epsilon(stored, 1e-6) > 0.999


@pytest.mark.parametrize("kind", ["summed_one_hot_round", "ldp_round"])
def test_a_file_of_single_users_declares_no_tiers(kind, tmp_path):
    (tmp_path / "users.csv").write_text("eps0\n" + "2\n3\n" * 1500)
    step = f'type = "{kind}"\npopulation = "users.csv"\ntier_visible = true\n'
    (tmp_path / "p.toml").write_text("version = 1\ndelta = 1e-6\n[[steps]]\n" + step)
    tiers = getattr(sb, kind)([1500, 1500], [2.0, 3.0], tier_visible=True)
    expected = sb.Accountant().epsilon(tiers, 1e-6)
    assert sb.Pipeline.load(tmp_path / "p.toml").certify().epsilon == pytest.approx(expected, 0.01)
