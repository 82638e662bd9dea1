"""The table in a pandas or polars frame."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...errors import FileFormatError
from ...values.frames import is_lazy, is_pandas, is_series
from .table import BATCH_CELLS, Batch, Column, Table, check_length, text_column


def frame_table(frame: Any) -> Table:
    """Rows are numbered by position, from 0. A series is a frame of one column."""
    if is_lazy(frame):
        raise FileFormatError("a LazyFrame has no rows yet; call its collect() first")
    if is_series(frame):
        frame = frame.to_frame()
    check_length(len(frame))
    named = _pandas_columns(frame) if is_pandas(frame) else [(s.name, s) for s in frame]

    def batches() -> Iterator[Batch]:
        for start in range(0, len(frame), BATCH_CELLS):
            rows = range(start, min(start + BATCH_CELLS, len(frame)))
            yield Batch(rows, [_column(heading, values, rows) for heading, values in named])

    return Table([heading for heading, _ in named], batches)


def _pandas_columns(frame: Any) -> list[tuple[str, Any]]:
    """The index comes first, as in ``to_csv``: it may hold the tiers, or mark a row of totals."""
    index = frame.index
    levels = [
        (name, index.get_level_values(level))
        for level, name in enumerate(index.names)
        if (level == 0 if name is None else not _is_column_too(frame, name))
    ]
    named = [*levels, *frame.items()]
    return [("" if name is None else str(name), values.array) for name, values in named]


def _is_column_too(frame: Any, level: object) -> bool:
    """As after ``set_index(level, drop=False)``."""
    return level in frame and frame.index.get_level_values(level).equals(
        frame.set_index(level).index
    )


def _column(heading: str, values: Any, rows: range) -> Column:
    part = values[rows.start : rows.stop]
    if (array := np.asarray(part)).dtype.kind in "iuf" and array.ndim == 1:
        return array
    return [cell.strip() for cell in text_column(heading, list(part), rows)]
