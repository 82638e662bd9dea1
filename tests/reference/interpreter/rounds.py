"""The output laws of a round: each user who is there flips a coin, randomizes and sends.

The adversary sees, for each crowd, how many sent and the total of their messages. A shuffled
message is a unit vector, so that the total is the histogram.
"""

import functools
import itertools

import numpy as np

from . import randomizers
from .datasets import FIRST, FIRST_OTHER, SECOND

_ABSENT = -1


def laws(lineup, datasets, relation):
    """An array at ``[inputs, output, dataset]`` for each choice of colluders and randomizer."""
    target, *others = lineup.users
    present = [
        index
        for index in range(len(others))
        if any(FIRST_OTHER + index in dataset for dataset in datasets)
    ]
    found = []
    for colluders in itertools.combinations(present, min(lineup.colluding, len(present))):
        honest = [index for index in present if index not in colluders]
        senders = (target, *(others[index] for index in honest))
        # A colluder's message can be taken off the total, which leaves whether they were drawn.
        drawn = [tuple(FIRST_OTHER + index in d for index in colluders) for d in datasets]
        for changes, table in _tables(lineup.function, lineup.k, lineup.matrix, senders, relation):
            records = [FIRST_OTHER + index for index in honest]
            totals = _on_datasets(table, changes, records, datasets)
            shown = [totals * [each == seen for each in drawn] for seen in sorted(set(drawn))]
            found.append(np.concatenate(shown, axis=1))
    return found


def _on_datasets(table, changes, records, datasets):
    inputs = itertools.product(range(len(table) - 1), repeat=len(records))
    first, second, *held = np.array([(*c, *h) for h in inputs for c in changes]).T
    absent = np.full_like(first, _ABSENT)

    def law(dataset):
        own = first if FIRST in dataset else second if SECOND in dataset else absent
        rest = (h if r in dataset else absent for r, h in zip(records, held, strict=True))
        return table[own, *rest]

    return np.stack([law(dataset) for dataset in datasets], axis=-1)


@functools.lru_cache(maxsize=256)
def _tables(function, k, matrix, users, relation):
    each = [randomizers.candidates(function, user.eps0, k, matrix, relation) for user in users]
    return [(run[0].changes, _table(users, run)) for run in zip(*each, strict=True)]


def _table(users, run):
    """The law of what is seen, with an axis for each user's input, whose last index is absence."""
    crowds = list(dict.fromkeys(user.crowd for user in users))
    # What is seen is written as one number, with a digit for each count.
    base, digits = len(users) + 1, 1 + len(run[0].messages[0])
    seen, table = [0], np.ones(1)
    for user, randomizer in zip(users, run, strict=True):
        place = base ** (digits * crowds.index(user.crowd))
        moves = [
            place * sum(count * base**digit for digit, count in enumerate((1, *message)))
            for message in randomizer.messages
        ]
        sent = np.vstack([user.rate * randomizer.chances, np.zeros(len(moves))])
        silent = np.r_[np.full(len(randomizer.chances), 1 - user.rate), 1]
        seen, table = _with_user(seen, table, [*moves, 0], [*sent.T, silent])
    return table


def _with_user(seen, table, moves, chances):
    after = sorted({total + move for total in seen for move in moves})
    index = {total: place for place, total in enumerate(after)}
    joined = np.zeros((*table.shape[:-1], len(chances[0]), len(after)))
    for move, chance in zip(moves, chances, strict=True):
        joined[..., [index[total + move] for total in seen]] += (
            table[..., None, :] * chance[:, None]
        )
    return after, joined
