"""Certificates that release 0.1.0 wrote verify, and do not once a witness is edited."""

import dataclasses
import json
from pathlib import Path

import pytest

import shufflebound as sb
from shufflebound import version_1

WRITTEN = json.loads(Path(__file__).with_name("version_1_certificates.json").read_text())
NOBODY = "every other user holds 0"
HOLDERS = "the others hold 0, except for these, who hold 1:"
SHOWN = ", and the output shows whether the record was sampled"


@pytest.fixture
def written(name, tmp_path):
    (tmp_path / "c.json").write_text(json.dumps(WRITTEN[name]))
    return sb.Certificate.load(tmp_path / "c.json")


@pytest.mark.parametrize("name", WRITTEN)
def test_a_right_file_verifies(written):
    assert sb.verify(written)


@pytest.mark.parametrize("name", WRITTEN)
@pytest.mark.parametrize("gain", [1, 1.01])
def test_a_right_file_outlives_todays_attack(written, gain):
    fresh = sb.Accountant(**vars(written.settings)).certify(written.steps, written.delta)
    later = dataclasses.replace(
        fresh,
        epsilon_lower=gain * fresh.epsilon_lower,
        witnesses=("a new attack",) * len(fresh.steps),
    )
    assert version_1.sentences_agree(written, later)


@pytest.mark.parametrize(
    ("name", "step", "old", "new"),
    [
        ("holders", 0, NOBODY, f"{HOLDERS} 4 with eps0 = 1"),
        ("holders", 0, NOBODY, f"{HOLDERS} 8 with eps0 = 1"),
        ("holders", 0, "and 1 in", "and 0 in"),
        ("tiers", 0, "rate 0.2", "rate 0.5"),
        ("tiers", 0, "0.5 and rate 0.2", "2 and rate 0.5"),
        ("large-binary", 0, "4 with", "9 with"),
        ("ldp", 0, NOBODY, f"{HOLDERS} 20000 with eps0 = 3"),
        ("small-k-ary", 0, "a third value", "a second value"),
        ("large-k-ary", 0, "a third value", "one value"),
        ("large-k-ary", 0, "value", "bucket"),
        ("rappor", 0, "all zeros", "a second bucket"),
        ("channel", 0, "input 1", "input 3"),
        ("sampled-sum", 0, "4 bits", "2 bits"),
        ("drawn", 0, "eps0 = 2", "eps0 = 2 and rate 0.2"),
        ("central", 0, "one coordinate", "the noisy sum"),
        ("central", 0, ". the record moves the noisy sum as far as it may", ""),
        ("central", 1, SHOWN, ""),
        ("central", 2, "may", f"may{SHOWN}"),
        ("silent-sample", 0, "the noisy sum", "one coordinate"),
        ("silent-round", 0, "eps0 = 1", "eps0 = 2"),
    ],
)
def test_an_edited_witness_does_not_verify(written, step, old, new):
    witnesses = list(written.witnesses)
    assert old in witnesses[step]
    witnesses[step] = witnesses[step].replace(old, new)
    assert not sb.verify(dataclasses.replace(written, witnesses=tuple(witnesses)))
