"""The exceptions that shufflebound raises. Each is also a built-in ``ValueError``."""


class ShuffleboundError(ValueError):
    """In a batch, ``index`` is the position of the item that caused it."""

    def __init__(self, message: str, index: int | None = None) -> None:
        super().__init__(message)
        self.index = index

    def __str__(self) -> str:
        return ("" if self.index is None else f"item {self.index}: ") + super().__str__()


class ParameterError(ShuffleboundError):
    """An argument is out of range, or past a stated limit.

    If one entry of a list is, ``entry`` holds the list's name, the position and the complaint.
    """

    def __init__(
        self, message: str, index: int | None = None, entry: tuple[str, int, str] | None = None
    ) -> None:
        super().__init__(message, index)
        self.entry = entry


class UnsupportedEventError(ShuffleboundError):
    """An event has no meaning, or no proved bound, where it stands."""


class NumericalError(ShuffleboundError):
    """The computation met a NaN, so there is no bound. That is a fault in shufflebound."""


class FileFormatError(ShuffleboundError):
    """A pipeline, population, certificate or budget file cannot be read."""


class BudgetExceededError(ShuffleboundError):
    """A spend was refused, and nothing was charged."""


class UnreachableTargetError(ShuffleboundError):
    """No parameter within the bounds meets the target."""

    best_parameter: float
    best_epsilon: float
