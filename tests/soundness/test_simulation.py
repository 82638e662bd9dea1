"""Runs real mechanisms on the certificate's pair of datasets, and attacks the outputs.

Any test shows ``delta >= P(test) - e^epsilon Q(test)``. The likelihood ratio only chooses the
test: both chances are frequencies among simulated outputs.
"""

import dataclasses
import itertools
import math

import numpy as np
import pytest
from scipy.special import expit

import shufflebound as sb
from support import witnesses

TRIALS = 200_000
STANDARD_ERRORS = 4.5


@dataclasses.dataclass
class Bits:
    """Each bit of a vector is flipped on its own. The sums and the number of senders are seen."""

    eps0: float
    rate: float
    bits: tuple[int, ...]

    def send(self, rng):
        flips = rng.random((len(self.bits), TRIALS)) < expit(-self.eps0)
        report = np.vstack([flips ^ np.array(self.bits, bool)[:, None], np.ones(TRIALS, bool)])
        return report & (rng.random(TRIALS) < self.rate)

    def reports(self):
        for sent in itertools.product((0, 1), repeat=len(self.bits)):
            signs = np.where(np.equal(sent, self.bits), 1, -1)
            yield (*sent, 1), expit(signs * self.eps0).prod()


@dataclasses.dataclass
class Answer:
    """The true value, or by chance a uniform one. Shuffling leaves each value's count."""

    eps0: float
    rate: float
    value: int
    k: int

    def send(self, rng):
        uniform = rng.random(TRIALS) < self.k / (math.expm1(self.eps0) + self.k)
        answer = np.where(uniform, rng.integers(self.k, size=TRIALS), self.value)
        return (answer == np.arange(self.k)[:, None]) & (rng.random(TRIALS) < self.rate)

    def reports(self):
        weights = np.exp(self.eps0 * (np.arange(self.k) == self.value))
        return zip(map(tuple, np.eye(self.k, dtype=int)), weights / weights.sum(), strict=True)


def log_law(users):
    axes = tuple(range(len(next(iter(users[0].reports()))[0])))
    law = np.zeros([len(users) + 1 for _ in axes])
    law.flat[0] = 1
    for user in users:
        sent = sum(chance * np.roll(law, report, axes) for report, chance in user.reports())
        law = user.rate * sent + (1 - user.rate) * law
    return np.log(np.maximum(law, 1e-300))


def round_losses(rng, targets, others):
    """The loss of each simulated release, under each of the two datasets."""
    datasets = [[target, *others] for target in targets]
    loss = log_law(datasets[0]) - log_law(datasets[1])
    return np.array([loss[tuple(sum(user.send(rng) for user in users))] for users in datasets])


def binary_world(witness, tiers):
    """``tiers`` maps ``eps0`` to a count and a rate."""
    eps0, value, ones = witnesses.bits(witness)
    others = [
        Bits(tier, rate, (int(user < ones.get(tier, 0)),))
        for tier, (count, rate) in tiers.items()
        for user in range(count - (tier == eps0))
    ]
    return [Bits(eps0, tiers[eps0][1], (own,)) for own in (value, 1 - value)], others


def gaussian_losses(rng, rate, noise, other):
    """The record is 1 in the first dataset and ``other`` in the second."""
    records = np.array([[1.0], [other]])
    sums = records * (rng.random((2, TRIALS)) < rate) + noise * rng.standard_normal((2, TRIALS))
    lifts = [np.log1p(rate * np.expm1(x * (sums - x / 2) / noise**2)) for x in (1.0, other)]
    return lifts[0] - lifts[1]


def attack(losses, epsilon):
    """The delta that the test shows in the better order, and its sampling error."""
    factor, results = math.exp(epsilon), []
    for under_both in (losses, -losses[::-1]):
        p, q = (under_both > epsilon).mean(axis=1)
        error = math.sqrt((p * (1 - p) + factor**2 * q * (1 - q)) / TRIALS)
        results.append((p - factor * q, STANDARD_ERRORS * error))
    return max(results)


def check(certificate, losses):
    delta = certificate.delta
    assert certificate.epsilon_lower > 0.1
    leaked, error = attack(losses, certificate.epsilon_lower)
    assert error < 0.2 * delta, "too few trials to tell"
    assert leaked + error >= delta
    leaked, error = attack(losses, certificate.epsilon)
    assert leaked - error <= delta


@pytest.fixture
def rng():
    return np.random.default_rng(20)


@pytest.mark.parametrize(
    ("tiers", "rounds", "delta"),
    [
        ({2.0: (30, 1.0)}, 1, 0.05),
        ({0.7: (3, 1.0)}, 1, 0.05),
        ({2.5: (25, 0.5)}, 1, 0.05),
        ({1.0: (12, 1.0)}, 5, 0.05),
        ({1.5: (10, 0.4)}, 4, 0.1),
        ({1.0: (5, 1.0), 2.0: (8, 1.0)}, 2, 0.1),
        ({1.0: (6, 0.8), 2.5: (6, 0.4)}, 2, 0.05),
    ],
)
def test_shuffled_bits(rng, tiers, rounds, delta):
    counts, rates = zip(*tiers.values(), strict=True)
    event = sb.heterogeneous_round(list(tiers), rates, counts)
    certificate = sb.Accountant().certify([event] * rounds, delta)
    worlds = [binary_world(witness, tiers) for witness in witnesses.first_rounds(certificate)]
    check(certificate, sum(round_losses(rng, *world) for world in worlds))


@pytest.mark.parametrize(
    ("n", "eps0", "k", "rate", "rounds"),
    [(15, 2.0, 4, 1.0, 1), (20, 2.5, 3, 0.5, 1), (10, 1.5, 3, 1.0, 3)],
)
def test_shuffled_answers(rng, n, eps0, k, rate, rounds):
    certificate = sb.Accountant().certify([sb.k_ary_round(n, eps0, k, rate)] * rounds, 0.08)
    losses = 0
    for witness in witnesses.first_rounds(certificate):
        named, values = witnesses.inputs(witness), ["one value", "a second value", "a third value"]
        first, second, rest = (Answer(eps0, rate, values.index(name), k) for name in named)
        losses += round_losses(rng, [first, second], [rest] * (n - 1))
    check(certificate, losses)


@pytest.mark.parametrize(("n", "eps0", "rounds"), [(25, 2.0, 1), (12, 1.0, 3)])
def test_summed_one_hot_vectors(rng, n, eps0, rounds):
    """The witness is for one of the two buckets that change. The other holds its mirror image."""

    def one_hot(users):
        return [Bits(eps0, 1.0, (*user.bits, 1 - user.bits[0])) for user in users]

    certificate = sb.Accountant().certify([sb.summed_one_hot_round(n, eps0)] * rounds, 0.1)
    worlds = [
        binary_world(witness, {eps0: (n, 1.0)}) for witness in witnesses.first_rounds(certificate)
    ]
    check(certificate, sum(round_losses(rng, *map(one_hot, world)) for world in worlds))


def test_sampled_one_hot_vectors(rng):
    certificate = sb.Accountant().certify(sb.summed_one_hot_round(15, 2.0, 0.5), 0.05)
    assert witnesses.first_rounds(certificate)[0].others_hold == "ones in further buckets"
    targets = [Bits(2.0, 0.5, bits) for bits in ((1, 0, 0), (0, 1, 0))]
    check(certificate, round_losses(rng, targets, [Bits(2.0, 0.5, (0, 0, 1))] * 14))


@pytest.mark.slow
@pytest.mark.parametrize(("relation", "other"), [("add-or-remove-one", 0.0), ("replace-one", -1.0)])
@pytest.mark.parametrize(("rate", "noise", "steps"), [(0.4, 0.7, 1), (0.1, 1.0, 30)])
def test_sampled_gaussian(rng, relation, other, rate, noise, steps):
    step = sb.PoissonSampledDpEvent(rate, sb.GaussianDpEvent(noise))
    certificate = sb.Accountant(relation).certify(sb.SelfComposedDpEvent(step, steps), 0.05)
    check(certificate, sum(gaussian_losses(rng, rate, noise, other) for _ in range(steps)))


def test_a_round_and_a_sampled_gaussian(rng):
    steps = [sb.homogeneous_round(20, 1.5), sb.PoissonSampledDpEvent(0.3, sb.GaussianDpEvent(1.0))]
    certificate = sb.Accountant().certify(steps, 0.05)
    world = binary_world(witnesses.first_rounds(certificate)[0], {1.5: (20, 1.0)})
    check(certificate, round_losses(rng, *world) + gaussian_losses(rng, 0.3, 1.0, -1.0))
