"""One ledger under real threads, processes and kills."""

import concurrent.futures
import contextlib
import multiprocessing
import os
import signal
import subprocess
import sys
import threading

import pytest

import shufflebound as sb

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs fork and SIGKILL")

ONE = sb.EpsilonDeltaDpEvent(1.0, 0.0)
PATIENCE = 120
"""Seconds after which a hang fails a test."""
PRELUDE = """
import os, signal, sys
import shufflebound as sb
path, one = sys.argv[1], sb.EpsilonDeltaDpEvent(1.0, 0.0)
print("ready", flush=True)
sys.stdin.readline()
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "budget.json"


@contextlib.contextmanager
def running(script, path, count=1):
    """Processes that start the script at the same moment."""
    command = [sys.executable, "-c", PRELUDE + script, path]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with contextlib.ExitStack() as stack:
        children = [stack.enter_context(subprocess.Popen(command, **pipes)) for _ in range(count)]
        for child in children:
            stack.callback(child.kill)
            assert child.stdout.readline() == "ready\n"
        for child in children:
            print(file=child.stdin, flush=True)
        yield children


def recorded(path):
    return [spend.name for spend in sb.Budget.load(path).spends]


THROUGH_OPEN = """
budget = sb.Budget.open(path, 19, 0)
try:
    while True:
        budget.spend(one, "equal")
        print("equal", flush=True)
except sb.BudgetExceededError:
    pass
"""
THROUGH_SAVE = """
sb.Budget.open(path, 19, 0)
while not (budget := sb.Budget.load(path)).would_exceed(one):
    budget.spend(one, "equal")
    try:
        budget.save(path)
        print("equal", flush=True)
    except sb.FileFormatError:
        pass
"""


@pytest.mark.slow
@pytest.mark.parametrize("script", [THROUGH_OPEN, THROUGH_SAVE], ids=["open", "save"])
def test_three_processes_create_a_budget_of_19_and_spend_19_times(path, script):
    with running(script, path, 3) as children:
        granted = "".join(child.communicate(timeout=PATIENCE)[0] for child in children).split()
        assert [child.returncode for child in children] == [0, 0, 0]
    assert granted == recorded(path) == ["equal"] * 19


@pytest.mark.slow
def test_a_kill_at_each_step_of_a_spend_leaves_a_whole_ledger(path):
    script = """
budget, real, calls = sb.Budget.open(path), os.{call}, []
def die_or_call(*arguments, **options):
    calls.append(arguments)
    if len(calls) == {nth}:
        os.kill(os.getpid(), signal.SIGKILL)
    return real(*arguments, **options)
os.{call} = die_or_call
budget.spend(one, "killed")
"""
    budget = sb.Budget.open(path, 19, 0)
    budget.spend(ONE, "first")
    for call, nth, survivors in [
        ("chmod", 1, ["first"]),
        ("fsync", 1, ["first"]),
        ("replace", 1, ["first"]),
        ("fsync", 2, ["first", "killed"]),
    ]:
        with running(script.format(call=call, nth=nth), path) as (child,):
            assert child.wait(PATIENCE) == -signal.SIGKILL
        assert recorded(path) == survivors
    budget.spend(ONE, "last")
    assert recorded(path) == ["first", "killed", "last"]
    assert sorted(os.listdir(path.parent)) == ["budget.json", "budget.json.lock"]


@pytest.mark.slow
def test_kills_amid_competing_spends_lose_no_finished_one(path):
    script = """
budget = sb.Budget.open(path, 1e6, 0)
while True:
    budget.spend(one, name := os.urandom(8).hex())
    os.write(1, f"{name}\\n".encode())
"""
    finished, kills = [], 0
    for spends_before_kill in (1, 5, 20):
        with running(script, path, 3) as children:
            for child in children:
                finished += [child.stdout.readline().strip() for _ in range(spends_before_kill)]
                child.kill()
                finished += child.stdout.read().split()
                kills += 1
        assert set(finished) <= set(recorded(path))
        assert len(recorded(path)) <= len(finished) + kills


def spend_all(budget):
    granted = 0
    with contextlib.suppress(sb.BudgetExceededError):
        while budget.remaining:
            budget.spend(ONE)
            granted += 1
    return granted


def test_threads_and_pickled_budgets_share_one_ledger(path):
    budget = sb.Budget.open(path, 60, 0)
    with concurrent.futures.ThreadPoolExecutor(4) as threads:
        assert sum(threads.map(spend_all, [budget] * 3 + [sb.Budget.open(path)])) == 60
    budget = sb.Budget.open(path.with_name("other.json"), 19, 0)
    with concurrent.futures.ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert sum(pool.map(spend_all, [budget] * 2)) == len(budget.spends) == 19


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_forked_amid_a_spend_waits_its_turn(path, monkeypatch):
    budget, parent, sync = sb.Budget.open(path, 19, 0), os.getpid(), os.fsync
    writing, forked = threading.Event(), threading.Event()

    def pause(descriptor):
        if os.getpid() == parent:
            writing.set()
            forked.wait(PATIENCE)
        sync(descriptor)

    monkeypatch.setattr(os, "fsync", pause)
    thread = threading.Thread(target=budget.spend, args=(ONE, "parent"))
    child = multiprocessing.get_context("fork").Process(
        target=budget.spend, args=(ONE, "child"), daemon=True
    )
    thread.start()
    assert writing.wait(PATIENCE)
    child.start()
    forked.set()
    thread.join(PATIENCE)
    child.join(PATIENCE)
    assert recorded(path) == ["parent", "child"]


def test_importing_the_package_does_not_load_the_lock_library():
    script = "import sys, shufflebound; sys.exit('filelock' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
