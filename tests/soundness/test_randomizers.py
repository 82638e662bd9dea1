"""Rounds of more than one bit against brute force. The unsafe side has no tolerance."""

import copy
import functools
import math
import pickle
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import shufflebound as sb
from reference import binary, histograms, profiles

ONE, SPECIAL = "replace-one", "replace-special"
ACCOUNTANT = sb.Accountant()
MATRIX = [[0.6, 0.3, 0.1], [0.2, 0.5, 0.3], [0.25, 0.05, 0.7]]


def powers(least, most):
    return st.floats(least, most).map(lambda exponent: 10.0**exponent)


usual_eps0s = st.floats(0.05, 5)
extreme_eps0s = st.sampled_from([0.0, 1e-6, 38.0, 700.0, 746.0, math.inf])
eps0s = st.one_of(usual_eps0s, st.floats(0.5, 2), extreme_eps0s)
rates = st.one_of(st.floats(0.05, 0.95), st.sampled_from([1e-6, 0.5, 1 - 1e-12]))
deltas = st.one_of(powers(-3, -0.5), powers(-20, -1), st.sampled_from([0.0, 0.01]))
relations = st.sampled_from([ONE, SPECIAL])


class Crowd(NamedTuple):
    """Each user's eps0, how they are sampled, and whose privacy is asked about."""

    eps0s: tuple[float, ...]
    rate: float = 1.0
    draw: int | None = None
    colluding: int = 0
    target: int | None = None

    def event(self, build):
        """``build`` takes ``n``, ``eps0`` and the options."""
        n, options = len(self.eps0s), {"sample_rate": self.rate, "colluding": self.colluding}
        if len(set(self.eps0s)) == 1 and self.target is None:
            event = build(n, self.eps0s[0], **options)
        else:
            event = build([1] * n, self.eps0s, names=[str(user) for user in range(n)], **options)
        if self.draw is None:
            return event
        return sb.SampledWithoutReplacementDpEvent(n, self.draw, event)

    def accountant(self, relation=ONE):
        return sb.Accountant(relation, tier=None if self.target is None else str(self.target))

    def worlds(self, randomizer, changes=None):
        users = [(randomizer(eps0), self.rate) for eps0 in self.eps0s]
        targets = None if self.target is None else [self.target]
        return histograms.worlds(users, changes, targets, self.draw, self.colluding)


@st.composite
def crowds(draw, most, tiers=True, eps0s=eps0s):
    n = draw(st.sampled_from([*range(most, 0, -1), most]))
    kinds = [draw(eps0s) for _ in range(draw(st.integers(1, 2)) if tiers else 1)]
    crowd = Crowd(tuple(draw(st.sampled_from(kinds)) for _ in range(n)))
    sampling = draw(st.sampled_from(["none", "poisson", "fixed"]))
    if sampling == "poisson":
        crowd = crowd._replace(rate=draw(rates))
    if sampling == "fixed" and n > 1:
        crowd = crowd._replace(draw=draw(st.integers(1, n - 1)))
    if len(set(crowd.eps0s)) > 1:
        crowd = crowd._replace(target=draw(st.none() | st.integers(0, n - 1)))
    return crowd._replace(colluding=draw(st.sampled_from([0, 0, min(1, n - 1)])))


@st.composite
def matrices(draw, entries):
    inputs, outputs = draw(st.integers(2, 3)), draw(st.integers(2, 3))
    row = st.lists(entries, min_size=outputs, max_size=outputs).filter(lambda row: sum(row) > 0.01)
    rows = np.array([draw(row) for _ in range(inputs)])
    return (rows / rows.sum(axis=1, keepdims=True)).tolist()


def assert_bounds(event, pairs, delta, accountant=ACCOUNTANT):
    """Both kinds of query are at or above the truth. Returns the certificate and the truth."""
    certificate, exact = accountant.certify(event, delta), profiles.epsilon(pairs, delta)
    assert exact <= certificate.epsilon
    assert exact <= accountant.epsilon(event, delta)
    assert 0 <= certificate.epsilon_lower <= certificate.epsilon
    epsilon = 0.7 * min(exact, 50)
    assert profiles.delta(pairs, epsilon) <= accountant.delta(event, epsilon) <= 1
    return certificate, exact


def assert_brackets(event, pairs, delta, accountant=ACCOUNTANT):
    certificate, exact = assert_bounds(event, pairs, delta, accountant)
    assert certificate.epsilon_lower <= exact
    return certificate, exact


def vector_worlds(crowd, randomizer, relation, buckets, hot=1):
    inputs = histograms.hot_vectors(buckets, hot)
    changes = histograms.vector_changes(inputs, relation)
    return crowd.worlds(lambda eps0: randomizer(eps0, inputs), changes)


@given(crowds(4), st.integers(2, 4), deltas)
@example(Crowd((0.5, 3.0, 3.0), draw=2, target=0), 3, 0.0)
def test_k_ary_brackets_brute_force(crowd, k, delta):
    event = crowd.event(lambda n, eps0, **options: sb.k_ary_round(n, eps0, k, **options))
    pairs = crowd.worlds(lambda eps0: histograms.k_ary(eps0, k), [(0, 1)])
    assert_brackets(event, pairs, delta, crowd.accountant())


@given(crowds(4), relations, deltas)
@example(Crowd((1.0,) * 3, rate=0.3), SPECIAL, 0.02)
@example(Crowd((1.0,) * 3, draw=1), SPECIAL, 0.0)
def test_summed_one_hot_brackets_brute_force(crowd, relation, delta):
    crowd = crowd._replace(colluding=0) if crowd.draw else crowd
    pairs = vector_worlds(crowd, histograms.summed, relation, buckets=2)
    assert_brackets(crowd.event(sb.summed_one_hot_round), pairs, delta, crowd.accountant(relation))


@given(crowds(2), relations, deltas)
def test_summed_two_hot_brackets_brute_force(crowd, relation, delta):
    crowd = crowd._replace(colluding=0) if crowd.draw else crowd
    inputs = histograms.hot_vectors(4, 2)
    full = inputs.index((1, 1, 0, 0))
    other = inputs.index((0, 0, 1, 1)) if relation == ONE else 0
    changes = [(full, other)] + [(other, full)] * (relation == SPECIAL)
    pairs = crowd.worlds(lambda eps0: histograms.summed(eps0, inputs), changes)
    event = crowd.event(lambda n, eps0, **options: sb.summed_k_hot_round(n, eps0, 2, **options))
    assert_brackets(event, pairs, delta, crowd.accountant(relation))


@pytest.mark.slow
@pytest.mark.parametrize("relation", [ONE, SPECIAL])
@pytest.mark.parametrize("crowd", [Crowd((0.3, 1.5, 1.5), 0.4), Crowd((0.3, 1.5, 1.5), draw=2)])
def test_an_untouched_bucket_hints_at_which_tier_was_sampled(crowd, relation):
    pairs = vector_worlds(crowd, histograms.summed, relation, buckets=3)
    assert_brackets(crowd.event(sb.summed_one_hot_round), pairs, 0.01, crowd.accountant(relation))


UNARY = [
    (sb.rappor_round, histograms.rappor),
    (sb.optimised_unary_round, histograms.optimised_unary),
]


@pytest.mark.parametrize("relation", [ONE, SPECIAL])
@given(crowds(3, tiers=False), st.sampled_from(UNARY), deltas)
@example(Crowd((1.0,) * 2, draw=1), UNARY[0], 0.01)
@example(Crowd((1.0,) * 2, draw=1), UNARY[1], 0.01)
def test_shuffled_unary_brackets_brute_force(relation, crowd, kind, delta):
    build, randomizer = kind
    inputs = histograms.hot_vectors(3, 1)
    changes = [(1, 2)] if relation == ONE else [(0, 1), (1, 0)]
    pairs = crowd.worlds(lambda eps0: randomizer(eps0, inputs), changes)
    assert_brackets(crowd.event(build), pairs, delta, crowd.accountant(relation))


@pytest.mark.parametrize(
    "entries",
    [st.floats(0.02, 1), st.just(0.0) | st.floats(0.02, 1) | st.floats(0.5, 1) | powers(-300, -3)],
    ids=["dense", "with zeros"],
)
@given(st.data(), crowds(4, tiers=False), deltas)
def test_matrix_brackets_brute_force(entries, data, crowd, delta):
    matrix = data.draw(matrices(entries))
    event = crowd.event(lambda n, _, **options: sb.channel_round(n, matrix, **options))
    assert_brackets(event, crowd.worlds(lambda _: histograms.shuffled(matrix)), delta)


@given(crowds(5, tiers=False), st.floats(0.01, 0.99), deltas)
def test_a_matrix_that_flips_a_bit_brackets_brute_force(crowd, chance, delta):
    matrix = [[chance, 1 - chance], [1 - chance, chance]]
    event = crowd.event(lambda n, _, **options: sb.channel_round(n, matrix, **options))
    assert_brackets(event, crowd.worlds(lambda _: histograms.shuffled(matrix)), delta)


def test_an_output_that_only_one_input_sends_is_charged_to_delta():
    event = sb.channel_round(1000, [[0.5, 0.49, 0.01], [0.5, 0.5, 0.0]])
    assert ACCOUNTANT.epsilon(event, 0.0099) == math.inf
    assert ACCOUNTANT.epsilon(event, 0.0101) < 0.1


@pytest.mark.parametrize("order", [1, -1])
def test_the_attack_on_a_matrix_tries_both_orders_of_a_pair(order):
    event = sb.channel_round(1000, [[0.5, 0.49, 0.01], [0.5, 0.4999, 0.0001]][::order])
    certificate = ACCOUNTANT.certify(event, 1e-6)
    assert 0.99 * certificate.epsilon <= certificate.epsilon_lower


def test_an_infinite_loss_whose_chance_underflows_is_not_forgotten():
    event = sb.channel_round(3, [[1, 1e-200], [1, 0]], sample_rate=1e-200)
    assert ACCOUNTANT.epsilon(event, 0.0) == math.inf


def local_randomizers(eps0):
    """Some randomizers whose rows differ by a factor of at most ``e^eps0``."""
    low = profiles.mp.exp(-profiles.mp.mpf(eps0))
    half = profiles.mp.sqrt(low)
    yield histograms.k_ary(eps0, 2)
    yield histograms.k_ary(eps0, 3)
    yield histograms.shuffled([[1, 1, low, low], [1, low, 1, low], [low, low, 1, 1]])
    # The third input makes both of the target's telling outputs as rare as it can.
    yield histograms.shuffled([[1, low, half], [low, 1, half], [low, low, 1 + half - low]])


@given(crowds(3), deltas, st.booleans())
def test_ldp_bounds_concrete_randomizers(crowd, delta, adaptive):
    tiers = len(set(crowd.eps0s)) > 1
    crowd = crowd._replace(draw=None) if tiers else crowd
    pairs = []
    for index in range(4):
        pairs += crowd.worlds(lambda eps0, index=index: list(local_randomizers(eps0))[index])
    # Tiers may run randomizers with no output in common, so their witness is not among these.
    check = assert_bounds if tiers else assert_brackets
    event = crowd.event(functools.partial(sb.ldp_round, adaptive=adaptive))
    check(event, pairs, delta, crowd.accountant())


def test_ldp_tiers_may_have_no_output_in_common():
    apart = [(histograms.k_ary(2.0, 2), 1.0)] * 3
    assert_brackets(sb.ldp_round([3, 1000], [2.0, 0.1]), histograms.worlds(apart), 0.01)


@given(usual_eps0s, rates, usual_eps0s, st.floats(0, 4))
def test_composition_bounds_an_adaptive_adversary(first, rate, second, epsilon):
    rounds = [
        Crowd((first,) * 2, rate).worlds(lambda eps0: histograms.k_ary(eps0, 3), [(0, 1)]),
        vector_worlds(Crowd((second,) * 2), histograms.summed, ONE, buckets=2),
    ]
    events = [sb.k_ary_round(2, first, 3, rate), sb.summed_one_hot_round(2, second)]
    assert profiles.adaptive_delta(rounds, epsilon) <= ACCOUNTANT.delta(events, epsilon)


def test_trap_sampled_bits_share_one_coin():
    crowd, epsilon = Crowd((1.0,) * 3, rate=0.3), 1.0
    pairs = vector_worlds(crowd, histograms.summed, ONE, buckets=2)
    shortcut = profiles.adaptive_delta([binary.worlds([(1.0, 0.3)] * 3)] * 2, epsilon)
    ours = ACCOUNTANT.delta(crowd.event(sb.summed_one_hot_round), epsilon)
    assert 2 * shortcut < profiles.delta(pairs, epsilon) <= ours


def test_trap_outputs_with_equal_ratios_do_not_merge():
    """The first two outputs tell the target's inputs apart equally, but others rarely send one."""
    matrix = [[0.4, 0.4, 0.2], [0.1, 0.1, 0.8], [0.01, 0.79, 0.2]]
    merged = [[first + second, third] for first, second, third in matrix]
    pairs, shortcut = (
        histograms.worlds([(histograms.shuffled(rows), 1.0)] * 8, [(0, 1), (1, 0)])
        for rows in (matrix, merged)
    )
    ours = ACCOUNTANT.delta(sb.channel_round(8, matrix), 1.0)
    assert profiles.delta(shortcut, 1.0) < profiles.delta(pairs, 1.0) <= ours


def test_trap_the_variation_ratio_bound_is_below_a_real_dataset():
    # The two values that nobody holds have one law under both datasets, so they share a column.
    rows = [[*row[:3], row[3] + row[4]] for row in histograms.k_ary_matrix(1.0, 5)]
    user = histograms.shuffled(rows), 1.0
    pairs = histograms.world(user, [user] * 19, [2] * 19, [(0, 1)])
    leak, published = profiles.epsilon(pairs, 1e-3), 0.45079
    assert leak == pytest.approx(0.45486, abs=1e-5)
    assert published < leak <= ACCOUNTANT.epsilon(sb.k_ary_round(20, 1.0, 5), 1e-3)


@pytest.mark.parametrize("k", [3, 1000, 2**32])
def test_k_ary_is_tight_for_any_k(k):
    certificate = ACCOUNTANT.certify(sb.k_ary_round(10**6, math.log(k) + 1, k), 1e-6)
    assert 0 < certificate.epsilon_lower <= certificate.epsilon <= 1.05 * certificate.epsilon_lower


def test_a_matrix_of_randomized_response_agrees_with_k_ary():
    matrix = np.array(histograms.k_ary_matrix(2.0, 6), dtype=float)
    expected = ACCOUNTANT.epsilon(sb.k_ary_round(5000, 2.0, 6), 1e-6)
    ours = ACCOUNTANT.epsilon(sb.channel_round(5000, matrix), 1e-6)
    assert ours == pytest.approx(expected, rel=2e-3)


TIERED = {
    "one-hot": sb.summed_one_hot_round,
    "k-ary": lambda n, eps0, **options: sb.k_ary_round(n, eps0, 10, **options),
    "ldp": sb.ldp_round,
}
ROUNDS = TIERED | {
    "k-hot": lambda n, eps0, **options: sb.summed_k_hot_round(n, eps0, 3, **options),
    "rappor": sb.rappor_round,
    "optimised-unary": sb.optimised_unary_round,
    "matrix": lambda n, _, **options: sb.channel_round(n, MATRIX, **options),
}
every_round = pytest.mark.parametrize("build", ROUNDS.values(), ids=ROUNDS)


@pytest.mark.parametrize("build", TIERED.values(), ids=TIERED)
def test_tiers_keep_amplification(build):
    event = build([20_000, 10_000], [1.0, 3.0], names=["careful", "open"])
    everyone = ACCOUNTANT.epsilon(event, 1e-6)
    assert everyone <= 1.002 * ACCOUNTANT.epsilon(build(10_000, 3.0), 1e-6)
    assert ACCOUNTANT.for_tier("careful").epsilon(event, 1e-6) < 0.7 * everyone


@every_round
def test_colluders_and_dropouts_hide_nobody(build):
    fewer = ACCOUNTANT.epsilon(build(600, 1.0), 1e-6)
    for options in {"colluding": 400}, {"dropouts": 400}, {"colluding": 100, "dropouts": 300}:
        ours = ACCOUNTANT.epsilon(build(1000, 1.0, **options), 1e-6)
        assert ours == pytest.approx(fewer, rel=2e-3)


@given(powers(-200, -0.31))
def test_flip_probability_and_f_never_understate_eps0(flip):
    exact = float(profiles.mp.log((1 - profiles.mp.mpf(flip)) / flip))
    for build in sb.summed_one_hot_round, sb.summed_k_hot_round, sb.rappor_round:
        for event in build(10, flip_probability=flip), build(10, f=2 * flip):
            assert exact <= event.eps0s[0] <= exact * (1 + 1e-12)


@given(powers(-200, -0.001), st.sampled_from([2, 3, 7, 1000, 2**32]))
def test_k_ary_noise_parameters_never_understate_eps0(noise, k):
    def assert_eps0(event, other):
        exact = float(profiles.mp.log((1 - (k - 1) * other) / other))
        assert exact <= event.eps0s[0] <= exact * (1 + 1e-12) + k * 1e-15

    flip = noise * (k - 1) / k
    assert_eps0(sb.k_ary_round(9, noise_parameter=noise, num_buckets=k), profiles.mp.mpf(noise) / k)
    assert_eps0(sb.k_ary_round(9, k=k, flip_probability=flip), profiles.mp.mpf(flip) / (k - 1))


def test_num_buckets_is_k():
    assert sb.k_ary_round(9, 1.0, num_buckets=7) == sb.k_ary_round(9, 1.0, 7)


E = math.e
HIT_RATES = {
    "one-hot": (E / (E + 1), 1 / (E + 1)),
    "k-hot": (E / (E + 1), 1 / (E + 1)),
    "rappor": (E / (E + 1), 1 / (E + 1)),
    "k-ary": (E / (E + 9), 1 / (E + 9)),
    "optimised-unary": (0.5, 1 / (E + 1)),
}


@pytest.mark.parametrize(("holders", "rate"), [(0, 1.0), (700, 1.0), (700, 0.2)])
@pytest.mark.parametrize("kind", HIT_RATES)
def test_count_std_matches_simulation(kind, holders, rate):
    (p, q), rng = HIT_RATES[kind], np.random.default_rng(0)
    sent = rng.binomial([holders, 1000 - holders], rate, size=(100_000, 2))
    estimates = (rng.binomial(sent, [p, q]) - q * sent).sum(axis=1) / (rate * (p - q))
    ours = ROUNDS[kind](1000, 1.0, sample_rate=rate).count_std(holders)
    assert ours == pytest.approx(estimates.std(), rel=0.01)


@pytest.mark.parametrize("holders", [0, 300])
def test_count_std_of_a_matrix_matches_the_closed_form(holders):
    p, q = HIT_RATES["k-ary"]
    expected = math.sqrt(holders * p * (1 - p) + (1000 - holders) * q * (1 - q)) / (p - q)
    matrix = np.array(histograms.k_ary_matrix(1.0, 10), dtype=float)
    assert sb.channel_round(1000, matrix).count_std(holders) == pytest.approx(expected)


def test_count_std_without_an_estimator():
    assert sb.k_ary_round(10, 0.0, 4).count_std() == math.inf
    assert sb.channel_round(10, [[0.5, 0.5]] * 2).count_std() == math.inf
    with pytest.raises(sb.ParameterError, match="no count estimator"):
        sb.ldp_round(10, 1.0).count_std()


@pytest.mark.parametrize(
    ("kind", "relation", "words"),
    [
        ("one-hot", ONE, "moves between buckets, so two bits change"),
        ("one-hot", SPECIAL, "replaced by zeros, so one bit changes"),
        ("k-hot", ONE, "6 bits change"),
        ("k-hot", SPECIAL, "3 bits change"),
        ("rappor", ONE, "shuffled whole, and one user moves between buckets"),
        ("optimised-unary", SPECIAL, "shuffled whole, and one user's vector is replaced by zeros"),
    ],
)
def test_the_certificate_says_what_changes(kind, relation, words):
    certificate = sb.Accountant(relation).certify(ROUNDS[kind](100, 1.0), 1e-3)
    assert words in certificate.assumptions[0]
    assert words in certificate.summary()
    assert f"relation: {relation}" in certificate.summary()


@every_round
@pytest.mark.parametrize(
    ("n", "options", "name"),
    [
        (0, {}, "n"),
        (2.5, {}, "n"),
        (10, {"sample_rate": 1.5}, "sample_rate"),
        (10, {"sample_rate": math.nan}, "sample_rate"),
        (10, {"colluding": 10}, "colluding"),
        (10, {"colluding": 5, "dropouts": 5}, "dropouts"),
    ],
)
def test_bad_populations_are_refused(build, n, options, name):
    with pytest.raises(sb.ParameterError, match=rf"\b{name}\b"):
        build(n, 1.0, **options)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: sb.summed_one_hot_round(10), "exactly one"),
        (lambda: sb.summed_one_hot_round(10, 1.0, f=0.5), "exactly one"),
        (lambda: sb.summed_one_hot_round(10, -1.0), "eps0"),
        (lambda: sb.summed_one_hot_round(10, flip_probability=0.6), "flip_probability"),
        (lambda: sb.summed_k_hot_round(10, 1.0, 0), r"\bk\b"),
        (lambda: sb.rappor_round(10, f=1.1), r"\bf\b"),
        (lambda: sb.rappor_round([5, 5], [1.0, 2.0]), "eps0"),
        (lambda: sb.ldp_round(10, math.nan), "eps0"),
        (lambda: sb.ldp_round(10, [1.0, 2.0]), "count"),
        (lambda: sb.k_ary_round(10, 1.0), "num_buckets"),
        (lambda: sb.k_ary_round(10, 1.0, 3, num_buckets=3), "num_buckets"),
        (lambda: sb.k_ary_round(10, 1.0, 1), r"\bk\b"),
        (lambda: sb.k_ary_round(10, 1.0, 2.5), r"\bk\b"),
        (lambda: sb.k_ary_round(10, 1.0, 2**32 + 1), r"\bk\b"),
        (lambda: sb.k_ary_round(10, k=4, flip_probability=0.76), "flip_probability"),
        (lambda: sb.k_ary_round(10, k=4, noise_parameter=math.nan), "noise_parameter"),
        (lambda: sb.k_ary_round(10, 1.0, 4).count_std(11), "true_count"),
        (lambda: sb.channel_round(10, [0.5, 0.5]), "two dimensions"),
        (lambda: sb.channel_round(10, [[0.5, 0.5]]), "shape"),
        (lambda: sb.channel_round(10, [[0.5, 0.5], [0.5, 0.4]]), r"matrix\[1\]"),
        (lambda: sb.channel_round(10, [[1.5, -0.5], [0.5, 0.5]]), r"matrix\[0\]"),
        (lambda: sb.channel_round(10, [[math.nan, 1.0], [0.5, 0.5]]), r"matrix\[0\]"),
    ],
)
def test_bad_parameters_are_refused(call, words):
    with pytest.raises(sb.ParameterError, match=words):
        call()


@pytest.mark.parametrize(
    "event",
    [
        sb.k_ary_round([5, 5], [1.0, 2.0], 3, sample_rate=[0.2, 0.9]),
        sb.SampledWithoutReplacementDpEvent(10, 4, sb.summed_one_hot_round(10, 1.0, colluding=2)),
        sb.SampledWithoutReplacementDpEvent(10, 4, sb.ldp_round([5, 5], [1.0, 2.0])),
    ],
)
def test_rounds_without_a_proof_are_refused(event):
    with pytest.raises(sb.UnsupportedEventError):
        ACCOUNTANT.epsilon(event, 1e-3)


@pytest.mark.parametrize("randomizer", ["rappor", "optimised-unary"])
def test_saved_unary_rounds_cannot_have_tiers(randomizer):
    """A noisier vector is not a mixture of less noisy ones, which the bound for tiers needs."""
    with pytest.raises((sb.ParameterError, sb.UnsupportedEventError)):
        ACCOUNTANT.epsilon(sb.rounds.restore_round(randomizer, [1.0, 2.0], [2, 1]), 0.01)


@every_round
def test_rounds_survive_pickling(build):
    event = build(50, 1.0, sample_rate=0.5, colluding=3, dropouts=2)
    for restored in pickle.loads(pickle.dumps(event)), copy.deepcopy(event):
        assert restored == event
        assert hash(restored) == hash(event)
        assert ACCOUNTANT.epsilon(restored, 1e-3) == ACCOUNTANT.epsilon(event, 1e-3)


def test_a_round_keeps_its_own_copy_of_the_matrix():
    matrix = np.array(MATRIX)
    event = sb.channel_round(10, matrix)
    matrix[:] = 1 / 3
    assert pickle.loads(pickle.dumps(event)) == sb.channel_round(10, MATRIX)


@pytest.mark.parametrize("relation", ["replace-one", "replace-special"])
@pytest.mark.parametrize(("n", "eps0", "rate"), [(300, 2, 0.1), (3000, 4, 0.05), (10**5, 1, 0.1)])
def test_a_sampled_sum_leaks_no_more_than_the_shuffled_vectors(relation, n, eps0, rate):
    summed, shuffled = (
        sb.Accountant(relation).epsilon(make(n, eps0, rate), 1e-6)
        for make in (sb.summed_one_hot_round, sb.rappor_round)
    )
    assert summed <= shuffled * 1.002


@pytest.mark.parametrize("rare", [0, 1e-30])
def test_a_rare_output_does_not_hide_the_other_steps_from_the_attack(rare):
    telling = sb.channel_round(1, [[0.5, 0.5, rare], [0.25, 0.6875, 0.0625]], 0.5)
    certificate = sb.Accountant().certify([sb.summed_k_hot_round(1, 3.0, 2), telling], 0.3)
    assert certificate.epsilon_lower == pytest.approx(certificate.epsilon, rel=1e-3)
