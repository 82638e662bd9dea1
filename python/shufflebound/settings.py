"""How a transcript is to be accounted for."""

import dataclasses
import enum
from typing import Any, Literal, Self, cast

from . import _core
from .files.schema import check_keys, real, typed
from .values.arrays import number

RELATIONS = {
    "replace-one": "one {} is replaced by any other",
    "add-or-remove-one": "one {} is added or removed",
    "replace-special": "one {} is replaced by a fixed blank one, such as all zeros",
}


@dataclasses.dataclass(frozen=True)
class Settings:
    """The settings of an ``Accountant``, as a certificate or a budget records them.

    Args:
        relation: Which datasets are neighbours: ``"replace-one"``, ``"add-or-remove-one"``,
            ``"replace-special"``, or a member of ``dp_accounting``'s enum.
        accuracy: About how much grids and blocks may add to epsilon, as a share; 1e-5 to 0.1.
        grid_size: A fixed step for the loss grid. By default it follows from ``accuracy``.
        envelope: How a round's datasets are bounded together. ``"survival"`` is looser.
        tier: Account for the users of this named tier only. By default, for everyone.

    Example:
        >>> sb.Settings("replace-special", accuracy=0.01).relation
        'replace-special'
    """

    relation: str = "replace-one"
    _: dataclasses.KW_ONLY
    accuracy: float = _core.DEFAULT_ACCURACY
    grid_size: float | None = None
    envelope: Literal["profile", "survival"] = "profile"
    tier: str | None = None

    def __post_init__(self) -> None:
        if isinstance(peer := cast(object, self.relation), enum.Enum):
            vars(self)["relation"] = peer.name.lower().replace("_", "-")
        self._engine()

    def _engine(self) -> _core.Accountant:
        grid_size = None if self.grid_size is None else number("grid_size", self.grid_size)
        accuracy = number("accuracy", self.accuracy)
        return _core.Accountant(
            str(self.relation), accuracy, grid_size, str(self.envelope), self.tier
        )

    def to_table(self) -> dict[str, Any]:
        """The settings as a file holds them, without those that are ``None``.

        Example:
            >>> sb.Settings().to_table()
            {'relation': 'replace-one', 'accuracy': 0.001, 'envelope': 'profile'}
        """
        return {key: value for key, value in vars(self).items() if value is not None}

    @classmethod
    def from_table(cls, table: Any) -> Self:
        """Reads what ``to_table`` wrote.

        Args:
            table: A dict with any of the settings.

        Returns:
            The settings, with defaults for those that are left out.

        Example:
            >>> sb.Settings.from_table({"accuracy": 0.01}) == sb.Settings(accuracy=0.01)
            True
        """
        check_keys(table, (), SETTING_NAMES)
        numeric = ("accuracy", "grid_size")
        values = {
            k: real(k, v) if k in numeric else typed(k, v, str, "text") for k, v in table.items()
        }
        return cls(**cast(dict[str, Any], values))


SETTING_NAMES = tuple(field.name for field in dataclasses.fields(Settings))
