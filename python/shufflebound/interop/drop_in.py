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

    Args:
        neighboring_relation: A member of their enum. By default, add-or-remove, as theirs.
        value_discretization_interval: Used only by the methods that go through their own loss
            distribution.
        accuracy: As for ``Accountant``. The grid follows from it.

    Example:
        >>> import dp_accounting
        >>> from shufflebound.interop import PLDAccountant
        >>> round(PLDAccountant().compose(dp_accounting.GaussianDpEvent(4.0)).get_epsilon(1e-6), 1)
        1.1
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
        """Asks about an event without charging it.

        Args:
            event: Anything. This never raises.

        Returns:
            Whether ``compose(event)`` would succeed now.

        Example:
            >>> from shufflebound.interop import PLDAccountant
            >>> PLDAccountant().supports("no event")
            False
        """
        try:
            return self._maybe_compose(_checked_for_ledger(event, 1), 1, False) is None
        except (ValueError, TypeError, AttributeError, OverflowError, RecursionError):
            return False

    def compose(self, event: Any, count: int = 1) -> Self:
        """Charges ``count`` runs of the event, or raises and changes nothing.

        Args:
            event: An event of either library.
            count: A positive number of runs.

        Returns:
            This accountant.

        Example:
            >>> from shufflebound.interop import PLDAccountant
            >>> round(PLDAccountant().compose(sb.LaplaceDpEvent(2.0), 3).get_epsilon(0), 1)
            1.5
        """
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
        """An upper bound on the epsilon of all that was composed.

        Args:
            target_delta: A number, or an array of them.

        Returns:
            A float for a number, and else an array of the same shape.

        Example:
            >>> from shufflebound.interop import PLDAccountant
            >>> accountant = PLDAccountant().compose(sb.GaussianDpEvent(4.0))
            >>> round(accountant.get_epsilon(1e-6), 1)
            1.1
        """
        if self._contains_non_dp_event:
            # The empty transcript checks the deltas, and gives their shape.
            return self._accountant.epsilon([], target_delta) + math.inf
        return self._accountant.epsilon(self._tally.steps(), target_delta)

    @overload
    def get_delta(self, target_epsilon: float) -> float: ...
    @overload
    def get_delta(self, target_epsilon: ArrayLike) -> Floats: ...
    def get_delta(self, target_epsilon: ArrayLike) -> float | Floats:
        """An upper bound on the delta of all that was composed.

        Args:
            target_epsilon: A number, which may be negative, or an array of them.

        Returns:
            A float for a number, and else an array of the same shape.

        Example:
            >>> from shufflebound.interop import PLDAccountant
            >>> accountant = PLDAccountant().compose(sb.GaussianDpEvent(4.0))
            >>> round(accountant.get_delta(0.0), 2)
            0.1
        """
        epsilons = floats("epsilon", target_epsilon)
        if self._contains_non_dp_event:
            return self._accountant.delta([], abs(epsilons)) + 1
        deltas = self._accountant.delta(self._tally.steps(), abs(epsilons))
        # Negative epsilons follow from the reverse direction, which our bound covers too.
        negative = np.minimum(epsilons, 0)
        mirrored = np.minimum((np.exp(negative) * deltas - np.expm1(negative)) * _ROUND_UP, 1)
        deltas = np.where(epsilons < 0, mirrored, deltas)
        return deltas if deltas.ndim else float(deltas)

    def get_true_positive_rates(
        self, false_positive_rates: ArrayLike, deltas: ArrayLike | None = None
    ) -> float | Floats:
        """How often the best attack succeeds, by their method on our exported distribution.

        Args:
            false_positive_rates: A number, or an array of them.
            deltas: Where the privacy curve is read. The 3,000 defaults can take a minute.

        Returns:
            An upper bound for each rate.

        Example:
            >>> from shufflebound.interop import PLDAccountant
            >>> accountant = PLDAccountant().compose(sb.GaussianDpEvent(4.0))
            >>> round(float(accountant.get_true_positive_rates(0.1, deltas=[1e-3, 1e-2])), 1)
            0.2
        """
        if self._contains_non_dp_event:
            return np.ones(np.shape(false_positive_rates))[()]
        rates: float | Floats = self._exported().get_true_positive_rates(
            false_positive_rates, deltas
        )
        return rates

    def get_gdp_parameter_estimate(
        self, false_positive_rates: Floats | None = None, deltas: ArrayLike | None = None
    ) -> float:
        """The Gaussian-DP parameter, by their method on our exported distribution.

        Args:
            false_positive_rates: Where the trade-off curve is compared with a Gaussian's.
            deltas: Where the privacy curve is read. The 3,000 defaults can take a minute.

        Returns:
            An estimate of mu.

        Example:
            >>> from shufflebound.interop import PLDAccountant
            >>> accountant = PLDAccountant().compose(sb.GaussianDpEvent(4.0))
            >>> import numpy as np
            >>> mu = accountant.get_gdp_parameter_estimate(np.array([0.1]), [1e-3, 1e-2])
            >>> round(float(mu), 1)
            0.3
        """
        if self._contains_non_dp_event:
            return math.inf
        estimate: float = self._exported().get_gdp_parameter_estimate(false_positive_rates, deltas)
        return estimate

    def _exported(self) -> Any:
        return to_privacy_loss_distribution(
            self._tally.steps(), self._accountant, self._value_discretization_interval
        )


def _checked_for_ledger(event: Any, count: int) -> dp_event.DpEvent:
    """A scratch ledger raises the peer's own errors for a wrong type or count."""
    event = for_ledger(event)
    dp_event_builder.DpEventBuilder().compose(event, count)
    return event
