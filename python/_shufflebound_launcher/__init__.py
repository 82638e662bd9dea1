"""Runs the ``shufflebound`` command in a worker process, and answers for its exit status.

Status 1 is a verdict. But Python exits with 1 if an import fails, OpenBLAS does if it gets no
buffers, and Rust aborts if an allocation fails. So the worker writes the status that it means into
shared memory, and any other end counts as unfinished.

This is a package of its own because importing any part of ``shufflebound`` loads NumPy. Modules
that Python has not loaded at its start are imported under the guard, since they too can fail.
"""

import os
import sys
import time

# As in `shufflebound.exit_status.Status`.
_UNFINISHED, _INTERRUPTED = 3, 130
# A terminal's Ctrl-C reaches the worker twice: directly, and through its parent.
_SAME_INTERRUPT_SECONDS = 1.0

_meant: memoryview | None = None
"""In a worker, the byte that it shares with its parent."""


def run() -> None:
    """The entry point of the installed command."""
    supervise()
    from shufflebound.__main__ import run

    run()


def is_starting_as_module() -> bool:
    """Whether ``python -m shufflebound`` is importing the package, on its way to ``__main__``."""
    if sys.argv[:1] != ["-m"] or len(sys.orig_argv) <= len(sys.argv):
        return False
    name = sys.orig_argv[-len(sys.argv)]
    # The name may be joined to its flag, as in `-Imshufflebound`.
    return (name.partition("m")[2] if name.startswith("-") else name) == "shufflebound"


def announce(status: int) -> None:
    """Tells the parent, if there is one, that the coming exit with this status is no accident."""
    if _meant is not None:
        _meant[0] = status


def supervise() -> None:
    """Returns in the worker alone. The parent waits for it, and exits."""
    # The command has no use for these threads, and each takes time and address space to start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.excepthook = lambda _kind, error, _traceback: os._exit(_complain_of(error))
    if sys.platform == "win32":
        return

    import contextlib
    import mmap
    import signal

    global _meant
    meant = memoryview(mmap.mmap(-1, 1))
    meant[0] = 255
    lifeline, parents_end = os.pipe()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If ignored, the worker's status is lost.
    # Held back until each process has its handler.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    worker = os.fork()
    interrupts: list[float] = []

    def on_interrupt(_signal: int, _frame: object) -> None:
        if worker:
            interrupts.append(time.monotonic())
            # The worker may have had the signal too, and be gone.
            with contextlib.suppress(ProcessLookupError):
                os.kill(worker, signal.SIGINT)
        elif not interrupts or time.monotonic() > interrupts[-1] + _SAME_INTERRUPT_SECONDS:
            interrupts.append(time.monotonic())
            raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, on_interrupt)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    if not worker:
        os.close(parents_end)
        _end_with_parent(lifeline)
        _meant = meant
        return

    status = os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if status == meant[0] != 255:
        os._exit(status)
    if interrupts:
        os._exit(_INTERRUPTED)
    if status < 0:
        os._exit(_complain(f"stopped by signal {-status} ({signal.strsignal(-status)})"))
    os._exit(_complain(f"a library ended the process with status {status}"))


def _end_with_parent(lifeline: int) -> None:
    """However the parent ends, its end of the pipe closes, and the system sends SIGIO."""
    import fcntl
    import signal

    # It must not stand in for a standard stream that the caller closed.
    watched = fcntl.fcntl(lifeline, fcntl.F_DUPFD_CLOEXEC, 3)
    os.close(lifeline)
    # Only on Linux is the signal fatal by itself.
    is_fatal = sys.platform == "linux"
    signal.signal(signal.SIGIO, signal.SIG_DFL if is_fatal else lambda *_: os._exit(_UNFINISHED))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGIO])
    fcntl.fcntl(watched, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(watched, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
    try:
        os.read(watched, 1)
    except BlockingIOError:
        return
    os._exit(_UNFINISHED)  # The parent had gone already.


def _complain_of(error: BaseException) -> int:
    """For what is raised before the command's own guard is in force."""
    if isinstance(error, KeyboardInterrupt):
        return _INTERRUPTED
    announce(_UNFINISHED)
    if isinstance(error, MemoryError):
        return _complain("out of memory")
    # NumPy's ImportError is a page of advice that ends with the cause.
    cause = str(error).strip().rpartition("\n")[2]
    return _complain(f"{type(error).__name__}: {cause}")


def _complain(cause: str) -> int:
    try:
        sys.stderr.write(f"Error: could not finish: {cause}\n")
        sys.stderr.flush()
    except Exception:  # Without a stderr, the status has to do.
        pass
    return _UNFINISHED
