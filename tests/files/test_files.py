"""Pipeline files, populations and saved certificates, whole and damaged."""

import collections
import contextlib
import json
import math
import pickle
import re
import tomllib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shufflebound as sb
from shufflebound.files import documents, footprint
from shufflebound.files.event_tables import to_table
from support.damage import JUNK, damaged
from support.paths import FORMATS

HEAD = "version = 1\ndelta = 1e-6\n"
STEP = '[[steps]]\nname = "bit"\ntype = "homogeneous_round"\nn = 100\neps0 = 1.0\n'
TIERS = sb.heterogeneous_round([0.5, 2.25], [0.2, 0.5], [12000, 85], names=["strict", "open"])


def pipeline(folder, text, name="pipeline.toml"):
    (folder / name).write_text(text, encoding="utf-8")
    return sb.Pipeline.load(folder / name)


def test_version_1_pipelines_open(tmp_path):
    loaded = sb.Pipeline.load(FORMATS / "1" / "pipeline.toml")
    assert loaded.steps == {
        "survey": sb.SelfComposedDpEvent(TIERS, 4),
        "histogram": sb.summed_one_hot_round(5000, flip_probability=0.05, colluding=100),
        "tuning": sb.RepeatAndSelectDpEvent(
            sb.ComposedDpEvent([sb.GaussianDpEvent(30), sb.LaplaceDpEvent(40)]), 3, math.inf
        ),
    }
    assert (loaded.delta, loaded.budget, loaded.title) == (1e-6, 3.0, "Survey")
    assert loaded.accountant == sb.Accountant("replace-special", accuracy=0.01)
    document = tomllib.loads((FORMATS / "1" / "pipeline.toml").read_text())
    document["steps"][0]["population"] = str(FORMATS / "1" / "tiers.csv")
    assert pipeline(tmp_path, json.dumps(document).replace("Infinity", '"inf"'), "p.json") == loaded


def test_version_1_certificates_and_budgets_open():
    steps = sb.Pipeline.load(FORMATS / "1" / "pipeline.toml").steps
    certificate = sb.Certificate.load(FORMATS / "1" / "certificate.json")
    assert dict(zip(certificate.step_names, certificate.steps, strict=True)) == steps
    assert sb.verify(certificate)
    budget = sb.Budget.load(FORMATS / "1" / "budget.json")
    assert {spend.name: spend.event for spend in budget.spends} == steps
    assert 0 < budget.remaining < 1


def test_pickles_of_the_first_release_open():
    """Release 0.1.0 pickled these very calls."""
    assert pickle.loads((FORMATS / "1" / "objects.pickle").read_bytes()) == [
        sb.SelfComposedDpEvent(sb.PoissonSampledDpEvent(0.1, sb.GaussianDpEvent(2.0)), 3),
        TIERS,
        sb.k_ary_round(100, 1.0, 4),
        sb.channel_round(100, [[0.75, 0.25], [0.25, 0.75]]),
        sb.BinaryRRChannel(1.0),
        sb.Pipeline({"sum": sb.LaplaceDpEvent(2.0)}, 1e-6, sb.Accountant(accuracy=0.01)),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + STEP + "repeat = 3", "step 'bit': unknown key 'repeat'; did you mean 'repeats'?"),
        (HEAD + "budgt = 1\n" + STEP, "did you mean 'budget'?"),
        (HEAD + STEP.replace("homogeneous", "homogenous"), "did you mean 'homogeneous_round'?"),
        (HEAD + STEP.replace("type", "typ"), "did you mean 'type'?"),
        (HEAD + STEP.replace("n = 100\n", ""), "the key 'n' is missing"),
        (HEAD + STEP.replace("100", "true"), "n must be a number, got True"),
        (HEAD + STEP.replace("1.0", '"1,5"'), "eps0 must be a number, got '1,5'"),
        (HEAD + STEP.replace("1.0", "-1.0"), "eps0 must be at least 0.0, got -1.0"),
        (HEAD + STEP + STEP, "an earlier step is named 'bit' too"),
        (HEAD + STEP + 'population = "none.csv"', "cannot read the population 'none.csv'"),
        (HEAD.replace("= 1\n", "= 2\n") + STEP, "format version 2 is unknown"),
        ("delta = 1e-6\n" + STEP, "the key 'version' is missing"),
        (HEAD.replace("1e-6", "2") + STEP, "delta must be between"),
        (HEAD + "steps = []", "there are no steps"),
        (HEAD + "[[steps]\n", "not valid TOML"),
    ],
)
def test_a_bad_pipeline_names_its_fault(tmp_path, text, message):
    with pytest.raises(sb.FileFormatError, match=re.escape(message)):
        pipeline(tmp_path, text)


CLEAN = "name,count,eps0,sample_rate\nstrict,12000,0.5,0.2\nopen,85,2.25,0.5\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n\r\n").encode(),
        CLEAN.replace(",", "\t").encode(),
        CLEAN.replace(",", ", ").encode(),
        CLEAN.replace("name,count,eps0,sample_rate", "Tier,Users,EPS0,Sample Rate").encode(),
        ("Privacy tiers\n\n" + CLEAN + ",,,\n").encode(),
        CLEAN.replace("12000", '"12,000"').replace("0.2", "20%").encode(),
        CLEAN.replace("\n", ",Remarks\n").encode(),
        EUROPEAN.encode(),
        ("Stufen;;;\n" + EUROPEAN.replace("12000", "12.000")).encode("utf-8-sig"),
        EUROPEAN.replace("12000", "12 000").encode(),
    ],
)
def test_a_csv_as_people_save_it(tmp_path, content):
    (tmp_path / "tiers.csv").write_bytes(content)
    assert sb.heterogeneous_round(**sb.read_population(tmp_path / "tiers.csv")) == TIERS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("eps0\n0,25\n0,5\n1,5\n", "row 2: there are more values than headings"),
        ("eps0;count\n1;12.000\n2;5\n", "row 2: '12.000' is ambiguous"),
        (CLEAN.replace("2.25", "high"), "row 3: eps0 must be a number, got 'high'"),
        (CLEAN.replace("2.25", ""), "row 3: the column 'eps0' is empty"),
        (CLEAN.replace(",0.5\n", ",50\n"), "row 3: sample_rate must be between"),
        (CLEAN.replace("sample_rate", "smaple_rate"), "did you mean 'sample_rate'?"),
        (CLEAN + "Total,12085,2.75,0.7\n", "row 4: 'Total' looks like a sum"),
        (CLEAN + "# old,900,4,1\n", "row 4: this looks like a comment"),
        ("count,eps0,tier_visible\n9,1,true\n", "unknown column 'tier_visible'"),
        ("count,eps0,absent\n9,1,n/a\n9,1,5\n", "row 3: '5' is a number in an unknown column"),
        (
            'count,eps0,note\n9,1,"a, b"\n5,1,"oops\n10,8,x\n',
            "row 3: a quote seems to be left open",
        ),
        ("open,10,8,1\n" + CLEAN, "row 1: this looks like data"),
        ("group,count,eps0\nAll,20,4\na,10,4\nb,10,4\n", "row 2: 'All' looks like a sum"),
        ("count,eps0,name\n1000,2,9\n500,1,checked\n", "row 2: the name is a number"),
        ("count,eps0\n12.500,4.25\n", "row 2: '12.500' is ambiguous"),
        ("user_id,eps0\n7,1\n7,1\n", "an id appears twice"),
        ("n,eps0\n" + "".join(f"{n},1\n" for n in range(1, 20)), "numbers the rows"),
        ("0.5\n1.5\n", "no row has the column heading 'eps0'"),
    ],
)
def test_a_bad_csv_names_the_row_and_the_cause(tmp_path, text, message):
    (tmp_path / "tiers.csv").write_text(text)
    with pytest.raises(sb.FileFormatError, match=re.escape(message)):
        sb.read_population(tmp_path / "tiers.csv")


def test_npy_populations(tmp_path):
    np.save(tmp_path / "users.npy", np.array([1, 1, 3], dtype=">i2"))
    step = '[[steps]]\nname = "k"\ntype = "k_ary_round"\nk = 5\npopulation = "users.npy"'
    assert pipeline(tmp_path, HEAD + step).steps["k"] == sb.k_ary_round([2, 1], [1, 3], 5)
    fields = [("name", "U9"), ("count", "i8"), ("eps0", "f8"), ("sample_rate", "f8")]
    np.save(
        tmp_path / "tiers.npy",
        np.array([("strict", 12000, 0.5, 0.2), ("open", 85, 2.25, 0.5)], fields),
    )
    assert sb.heterogeneous_round(**sb.read_population(tmp_path / "tiers.npy")) == TIERS
    np.save(tmp_path / "objects.npy", np.array([{}], dtype=object))
    with pytest.raises(sb.FileFormatError, match=r"not a readable \.npy"):
        sb.read_population(tmp_path / "objects.npy")


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.toml").open("wb") as file:
        file.truncate(10**9)
    with pytest.raises(sb.FileFormatError, match="at most 16 MB"):
        sb.Pipeline.load(tmp_path / "huge.toml")


@pytest.mark.parametrize(
    "transcript",
    [
        [],
        [sb.NonPrivateDpEvent(), sb.homogeneous_round(3, math.inf)],
        {
            "m": sb.channel_round(50, [[0.7, 0.3], [0.4, 0.6]], 0.5),
            "<b>": sb.k_ary_round(np.int8(9), 1, np.int8(4)),
        },
    ],
)
def test_a_certificate_is_saved_whole_and_verifies(tmp_path, transcript):
    certificate = sb.Accountant(accuracy=0.01).certify(transcript, 1e-5)
    certificate.save(tmp_path / "c.json")
    json.loads((tmp_path / "c.json").read_text(), parse_constant=pytest.fail)
    assert sb.Certificate.load(tmp_path / "c.json") == certificate
    assert sb.verify(tmp_path / "c.json")


@pytest.mark.parametrize(
    ("key", "factor"), [("epsilon", 0.99), ("epsilon_lower", 1.02), ("delta", 0.5)]
)
def test_a_flattering_certificate_does_not_verify(tmp_path, key, factor):
    event = sb.SelfComposedDpEvent(sb.homogeneous_round(300, 1.0), 1000)
    document = json.loads(sb.Accountant().certify(event, 1e-6).to_json())
    (tmp_path / "c.json").write_text(json.dumps(document | {key: document[key] * factor}))
    assert not sb.verify(tmp_path / "c.json")


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("pipeline.toml", sb.Pipeline),
        ("certificate.json", sb.Certificate),
        ("budget.json", sb.Budget),
    ],
)
@given(data=st.data())
def test_a_damaged_file_opens_or_is_refused(tmp_path_factory, name, kind, data):
    text = (
        (FORMATS / "1" / name)
        .read_text()
        .replace("tiers.csv", (FORMATS / "1" / "tiers.csv").as_posix())
    )
    path = tmp_path_factory.getbasetemp() / "damaged.json"
    path.write_text(
        json.dumps(damaged(data, (tomllib.loads if name.endswith("toml") else json.loads)(text)))
    )
    with contextlib.suppress(sb.FileFormatError):
        assert isinstance(kind.load(path), kind)


@given(st.data())
def test_a_damaged_named_tuple_opens_or_is_refused(data):
    mixture = sb.MixtureOfGaussiansDpEvent(1, [0, 1], [0.5, 0.5])
    event = data.draw(
        st.sampled_from(
            [TIERS, mixture, sb.SelfComposedDpEvent(TIERS, 2), sb.ComposedDpEvent([mixture])]
        )
    )
    fields = event.to_named_tuple()._asdict()
    for name, value in fields.items():
        fields[name] = data.draw(JUNK) if data.draw(st.integers(0, 4)) == 0 else value
    with contextlib.suppress(sb.ShuffleboundError):
        rebuilt = sb.DpEvent.from_named_tuple(collections.namedtuple("Damaged", fields)(**fields))
        assert sb.DpEvent.from_named_tuple(rebuilt.to_named_tuple()) == rebuilt


@given(st.text('eps0,;\t"\n. 15countx\0', max_size=40))
def test_any_text_is_a_population_or_is_refused(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text("eps0" + text)
    with contextlib.suppress(sb.FileFormatError):
        assert sb.heterogeneous_round(**sb.read_population(path)).n >= 1


@pytest.mark.slow
@pytest.mark.parametrize(("key", "value"), [("epsilon", 1e-3), ("gain", 0), ("assumption", "")])
def test_a_certificate_with_an_altered_step_does_not_verify(tmp_path, key, value):
    document = json.loads(sb.Accountant().certify([TIERS, sb.GaussianDpEvent(500)], 1e-6).to_json())
    document["steps"][0][key] = value
    (tmp_path / "c.json").write_text(json.dumps(document))
    assert not sb.verify(tmp_path / "c.json")
    with pytest.raises(sb.ParameterError, match="does not follow"):
        sb.write_report(sb.Certificate.load(tmp_path / "c.json"), tmp_path / "r.html")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param("a" + ".a" * 5000 + " = 1", "nested too deeply", id="key"),
        pytest.param("x = {a" + ' . "a"' * 5000 + " = 1}", "nested too deeply", id="inline key"),
        pytest.param(f"[a{'.a' * 90}]\n" * 11_000, "at most 1,000,000 tables", id="headers"),
    ],
)
def test_toml_that_would_fill_the_memory_is_refused(tmp_path, text, message):
    with pytest.raises(sb.FileFormatError, match=message):
        pipeline(tmp_path, text)


@pytest.mark.slow
def test_json_is_limited_by_its_items_and_not_its_size(monkeypatch):
    monkeypatch.setattr(footprint, "MOST_BYTES", 40_000_000)
    event = sb.heterogeneous_round([1, 2] * 450_000)
    document = json.loads((FORMATS / "1" / "budget.json").read_text())
    document["spends"][0]["event"] = to_table(event)
    text = json.dumps(document)
    assert sb.Budget.from_json(text).spends[0].event == event
    for item in ("[],", "{},", '"ab",'):
        with pytest.raises(sb.FileFormatError, match="too many items"):
            sb.Budget.from_json('{"x": [' + item * (len(text) // len(item)) + "0]}")


def test_equal_values_in_json_share_their_memory():
    document = documents.parse_json('{"x": [1.5, 1.5, "strict", "strict", 1, 1.0, -0.0, 0.0]}')
    assert repr(document["x"]) == "[1.5, 1.5, 'strict', 'strict', 1, 1.0, -0.0, 0.0]"
    assert len(set(map(id, document["x"]))) == 6
    document = documents.parse_json('{"a": [1], "b": [1.0], "c": [true], "d": [1]}')
    assert repr(list(document.values())) == "[[1], [1.0], [True], [1]]"
    assert document["a"] is document["d"]
