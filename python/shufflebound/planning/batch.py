"""Runs many items, here or on an executor, and shows how far they are."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from ..errors import ShuffleboundError

if TYPE_CHECKING:
    from concurrent.futures import Executor

Progress: TypeAlias = bool | Callable[[int, int], object] | None
"""A bar on stderr, none, or a function of (done, total). ``None`` is a bar on a terminal only."""

Report: TypeAlias = Callable[[int], object]

_Results = TypeVar("_Results")
_MOST_CHUNKS = 256
_FEWEST_ITEMS = 4


@contextlib.contextmanager
def reporter(progress: Progress, total: int) -> Iterator[Report]:
    """Yields a function that takes the number of items done."""
    if callable(progress):
        yield lambda done: progress(done, total)
        return
    with contextlib.ExitStack() as stack:

        @functools.cache
        def bar() -> Any:
            from tqdm import tqdm

            hidden = None if progress is None else not progress
            return stack.enter_context(
                tqdm(total=total, disable=hidden, delay=0 if progress else 1)
            )

        def report(done: int) -> None:
            # Work that ends before its first report needs no bar, unless one was asked for.
            if progress or done < total or bar.cache_info().currsize:
                bar().update(done - bar().n)

        yield report


def run(
    work: Callable[[Any, Report | None], _Results],
    items: Any,
    executor: "Executor | None",
    progress: Progress,
) -> list[_Results]:
    """Applies ``work`` to slices of ``items``, and returns the slices' results in order."""
    with reporter(progress, len(items)) as report:
        if executor is None:
            results = [work(items, report)]
            report(len(items))
            return results
        size = max(_FEWEST_ITEMS, -(-len(items) // _MOST_CHUNKS))
        starts = range(0, len(items), size)
        futures = [executor.submit(work, items[start : start + size], None) for start in starts]
        try:
            results = []
            for start, future in zip(starts, futures, strict=True):
                try:
                    results.append(future.result())
                except ShuffleboundError as error:
                    error.index = None if error.index is None else start + error.index
                    raise
                report(min(start + size, len(items)))
            return results
        finally:
            for future in futures[len(results) :]:
                future.cancel()
