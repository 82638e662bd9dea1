"""What release 0.1.0 could say of a round, and the pair of datasets that its sentence names."""

import dataclasses
import math
import re
from collections import Counter
from typing import Self, TypeAlias

import numpy as np

from .. import events
from ..certificate import Certificate
from ..evidence import Reports, Users
from ..rounds import ShuffleRound
from ..values.arrays import Floats

_Kind: TypeAlias = tuple[float, float]
"""A user's ``eps0`` and sample rate."""

_USER = r"eps0 = (inf|\d+(?:\.\d+)?)(?: and rate (0(?:\.\d+)?))?"
_HOLDERS = rf"([1-9]\d{{0,18}}) with {_USER}"
_BIT = re.compile(
    rf"a user with {_USER} holds (?P<first>0|1) in one dataset and (?!(?P=first))[01] in the "
    r"other; (?:every other user holds 0|the others hold 0, except for these, who hold 1: "
    rf"(?P<holders>{_HOLDERS}(?:, {_HOLDERS})*))"
)
_EACH_BIT = " (in each bit that changes, with 0 and 1 swapped in those that change the other way)"
_VECTOR = "a user's vector differs in {} bits, in buckets where no other user has a one"
_INPUTS = re.compile(
    r"a user holds ([\w ]+) in one dataset and ([\w ]+) in the other; "
    r"every other user holds ([\w ]+)"
)
_VALUES = ["one value", "a second value", "a third value"]
_BUCKETS = ["one bucket", "a second bucket", "a third bucket", "all zeros"]
# Below this product of users and outputs, any input was tried for the other users.
_SMALL_ROUND = 2000
# Rates were multiplied, and distances compared, within these shares.
_SAME_RATE, _SAME_DISTANCE = 1e-12, 1e-6


@dataclasses.dataclass(frozen=True)
class Round:
    """A round with the sampling around it, under a certificate's terms."""

    round: ShuffleRound
    claim: Certificate
    share: float = 1.0
    """The rate of the Poisson samples around it."""
    source: int | None = None
    """The number of users from whom a sample of fixed size is drawn, if that leaves any out."""

    @classmethod
    def of(cls, event: events.DpEvent, claim: Certificate) -> Self | None:
        match event:
            case ShuffleRound():
                return cls(event, claim)
            case events.SelfComposedDpEvent(event=inner, count=1):
                return cls.of(inner, claim)
            case events.ComposedDpEvent(events=[inner]):
                return cls.of(inner, claim)
            case events.PoissonSampledDpEvent() if own := cls.of(event.event, claim):
                return dataclasses.replace(own, share=own.share * event.sampling_probability)
            case events.SampledWithoutReplacementDpEvent() if own := cls.of(event.event, claim):
                size, source = event.sample_size, event.source_dataset_size
                source_if_any = source if size < source else own.source
                return dataclasses.replace(own, share=own.share * (size > 0), source=source_if_any)
        return None

    @property
    def is_binary(self) -> bool:
        return self._randomizer in ("binary", "ldp") or (self._randomizer, self._k) == ("k-ary", 2)

    @property
    def is_bitwise(self) -> bool:
        """Whether it is a binary round, or one for each bit, with no sample of fixed size."""
        is_summed = self._randomizer == "summed-k-hot" and self._rates.min() == 1
        return (self.is_binary or is_summed) and self.source is None

    @property
    def least_crowd(self) -> int:
        """At most the number of users among whom any target hides, with the untrusted ones."""
        return self.source or (int(self.round.counts.min()) if self._is_split else self.round.n)

    @property
    def may_have_no_attack(self) -> bool:
        is_other_user = self.claim.witness_user is not None and len(self.round.counts) > 1
        return is_other_user or self.source is not None or not self._rates.all()

    @property
    def changed_bits(self) -> int:
        """Of a summed vector. Any other report counts as one."""
        if self._randomizer != "summed-k-hot":
            return 1
        return self._k * (1 if self.claim.relation == "replace-special" else 2)

    def could_write(self, sentence: str) -> bool:
        if not sentence or not self._rates.any():
            return not sentence and not self._rates.any()
        if self.is_binary:
            return self._read_bits(sentence) is not None
        if self._randomizer != "summed-k-hot":
            return self._read_inputs(sentence) is not None
        if sentence == _VECTOR.format(self.changed_bits):
            return self.source is not None or self._rates.min() < 1
        return self._rates.max() == 1 and self._read_bits(sentence) is not None

    def pair(self, sentence: str) -> Reports | None:
        """``None`` where the sentence leaves open who hides the target."""
        kinds, untrusted = self._kinds(), self.round.colluding + self.round.dropouts
        is_open = len(self.round.counts) > 1 and (untrusted or self._is_split)
        if is_open or self.source is not None:
            return None
        if bits := self._read_bits(sentence):
            (target, first, ones), rest = bits, 0
            second = 1 - first
        elif len(kinds) == 1 and (inputs := self._read_inputs(sentence)):
            (target,), (first, second, rest), ones = kinds, inputs, Counter()
        else:
            return None

        def users(count: int, kind: _Kind, input: int) -> Users:
            return Users(count, *kind, str(input), tuple(self._rows(kind[0])[input]))

        kinds[target] -= 1 + untrusted
        others = [users(count, kind, rest) for kind, count in (kinds - ones).items() if kind[1]]
        others += [users(count, kind, 1) for kind, count in ones.items()]
        both = users(1, target, first), users(1, target, second)
        return Reports("value", both, tuple(others), str(rest), None)

    @property
    def _randomizer(self) -> str:
        return self.round.randomizer

    @property
    def _is_split(self) -> bool:
        return self._randomizer == "ldp" or bool(self.round._settings["tier_visible"])

    @property
    def _k(self) -> int:
        return int(self.round._settings.get("k", 1))

    @property
    def _rates(self) -> Floats:
        return self.share * self.round.sample_rates

    def _kinds(self) -> Counter[_Kind]:
        kinds = Counter[_Kind]()
        # A round of equal users may list the sample alone.
        counts = self.round.counts.tolist()
        counts = [self.source] if self.source and len(counts) == 1 else counts
        for eps0, rate, count in zip(self.round.eps0s, self._rates, counts, strict=True):
            kinds[float(eps0), float(rate)] += count
        return kinds

    def _entries(self, eps0: str, rate: str | None) -> list[int]:
        """Those whose users are as described."""
        alike = np.isclose(self._rates, float(rate or 1), rtol=_SAME_RATE, atol=0)
        return [int(at) for at in np.flatnonzero(alike & (self.round.eps0s == float(eps0)))]

    def _kind(self, entry: int) -> _Kind:
        return float(self.round.eps0s[entry]), float(self._rates[entry])

    def _read_bits(self, sentence: str) -> tuple[_Kind, int, Counter[_Kind]] | None:
        """The target, its bit in the first dataset, and the others who hold 1."""
        if self._randomizer == "summed-k-hot":
            sentence = sentence.removesuffix(_EACH_BIT)
        found = _BIT.fullmatch(sentence)
        if not found or not self._may_target(entries := self._entries(found[1], found[2])):
            return None
        target, ones = self._kind(entries[0]), Counter[_Kind]()
        for count, eps0, rate in re.findall(_HOLDERS, found["holders"] or ""):
            if not (entries := self._entries(eps0, rate)):
                return None
            ones[self._kind(entries[0])] += int(count)
        exist = not ones or ones + Counter([target]) <= self._kinds()
        return (target, int(found["first"]), ones) if exist else None

    def _may_target(self, entries: list[int]) -> bool:
        names, user = self.round.names or [], self.claim.witness_user
        if self.claim.settings.tier in names:
            return any(names[entry] == self.claim.settings.tier for entry in entries)
        if user is not None and len(self.round.counts) > 1:
            return np.searchsorted(self.round.counts.cumsum(), user, side="right") in entries
        return bool(entries)

    def _read_inputs(self, sentence: str) -> tuple[int, int, int] | None:
        """The target's two inputs and the others', as rows of the randomizer."""
        rows, pairs = self._rows(self.round.eps0s.max()), [(0, 1)]
        names = _VALUES if self._randomizer == "k-ary" else _BUCKETS
        if self._randomizer == "channel":
            names = [f"input {row}" for row in range(len(rows))]
        elif names is _BUCKETS and self.claim.relation == "replace-special":
            pairs = [(0, 3), (3, 0)]
        found = _INPUTS.fullmatch(sentence)
        if not found or not set(found.groups()) <= set(names):
            return None
        first, second, rest = map(names.index, found.groups())
        if first == second or (self._randomizer != "channel" and (first, second) not in pairs):
            return None
        # Only the inputs among which the pair stands out most were tried.
        tried = 2 if self._randomizer == "channel" else 1
        is_small = self.least_crowd * rows.shape[1] < _SMALL_ROUND
        # To a target with an eps0 of 0, all inputs are alike.
        if is_small or self.round.eps0s.min() == 0 < self.round.eps0s.max():
            tried = 6
        p, q = rows[first], rows[second]
        distances = ((p - q) ** 2 / (rows + 1e-9 * (p + q) + 1e-300)).sum(axis=1)
        ahead = np.sum(distances > distances[rest] * (1 + _SAME_DISTANCE))
        return (first, second, rest) if ahead < tried else None

    def _rows(self, eps0: float) -> Floats:
        """The chances of each output, for each input that has a name."""
        odds = math.exp(-eps0)
        flips: Floats = np.array([[1, odds], [odds, 1]]) / (1 + odds)
        if self.is_binary or self._randomizer == "summed-k-hot":
            return flips
        if self._randomizer == "channel":
            weights = np.array(self.round._settings["matrix"])
        elif self._randomizer == "k-ary":
            # Three values, and all the rest.
            weights = np.where(np.eye(3, 4), 1, odds * np.array([1, 1, 1, self._k - 3]))
        else:
            # The bits of three buckets.
            bit = flips if self._randomizer == "rappor" else np.array([flips[0], [0.5, 0.5]])
            weights = np.array(
                [np.kron(np.kron(bit[a], bit[b]), bit[c]) for a, b, c in np.eye(4, 3, dtype=int)]
            )
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))
