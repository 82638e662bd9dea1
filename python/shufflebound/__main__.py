"""The ``shufflebound`` command, as the launcher's worker runs it."""

import io
import sys

from _shufflebound_launcher import announce

from .exit_status import Status, guarded


def run() -> None:
    try:
        with guarded():
            _prepare_stdout()
            from .cli import main

            main(prog_name="shufflebound")
    except SystemExit as end:
        if isinstance(end.code, Status):
            announce(end.code)
        raise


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
