"""The Python surface: what it accepts, what it refuses, and what it returns."""

import copy
import dataclasses
import itertools
import math
import pickle
import re
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shufflebound as sb
from reference.profiles import mp

ACCOUNTANT = sb.Accountant()
ROUND = sb.homogeneous_round(50, 1.0)
OTHER = sb.heterogeneous_round([0.5, 2.0], counts=[3, 4])
NAN = math.nan


@pytest.mark.parametrize(
    ("call", "name", "value"),
    [
        (lambda: sb.homogeneous_round(0, 1.0), "n", "0"),
        (lambda: sb.homogeneous_round(2.5, 1.0), "n", "2.5"),
        (lambda: sb.homogeneous_round(10**11, 1.0), "n", "100000000000"),
        (lambda: sb.homogeneous_round(5, -1.5), "eps0", "-1.5"),
        (lambda: sb.homogeneous_round(5, NAN), "eps0", "nan"),
        (lambda: sb.homogeneous_round(5, 1.0, 1.5), "sample_rate", "1.5"),
        (lambda: sb.homogeneous_round(5, 1.0, colluding=5), "colluding", "5"),
        (lambda: sb.homogeneous_round(5, 1.0, colluding=2, dropouts=3), "dropouts", "3"),
        (lambda: sb.BinaryRRChannel(-2.0), "eps0", "-2"),
        (lambda: sb.heterogeneous_round([1.0, NAN]), "eps0s[1]", "nan"),
        (lambda: sb.heterogeneous_round(["one"]), "eps0s", "one"),
        (lambda: sb.heterogeneous_round([1j]), "eps0s", "1j"),
        (lambda: sb.heterogeneous_round([[1.0, 2.0]]), "eps0s", "(1, 2)"),
        (lambda: sb.heterogeneous_round([1, 2], [0.5, -0.25]), "sample_rate[1]", "-0.25"),
        (lambda: sb.heterogeneous_round([1, 2], [0.5] * 3), "sample_rate", "3"),
        (lambda: sb.heterogeneous_round([1, 2], counts=[4, -7]), "counts[1]", "-7"),
        (lambda: sb.heterogeneous_round([1, 2], counts=[4]), "counts", "1"),
        (lambda: sb.heterogeneous_round([1, 2], names=["a"]), "names", "1"),
        (lambda: sb.heterogeneous_round([]), "users", "0"),
        (lambda: sb.SelfComposedDpEvent(ROUND, -3), "count", "-3"),
        (lambda: sb.PoissonSampledDpEvent(1.5, ROUND), "sampling_probability", "1.5"),
        (lambda: sb.SampledWithoutReplacementDpEvent(50, 51, ROUND), "sample_size", "51"),
        (lambda: sb.Accountant("swap"), "relation", "swap"),
        (lambda: sb.Accountant(accuracy=0.9), "accuracy", "0.9"),
        (lambda: sb.Accountant(grid_size=-0.5), "grid_size", "-0.5"),
        (lambda: sb.Accountant(envelope="paper"), "envelope", "paper"),
        (lambda: sb.Accountant(tier="gold").epsilon(ROUND, 1e-6), "tier", "gold"),
        (lambda: ACCOUNTANT.certify(ROUND, 1.5), "delta", "1.5"),
        (lambda: ACCOUNTANT.epsilon(ROUND, [0.1, NAN]), "delta[1]", "nan"),
        (lambda: ACCOUNTANT.delta(ROUND, -0.5), "epsilon", "-0.5"),
        (lambda: sb.poisson_binomial_logpmf([0.5, 1.5]), "probs[1]", "1.5"),
        (lambda: sb.participation_logpmf([0.5], 2.5), "sample_rate", "2.5"),
    ],
)
def test_errors_name_the_argument_and_its_value(call, name, value):
    pattern = rf"(?i)\b{re.escape(name)}\W.*got .*{re.escape(value)}"
    with pytest.raises(sb.ParameterError, match=pattern) as caught:
        call()
    assert isinstance(caught.value, ValueError)


@pytest.mark.parametrize("dtype", ["i1", "u2", "i8", "u8", "f2", "f4", ">f8", "g", "O"])
@pytest.mark.parametrize("stride", [1, 3, -2])
def test_any_dtype_and_stride(dtype, stride):
    def spaced(values):
        view = np.zeros(len(values) * abs(stride), dtype)[::stride]
        view[:] = values
        return view

    built = sb.heterogeneous_round(spaced([1, 3, 2]), spaced([1, 0, 1]), spaced([5, 6, 7]))
    assert built == sb.heterogeneous_round([1.0, 3.0, 2.0], [1.0, 0.0, 1.0], [5, 6, 7])
    assert built.eps0s.tolist() == [1, 3, 2]


def test_a_field_of_a_packed_record_array():
    records = np.array([(1, 0.5), (2, 1.5)], dtype=[("flag", "i1"), ("eps0", "f8")])
    assert sb.heterogeneous_round(records["eps0"]) == sb.heterogeneous_round([0.5, 1.5])


def test_a_round_shares_no_memory_with_arrays():
    eps0s = np.array([0.5, 1.5])
    event = sb.heterogeneous_round(eps0s)
    eps0s[0] = event.eps0s[1] = 9.0
    assert event.eps0s.tolist() == [0.5, 1.5]


def test_every_way_to_build_a_round_agrees():
    assert sb.ShuffleRound([sb.BinaryRRChannel(1.0)] * 50) == ROUND
    assert sb.heterogeneous_round([1.0] * 50) == ROUND
    assert sb.heterogeneous_round([1.0, 7.0], counts=[50, 0]) == ROUND


EVENTS = [
    ROUND,
    OTHER,
    sb.homogeneous_round(50, 1.0, 0.5),
    sb.homogeneous_round(50, 1.0, colluding=3),
    sb.homogeneous_round(50, 1.0, dropouts=3),
    sb.heterogeneous_round([0.5, 2.0], [0.5, 0.25], [3, 4], names=["a", "b"]),
    sb.heterogeneous_round([0.5, 2.0], [0.5, 0.25], [3, 4], names=["a", "b"], tier_visible=True),
    sb.heterogeneous_round([3.0, 0.5, 2.0], counts=[0, 3, 4], names=["nobody", "a", "b"]),
    sb.SelfComposedDpEvent(ROUND, 3),
    sb.ComposedDpEvent([ROUND, OTHER]),
    sb.PoissonSampledDpEvent(0.5, ROUND),
    sb.SampledWithoutReplacementDpEvent(50, 10, ROUND),
]


@pytest.mark.parametrize("event", EVENTS)
def test_events_are_immutable_values(event):
    for twin in pickle.loads(pickle.dumps(event)), copy.deepcopy(event):
        assert twin == event
        assert hash(twin) == hash(event)
        assert ACCOUNTANT.epsilon(twin, 1e-3) == ACCOUNTANT.epsilon(event, 1e-3)
    assert EVENTS.count(event) == 1
    with pytest.raises(dataclasses.FrozenInstanceError):
        event.count = 2


def test_certificates_and_accountants_pickle():
    accountant = sb.Accountant(accuracy=0.01)
    for value in accountant, accountant.certify({"a": ROUND, "b": OTHER}, 1e-6):
        assert pickle.loads(pickle.dumps(value)) == value


def test_a_dict_names_the_steps():
    named = ACCOUNTANT.certify({"daily": ROUND, "survey": OTHER}, 1e-6)
    assert named.epsilon == ACCOUNTANT.epsilon([ROUND, OTHER], 1e-6)
    assert named.step_names == ("daily", "survey")
    assert "step 1 (survey) dominates" in named.summary()


def test_only_top_level_items_are_steps():
    certificate = ACCOUNTANT.certify([sb.ComposedDpEvent([ROUND, OTHER]), ROUND], 1e-6)
    assert len(certificate.per_step_epsilon) == len(certificate.methods) == 2


@pytest.mark.parametrize("transcript", ["round", 3, [ROUND, None], [[ROUND]]])
def test_a_transcript_holds_only_events(transcript):
    with pytest.raises(TypeError, match="expected a DpEvent"):
        ACCOUNTANT.epsilon(transcript, 1e-6)


@pytest.mark.parametrize("query", [ACCOUNTANT.epsilon, ACCOUNTANT.delta])
def test_array_queries_keep_their_shape(query):
    values = np.array([[0.0, 1e-6, 1e-3], [0.01, 0.5, 1.0]]).T
    assert query(ROUND, values).tolist() == [[query(ROUND, v) for v in row] for row in values]
    assert type(query(ROUND, 0.01)) is float
    assert query(ROUND, []).shape == (0,)


def test_batches_equal_single_calls():
    transcripts, deltas = [ROUND, [ROUND, OTHER], {"a": OTHER}, ROUND, []], np.logspace(-7, -3, 5)
    singles = list(map(ACCOUNTANT.certify, transcripts, deltas))
    assert ACCOUNTANT.certify_batch(transcripts, deltas) == singles
    assert ACCOUNTANT.epsilon_batch(transcripts, deltas).tolist() == [c.epsilon for c in singles]
    assert ACCOUNTANT.epsilon_batch([], 1e-6).shape == (0,)


@pytest.mark.parametrize("batch", [ACCOUNTANT.epsilon_batch, ACCOUNTANT.certify_batch])
def test_batches_name_the_bad_item(batch):
    with pytest.raises(sb.ParameterError, match=r"item 2.*delta.*-1") as caught:
        batch([ROUND] * 3, [1e-6, 1e-6, -1])
    assert caught.value.index == 2
    shared_sample = sb.PoissonSampledDpEvent(0.5, sb.ComposedDpEvent([ROUND, OTHER]))
    with pytest.raises(sb.UnsupportedEventError, match="item 2") as caught:
        batch([ROUND, ROUND, shared_sample], 1e-6)
    assert caught.value.index == 2
    with pytest.raises(TypeError, match="item 1"):
        batch([ROUND, "round"], 1e-6)
    with pytest.raises(sb.ParameterError, match="2 deltas for 3"):
        batch([ROUND] * 3, [1e-6, 1e-5])


@pytest.mark.parametrize(
    "empty", [[], {}, sb.ComposedDpEvent([]), sb.SelfComposedDpEvent(ROUND, 0)]
)
def test_an_empty_transcript_leaks_nothing(empty):
    certificate = ACCOUNTANT.certify(empty, 0.0)
    assert certificate.epsilon == certificate.epsilon_lower == ACCOUNTANT.delta(empty, 0.0) == 0
    assert certificate.summary().startswith("epsilon <= 0 ")


def test_add_or_remove_is_refused_with_the_reason():
    with pytest.raises(sb.UnsupportedEventError, match=r"step 0.*number of messages"):
        sb.Accountant("add-or-remove-one").certify([ROUND], 1e-6)


@given(st.floats(1e-12, 1e12))
def test_the_summary_rounds_outward(value):
    figures = {"epsilon": value, "epsilon_lower": value, "per_step_epsilon": (value,)}
    summary = dataclasses.replace(ACCOUNTANT.certify(ROUND, 1e-6), **figures).summary()
    upper, lower, alone = (
        Decimal(re.search(rf"{words} ([-+.e\d]+)", summary)[1])
        for words in ("epsilon <=", "leaks", "alone")
    )
    assert float(lower) <= value <= float(upper) == float(alone)
    assert upper <= lower * Decimal("1.001")


chances = st.one_of(st.floats(0, 1), st.sampled_from([0.0, 1.0, 1e-300]))


def exact_logs(users):
    """``log Pr(messages, ones)``, by listing what each ``(chance of a one, rate)`` user does."""
    law = np.full((len(users) + 1,) * 2, mp.zero)
    users = [tuple(map(mp.mpf, user)) for user in users]
    moves = [[(0, 0, 1 - r), (1, 0, r * (1 - p)), (1, 1, r * p)] for p, r in users]
    for outcome in itertools.product(*moves):
        sent, ones, masses = zip(*outcome, strict=True)
        law[sum(sent), sum(ones)] += mp.fprod(masses)
    return np.array([[float(mp.log(mass)) for mass in row] for row in law])


@given(st.lists(chances, min_size=1, max_size=5))
def test_poisson_binomial_logpmf(probs):
    exact = exact_logs([(p, 1) for p in probs])[-1]
    np.testing.assert_allclose(sb.poisson_binomial_logpmf(probs), exact, rtol=1e-12, atol=1e-12)


@given(st.lists(st.tuples(chances, chances), min_size=1, max_size=5))
def test_participation_logpmf(users):
    ours = sb.participation_logpmf(*zip(*users, strict=True))
    np.testing.assert_allclose(ours, exact_logs(users), rtol=1e-12, atol=1e-12)


def test_log_laws_keep_tails_that_floats_cannot_hold():
    assert sb.poisson_binomial_logpmf([1e-3] * 2000)[-1] == pytest.approx(2000 * math.log(1e-3))
    law = sb.participation_logpmf([1e-3] * 200, 0.01)
    assert law[200, 200] == pytest.approx(200 * math.log(1e-5))
    assert sb.poisson_binomial_logpmf([]).tolist() == [0.0]
