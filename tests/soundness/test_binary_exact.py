"""Small rounds against brute force. The unsafe side has no tolerance."""

import math

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import shufflebound as sb
from reference import binary, profiles

# Twice the default accuracy. Near a jump or a zero of the exact curve no relative bound can hold,
# so the loose side also allows for round-off in delta and in epsilon.
LOOSE = 1 + 2e-3
ROUND_OFF = 1e-9
ACCOUNTANT = sb.Accountant()


def powers(least, most):
    return st.floats(least, most).map(lambda exponent: 10.0**exponent)


usual_eps0s = st.floats(0.05, 6)
eps0s = st.one_of(
    usual_eps0s,
    powers(-6, 2.85),
    st.sampled_from([0.0, 1.0, 36.0, 38.0, 700.0, 710.0, 746.0, 1e4, math.inf]),
)
rates = st.one_of(st.floats(0.01, 1), powers(-9, 0), st.sampled_from([1.0, 0.5, 1 - 1e-12, 0.0]))
deltas = st.one_of(powers(-8, -0.5), powers(-30, 0), st.sampled_from([0.0, 1e-30, 1.0]))


@st.composite
def populations(draw, eps0s=eps0s, rates=rates, least=1, most=5):
    """Lists of ``(eps0, rate)``: all different, at one rate, unsampled, or with repeats."""
    rates = draw(st.sampled_from([rates, st.just(draw(rates)), st.just(1.0)]))
    users = st.tuples(eps0s, rates)
    users = draw(st.sampled_from([users, st.sampled_from([draw(users), draw(users)])]))
    size = draw(st.integers(least, most))
    return [draw(users) for _ in range(size)]


def round_of(users, **options):
    return sb.heterogeneous_round(*zip(*users, strict=True), **options)


def assert_brackets(event, pairs, delta, accountant=ACCOUNTANT, tight=True):
    certificate = accountant.certify(event, delta)
    exact = profiles.epsilon(pairs, delta)
    assert 0 <= certificate.epsilon_lower <= exact <= certificate.epsilon
    assert exact <= accountant.epsilon(event, delta)
    if tight:
        nearby = profiles.epsilon(pairs, delta * (1 - ROUND_OFF))
        assert certificate.epsilon <= nearby * LOOSE + ROUND_OFF


@given(populations(), deltas)
@example([(1.0, 1.0)] * 3 + [(40.0, 1.0)], 1e-6)
@example([(700.0, 0.5), (1.0, 0.5)], 1e-30)
@example([(math.inf, 0.25), (1.0, 1.0)], 0.2)
@example([(0.0, 1.0)] * 3, 0.0)
def test_epsilon_brackets_brute_force(users, delta):
    assert_brackets(round_of(users), binary.worlds(users), delta)


@given(st.integers(1, 9), eps0s, rates, deltas)
def test_equal_users(n, eps0, rate, delta):
    user = eps0, rate
    pairs = [
        binary.world(user, [user] * (n - 1), [1] * ones + [0] * (n - 1 - ones)) for ones in range(n)
    ]
    assert_brackets(sb.homogeneous_round(n, eps0, rate), pairs, delta)


@given(populations(), st.floats(0, 1.1))
def test_delta_bounds_brute_force(users, share):
    epsilon = share * min(max(eps0 for eps0, _ in users), 2e4)
    pairs = binary.worlds(users)
    ours = ACCOUNTANT.delta(round_of(users), epsilon)
    assert profiles.delta(pairs, epsilon) <= ours <= 1
    assert ours <= profiles.delta(pairs, epsilon / LOOSE) * LOOSE + 1e-30


@given(populations(usual_eps0s, st.floats(0.05, 1), most=4), powers(-12, -1))
def test_max_survival_is_above_the_default_envelope(users, delta):
    event, grid_size = round_of(users), 1e-3
    exact = profiles.epsilon([profiles.max_survival(binary.worlds(users))], delta)
    survival = sb.Accountant(envelope="survival", grid_size=grid_size).epsilon(event, delta)
    assert ACCOUNTANT.epsilon(event, delta) <= exact * LOOSE + ROUND_OFF
    assert exact <= survival <= exact + 2 * grid_size


@pytest.mark.parametrize("envelope", ["profile", "survival"])
def test_rounds_that_a_tier_sits_out_refund_nothing(envelope):
    present, absent = [(3.0, 0.5), (1.0, 0.5)], [(1.0, 0.0), (1.0, 0.5)]
    first, rest = (round_of(users, names=["a", "b"]) for users in (present, absent))
    accountant = sb.Accountant(envelope=envelope, tier="a")
    exact = profiles.epsilon(binary.worlds(present, [0]), 1e-4)
    assert exact <= accountant.epsilon([first, sb.SelfComposedDpEvent(rest, 100)], 1e-4)


@given(populations(most=4), deltas, st.sampled_from([1e-2, 0.3, 5.0]))
def test_a_coarse_grid_is_sound(users, delta, grid_size):
    accountant = sb.Accountant(grid_size=grid_size)
    users = [(min(eps0, 50.0), rate) for eps0, rate in users]
    assert_brackets(round_of(users), binary.worlds(users), delta, accountant, tight=False)


@given(populations(least=2), deltas, st.booleans(), st.data())
def test_tiers(users, delta, visible, data):
    names = [data.draw(st.sampled_from("ab")) for _ in users]
    asked = data.draw(st.sampled_from([*names, None]))
    pairs = []
    for name in {asked} if asked else set(names):
        own = [place for place, other in enumerate(names) if other == name]
        pairs += binary.worlds([users[i] for i in own]) if visible else binary.worlds(users, own)
    event = round_of(users, names=names, tier_visible=visible)
    assert_brackets(event, pairs, delta, sb.Accountant(tier=asked))


@given(populations(), deltas)
def test_visible_tiers_without_names_are_the_equal_users(users, delta):
    pairs = [pair for user in set(users) for pair in binary.worlds([user] * users.count(user))]
    assert_brackets(round_of(users, tier_visible=True), pairs, delta)


@given(populations(least=2), deltas, st.data())
def test_colluders_and_dropouts(users, delta, data):
    lost = data.draw(st.integers(1, len(users) - 1))
    colluding = data.draw(st.integers(0, lost))
    event = round_of(users, colluding=colluding, dropouts=lost - colluding)
    # With unequal rates no one choice of colluders is the worst, and the bound covers them all.
    one_rate = len({rate for _, rate in users}) == 1
    assert_brackets(event, binary.worlds(users, colluding=lost), delta, tight=one_rate)


@given(populations(most=4), rates, deltas)
def test_poisson_sampled_event(users, outer, delta):
    thinned = [(eps0, profiles.mp.mpf(rate) * outer) for eps0, rate in users]
    assert_brackets(sb.PoissonSampledDpEvent(outer, round_of(users)), binary.worlds(thinned), delta)


@given(populations(rates=st.just(1.0), least=2), deltas, st.data())
def test_fixed_size_sample(users, delta, data):
    draw = data.draw(st.integers(1, len(users)))
    event = sb.SampledWithoutReplacementDpEvent(len(users), draw, round_of(users))
    assert_brackets(event, binary.worlds(users, draw=draw), delta)


@given(populations(rates=st.just(1.0), least=3), deltas, st.data())
def test_fixed_size_sample_with_colluders(users, delta, data):
    draw, colluding = (data.draw(st.integers(1, len(users) - 1)) for _ in range(2))
    inner = round_of(users, colluding=colluding)
    event = sb.SampledWithoutReplacementDpEvent(len(users), draw, inner)
    pairs = binary.worlds(users, draw=draw, colluding=colluding)
    assert_brackets(event, pairs, delta, tight=False)


@given(st.lists(usual_eps0s, min_size=2, max_size=5), deltas, st.integers(1, 4))
@example([0.5, 5.0], 1e-6, 1)
def test_one_tier_in_a_fixed_size_sample(eps0s, delta, draw):
    n, draw = len(eps0s), min(draw, len(eps0s))
    inner = sb.heterogeneous_round(eps0s, names=["asked"] + ["rest"] * (n - 1))
    pairs = binary.worlds([(eps0, 1.0) for eps0 in eps0s], [0], draw)
    event = sb.SampledWithoutReplacementDpEvent(n, draw, inner)
    assert_brackets(event, pairs, delta, sb.Accountant(tier="asked"))


@pytest.mark.parametrize("delta", [0.0, 1e-9, 0.02])
def test_fixed_size_sample_around_a_round_of_the_sample_alone(delta):
    event = sb.SampledWithoutReplacementDpEvent(7, 3, sb.homogeneous_round(3, 1.5))
    assert_brackets(event, binary.worlds([(1.5, 1.0)] * 7, draw=3), delta)


@st.composite
def transcripts(draw, eps0s, rates):
    """Rounds of the same users, small enough to list every adaptive strategy."""
    size, length = draw(st.sampled_from([(1, 4), (2, 2), (2, 3), (3, 2)]))
    return [draw(populations(eps0s, rates, size, size)) for _ in range(length)]


@given(transcripts(eps0s, rates), deltas)
def test_composition_brackets_the_adaptive_adversary(transcript, delta):
    certificate = ACCOUNTANT.certify([round_of(users) for users in transcript], delta)
    targets = range(len(transcript[0]))
    games = [[binary.worlds(users, [target]) for users in transcript] for target in targets]

    def exact(epsilon):
        return max(profiles.adaptive_delta(game, epsilon) for game in games)

    assert 0 <= certificate.epsilon_lower <= certificate.epsilon
    assert certificate.epsilon == math.inf or exact(certificate.epsilon) <= delta
    below = min(math.nextafter(certificate.epsilon_lower, 0), 1e6)
    assert certificate.epsilon_lower == 0 or exact(below) >= delta


@pytest.mark.parametrize(
    ("tier", "names", "visible"), [(None, "aa", False), ("a", "aa", False), (None, "ab", True)]
)
def test_the_lower_bound_attacks_one_user_throughout(tier, names, visible):
    transcript, delta = [[(3.0, 1.0), (0.5, 1.0)], [(0.5, 1.0), (3.0, 1.0)]], 1e-6
    events = [round_of(users, names=list(names), tier_visible=visible) for users in transcript]
    # Each user has eps0 = 3 in one round and 0.5 in the other.
    assert sb.Accountant(tier=tier).certify(events, delta).epsilon_lower <= 3.5


@given(transcripts(usual_eps0s, st.floats(0.05, 1)), powers(-30, -1))
def test_composition_is_below_max_survival(transcript, delta):
    envelopes = [profiles.max_survival(binary.worlds(users)) for users in transcript]
    survival = profiles.epsilon([profiles.compose(envelopes)], delta)
    ours = ACCOUNTANT.epsilon([round_of(users) for users in transcript], delta)
    assert ours <= survival * LOOSE + ROUND_OFF


@given(st.one_of(usual_eps0s, powers(-4, 2.85)), st.integers(2, 300), deltas)
def test_repeats_of_one_user_are_a_binomial(eps0, count, delta):
    [(p, q), _] = binary.world((eps0, 1.0), [], [])
    law = [math.comb(count, k) * p**k * q ** (count - k) for k in range(count + 1)]
    pair = list(zip(law, reversed(law), strict=True))
    assert_brackets(sb.SelfComposedDpEvent(sb.homogeneous_round(1, eps0), count), [pair], delta)
