"""Whatever decides the answer is said in the certificate and in the report."""

import dataclasses
import html

import pytest

import shufflebound as sb

ACCOUNTANT = sb.Accountant()
GAUSSIAN, ROUND = sb.GaussianDpEvent(5.0), sb.homogeneous_round(100, 1.0)
REPLACE, ADD, SPECIAL = "replace-one", "add-or-remove-one", "replace-special"


def texts(certificate, folder):
    sb.write_report(certificate, folder / "report.html")
    return certificate.summary(), html.unescape((folder / "report.html").read_text())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("relation", "event", "words"),
    [
        (REPLACE, sb.SelfComposedDpEvent(ROUND, 3), "every run draws fresh noise"),
        (REPLACE, sb.SelfComposedDpEvent(GAUSSIAN, 3), "every run draws fresh noise"),
        (REPLACE, sb.homogeneous_round(100, f=0.5), "clients remember their noise"),
        (REPLACE, sb.PoissonSampledDpEvent(0.5, ROUND), "a fresh sample"),
        (REPLACE, sb.SampledWithReplacementDpEvent(9, 2, GAUSSIAN), "a fresh sample"),
        (ADD, sb.TruncatedSubsampledGaussianDpEvent(50, 0.1, 9, 2.0), "a fresh sample"),
        (REPLACE, sb.rappor_round(20, 1.0), "every input is one-hot"),
        (REPLACE, GAUSSIAN, "2-norm, and the sensitivity used is twice that bound"),
        (ADD, sb.LaplaceDpEvent(2.0), "1-norm, and the sensitivity used is that bound"),
        (REPLACE, sb.DiscreteLaplaceDpEvent(0.1, 3), "1-norm is at most 3"),
        (REPLACE, sb.DiscreteGaussianDpEvent(9.0, 2), "is 2 in 2-norm, which must already allow"),
        (SPECIAL, sb.SingleEpochTreeAggregationDpEvent(5.0, 8), "restarts on each repeat"),
        (ADD, sb.ParallelComposedDpEvent([GAUSSIAN, GAUSSIAN]), "stays in it under both"),
        (ADD, sb.EpsilonDeltaDpEvent(1.0, 1e-7), "p to 1e-07 of delta is a chance that a given"),
        (ADD, sb.PoissonSampledDpEvent(1e-7, sb.NonPrivateDpEvent()), "is exposed outright"),
        (REPLACE, sb.homogeneous_round(9, float("inf"), 1e-7), "user is exposed outright"),
        (REPLACE, sb.channel_round(9, [[1, 0], [1 - 1e-7, 1e-7]]), "user is exposed outright"),
        (ADD, sb.EpsilonDeltaDpEvent(1.0, 1e-3), "may be as much as 0.001, above delta"),
        (ADD, sb.ZCDpEvent(0.1), "o attack is defined for these steps"),
        (ADD, [GAUSSIAN, sb.ZCDpEvent(0.1)], "no attack is defined for all or part of step 1"),
    ],
)
def test_the_summary_and_the_report_say(relation, event, words, tmp_path):
    for text in texts(sb.Accountant(relation).certify(event, 1e-6), tmp_path):
        assert words in text


def test_no_assumption_is_cut_from_a_long_step():
    rounds = [sb.homogeneous_round(100 + day, 1.0) for day in range(12)]
    step = sb.ComposedDpEvent([*rounds, sb.LaplaceDpEvent(9.0)])
    assert "Laplace" in ACCOUNTANT.certify(step, 1e-6).assumptions[0]


def test_the_report_lists_the_assumptions_of_the_least_step(tmp_path):
    steps = [*(sb.GaussianDpEvent(50.0 + step) for step in range(201)), sb.LaplaceDpEvent(1e6)]
    assert "Laplace noise is scaled" in texts(ACCOUNTANT.certify(steps, 1e-6), tmp_path)[1]


def test_central_events_speak_of_records():
    summary = ACCOUNTANT.certify(sb.PoissonSampledDpEvent(0.1, GAUSSIAN), 1e-6).summary()
    assert "for every record" in summary
    assert "user" not in summary
    assert "one record each" in ACCOUNTANT.certify([ROUND, GAUSSIAN], 1e-6).headline()[0]


@pytest.mark.parametrize("event", [sb.ZCDpEvent(0.1), [], sb.homogeneous_round(9, 1e-9)], ids=repr)
def test_a_lower_bound_of_0_is_not_called_a_leak(event, tmp_path):
    certificate = ACCOUNTANT.certify(event, 1e-6)
    assert str(certificate.epsilon_lower) == "0.0"
    for text in texts(certificate, tmp_path):
        assert "leaks 0" not in text
        assert "0 ≤ ε" not in text


def test_nobody_is_said_to_be_exposed_by_noise_that_covers_every_output():
    certificate = ACCOUNTANT.certify([ROUND, GAUSSIAN], 1e-6)
    assert certificate.exposure_chance == 0
    assert "exposed" not in certificate.summary()


@pytest.mark.parametrize("claimed", [0.0, None])
def test_a_certificate_that_hides_the_exposure_does_not_verify(claimed):
    certificate = ACCOUNTANT.certify(sb.EpsilonDeltaDpEvent(1.0, 1e-7), 1e-6)
    assert sb.verify(certificate)
    assert not sb.verify(dataclasses.replace(certificate, exposure_chance=claimed))
