"""A certificate's evidence is data, which can be replayed and cannot be edited."""

import contextlib
import copy
import dataclasses
import json
import math
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

import shufflebound as sb
from support.damage import damaged
from support.paths import FORMATS

ACCOUNTANT = sb.Accountant()
DAY = sb.heterogeneous_round([0.5, 2.0], 0.5, counts=[60, 90], colluding=5)
TRAINING = sb.SelfComposedDpEvent(sb.PoissonSampledDpEvent(0.01, sb.GaussianDpEvent(1.0)), 1000)
CERTIFICATE = ACCOUNTANT.certify([DAY, sb.LaplaceDpEvent(5.0), DAY], 1e-6)
TRANSCRIPTS = [
    sb.homogeneous_round(5000, 3.0),
    sb.SelfComposedDpEvent(sb.homogeneous_round(1000, 2.0), 365),
    sb.SampledWithoutReplacementDpEvent(200, 50, sb.homogeneous_round(50, 2.0)),
    sb.summed_k_hot_round(500, 2.0, k=3),
    sb.summed_one_hot_round(24, 2.0, 0.5),
    sb.k_ary_round(60, 3.0, 10),
    sb.rappor_round(8, 1.0),
    sb.channel_round(50, [[0.6, 0.3, 0.1], [0.2, 0.3, 0.5]], 0.7),
    sb.ldp_round(1000, 2.0),
    TRAINING,
    [DAY, sb.GaussianDpEvent(9.0), sb.DiscreteLaplaceDpEvent(0.1, 2), sb.ZCDpEvent(0.01)],
    [sb.DiscreteGaussianDpEvent(4.0, 1, 1), sb.ExponentialMechanismDpEvent(0.3)],
]


@pytest.mark.slow
@pytest.mark.parametrize("relation", ["replace-one", "replace-special"])
@pytest.mark.parametrize("transcript", TRANSCRIPTS)
def test_a_replay_confirms_the_lower_bound_and_nothing_above_the_upper(transcript, relation):
    certificate = sb.Accountant(relation).certify(transcript, 1e-6)
    replay = certificate.replay()
    assert replay.confirmed
    assert 0 < replay.epsilon <= certificate.epsilon
    proved = math.log((replay.true_positive - 1e-6) / replay.false_positive)
    assert replay.epsilon == pytest.approx(proved)
    inflated = dataclasses.replace(certificate, epsilon_lower=1.001 * certificate.epsilon + 0.001)
    assert not inflated.replay().confirmed


@pytest.mark.parametrize(
    ("event", "delta"),
    [
        (sb.homogeneous_round(1000, 60.0, 0.01), 1e-6),
        (sb.SampledWithoutReplacementDpEvent(6, 3, sb.rappor_round(6, 40.0)), 1e-5),
        (sb.PoissonSampledDpEvent(0.01, sb.GaussianDpEvent(0.07)), 0.01),
        (sb.EpsilonDeltaDpEvent(1.0, 1e-6), 1e-6),
        (sb.LaplaceDpEvent(1e13), 1e-15),
        (sb.LaplaceDpEvent(1e8), 1e-90),
        (sb.homogeneous_round(200, 0.01), 0),
        (sb.SelfComposedDpEvent(sb.ComposedDpEvent([*map(sb.LaplaceDpEvent, (0.04, 6))]), 2), 1e-6),
        (sb.SelfComposedDpEvent(sb.summed_one_hot_round([2, 3], [9.0, 2.0]), 30), 0.01),
    ],
)
def test_a_replay_stays_in_the_bracket_at_the_extremes(event, delta):
    certificate = sb.Accountant("replace-special").certify(event, delta)
    replay = certificate.replay()
    assert replay.confirmed
    assert replay.epsilon <= certificate.epsilon


def test_a_replay_does_not_call_the_engine(tmp_path, monkeypatch):
    CERTIFICATE.save(tmp_path / "c.json")
    loaded = sb.Certificate.load(tmp_path / "c.json")
    for name in sb._core.__all__:
        monkeypatch.delattr(sb._core, name)
    assert loaded.replay().confirmed


@pytest.mark.parametrize(
    ("event", "delta", "cause"),
    [
        (sb.homogeneous_round(10**6, 3.0), 1e-6, "10,000 users"),
        (sb.heterogeneous_round([1 + user / 500 for user in range(500)]), 1e-6, "kinds to list"),
        (sb.SelfComposedDpEvent(sb.GaussianDpEvent(1.0), 10**4), 1e-6, "epsilon above"),
        (sb.homogeneous_round(1000, 3.0), 0, "so rare"),
    ],
)
def test_an_attack_past_a_limit_is_not_replayed(event, delta, cause):
    with pytest.raises(sb.ParameterError, match=cause):
        ACCOUNTANT.certify(event, delta).replay()


def test_the_datasets_are_those_of_the_round():
    first, second = CERTIFICATE.evidence.pairs_of(2)[0].datasets()
    assert {first[0].input, second[0].input} == {"0", "1"}
    assert first[1:] == second[1:]
    # The five who collude are the noisiest.
    sizes = [sum(users.count for users in first if users.eps0 == eps0) for eps0 in (0.5, 2.0)]
    assert sizes == [55, 90]


def test_assumptions_and_methods_are_values():
    by_topic = {each.topic: each.values for each in CERTIFICATE.evidence.assumptions_of(0)}
    assert by_topic["untrusted-users"] == {"colluding": 5, "dropouts": 0}
    assert CERTIFICATE.evidence.assumptions_of(1)[0].values == {"norm": 1, "factor": 2}
    laplace = CERTIFICATE.evidence.parts[1]
    assert (laplace.method, laplace.runs) == ("Laplace profile", 1)
    assert laplace.pair.first[0] == pytest.approx((1, 0.4))


def test_a_certificate_with_evidence_can_be_pickled_and_hashed():
    assert {pickle.loads(pickle.dumps(CERTIFICATE))} == {CERTIFICATE}


def _edit(document, path, change):
    edited = inner = copy.deepcopy(document)
    for key in path[:-1]:
        inner = inner[key]
    inner[path[-1]] = change(inner[path[-1]])
    return edited


ROUND = ("evidence", "parts", 0, "pair")
EDITS = [
    (("steps", 0, "witness"), lambda text: text.replace("eps0 = 2", "eps0 = 1")),
    (("steps", 0, "assumption"), lambda text: text.replace("up to 5", "up to 50")),
    (("steps", 0, "assumption"), lambda text: text.split("; ")[0]),
    (("steps", 1, "method"), lambda _: "enumeration"),
    (("witness_user",), lambda _: 3),
    ((*ROUND, "others", 0, "count"), lambda count: count - 1),
    ((*ROUND, "target", 0, "chances"), lambda chances: chances[::-1]),
    (("evidence", "distinct_steps", 0, "assumptions"), lambda each: each[1:]),
    (("evidence",), lambda _: None),
]


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0", "9.0"])
@pytest.mark.parametrize(("path", "change"), EDITS)
def test_edited_evidence_does_not_verify(path, change, release, tmp_path):
    document = json.loads(CERTIFICATE.to_json()) | {"software_version": release}
    (tmp_path / "right.json").write_text(json.dumps(document))
    (tmp_path / "edited.json").write_text(json.dumps(_edit(document, path, change)))
    assert sb.verify(tmp_path / "right.json")
    assert not sb.verify(tmp_path / "edited.json")


@pytest.mark.parametrize(
    ("path", "change"),
    [
        (("steps", 0, "witness"), lambda text: text.replace("2.25", "0.5")),
        (("steps", 0, "witness"), lambda text: text.replace("user holds 0", "user holds 1")),
        (("steps", 2, "witness"), lambda _: "the record's answer changes"),
        (("steps", 0, "assumption"), lambda text: text.split("; ")[0]),
        (("steps", 1, "assumption"), lambda text: text.replace("100", "1000")),
        (("steps", 2, "assumption"), lambda text: text + ". nothing else is assumed"),
        (("steps", 2, "assumption"), lambda _: ""),
        (("steps", 1, "assumption"), lambda _: "and more"),
        (("steps", 1, "method"), lambda _: "made up"),
        (("witness_user",), lambda _: 10**6),
    ],
)
def test_an_edited_sentence_of_version_1_does_not_verify(path, change, tmp_path):
    document = json.loads((FORMATS / "1" / "certificate.json").read_text())
    (tmp_path / "edited.json").write_text(json.dumps(_edit(document, path, change)))
    assert not sb.verify(tmp_path / "edited.json")


@given(data=st.data())
def test_damaged_evidence_opens_or_is_refused(tmp_path_factory, data):
    document = json.loads(CERTIFICATE.to_json())
    path = tmp_path_factory.getbasetemp() / "evidence.json"
    path.write_text(json.dumps(document | {"evidence": damaged(data, document["evidence"])}))
    with contextlib.suppress(sb.FileFormatError):
        evidence = sb.Certificate.load(path).evidence
        assert evidence is None or len(evidence.places) == len(CERTIFICATE.steps)


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        ((*ROUND, "target", 0, "chances"), [600, 400], "no law"),
        ((*ROUND, "target", 0, "chances"), [], "two lengths"),
        ((*ROUND, "target", 0, "count"), 10**400, "10,000 users"),
        ((*ROUND, "others", 0, "count"), -1, "miscounted users"),
        ((*ROUND, "drawn"), 0, "miscounted users"),
        (("evidence", "parts", 1, "runs"), 10**400, "runs of one part"),
        (("evidence", "parts", 1, "pair", "scale"), 0, "no finite scale"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_pair_that_makes_no_sense_is_not_replayed(path, value, cause, tmp_path):
    edited = _edit(json.loads(CERTIFICATE.to_json()), path, lambda _: value)
    (tmp_path / "edited.json").write_text(json.dumps(edited))
    with pytest.raises(sb.ParameterError, match=cause):
        sb.Certificate.load(tmp_path / "edited.json").replay()
