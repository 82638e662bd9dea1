"""RAPPOR's ``f`` is noise that clients draw once, so it cannot be composed as if it were fresh."""

import functools
import math
import pickle

import pytest

import shufflebound as sb

ACCOUNTANT = sb.Accountant()
BUILDERS = {
    "equal": functools.partial(sb.homogeneous_round, 1000, f=0.5),
    "different": functools.partial(sb.heterogeneous_round, f=[0.5, 0.25], counts=[500, 500]),
    "one-hot": functools.partial(sb.summed_one_hot_round, 1000, f=0.5),
    "k-hot": functools.partial(sb.summed_k_hot_round, 1000, k=2, f=0.5),
    "rappor": functools.partial(sb.rappor_round, 1000, f=0.5),
}
REPEATS = {
    "repeated": lambda event: sb.SelfComposedDpEvent(event, 2),
    "listed twice": lambda event: [event, sb.GaussianDpEvent(9.0), event],
    "composed": lambda event: sb.ComposedDpEvent([event, event]),
    "with one user less": lambda event: [event, event.replace(n=999)],
    "sampled": lambda event: [event, sb.PoissonSampledDpEvent(0.1, event)],
    "in a part": lambda event: [sb.ParallelComposedDpEvent([event, sb.NoOpDpEvent()]), event],
    "selected": lambda event: sb.RepeatAndSelectDpEvent(event, 3.0, 1.0),
}
each_round = pytest.mark.parametrize("build", BUILDERS.values(), ids=BUILDERS)


def refused():
    return pytest.raises(sb.UnsupportedEventError, match=r"remember.*fresh_noise=True")


@each_round
@pytest.mark.parametrize("repeat", REPEATS.values(), ids=REPEATS)
def test_a_second_run_needs_fresh_noise(build, repeat):
    with refused():
        ACCOUNTANT.epsilon(repeat(build()), 1e-6)
    assert ACCOUNTANT.supports(repeat(build(fresh_noise=True)))


@each_round
def test_one_run_costs_the_same(build):
    once = sb.ParallelComposedDpEvent([build(), sb.SelfComposedDpEvent(build(), 1)])
    transcript = [once, sb.SelfComposedDpEvent(build(), 0)]
    expected = ACCOUNTANT.epsilon(build(fresh_noise=True), 1e-6)
    assert ACCOUNTANT.epsilon(transcript, 1e-6) == pytest.approx(expected, rel=5e-3)


def test_rounds_with_other_noise_may_follow():
    others = [sb.homogeneous_round(1000, f=0.25), sb.homogeneous_round(1000, math.log(3))]
    assert ACCOUNTANT.supports([BUILDERS["equal"](), BUILDERS["rappor"](), *others])


@pytest.mark.slow
@each_round
def test_planning_does_not_repeat_it(build):
    budget = sb.Budget(10, 1e-6)
    for job in (
        lambda: budget.spend(build()),
        lambda: budget.releases_left(sb.PoissonSampledDpEvent(0.5, build())),
        lambda: ACCOUNTANT.most_releases(build(), 5.0, 1e-6),
        lambda: ACCOUNTANT.sweep(build(), 1e-6, eps0=2.0, repeats=[1, 2]),
    ):
        with refused():
            job()
    assert budget.spends == ()
    budget.spend(build(fresh_noise=True))
    assert budget.remaining < 1


@each_round
def test_every_copy_remembers(build, tmp_path):
    ACCOUNTANT.certify(build(), 1e-6).save(tmp_path / "certificate.json")
    for copy in (
        pickle.loads(pickle.dumps(build())),
        sb.DpEvent.from_named_tuple(build().to_named_tuple()),
        sb.Certificate.load(tmp_path / "certificate.json").steps[0],
        build().replace(n=5000, eps0=1.0),
    ):
        with refused():
            ACCOUNTANT.check([copy, copy])


def test_any_noise_can_be_declared_as_remembered():
    with refused():
        ACCOUNTANT.check([sb.k_ary_round(1000, 2.0, 5, fresh_noise=False)] * 2)


def test_a_pipeline_loads_and_says_what_to_add(tmp_path):
    step = 'type = "rappor_round"\nn = 99\nf = 0.5\nrepeats = 2\n'
    text = "version = 1\ndelta = 1e-6\n[[steps]]\n" + step
    (tmp_path / "old.toml").write_text(text)
    (tmp_path / "new.toml").write_text(text + "fresh_noise = true\n")
    pipeline = sb.Pipeline.load(tmp_path / "old.toml")
    with refused():
        pipeline.certify()
    assert sb.Pipeline.load(tmp_path / "new.toml").certify().epsilon < math.inf


@pytest.mark.parametrize(
    "rounds",
    [
        (sb.rappor_round(999, f=0.5), sb.summed_one_hot_round(999, f=0.5)),
        (sb.summed_k_hot_round(999, f=0.5, k=2), sb.summed_one_hot_round(999, f=0.5)),
        (sb.homogeneous_round(999, f=0.5), sb.homogeneous_round(999, 1.10, fresh_noise=False)),
        (sb.homogeneous_round(999, f=0.5), sb.ldp_round(999, 2.0, fresh_noise=False)),
        (
            sb.channel_round(999, [[0.75, 0.25], [0.25, 0.75]], fresh_noise=False),
            sb.homogeneous_round(999, f=0.5),
        ),
        (
            sb.homogeneous_round(999, f=0.5),
            sb.k_ary_round(999, k=2, noise_parameter=0.5, fresh_noise=False),
        ),
    ],
)
def test_one_report_written_in_two_ways_is_still_one(rounds):
    with refused():
        ACCOUNTANT.check(rounds)
