"""Works with Google's ``dp_accounting``. Needs the ``dp-accounting`` extra."""

try:
    from .drop_in import PLDAccountant
    from .export import to_privacy_loss_distribution
    from .wrapping import WrappedEvent
except ModuleNotFoundError as error:
    error.add_note('shufflebound.interop needs the "dp-accounting" extra.')
    raise

__all__ = ["PLDAccountant", "WrappedEvent", "to_privacy_loss_distribution"]
