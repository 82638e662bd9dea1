"""Reads a certificate's typed witnesses."""

import collections

from shufflebound import evidence


def rounds_in(pair):
    """The pairs of the rounds inside any pair."""
    if isinstance(pair, evidence.Reports):
        return [pair]
    inner = [pair.pair] if hasattr(pair, "pair") else getattr(pair, "pairs", [])
    return [found for each in inner for found in rounds_in(each)]


def rounds_of(certificate, step):
    return [found for pair in certificate.evidence.pairs_of(step) for found in rounds_in(pair)]


def first_rounds(certificate):
    """For each step, the pair of its first round, or ``None``."""
    steps = range(len(certificate.steps))
    return [next(iter(rounds_of(certificate, step)), None) for step in steps]


def inputs(reports):
    """What the target holds in each dataset, and what most of the others hold."""
    return (*(user.input for user in reports.target), reports.others_hold)


def bits(reports):
    """The target's ``eps0`` and first input, and how many others hold 1 at each ``eps0``."""
    ones = collections.Counter()
    for users in reports.others:
        ones[users.eps0] += users.count * int(users.input)
    return reports.target[0].eps0, int(reports.target[0].input), ones
