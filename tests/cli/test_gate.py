"""``check`` answers for the terms that its caller pins, whatever the file says."""

import dataclasses
import json
import pickle

import pytest

import shufflebound as sb
from support.commands import run

SURVEY = {
    "type": "heterogeneous_round",
    "eps0s": [0.5, 3.0],
    "counts": [2000, 5000],
    "names": ["strict", "default"],
}
NOISE = {"type": "GaussianDpEvent", "noise_multiplier": 4.0}

# A step, the edit that lowers its epsilon, and the flags that undo the edit.
weakenings = pytest.mark.parametrize(
    ("step", "edit", "pin"),
    [
        (NOISE, {"delta": 0.1}, ["--delta", 1e-6]),
        (NOISE, {"delta": 1}, ["--delta", 1e-6]),
        (NOISE, {"relation": "add-or-remove-one"}, ["--relation", "replace-one"]),
        (SURVEY, {"tier": "strict"}, ["--every-user"]),
        (SURVEY, {"tier": "strict"}, ["--tier", "default"]),
    ],
)


@pytest.fixture(params=["pipeline", "certificate"])
def kind(request):
    return request.param


@pytest.fixture
def write(tmp_path):
    def write(kind, step, **terms):
        path = tmp_path / "file.json"
        path.write_text(json.dumps({"version": 1, "delta": 1e-6, "steps": [step]} | terms))
        if kind == "certificate":
            sb.Pipeline.load(path).certify().save(path)
        return path

    return write


def verdict(*arguments, status):
    return json.loads(run("check", *arguments, "--json", status=status).stdout)


@pytest.mark.parametrize(("delta", "flags"), [(1, []), (1e-6, ["--delta", 1])])
def test_a_delta_of_one_is_refused(write, kind, delta, flags):
    file = write(kind, {"type": "NonPrivateDpEvent"}, delta=delta)
    result = run("check", file, "--budget", 1, *flags, status=2)
    assert "anything passes at 1" in result.stderr
    assert result.stdout == ""


@weakenings
def test_a_pinned_term_outranks_the_file(write, kind, step, edit, pin):
    honest = verdict(write("pipeline", step), *pin, "--budget", 100, status=0)
    budget = 0.9 * honest["epsilon"]
    assert sb.Pipeline.load(write("pipeline", step, **edit)).certify().epsilon < budget
    file = write(kind, step, **edit)
    assert verdict(file, *pin, "--budget", budget, status=1) == honest | {
        "ok": False,
        "budget": budget,
    }
    assert verdict(file, *pin, "--budget", 100, status=0) == honest


@weakenings
def test_without_a_budget_the_certified_epsilon_must_hold_under_the_pins(write, step, edit, pin):
    printed = run("check", write("certificate", step, **edit), *pin, status=1).stdout
    assert "delta = 1e-06 (replace-one, for " in printed
    assert "certified under other terms" in printed


def test_a_certificate_holds_under_its_own_terms_and_weaker_ones(write):
    file = write("certificate", SURVEY)
    own = ["--delta", 1e-6, "--relation", "replace-one", "--every-user"]
    assert "as certified" in run("check", file, *own).stdout
    assert "(replace-one, for tier 'strict'), within" in run("check", file, "--tier=strict").stdout


def test_pins_do_not_excuse_a_false_certificate(write):
    file = write("certificate", NOISE)
    dataclasses.replace(sb.Certificate.load(file), epsilon=0.1).save(file)
    assert "do not follow" in run("check", file, "--delta=0.1", "--budget=99", status=1).stdout


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--tier", "renamed"], "a tier name in the transcript"),
        (["--tier", "strict", "--every-user"], "not both"),
        (["--delta", "nan"], "delta must"),
        (["--delta", 2], "delta must"),
        (["--budget", "nan"], "at least 0"),
        (["--relation", "add-or-remove-one"], "number of messages"),
    ],
)
def test_a_pin_that_cannot_be_met_is_bad_input(write, kind, flags, message):
    assert message in run("check", write(kind, SURVEY, budget=9), *flags, status=2).stderr


def test_the_other_commands_can_ignore_a_files_tier(write):
    file = write("pipeline", SURVEY, tier="strict")
    assert "for every user" in run("certify", file, "--every-user").stdout


def test_certify_prints_every_assumption_once(write, monkeypatch):
    file = write("pipeline", NOISE)
    distinct = [f"fact {index}" for index in range(12)]
    certificate = sb.Pipeline.load(file).certify()
    wordy = dataclasses.replace(certificate, assumptions=(*distinct, "", *distinct))
    monkeypatch.setattr(sb.Pipeline, "certify", lambda _: wordy)
    lines = run("certify", file).stdout.splitlines()
    assert [line for line in lines if "assumes" in line] == [f"assumes: {it}" for it in distinct]


def test_a_misspelt_setting_is_an_error():
    accountant = pickle.loads(pickle.dumps(sb.Accountant(tier="strict")))
    with pytest.raises(AttributeError, match="teir"):
        accountant.teir = "default"
    assert accountant == sb.Accountant().for_tier("strict")
