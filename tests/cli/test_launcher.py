"""However the worker ends, status 1 is a verdict, and no worker outlives the command."""

import json
import os
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import shufflebound as sb

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and ulimit -v")

UNFINISHED, INTERRUPTED = 3, 130
PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
MODULE, FUNCTION = PROJECT["project"]["scripts"]["shufflebound"].split(":")
STARTS = {
    "installed": ["-c", f"from {MODULE} import {FUNCTION}; {FUNCTION}()"],
    "module": ["-m", "shufflebound"],
}
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
# Only there so that a fault fails the test, and does not hang it.
PATIENCE = 120


@pytest.fixture(autouse=True)
def pipeline(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path / 'stand_ins'}:{Path(sb.__file__).parents[1]}")
    monkeypatch.chdir(tmp_path)
    step = {"type": "homogeneous_round", "n": 100, "eps0": 1}
    Path("p.json").write_text(json.dumps({"version": 1, "delta": 1e-6, "steps": [step]}))
    Path("stand_ins").mkdir()


@pytest.fixture(params=STARTS)
def check(request):
    return [sys.executable, *STARTS[request.param], "check", "p.json"]


def on_importing(library, code):
    Path("stand_ins", f"{library}.py").write_text(f"import os, signal, sys, time\n{code}")


def finish(command, shell='exec "$@"'):
    return subprocess.run(["bash", "-c", shell, "bash", *command], timeout=PATIENCE, **PIPES)


@pytest.mark.parametrize(("budget", "status"), [("9", 0), ("0.1", 1), ("none", 2)])
@pytest.mark.parametrize(
    "shell", ['exec "$@"', 'exec "$@" <&- >&- 2>&-', 'trap "" CHLD; exec "$@"']
)
def test_a_meant_status_reaches_the_caller(check, budget, status, shell):
    assert finish([*check, "--budget", budget], shell).returncode == status


@pytest.mark.parametrize("library", ["numpy", "click"])
@pytest.mark.parametrize(
    ("accident", "cause"),
    [
        ("os._exit(1)", "status 1"),
        ("os._exit(0)", "status 0"),
        ("os._exit(255)", "status 255"),
        ("sys.exit(1)", "1"),
        ("os.abort()", "signal 6"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "signal 9"),
        ("raise MemoryError", "out of memory"),
        ("raise ImportError('no room')", "ImportError: no room"),
    ],
)
def test_an_accident_is_unfinished(check, library, accident, cause):
    on_importing(library, accident)
    result = finish([*check, "--budget=9"], 'ulimit -c 0; exec "$@"')
    assert result.returncode == UNFINISHED
    (line,) = result.stderr.splitlines()
    assert line.startswith("Error: could not finish: ")
    assert cause in line


@pytest.mark.slow
@pytest.mark.parametrize("megabytes", range(40, 401, 30))
def test_too_little_memory_is_no_verdict(check, megabytes):
    result = finish([*check, "--budget=9"], f'ulimit -c 0 -v {megabytes * 1000}; exec "$@"')
    assert result.returncode in (0, UNFINISHED)
    assert result.stdout.startswith("ok") or "could not finish" in result.stderr


@pytest.mark.parametrize("library", ["numpy", "click"])
@pytest.mark.parametrize(
    ("send", "number", "status"),
    [
        (os.killpg, signal.SIGINT, INTERRUPTED),
        (os.kill, signal.SIGINT, INTERRUPTED),
        (os.kill, signal.SIGTERM, -signal.SIGTERM),
        (os.kill, signal.SIGKILL, -signal.SIGKILL),
    ],
)
def test_a_signal_ends_the_worker_too(check, library, send, number, status):
    wait = f"for _ in range({200 * PATIENCE}): time.sleep(0.01)"
    on_importing(library, f"print('working', flush=True)\n{wait}")
    with subprocess.Popen(
        check,
        start_new_session=True,
        # The tests may run in the background, where SIGINT is ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **PIPES,
    ) as command:
        assert command.stdout.readline() == "working\n"
        send(command.pid, number)
        # The pipes close only when the worker has gone.
        assert command.communicate(timeout=PATIENCE) == ("", "")
    assert command.returncode == status


def test_another_program_that_imports_the_package_is_left_alone():
    Path("other").mkdir()
    Path("other/__init__.py").write_text("import shufflebound")
    Path("other/__main__.py").write_text("raise SystemExit(1)")
    result = finish([sys.executable, "-m", "other", "shufflebound"])
    assert (result.returncode, result.stderr) == (1, "")
