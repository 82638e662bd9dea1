"""Certificates against real pairs of datasets, in ball arithmetic and with no tolerance.

A profile maps an epsilon to a ball around each order's delta. A comparison of balls is true only
if it holds for every point in them, so a ball that is too wide fails the test.
"""

import collections
import dataclasses
import itertools
import math
import random
from collections.abc import Callable

import pytest
from flint import arb, arb_poly, ctx

import shufflebound as sb
from support import witnesses

REPLACE, ADD, SPECIAL = "replace-one", "add-or-remove-one", "replace-special"
DELTAS = (1e-2, 1e-6, 1e-9, 1e-12, 1e-16, 1e-20, 1e-30, 1e-30, 1e-50, 1e-100)


def positive(x):
    return arb(0) if x < 0 else (x + abs(x)) / 2


def between(low, high):
    return arb(low).union(arb(high))


def expit(x):
    return 1 / (1 + (-arb(x)).exp())


def tail(x):
    return (x / arb(2).sqrt()).erfc() / 2


def listed(pair):
    """``pair`` holds ``(P, Q)`` for some outcomes. The mass of the rest could all count."""

    def one_order(cells, factor):
        total = sum(positive(p - factor * q) for p, q in cells)
        return total + between(0, 1 - sum(p for p, _ in cells))

    return lambda epsilon: [one_order(cells, epsilon.exp()) for cells in (pair, swapped(pair))]


def swapped(pair):
    return [(q, p) for p, q in pair]


def product(*pairs):
    return [tuple(map(math.prod, zip(*row, strict=True))) for row in itertools.product(*pairs)]


def power(pair, count):
    """Runs of one pair. Only how often each outcome occurs matters."""
    (p, q), *rest = pair
    if not rest or not count:
        return [(p**count, q**count)]
    cells = []
    for own in range(count + 1):
        ways = math.comb(count, own)
        cells += product([(ways * p**own, ways * q**own)], power(rest, count - own))
    return cells


def diluted(pair, share):
    return [((1 - share) * q + share * p, q) for p, q in pair]


def response(epsilon):
    return [(expit(epsilon), expit(-epsilon)), (expit(-epsilon), expit(epsilon))]


def gaussian(shift):
    def profile(epsilon):
        centre = epsilon / shift
        return [tail(centre - shift / 2) - epsilon.exp() * tail(centre + shift / 2)] * 2

    return profile


def laplace(shift):
    def profile(epsilon):
        if epsilon < -shift:
            return [-epsilon.expm1()] * 2
        return [positive(-((epsilon - shift) / 2).expm1())] * 2

    return profile


def followed_by(pair, profile):
    """Every outcome of ``pair`` must be listed, and possible under both datasets."""
    return lambda epsilon: [
        sum(p * profile(epsilon - (p / q).log())[order] for p, q in cells)
        for order, cells in enumerate((pair, swapped(pair)))
    ]


def mixtures(up, down):
    """Unit noise around ``+shift`` against ``-shift``. Each side lists ``(chance, shift)``."""

    def lift(side, x):
        return sum(chance * (shift * (x - arb(shift) / 2)).exp() for chance, shift in side)

    def above(side, x, sign):
        return sum(chance * tail(x - sign * shift) for chance, shift in side)

    def one_order(first, second, factor):
        # The loss rises with the output. Past `far` there is less mass than `stray`.
        far, stray = 50 + max(float(shift) for _, shift in first + second), tail(arb(49))
        low, high = arb(-far), arb(far)
        for _ in range(100):
            # Off centre, so as not to land on a symmetric pair's exact threshold.
            middle = (low + 0.49 * (high - low)).mid()
            gap = lift(first, middle) - factor * lift(second, -middle)
            low, high = (middle if gap < 0 else low), (middle if gap > 0 else high)
        doubt = above(first, low, 1) - above(first, high, 1) + stray
        best = above(first, high, 1) - factor * above(second, high, -1)
        return between(best, positive(best) + doubt)

    return lambda epsilon: [one_order(*sides, epsilon.exp()) for sides in ((up, down), (down, up))]


def binomial_at(n, p, k):
    ways = arb(n + 1).lgamma() - arb(k + 1).lgamma() - arb(n - k + 1).lgamma()
    return (ways + k * p.log() + (n - k) * (1 - p).log()).exp()


def binomial(n, p, delta):
    """The chances of consecutive counts, which miss far less than ``delta``."""
    level, mean = 80 - math.log(delta), n * float(p)
    reach = level / 1.5 + math.sqrt(2 * level * mean)
    first, odds = max(0, int(mean - reach)), p / (1 - p)
    chances = [binomial_at(n, p, first)]
    for k in range(first, min(n, int(mean + reach))):
        chances.append(chances[-1] * odds * (n - k) / (k + 1))
    return chances


def binomial_tail(n, p, k):
    """``Pr(K >= k)``. The ratios fall, so a geometric series bounds what is not summed."""
    if k > n:
        return arb(0)
    if k < n * float(p):
        return 1 - binomial_tail(n, 1 - p, n - k + 1)
    term, total, odds = binomial_at(n, p, k), arb(0), p / (1 - p)
    negligible = term * 1e-13
    while term > negligible:
        total += term
        term, k = term * odds * (n - k) / (k + 1), k + 1
    return total + between(0, term / (1 - odds * (n - k) / (k + 1)))


def long_run(pair, count):
    """Runs of a pair with two outcomes, of which the first has the positive loss."""

    def one_order(p, q, epsilon):
        rise, fall = (p / q).log(), ((1 - p) / (1 - q)).log()
        edge = (epsilon - count * fall) / (rise - fall)
        # At the loss of an outcome, the ball cannot tell which of two thresholds is the best.
        thresholds = {int(end.floor().unique_fmpz()) + 1 for end in (edge.lower(), edge.upper())}
        tests = [
            binomial_tail(count, p, least) - epsilon.exp() * binomial_tail(count, q, least)
            for least in thresholds
        ]
        return between(tests[0], tests[-1])

    return lambda epsilon: [one_order(*pair[0], epsilon), one_order(*pair[1][::-1], epsilon)]


def added(law, report):
    total = collections.defaultdict(int)
    for (seen, chance), (sent, own) in itertools.product(law.items(), report.items()):
        total[seen + sent] += chance * own
    return total


def totals(target, others):
    """The pair for a sum of reports. A report maps a vector, as base-64 digits, to its chance."""
    noise = {0: arb(1)}
    for report in others:
        noise = added(noise, report)
    first, second = (added(noise, report) for report in target)
    return [(first[seen], second[seen]) for seen in first.keys() | second.keys()]


def sampled(report, rate):
    kept = {sent: chance * rate for sent, chance in report.items()}
    return kept | ({0: 1 - arb(rate)} if rate < 1 else {})


def message(row, rate=1.0):
    return sampled({64**output: chance for output, chance in enumerate(row)}, rate)


def bit(value, eps0, rate=1.0):
    return message(response(eps0)[value], rate)


def binary_pair(witness, counts, rates=None):
    eps0, value, ones = witnesses.bits(witness)
    rates = rates or dict.fromkeys(counts, 1.0)
    others = [
        bit(int(user < ones[tier]), tier, rates[tier])
        for tier, count in counts.items()
        for user in range(count - (tier == eps0))
    ]
    return totals([bit(own, eps0, rates[eps0]) for own in (value, 1 - value)], others)


def crowd_pair(witness, counts, delta):
    """The same without sampling, for any number of users."""
    eps0, value, ones = witnesses.bits(witness)
    noise = arb_poly([1])
    for tier, count in counts.items():
        noise *= arb_poly(binomial(count - (tier == eps0) - ones[tier], expit(-tier), delta))
        noise *= arb_poly(binomial(ones[tier], expit(-tier), delta)[::-1])
    # What the windows miss could belong to any count.
    missing = between(0, 1 - noise(1))
    (p, q), padded = response(eps0)[value], [missing + mass for mass in (0, *noise.coeffs(), 0)]
    return [(p * b + q * a, q * b + p * a) for a, b in itertools.pairwise(padded)]


def row_pair(witness, rows, n, rate):
    """``rows`` maps each input's name in the witness to its chances."""
    first, second, rest = (message(rows[x], rate) for x in witnesses.inputs(witness))
    return totals([first, second], [rest] * (n - 1))


def k_ary_rows(eps0, k):
    other = 1 / (arb(eps0).exp() + k - 1)
    return {
        name: [other * (arb(eps0).exp() if y == x else 1) for y in range(3)] + [other * (k - 3)]
        for x, name in enumerate(["one value", "a second value", "a third value"])
    }


def two_counts(n, eps0, k, delta):
    """Only the counts of the target's two values are looked at, which the others do not hold."""
    ratio = arb(eps0).exp()
    other, pair = 1 / (ratio + k - 1), []
    # The means are small enough for both windows to start at 0.
    for a, first in enumerate(binomial(n, other, delta)):
        for b, second in enumerate(
            binomial(n - a, other / (1 - other), delta / float(first))
            if first > delta * 1e-12
            else []
        ):
            base, rest = first * second / n, (n - a - b) * (k - 2) * other / (1 - 2 * other)
            pair.append((base * (ratio * a + b + rest), base * (a + ratio * b + rest)))
    return pair


@dataclasses.dataclass
class Case:
    transcript: object
    profile: Callable
    """Takes the certificate's witnesses, and gives a real pair's profile."""
    relation: str = REPLACE
    is_witness: bool = True


KINDS = {}


def kind(count):
    def register(make):
        KINDS[make.__name__] = make, count
        return make

    return register


class Draw(random.Random):
    def scale(self, low, high):
        return float(f"{math.exp(self.uniform(math.log(low), math.log(high))):.4g}")

    def size(self, low, high):
        return round(self.scale(low, high))

    def rate(self):
        return self.choice([1.0, 0.999, self.scale(0.05, 0.9), self.scale(1e-6, 0.1)])

    def relation(self):
        """A relation, and how many times a record's norm it lets a sum move."""
        return self.choice([(REPLACE, 2), (ADD, 1), (SPECIAL, 1)])


@kind(40)
def binary(draw, delta):
    counts = {draw.scale(0.01, 40): draw.randint(1, 9) for _ in range(draw.randint(1, 3))}
    common = draw.choice([draw.rate(), None])
    rates = {tier: common or draw.rate() for tier in counts}
    event = sb.heterogeneous_round(list(counts), list(rates.values()), list(counts.values()))
    return Case(event, lambda witness: listed(binary_pair(witness, counts, rates)))


@kind(45)
def binary_crowd(draw, delta):
    n = draw.size(1e3, 1e9)
    eps0 = round(math.log1p(n / draw.scale(1, 3e4)), 3)
    lost = draw.choice([0, 0, n // 3])
    event = sb.homogeneous_round(n, eps0, **{draw.choice(["colluding", "dropouts"]): lost})
    return Case(event, lambda witness: listed(crowd_pair(witness, {eps0: n - lost}, delta)))


@kind(15)
def binary_tiers(draw, delta):
    sizes = [draw.size(100, 1e7) for _ in range(draw.randint(2, 3))]
    counts = {round(math.log1p(n / draw.scale(1, 300)), 5): n for n in sizes}
    event = sb.heterogeneous_round(list(counts), counts=list(counts.values()))
    return Case(event, lambda witness: listed(crowd_pair(witness, counts, delta)))


@kind(15)
def ldp(draw, delta):
    n, eps0, rate = draw.randint(1, 25), draw.scale(0.01, 10), draw.rate()

    def pair(witness):
        if witness.others_hold.isdigit():
            return binary_pair(witness, {eps0: n}, {eps0: rate})
        return row_pair(witness, k_ary_rows(eps0, 3), n, rate)

    return Case(sb.ldp_round(n, eps0, rate), lambda witness: listed(pair(witness)))


@kind(8)
def ldp_crowd(draw, delta):
    n = draw.size(1e3, 1e9)
    eps0, lost = round(math.log(n / draw.scale(2, 40)), 3), draw.choice([0, n // 3])

    def pair(witness):
        if witness.others_hold.isdigit():
            return crowd_pair(witness, {eps0: n - lost}, delta)
        assert witness.others_hold == "a third value"
        return two_counts(n - lost, eps0, 3, delta)

    event = sb.ldp_round(n, eps0, colluding=lost, adaptive=draw.choice([True, False]))
    return Case(event, lambda witness: listed(pair(witness)))


@kind(25)
def summed(draw, delta):
    """Where the target's bit falls and not rises, the others hold the mirror image."""
    k, (relation, reach) = draw.randint(1, 2), draw.choice([(REPLACE, 2), (SPECIAL, 1)])
    n, eps0 = draw.randint(2, 12 if k * reach > 2 else 50), draw.scale(0.05, 12)
    return Case(
        sb.summed_k_hot_round(n, eps0, k),
        lambda witness: listed(power(binary_pair(witness, {eps0: n}), k * reach)),
        relation,
    )


@kind(10)
def summed_and_sampled(draw, delta):
    n, eps0, rate = draw.randint(2, 12), draw.scale(0.1, 6), draw.scale(0.01, 0.9)

    buckets = ["ones in some buckets", "ones in other buckets", "ones in further buckets"]

    def report(held):
        law = {1: 1}
        for at, bucket in enumerate(buckets, 1):
            law = added(law, dict(zip((0, 64**at), response(eps0)[held == bucket], strict=True)))
        return sampled(law, rate)

    def profile(witness):
        first, second, rest = map(report, witnesses.inputs(witness))
        return listed(totals([first, second], [rest] * (n - 1)))

    return Case(sb.summed_one_hot_round(n, eps0, rate), profile)


@kind(25)
def k_ary(draw, delta):
    n, eps0, k, rate = draw.randint(1, 11), draw.scale(0.05, 25), draw.size(3, 1e6), draw.rate()
    rows = k_ary_rows(eps0, k)
    event = sb.k_ary_round(n, eps0, k, rate)
    return Case(event, lambda witness: listed(row_pair(witness, rows, n, rate)))


@kind(8)
def k_ary_crowd(draw, delta):
    n, k = draw.size(1e4, 1e8), draw.randint(3, 20)
    eps0 = round(math.log(n / draw.scale(5, 60)), 3)
    pair = two_counts(n, eps0, k, delta)
    return Case(sb.k_ary_round(n, eps0, k), lambda _: listed(pair), is_witness=False)


@kind(24)
def unary(draw, delta):
    n, eps0, rate = draw.randint(1, 5), draw.scale(0.05, 20), draw.rate()
    build, bits = draw.choice(
        [
            (sb.rappor_round, response(eps0)),
            (sb.optimised_unary_round, [response(eps0)[0], (arb(0.5), arb(0.5))]),
        ]
    )
    rows = {
        name: [math.prod(bits[at == x][y >> at & 1] for at in range(3)) for y in range(8)]
        for x, name in enumerate(["one bucket", "a second bucket", "a third bucket", "all zeros"])
    }
    rows["a fourth bucket"] = rows["all zeros"]  # In these three bits.
    return Case(
        build(n, eps0, rate),
        lambda witness: listed(row_pair(witness, rows, n, rate)),
        draw.choice([REPLACE, SPECIAL]),
    )


@kind(25)
def matrix(draw, delta):
    n, outputs, rate = draw.randint(1, 10), draw.randint(2, 4), draw.rate()
    least = draw.choice([0.3, 1e-2, 1e-12])
    weights = [[draw.scale(least, 1) for _ in range(outputs)] for _ in range(draw.randint(2, 4))]
    given = [[weight / sum(row) for weight in row] for row in weights]
    rows = {f"input {x}": [y / sum(map(arb, row)) for y in row] for x, row in enumerate(given)}
    event = sb.channel_round(n, given, rate)
    return Case(event, lambda witness: listed(row_pair(witness, rows, n, rate)))


@kind(35)
def gaussians(draw, delta):
    relation, reach = draw.relation()
    counts = [draw.choice([1, 1000, 10**9]) for _ in range(draw.randint(1, 3))]
    runs = [(draw.scale(1e-2, 1e6) * math.sqrt(count), count) for count in counts]
    shift = reach * sum(count / arb(noise) ** 2 for noise, count in runs).sqrt()
    steps = [sb.SelfComposedDpEvent(sb.GaussianDpEvent(noise), count) for noise, count in runs]
    return Case(steps, lambda *_: gaussian(shift), relation)


@kind(20)
def laplace_noise(draw, delta):
    (relation, reach), scale = draw.relation(), draw.scale(1e-3, 1e6)
    if draw.random() < 0.3:
        return Case(sb.PermuteAndFlipDpEvent(scale), lambda _: laplace(arb(scale)), relation)
    return Case(sb.LaplaceDpEvent(scale), lambda _: laplace(reach / arb(scale)), relation)


def discrete_laplace_pair(decay, shift):
    ratio = (-arb(decay)).exp()
    inside = [(1 - ratio) * ratio**x for x in range(1, shift)]
    chances = [chance / (1 + ratio) for chance in (1, *inside, ratio**shift)]
    return list(zip(chances, chances[::-1], strict=True))


@kind(20)
def discrete_laplace(draw, delta):
    (relation, reach), decay, norm = draw.relation(), draw.scale(1e-5, 10), draw.size(1, 600)
    count = draw.randint(1, 12) if norm < 3 else 1
    event = sb.SelfComposedDpEvent(sb.DiscreteLaplaceDpEvent(decay, norm), count)
    pair = discrete_laplace_pair(decay, reach * norm)
    return Case(event, lambda _: listed(power(pair, count) if count > 1 else pair), relation)


@kind(20)
def discrete_gaussian(draw, delta):
    sigma, shift = draw.choice([draw.scale(0.2, 50)] * 4 + [301.0]), draw.randint(1, 5)
    far = int(24 * sigma) + 2 * shift + 2
    weights = [(-((arb(x) / sigma) ** 2) / 2).exp() for x in range(-far, far + 1)]
    total = sum(weights) + between(0, 2 * weights[0] * arb(sigma) ** 2 / far)
    pair = [(p / total, q / total) for p, q in zip(weights, weights[shift:], strict=False)]
    event = sb.DiscreteGaussianDpEvent(sigma, shift, draw.choice([1, 1, None]))
    return Case(event, lambda _: listed(pair))


@kind(15)
def exponential(draw, delta):
    width, count = draw.scale(1e-3, 30), draw.choice([1, 1, 10, 1000])

    def profile(epsilon):
        top = (width + epsilon / count) / 2 if epsilon < width * count else arb(width) / 2
        p = (top - width).expm1() / arb(-width).expm1()
        pair = [(p, p / top.exp()), (1 - p, 1 - p / top.exp())]
        return long_run(pair, count)(epsilon)

    event = sb.SelfComposedDpEvent(sb.ExponentialMechanismDpEvent(width), count)
    return Case(event, lambda _: profile, is_witness=count == 1)


def bucket_pair(noise, k, relation=REPLACE):
    other = arb(noise) / k
    own = 1 - arb(noise) + other
    if relation == SPECIAL:
        return [(own, 1 / arb(k)), (1 - own, 1 - 1 / arb(k))]
    return [(own, other), (other * (k - 2), other * (k - 2)), (other, own)]


@kind(20)
def randomized_response(draw, delta):
    noise = draw.choice([draw.scale(1e-9, 0.9), 1 - draw.scale(1e-9, 0.5)])
    k, count, relation = draw.size(2, 1e6), draw.size(1, 40), draw.choice([REPLACE, SPECIAL])
    event = sb.SelfComposedDpEvent(sb.RandomizedResponseDpEvent(noise, k), count)
    return Case(event, lambda _: listed(power(bucket_pair(noise, k, relation), count)), relation)


@kind(20)
def approximate(draw, delta):
    epsilon, count = draw.scale(1e-4, 50), draw.size(1, 1e4)
    slip = delta / count * draw.choice([1e-3, 0.5, 0.999])
    kept, pure = (1 - arb(slip)) ** count, long_run(response(epsilon), count)
    event = sb.SelfComposedDpEvent(sb.EpsilonDeltaDpEvent(epsilon, slip), count)
    return Case(event, lambda _: lambda at: [1 - kept + kept * part for part in pure(at)])


@kind(10)
def concentrated(draw, delta):
    rho, xi, count = draw.scale(1e-12, 1), draw.choice([0.0, 1e-3, 2.0]), draw.size(1, 1e9)
    steps = [sb.SelfComposedDpEvent(sb.ZCDpEvent(rho), count), sb.ZCDpEvent(rho, xi)]
    profile = followed_by(response(xi), gaussian((2 * arb(rho) * (count + 1)).sqrt()))
    return Case(steps, lambda *_: profile, is_witness=False)


@kind(8)
def tree(draw, delta):
    noise, leaves = draw.scale(0.1, 1e3), draw.size(1, 1e9)
    shift = arb(leaves.bit_length()).sqrt() / noise
    event = sb.SingleEpochTreeAggregationDpEvent(noise, leaves)
    return Case(event, lambda _: gaussian(shift), SPECIAL)


@kind(15)
def mixture(draw, delta):
    noise, shifts = draw.scale(0.2, 50), [0.0, draw.scale(0.1, 2), draw.scale(1, 20)]
    chances = [draw.scale(1e-4, 0.5), draw.scale(1e-25, 0.4)]
    chances.insert(0, 1 - sum(chances))
    whole = sum(map(arb, chances))
    up = [(c / whole, arb(s) / noise) for c, s in zip(chances, shifts, strict=True)]
    event = sb.MixtureOfGaussiansDpEvent(noise, shifts, chances)
    return Case(event, lambda _: mixtures(up, [(1, 0)]), ADD)


def sampled_gaussian(rate, noise, relation):
    up = [(1 - arb(rate), 0), (arb(rate), 1 / arb(noise))]
    return mixtures(up, up if relation == REPLACE else [(1, 0)])


@kind(25)
def poisson_sampled(draw, delta):
    rate, noise, relation = draw.scale(1e-9, 0.999), draw.scale(0.05, 100), draw.relation()[0]
    event = sb.PoissonSampledDpEvent(rate, sb.GaussianDpEvent(noise))
    return Case(event, lambda _: sampled_gaussian(rate, noise, relation), relation)


@kind(10)
def truncated(draw, delta):
    """The other records are zeros, and only take up places in the batch."""
    n, rate, noise = draw.randint(2, 200), draw.scale(1e-3, 0.9), draw.scale(0.3, 10)
    cap, relation = draw.size(1, n), draw.relation()[0]
    kept = rate * sum(
        binomial_at(n - 1, arb(rate), k) * min(cap, k + 1) / (k + 1) for k in range(n)
    )
    event = sb.TruncatedSubsampledGaussianDpEvent(n, rate, cap, noise)
    return Case(event, lambda _: sampled_gaussian(kept, noise, relation), relation, False)


@kind(20)
def fixed_size_sample(draw, delta):
    """Every other record is like the second dataset's."""
    source, drawn, noise = draw.size(10, 1e9), draw.randint(1, 8), draw.scale(0.5, 50)
    if draw.random() < 0.5:
        build = sb.SampledWithoutReplacementDpEvent
        copies = [1 - arb(drawn) / source, arb(drawn) / source]
    else:
        build = sb.SampledWithReplacementDpEvent
        copies = [binomial_at(drawn, 1 / arb(source), k) for k in range(drawn + 1)]
    up = [(chance, 2 * k / arb(noise)) for k, chance in enumerate(copies)]
    return Case(build(source, drawn, sb.GaussianDpEvent(noise)), lambda _: mixtures(up, [(1, 0)]))


@kind(15)
def repeat_and_select(draw, delta):
    noise, k, mean = draw.scale(0.01, 0.99), draw.randint(3, 50), draw.scale(1, 1000)
    shape, pair = draw.choice([1, math.inf]), bucket_pair(noise, k)
    draw.shuffle(pair)

    def best(chances):
        def at_most(x):
            return x / (mean - (arb(mean) - 1) * x) if shape == 1 else (mean * (x - 1)).exp()

        levels = [0, *map(at_most, itertools.accumulate(chances, initial=arb(0)))]
        return [high - low for low, high in itertools.pairwise(levels)]

    chosen = list(zip(*map(best, zip(*pair, strict=True)), strict=True))
    event = sb.RepeatAndSelectDpEvent(sb.RandomizedResponseDpEvent(noise, k), mean, shape)
    return Case(event, lambda _: listed(chosen), is_witness=False)


@kind(10)
def parallel(draw, delta):
    noise, scale = draw.scale(0.5, 50), draw.scale(0.05, 5)
    parts = [sb.GaussianDpEvent(noise), sb.LaplaceDpEvent(scale), sb.NoOpDpEvent()]
    profiles = gaussian(1 / arb(noise)), laplace(1 / arb(scale))
    return Case(
        sb.ParallelComposedDpEvent(parts),
        lambda _: lambda epsilon: [part for profile in profiles for part in profile(epsilon)],
        ADD,
    )


def repeats(draw, count):
    epsilon = draw.scale(0.03, 30) / math.sqrt(count)
    if draw.random() < 0.5:
        event = sb.SelfComposedDpEvent(sb.homogeneous_round(1, epsilon), count)
        return Case(event, lambda _: long_run(response(epsilon), count))
    rate = draw.scale(min(0.5, epsilon / 5), 0.9)
    inner = sb.PoissonSampledDpEvent(rate, sb.EpsilonDeltaDpEvent(epsilon / rate, 0))
    pair = diluted(response(epsilon / rate), arb(rate))
    return Case(sb.SelfComposedDpEvent(inner, count), lambda _: long_run(pair, count), ADD)


@kind(40)
def long_repeats(draw, delta):
    return repeats(draw, draw.size(2, 1e7))


@kind(4)
def billion_repeats(draw, delta):
    return repeats(draw, 10**9)


@kind(25)
def repeated_rounds(draw, delta):
    n, count = draw.choice([(2, 60), (3, 16), (5, 7), (12, 3), (40, 2)])
    eps0 = draw.scale(0.02, 15)
    event = sb.SelfComposedDpEvent(sb.homogeneous_round(n, eps0), count)
    return Case(event, lambda witness: listed(power(binary_pair(witness, {eps0: n}), count)))


@kind(40)
def mixed(draw, delta):
    """A round, a few pure steps and a continuous one, at very different scales."""
    n, eps0, pure = draw.randint(1, 20), draw.scale(0.05, 20), draw.scale(1e-6, 20)
    count, noise = draw.randint(1, 6), draw.scale(0.05, 1e4)
    last, profile = draw.choice([(sb.GaussianDpEvent, gaussian), (sb.LaplaceDpEvent, laplace)])
    rest = [sb.SelfComposedDpEvent(sb.EpsilonDeltaDpEvent(pure, 0), count), last(noise)]

    def whole(witness, _):
        pair = product(binary_pair(witness, {eps0: n}), power(response(pure), count))
        return followed_by(pair, profile(2 / arb(noise)))

    return Case([sb.homogeneous_round(n, eps0), sb.ComposedDpEvent(rest)], whole)


@kind(20)
def beside_a_tiny_step(draw, delta):
    """A step whose loss is near underflow must not hide the others."""
    tiny, noise = draw.choice([1e-20, 1e-150, 1e-300, 1e-308, 5e-324]), draw.scale(0.5, 50)
    step = draw.choice(
        [
            sb.EpsilonDeltaDpEvent(tiny, 0),
            sb.homogeneous_round(10, tiny),
            sb.PoissonSampledDpEvent(tiny, sb.LaplaceDpEvent(1.0)),
        ]
    )
    profile = gaussian(2 / arb(noise))
    return Case([step, sb.GaussianDpEvent(noise)], lambda *_: profile, is_witness=False)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "seed"), [(name, seed) for name, (_, count) in KINDS.items() for seed in range(count)]
)
def test_a_real_pair_leaks_between_the_bounds(name, seed):
    draw = Draw(f"{name} {seed}")
    delta = draw.choice(DELTAS)
    with ctx.workprec(256 + int(-math.log2(delta))):
        case = KINDS[name][0](draw, delta)
        accountant = sb.Accountant(case.relation, accuracy=draw.choice([1e-2, 1e-3, 1e-3, 1e-4]))
        certificate = accountant.certify(case.transcript, delta)
        context = f"{case.transcript} under {case.relation}: {certificate}"
        profile = case.profile(*witnesses.first_rounds(certificate))
        assert certificate.epsilon_lower <= certificate.epsilon < math.inf, context
        for leaked in profile(arb(certificate.epsilon)):
            assert leaked <= delta, context
        if case.is_witness and certificate.epsilon_lower > 0:
            just_below = arb(math.nextafter(certificate.epsilon_lower, 0))
            assert any(leaked > delta for leaked in profile(just_below)), context


def test_a_chance_of_exposure_that_underflows_is_not_zero():
    event = sb.SampledWithoutReplacementDpEvent(100, 1, sb.EpsilonDeltaDpEvent(1, 5e-324))
    assert sb.Accountant().epsilon(event, 0) == math.inf


@pytest.mark.parametrize(
    ("event", "relation", "profile"),
    [
        (sb.GaussianDpEvent(1e-41), ADD, lambda: gaussian(1 / arb(1e-41))),
        (sb.RandomizedResponseDpEvent(1e-310, 2), REPLACE, lambda: listed(bucket_pair(1e-310, 2))),
        (
            sb.MixtureOfGaussiansDpEvent(1, [0, 1e-3, math.inf], [0.5, 0.5 - 2**-40, 2**-40]),
            ADD,
            # The rare infinite shift adds at most its chance to the profile of the rest.
            lambda: lambda at: [part + between(0, 2**-40) for part in gaussian(arb(1e-3))(at)],
        ),
    ],
    ids=["gaussian", "response", "mixture"],
)
def test_a_coarser_bound_for_extreme_parameters_is_not_a_witness(event, relation, profile):
    """Each profile is at least the mechanism's own."""
    lower = sb.Accountant(relation).certify(event, 1e-6).epsilon_lower
    assert lower < math.inf
    with ctx.workprec(2048):
        assert lower == 0 or any(part > 1e-6 for part in profile()(arb(math.nextafter(lower, 0))))


@pytest.mark.parametrize("relation", [ADD, SPECIAL])
def test_a_sampled_loss_that_underflows_is_not_zero(relation):
    event = sb.PoissonSampledDpEvent(5e-324, sb.LaplaceDpEvent(10))
    assert sb.Accountant(relation).epsilon(event, 0) > 0


@pytest.mark.parametrize("relation", [ADD, SPECIAL])
def test_a_gaussian_with_almost_no_noise_leaks_a_finite_amount(relation):
    rare = sb.PoissonSampledDpEvent(1e-9, sb.NonPrivateDpEvent())
    for noise in (10 ** (-step / 4) for step in range(20, 160)):
        certificate = sb.Accountant(relation).certify([rare, sb.GaussianDpEvent(noise)], 1e-5)
        # The loss is normal, with mean `shift^2 / 2` and deviation `shift`.
        assert certificate.epsilon_lower <= 0.5 / noise**2 * (1 + 1e-15) + 5 / noise


@pytest.mark.parametrize("make", [sb.homogeneous_round, sb.summed_one_hot_round, sb.rappor_round])
def test_a_delta_that_underflows_is_not_zero(make):
    assert sb.Accountant().delta(make(5, 0.1, 5e-324), 0) > 0
