"""Reads a population from a CSV file, a ``.npy`` file or a frame.

A misread population can understate epsilon, so whatever might mean something else is refused.
Each source gives a ``Table`` in batches, so that no cell need outlive its batch.
"""

import os
import reprlib
from pathlib import Path
from typing import Any, Protocol

from ...errors import ParameterError
from ...values.frames import is_frame, is_series
from ..documents import StrPath
from ..formats import naming_format
from ..schema import located
from .columns import Population, collect

__all__ = ["Population", "read_population"]


class _Frame(Protocol):
    """Stands for the types of pandas and polars, neither of which need be installed."""

    def head(self) -> Any: ...


def read_population(path: StrPath | _Frame) -> Population:
    """Reads a table of users or tiers.

    Args:
        path: A CSV file, or a pandas or polars frame, with a column ``eps0``, and maybe ``count``,
            ``sample_rate`` and ``name``. Or a ``.npy`` file with one ``eps0`` for each user, or
            records with those fields.

    Returns:
        The keyword arguments of ``heterogeneous_round`` that it holds.

    Raises:
        FileFormatError: If it cannot be read, or might mean something else.

    Example:
        >>> sb.heterogeneous_round(**sb.read_population("examples/tiers.csv")).names
        ['strict', 'default', 'open']
    """
    # On demand, to keep the package's import short.
    from .csv_table import read_csv
    from .frames import frame_table
    from .npy import npy_table
    from .sheet import read_sheet

    if is_frame(path) or is_series(path):
        with located("the frame"):
            return read_sheet(frame_table(path))
    if not isinstance(path, str | os.PathLike):
        raise ParameterError(
            f"expected a path, or a pandas or polars frame, got {reprlib.repr(path)}"
        )
    file = Path(path)
    with located(file), naming_format(file, population=True):
        return collect(npy_table(file)) if file.suffix.lower() == ".npy" else read_csv(file)
