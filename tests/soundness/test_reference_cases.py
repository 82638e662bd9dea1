"""Known figures. A floor is what a real pair of datasets leaks, computed independently."""

import numpy as np
import pytest

from shufflebound import Accountant, SelfComposedDpEvent, heterogeneous_round, homogeneous_round

EXAMPLE = [
    homogeneous_round(40, 1.2, sample_rate=0.3),
    heterogeneous_round([0.5] * 7 + [2.8] + [0.6] * 32),
    homogeneous_round(40, 0.8, sample_rate=0.5),
]

# Each case is (transcript, delta, floor, the share by which epsilon may exceed the floor).
CORE = [
    (EXAMPLE, 1e-5, 1.51317796, 0.005),
    (heterogeneous_round([0.3, 0.9, 1.4, 2.0, 0.5, 0.7], sample_rate=1.0), 0.01, 1.9130017, 0.001),
    (
        heterogeneous_round([0.3, 0.9, 1.4, 2.0, 0.5, 0.7], sample_rate=0.4),
        0.001,
        1.26572967,
        0.001,
    ),
    (
        heterogeneous_round([1.0, 2.0, 0.5, 3.0, 1.5], sample_rate=[0.9, 0.2, 1.0, 0.05, 0.5]),
        0.01,
        1.51335779,
        0.001,
    ),
    (heterogeneous_round([1.0, 1.0, 1.0, 40.0], sample_rate=1.0), 1e-06, 39.9999934, 0.001),
    (heterogeneous_round([0.5, 2.8, 0.6], counts=[7, 1, 32]), 1e-05, 1.41774511, 0.001),
    (heterogeneous_round([0.4, 1.5], counts=[60, 40]), 0.0001, 0.439906649, 0.001),
    (homogeneous_round(40, 1.2, sample_rate=0.3), 1e-05, 0.371924846, 0.005),
    (homogeneous_round(150, 2.0, sample_rate=0.5), 1e-06, 0.571945834, 0.005),
    (homogeneous_round(50, 1.0, sample_rate=0.1), 1e-06, 0.206432153, 0.005),
    (homogeneous_round(1, 2.0), 0.1, 1.87948784, 0.001),
    (homogeneous_round(5, 40.0), 1e-06, 39.999995, 0.001),
    (homogeneous_round(100, 4.0), 1e-05, 3.99993819, 0.001),
    (homogeneous_round(1000, 2.0), 1e-06, 0.323323513, 0.002),
    (homogeneous_round(300, 1.0), 1e-18, 0.583824892, 0.002),
    (homogeneous_round(300, 1.0), 1e-25, 0.724458064, 0.002),
    (homogeneous_round(10000, 4.0), 1e-06, 0.314643084, 0.005),
    (homogeneous_round(100000, 4.0), 1e-06, 0.0847161679, 0.005),
    (homogeneous_round(100000, 8.0), 1e-09, 1.58609974, 0.005),
    (homogeneous_round(1000000, 1.0), 1e-08, 0.00410538552, 0.005),
    (homogeneous_round(100000000, 5.0), 1e-10, 0.00596418058, 0.005),
    (SelfComposedDpEvent(homogeneous_round(300, 1.0), 1000), 1e-06, 10.4104551, 0.02),
    (SelfComposedDpEvent(homogeneous_round(300, 1.0), 100), 1e-15, 4.8432472, 0.01),
    (SelfComposedDpEvent(homogeneous_round(100000, 4.0), 365), 1e-06, 1.95485324, 0.01),
    (SelfComposedDpEvent(homogeneous_round(100000, 4.0), 10000), 1e-12, 18.3259791, 0.012),
    (SelfComposedDpEvent(homogeneous_round(1000000, 1.0), 365), 1e-08, 0.0910989067, 0.005),
]
SCALE = [
    (heterogeneous_round(np.linspace(0.5, 3.0, 100)), 1e-06, 1.57001859, 0.05),
    (heterogeneous_round(np.linspace(0.5, 3.0, 300)), 1e-06, 0.689492365, 0.135),
    (heterogeneous_round(np.linspace(0.5, 3.0, 1000)), 1e-06, 0.332055392, 0.07),
    (heterogeneous_round(np.linspace(0.5, 3.0, 10000)), 1e-06, 0.0916897569, 0.02),
    (heterogeneous_round(np.linspace(0.05, 1.0, 10000)), 1e-06, 0.0325472085, 0.025),
    (heterogeneous_round(np.linspace(0.5, 3.0, 100000)), 1e-06, 0.0261825713, 0.01),
    (heterogeneous_round(np.linspace(0.5, 3.0, 1000000)), 1e-08, 0.0103098653, 0.005),
    (
        SelfComposedDpEvent(heterogeneous_round(np.linspace(0.5, 3.0, 10000)), 365),
        1e-06,
        2.13809265,
        0.012,
    ),
    (
        heterogeneous_round([1.0, 4.0, 8.0], counts=[10000, 60000, 30000]),
        1e-06,
        0.0648523043,
        0.015,
    ),
    (heterogeneous_round([4.0, 6.0, 8.0], counts=[3000, 3000, 4000]), 1e-06, 0.63864368, 0.015),
    (homogeneous_round(1000, 2.0, sample_rate=0.1), 1e-06, 0.0919810853, 0.03),
    (homogeneous_round(10000, 2.0, sample_rate=0.1), 1e-06, 0.0251638472, 0.02),
    (homogeneous_round(100000, 4.0, sample_rate=0.1), 1e-06, 0.0244868339, 0.02),
    (homogeneous_round(1000000, 4.0, sample_rate=0.01), 1e-06, 0.0019643612, 0.02),
    (
        SelfComposedDpEvent(homogeneous_round(100000, 3.0, sample_rate=0.01), 1000),
        1e-05,
        0.134621021,
        0.035,
    ),
    (
        heterogeneous_round([1.0, 2.0, 3.0], counts=[50000, 30000, 20000], sample_rate=0.1),
        1e-06,
        0.00707318596,
        0.11,
    ),
    (
        heterogeneous_round([2.0, 4.0], counts=[500000, 500000], sample_rate=0.05),
        1e-06,
        0.00229384493,
        0.075,
    ),
]


@pytest.mark.slow
@pytest.mark.parametrize(("transcript", "delta", "floor", "within"), CORE + SCALE)
def test_epsilon_is_just_above_the_floor(transcript, delta, floor, within):
    certificate = Accountant().certify(transcript, delta)
    assert floor <= certificate.epsilon <= floor * (1 + within)
    assert floor * (1 - within) <= certificate.epsilon_lower <= certificate.epsilon


def test_the_example_names_its_dominant_step():
    certificate = Accountant().certify(EXAMPLE, delta=1e-5)
    assert certificate.epsilon == pytest.approx(1.515, abs=2e-3)
    assert certificate.dominant_step == 1
    assert certificate.per_step_epsilon[1] == pytest.approx(1.418, abs=2e-3)
    assert certificate.leave_one_out_gain[1] == pytest.approx(1.007, abs=2e-3)
    assert "step 1 dominates" in certificate.summary()


def test_survival_envelope_of_one_round():
    accountant = Accountant(envelope="survival", grid_size=1e-3)
    assert accountant.epsilon(EXAMPLE[0], 1e-5) == pytest.approx(0.3725, abs=1e-4)


def test_survival_envelope_drifts_under_composition():
    rounds = SelfComposedDpEvent(homogeneous_round(300, 1.0), 1000)
    accountant = Accountant(envelope="survival", grid_size=1e-3)
    assert accountant.epsilon(rounds, 1e-6) == pytest.approx(15.75, abs=1e-2)
    default = Accountant().certify(rounds, 1e-6)
    assert 10.4 < default.epsilon_lower <= default.epsilon < 10.47
