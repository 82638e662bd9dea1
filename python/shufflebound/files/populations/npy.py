"""The table in a ``.npy`` file: one ``eps0`` for each user, or records."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import FileFormatError
from ...values.headings import ROLES
from ..documents import check_size
from ..schema import unknown
from .table import Batch, Column, Table, check_length, find_roles, text_column

_BATCH_BYTES = 1_000_000


def npy_table(path: Path) -> Table:
    """Rows are numbered from 0, as NumPy indexes them."""
    check_size(path, ".npy")
    try:
        mapped = np.lib.format.open_memmap(path, mode="r")  # type: ignore[no-untyped-call, unused-ignore]
    except Exception as error:  # A damaged header can raise nearly anything.
        raise FileFormatError(f"not a readable .npy file: {error}") from None
    if mapped.ndim != 1 or (mapped.dtype.names is None and mapped.dtype.kind not in "iuf"):
        raise FileFormatError(
            f"expected one dimension of numbers, got {mapped.dtype} {mapped.shape}"
        )
    if mapped.offset + mapped.nbytes < path.stat().st_size:
        raise FileFormatError("more data follows the first array")
    check_length(len(mapped))
    record = mapped.dtype if mapped.dtype.names else np.dtype([("eps0", mapped.dtype)])
    headings = _known_fields(record)

    def batches() -> Iterator[Batch]:
        # Mapped pages would count towards the memory in use, so only the header is taken from them.
        size = _BATCH_BYTES // record.itemsize
        for start in range(0, len(mapped), size):
            offset = mapped.offset + start * record.itemsize
            records = np.fromfile(path, record, min(size, len(mapped) - start), offset=offset)
            rows = range(start, start + len(records))
            yield Batch(rows, [_column(heading, records[heading], rows) for heading in headings])

    return Table(headings, batches)


def _known_fields(record: np.dtype[Any]) -> list[str]:
    """Any other field must be text, which is taken for remarks."""
    headings = record.names or ()
    known = [headings[position] for position in find_roles(headings).values()]
    for heading in headings:
        if heading not in known and record[heading].kind not in "SU":
            raise unknown("column", heading, ROLES)
        if record[heading].kind == "V":
            raise FileFormatError(f"the column {heading!r} must have one value in each row")
    if not 0 < record.itemsize <= _BATCH_BYTES:
        raise FileFormatError(f"a record must have between 1 and {_BATCH_BYTES:,} bytes")
    return known


def _column(heading: str, values: NDArray[Any], rows: range) -> Column:
    if values.dtype.kind in "iuf":
        return values
    return text_column(heading, values.tolist(), rows)
