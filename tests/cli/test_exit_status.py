"""Status 1 means "does not hold", and no accident gives it, or a traceback."""

import json
import os
import subprocess
import sys
from pathlib import Path

import click
import pytest

import shufflebound as sb
from shufflebound.cli import inputs
from support.commands import ROUND, run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and /proc")

UNFINISHED, INTERRUPTED, CLOSED_PIPE = 3, 130, 141
PASSING, FAILING = ["check", "p.json", "--budget=9"], ["check", "p.json", "--budget=0.1"]
UNREACHABLE = ["calibrate", "releases", *ROUND, "--epsilon=0.01"]
COMMANDS = [
    FAILING,
    ["certify", "p.json"],
    ["calibrate", "releases", "p.json", "--epsilon=9"],
    ["table", "p.json", "--users=100", "--deltas=1e-3"],
    ["report", "p.json"],
]


class Panic(BaseException):
    """Like PyO3's, it is no ``Exception``."""


def write_pipeline(step):
    Path("p.json").write_text(json.dumps({"version": 1, "delta": 1e-6, "steps": [step]}))


@pytest.fixture(autouse=True)
def pipeline(tmp_path, monkeypatch):
    # The children start in another folder, and must find this copy of the package.
    monkeypatch.setenv("PYTHONPATH", str(Path(sb.__file__).parent.parent))
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    monkeypatch.chdir(tmp_path)
    write_pipeline({"type": "homogeneous_round", "n": 100, "eps0": 1})


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


def spawn(arguments, prelude=None, **streams):
    """Runs the command in a process of its own, after any ``prelude`` of Python."""
    script = f"import os, resource, sys\nfrom shufflebound.__main__ import run\n{prelude}\nrun()"
    start = ["-c", script] if prelude else ["-m", "shufflebound"]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    result = subprocess.run([sys.executable, *start, *arguments], text=True, **streams)
    assert "Traceback" not in (result.stderr or "")
    assert "Exception ignored" not in (result.stderr or "")
    return result


def address_space(spare_megabytes):
    return (
        "used = int(open('/proc/self/statm').read().split()[0]) * resource.getpagesize()\n"
        f"resource.setrlimit(resource.RLIMIT_AS, (used + {spare_megabytes} * 2**20,) * 2)"
    )


@pytest.mark.parametrize(
    ("arguments", "status"), [(PASSING, 0), (FAILING, 1), (UNREACHABLE, 1), (["check"], 2)]
)
def test_verdicts_reach_the_caller(arguments, status):
    assert spawn(arguments).returncode == status


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments", [*COMMANDS, PASSING, ["--help"], ["--version"], ["check", "--help"]], ids=" ".join
)
def test_a_closed_stdout_is_quiet(arguments, closed_pipe):
    result = spawn(arguments, stdout=closed_pipe)
    assert (result.returncode, result.stderr) == (CLOSED_PIPE, "")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "status"),
    [(UNREACHABLE, CLOSED_PIPE), (["check"], CLOSED_PIPE), ([*PASSING, "--delta=1"], 2)],
)
def test_a_closed_stderr(arguments, status, closed_pipe):
    assert spawn(arguments, stderr=closed_pipe).returncode == status


@pytest.mark.parametrize("arguments", [PASSING, FAILING])
def test_a_failure_at_the_last_flush(arguments, closed_pipe):
    unflushed = "import click; click.echo = lambda text, nl: sys.stdout.write(text)"
    assert spawn(arguments, unflushed, stdout=closed_pipe).returncode == CLOSED_PIPE


@pytest.mark.slow
@pytest.mark.parametrize("arguments", [PASSING, FAILING, COMMANDS[3], ["--help"]], ids=" ".join)
def test_a_full_disk_behind_stdout(arguments):
    with open("/dev/full", "w") as full:
        result = spawn(arguments, stdout=full)
    assert result.returncode == UNFINISHED
    assert "No space left" in result.stderr


def test_a_full_disk_behind_both_streams():
    with open("/dev/full", "w") as full:
        assert spawn(FAILING, stdout=full, stderr=full).returncode == UNFINISHED


@pytest.mark.parametrize("flags", [["--json"], ["--save", "c.json"]])
def test_a_file_cut_short_is_no_success(flags, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    limit = "resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    with open("out.json", "w") as file:
        result = spawn(["certify", "p.json", *flags], limit, stdout=file)
    assert result.returncode == UNFINISHED
    assert "File too large" in result.stderr


@pytest.mark.parametrize(("arguments", "status"), [(FAILING, 1), (COMMANDS[1], 0)])
def test_without_any_streams_the_status_stands(arguments, status):
    assert spawn(arguments, "sys.stdout = sys.stderr = None").returncode == status


@pytest.mark.parametrize("spare_megabytes", [0, 30], ids=["importing", "starting threads"])
def test_too_little_memory_to_start(spare_megabytes):
    result = spawn(PASSING, address_space(spare_megabytes))
    assert result.returncode == UNFINISHED
    assert "could not finish" in result.stderr


@pytest.mark.slow
def test_too_little_memory_for_the_file():
    Path("p.json").write_text('{"steps": [' + "[]," * 3_000_000 + "[]]}")
    result = spawn(PASSING, address_space(60))
    assert result.returncode == UNFINISHED
    assert result.stderr == "Error: could not finish: out of memory\n"


def test_a_broken_installation():
    result = spawn(PASSING, "sys.modules['click'] = None")
    assert result.returncode == UNFINISHED
    assert "click" in result.stderr


@pytest.mark.parametrize("arguments", COMMANDS, ids=lambda arguments: arguments[0])
@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (MemoryError(), UNFINISHED, "out of memory"),
        (RecursionError("too deep"), UNFINISHED, "RecursionError: too deep"),
        (Panic("index out of bounds"), UNFINISHED, "Panic: index out of bounds"),
        (click.Abort(), UNFINISHED, "Abort"),
        (click.ClickException("odd"), UNFINISHED, "odd"),
        (EOFError(), UNFINISHED, "EOFError"),
        (SystemExit(1), UNFINISHED, "SystemExit"),
        (ValueError("\x1b[2J"), UNFINISHED, "\\x1b[2J"),
        (KeyboardInterrupt(), INTERRUPTED, ""),
    ],
)
def test_whatever_is_raised(arguments, error, status, message, monkeypatch):
    def fail(_):
        raise error

    monkeypatch.setattr(inputs, "read_file", fail)
    assert message in run(*arguments, status=status).stderr
