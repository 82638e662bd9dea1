"""The entry point of the ``shufflebound`` process."""

import io
import sys

from .exit_status import guarded


def run() -> None:
    with guarded():
        _prepare_stdout()
        from .cli import main

        main(prog_name="shufflebound")


def _prepare_stdout() -> None:
    if not isinstance(stdout := sys.stdout, io.TextIOWrapper):
        return
    if isinstance(stdout.buffer, io.FileIO):
        # Under PYTHONUNBUFFERED, Python drops the rest of a partial write without an error.
        raw = io.FileIO(stdout.fileno(), "w", closefd=False)
        sys.stdout = stdout = io.TextIOWrapper(io.BufferedWriter(raw), stdout.encoding)
    stdout.reconfigure(errors="backslashreplace")


if __name__ == "__main__":
    run()
