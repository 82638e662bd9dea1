"""How a certificate's evidence belongs to its steps."""

import dataclasses

from .assumptions import Assumption
from .pairs import Pair


@dataclasses.dataclass(frozen=True)
class Part:
    """One distinct mechanism. All of a transcript's Gaussians are one, as are its Renyi curves."""

    method: str
    """The name of the argument that gave the upper bound."""
    runs: int
    """In the whole transcript."""
    pair: Pair | None
    """``None`` if no attack is defined."""


@dataclasses.dataclass(frozen=True)
class Step:
    """What one step is made of, and what its bound takes for granted."""

    parts: tuple[int, ...]
    """Places in ``Evidence.parts``."""
    assumptions: tuple[Assumption, ...]


@dataclasses.dataclass(frozen=True)
class Evidence:
    """Every part's first dataset is one and the same, and so is every part's second."""

    parts: tuple[Part, ...]
    distinct_steps: tuple[Step, ...]
    places: tuple[int, ...]
    """For each step of the transcript, its place in ``distinct_steps``."""

    def assumptions_of(self, step: int) -> tuple[Assumption, ...]:
        """What a step's bound takes for granted.

        Args:
            step: The step's position in the transcript.

        Example:
            >>> evidence = sb.Accountant().certify(sb.GaussianDpEvent(4.0), 1e-6).evidence
            >>> [each.topic for each in evidence.assumptions_of(0)]
            ['sensitivity', 'fresh-noise']
        """
        return self.distinct_steps[self.places[step]].assumptions

    def pairs_of(self, step: int) -> tuple[Pair, ...]:
        """The pairs of those parts of a step that are attacked.

        Args:
            step: The step's position in the transcript.

        Example:
            >>> evidence = sb.Accountant().certify(sb.GaussianDpEvent(4.0), 1e-6).evidence
            >>> evidence.pairs_of(0)[0].first
            ((1.0, 0.5),)
        """
        parts = (self.parts[place] for place in self.distinct_steps[self.places[step]].parts)
        return tuple(part.pair for part in parts if part.pair is not None)
