"""An accountant that keeps the contracts of ``dp_accounting``'s own."""

import math
from typing import Any, Self, overload

import numpy as np
from dp_accounting import dp_event, dp_event_builder, privacy_accountant
from numpy.typing import ArrayLike

from ..accountant import Accountant
from ..errors import UnsupportedEventError
from ..events.base import as_event
from ..values.arrays import Floats, floats
from .export import to_privacy_loss_distribution
from .non_private import is_non_private
from .refusals import blame
from .tally import Tally, runs_of
from .wrapping import for_ledger

_Base: Any = privacy_accountant.PrivacyAccountant
_ADD_OR_REMOVE = privacy_accountant.NeighboringRelation.ADD_OR_REMOVE_ONE
_ROUND_UP = 1 + 8 * math.ulp(1.0)
"""Covers an exponential, a product and a sum, all of positive terms."""


class PLDAccountant(_Base):  # type: ignore[misc]
    """Replaces ``dp_accounting.pld.PLDAccountant``, and takes shuffled rounds too.

    The grid follows from ``accuracy``. ``value_discretization_interval`` is used only by the
    methods that go through the peer's own loss distribution.
    """

    def __init__(
        self,
        neighboring_relation: Any = _ADD_OR_REMOVE,
        value_discretization_interval: float = 1e-4,
        *,
        accuracy: float = Accountant.accuracy,
    ) -> None:
        self._accountant = Accountant(neighboring_relation, accuracy=accuracy)
        name = self._accountant.relation.upper().replace("-", "_")
        super().__init__(privacy_accountant.NeighboringRelation[name])
        self._value_discretization_interval = value_discretization_interval
        self._tally = Tally()
        self._contains_non_dp_event = False

    def __setattr__(self, name: str, value: Any) -> None:
        # The base class keeps private attributes, and a subclass may keep any.
        if not (name.startswith("_") or type(self) is not PLDAccountant or hasattr(self, name)):
            raise AttributeError(
                f"PLDAccountant has no attribute {name!r}; its settings are given when it is made"
            )
        super().__setattr__(name, value)

    def supports(self, event: Any) -> bool:
        """Whether ``compose(event)`` would succeed now. Whatever ``event`` is, this answers."""
        try:
            return self._maybe_compose(_checked_for_ledger(event, 1), 1, False) is None
        except (ValueError, TypeError, AttributeError, OverflowError, RecursionError):
            return False

    def compose(self, event: Any, count: int = 1) -> Self:
        """Charges ``count`` runs of the event, or raises and changes nothing."""
        super().compose(_checked_for_ledger(event, count), count)
        return self

    def _maybe_compose(self, event: Any, count: int, do_compose: bool) -> Any:
        runs = runs_of(as_event(event), count)
        if do_compose:
            self._tally.add(runs)
            if any(times and is_non_private(release) for release, times in runs.items()):
                self._contains_non_dp_event = True
            return None
        try:
            self._accountant.check(self._tally.preview(runs))
        except UnsupportedEventError as error:
            together = event, f"With its other runs, {error}"
            return self.CompositionErrorDetails(*blame(self._accountant, event) or together)
        return None

    @overload
    def get_epsilon(self, target_delta: float) -> float: ...
    @overload
    def get_epsilon(self, target_delta: ArrayLike) -> Floats: ...
    def get_epsilon(self, target_delta: ArrayLike) -> float | Floats:
        if self._contains_non_dp_event:
            # The empty transcript checks the deltas, and gives their shape.
            return self._accountant.epsilon([], target_delta) + math.inf
        return self._accountant.epsilon(self._tally.steps(), target_delta)

    @overload
    def get_delta(self, target_epsilon: float) -> float: ...
    @overload
    def get_delta(self, target_epsilon: ArrayLike) -> Floats: ...
    def get_delta(self, target_epsilon: ArrayLike) -> float | Floats:
        epsilons = floats("epsilon", target_epsilon)
        if self._contains_non_dp_event:
            return self._accountant.delta([], abs(epsilons)) + 1
        deltas = self._accountant.delta(self._tally.steps(), abs(epsilons))
        # Negative epsilons follow from the reverse direction, which our bound covers too.
        negative = np.minimum(epsilons, 0)
        mirrored = np.minimum((np.exp(negative) * deltas - np.expm1(negative)) * _ROUND_UP, 1)
        deltas = np.where(epsilons < 0, mirrored, deltas)
        return deltas if deltas.ndim else float(deltas)

    def get_true_positive_rates(self, false_positive_rates: Any, deltas: Any = None) -> Any:
        if self._contains_non_dp_event:
            return np.ones(np.shape(false_positive_rates))[()]
        return self._exported().get_true_positive_rates(false_positive_rates, deltas)

    def get_gdp_parameter_estimate(
        self, false_positive_rates: Any = None, deltas: Any = None
    ) -> Any:
        if self._contains_non_dp_event:
            return math.inf
        return self._exported().get_gdp_parameter_estimate(false_positive_rates, deltas)

    def _exported(self) -> Any:
        return to_privacy_loss_distribution(
            self._tally.steps(), self._accountant, self._value_discretization_interval
        )


def _checked_for_ledger(event: Any, count: int) -> dp_event.DpEvent:
    """A scratch ledger raises the peer's own errors for a wrong type or count."""
    event = for_ledger(event)
    dp_event_builder.DpEventBuilder().compose(event, count)
    return event
