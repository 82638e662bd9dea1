"""The interpreter's output laws against closed forms, and against its own worst case."""

import itertools
import math

import pytest

from reference.interpreter import tree
from reference.interpreter.law import SPECIAL, Noisy, Seen, UndeterminedError, output_law
from reference.interpreter.tree import ADD_OR_REMOVE, REPLACE_ONE, REPLACE_SPECIAL, Round
from reference.interpreter.worst_case import leak

LOG_3 = math.log(3)  # A bit is flipped with chance 1/4.


def exactly(law):
    return pytest.approx(law, rel=1e-12, abs=0)


def bits(n, rate=1.0):
    return Round("homogeneous_round", (LOG_3,), (rate,), (n,))


def test_a_sampled_round_of_ones_is_trinomial():
    n, absent, zero, one = 4, 0.6, 0.4 * 0.25, 0.4 * 0.75
    expected = {
        (Seen(m, (m - k, k) if m else ()),): (
            math.comb(n, m) * math.comb(m, k) * absent ** (n - m) * zero ** (m - k) * one**k
        )
        for m in range(n + 1)
        for k in range(m + 1)
    }
    for event in bits(n, 0.4), tree.PoissonSampled(0.4, bits(n)):
        assert output_law(event, REPLACE_ONE, [1] * n) == exactly(expected)


def test_summed_vectors_are_binomial_in_each_bucket():
    event = Round("summed_one_hot_round", (LOG_3,), (1.0,), (2,))
    held, empty = (1 / 16, 6 / 16, 9 / 16), (9 / 16, 6 / 16, 1 / 16)
    expected = {(Seen(2, (a, b)),): held[a] * empty[b] for a in range(3) for b in range(3)}
    assert output_law(event, REPLACE_ONE, [(1, 0), (1, 0)]) == exactly(expected)


def test_one_fixed_size_sample_feeds_both_sums_and_is_hypergeometric():
    both = tree.Composed((tree.Gaussian(2.0), tree.DiscreteLaplace(0.5, 3)))
    expected = {
        (Noisy("gaussian", k, 2.0), Noisy("discrete laplace", 3 * k, 0.5)): (
            math.comb(3, k) * math.comb(2, 2 - k) / math.comb(5, 2)
        )
        for k in range(3)
    }
    event = tree.SampledWithoutReplacement(5, 2, both)
    assert output_law(event, REPLACE_SPECIAL, [1, 0, 1, SPECIAL, 1]) == exactly(expected)


def test_each_part_sees_its_own_records():
    event = tree.ParallelComposed((tree.Laplace(1.0), tree.Laplace(2.0)))
    law = output_law(event, ADD_OR_REMOVE, [1, -1, 0.5], parts=[0, 1, 0])
    assert law == {(Noisy("laplace", 1.5, 1.0), Noisy("laplace", -1, 2.0)): 1}


def test_the_best_of_a_poisson_number_of_responses():
    """The runs that answer 1 and 0 are independent Poisson counts, with means 1.5 and 0.5."""
    event = tree.RepeatAndSelect(tree.RandomizedResponse(0.5, 2), 2.0, math.inf)
    expected = {None: math.exp(-2), 0: math.exp(-1.5) - math.exp(-2), 1: 1 - math.exp(-1.5)}
    assert output_law(event, REPLACE_ONE, [1]) == exactly(expected)


@pytest.mark.parametrize(
    ("event", "values"),
    [
        (Round("heterogeneous_round", (1.0, 0.5, 2.0), (0.5, 1.0, 0.9)), 2),
        (Round("heterogeneous_round", (1.0, 2.0), (1.0, 1.0), (1, 2), tier_visible=True), 2),
        (tree.SampledWithoutReplacement(3, 2, Round("k_ary_round", (1.0,), (1.0,), (2,), k=3)), 3),
    ],
)
def test_the_worst_neighbours_leak_what_the_adversary_finds(event, values):
    datasets = itertools.product(range(values), repeat=3)
    laws = {dataset: output_law(event, REPLACE_ONE, dataset) for dataset in datasets}
    worst = max(
        sum(max(p - math.exp(0.3) * laws[b].get(output, 0), 0) for output, p in laws[a].items())
        for a, b in itertools.permutations(laws, 2)
        if sum(x != y for x, y in zip(a, b, strict=True)) == 1
    )
    assert worst == pytest.approx(leak(event, REPLACE_ONE).delta(0.3), rel=1e-11)


@pytest.mark.parametrize(
    ("event", "relation", "dataset", "error", "reason"),
    [
        (bits(2), ADD_OR_REMOVE, [0, 1], ValueError, "no meaning"),
        (tree.Gaussian(1.0), REPLACE_ONE, [SPECIAL], ValueError, "no special record"),
        (tree.EpsilonDelta(1.0, 0.0), REPLACE_ONE, [1], UndeterminedError, "one law"),
        (tree.RepeatAndSelect(tree.Laplace(1), 2, 1), REPLACE_ONE, [1], UndeterminedError, "noisy"),
    ],
)
def test_what_has_no_single_law_is_refused(event, relation, dataset, error, reason):
    with pytest.raises(error, match=reason):
        output_law(event, relation, dataset)
