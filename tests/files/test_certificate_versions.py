"""A certificate of every format version opens whole."""

import dataclasses
import json
import subprocess
import sys

import pytest

import shufflebound as sb
from support.paths import FORMATS


def test_version_2_opens_whole():
    certificate = sb.Certificate.load(FORMATS / "2" / "certificate.json")
    assert certificate.steps == (
        sb.heterogeneous_round([0.5, 2.0, 0.5], counts=[900, 800, 700], tier_visible=True),
        sb.rappor_round(5000, f=0.5),
        sb.EpsilonDeltaDpEvent(0.1, 1e-8),
    )
    assert certificate.exposure_chance == 1e-8
    assert sb.verify(certificate)


@pytest.mark.parametrize("version", ["1", "2"])
def test_saving_again_loses_nothing(version, tmp_path):
    certificate = sb.Certificate.load(FORMATS / version / "certificate.json")
    certificate.save(tmp_path / "again.json")
    assert sb.Certificate.load(tmp_path / "again.json") == certificate
    assert sb.verify(tmp_path / "again.json")


def test_a_version_1_certificate_that_merged_two_tiers_does_not_verify(tmp_path):
    # Release 0.1.0 gave the first and the last tier the figures of one tier of both.
    merged = sb.heterogeneous_round([2.0, 0.1], counts=[5200, 5000], tier_visible=True)
    document = json.loads(sb.Accountant().certify(merged, 1e-6).to_json())
    del document["exposure_chance"], document["evidence"], document["steps"][0]["event"]["crowds"]
    document |= {"version": 1, "software_version": "0.1.0"}
    reports = document["steps"][0]["assumption"].split("; ")[0]
    document["steps"][0]["assumption"] = f"{reports}; users hide only within their tier"
    (tmp_path / "right.json").write_text(json.dumps(document))
    document["steps"][0]["event"] |= {"eps0s": [2.0, 0.1, 2.0], "counts": [200, 5000, 5000]}
    (tmp_path / "wrong.json").write_text(json.dumps(document))
    assert sb.verify(tmp_path / "right.json")
    assert not sb.verify(tmp_path / "wrong.json")


def test_a_certificate_that_could_not_be_loaded_is_not_saved(tmp_path, monkeypatch):
    monkeypatch.setitem(sb.files.documents._MOST_MEGABYTES, ".json", 1)
    users = sb.heterogeneous_round([1 + user / 7e5 for user in range(100_000)])
    with pytest.raises(sb.FileFormatError, match="at most 1 MB"):
        sb.Accountant().certify(users, 1e-6).save(tmp_path / "large.json")
    assert not list(tmp_path.iterdir())


def _lowered(event, delta, share):
    fresh = sb.Accountant().certify(event, delta)
    return dataclasses.replace(fresh, epsilon=fresh.epsilon * (1 - share), epsilon_lower=0.0)


# Its bound is a formula, so a finer accuracy gains nothing, and it has no attack.
CLOSED_FORM = sb.ZCDpEvent(0.0, 1.0)


@pytest.mark.parametrize(("share", "holds"), [(1e-11, True), (1e-8, False)])
def test_an_exact_bound_may_differ_only_in_its_last_digits(share, holds):
    assert sb.verify(_lowered(CLOSED_FORM, 0, share)) is holds


def test_no_digit_may_be_below_what_an_attack_leaks():
    assert not sb.verify(_lowered(sb.RandomizedResponseDpEvent(0.7, 3), 0, 1e-11))


@pytest.mark.parametrize(("share", "status"), [(0, 0), (1e-11, 1)])
def test_the_last_digits_do_not_get_under_a_budget(share, status, tmp_path):
    claim = _lowered(CLOSED_FORM, 0, share)
    claim.save(tmp_path / "c.json")
    arguments = ["check", str(tmp_path / "c.json"), "--budget", repr(claim.epsilon)]
    done = subprocess.run([sys.executable, "-m", "shufflebound", *arguments], check=False)
    assert done.returncode == status


def test_the_upper_bound_cannot_be_claimed_as_the_lower():
    fresh = sb.Accountant().certify(sb.GaussianDpEvent(3.0), 1e-6)
    assert not sb.verify(dataclasses.replace(fresh, epsilon_lower=fresh.epsilon))


def test_an_inflated_step_does_not_excuse_an_edited_gain():
    fresh = sb.Accountant().certify([sb.GaussianDpEvent(3.0), sb.LaplaceDpEvent(50.0)], 1e-6)
    edits = {"per_step_epsilon": (99.0, 99.0), "leave_one_out_gain": (0.0, 1.0), "dominant_step": 1}
    assert not sb.verify(dataclasses.replace(fresh, **edits))
