"""Peak memory and time to load the costliest files within the size limits, one at a time.

usage: file_memory.py [--scale SHARE] [WORD ...]    Runs the shapes whose names hold a WORD.
"""

import argparse
import itertools
import json
import string
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

import shufflebound as sb

MEGABYTES = {".csv": 128, ".json": 256, ".toml": 16, ".npy": 640}
MOST_ROWS = 20_000_000
MOST_NAMES = 3_000_000
PIPELINE = 'version = 1\ndelta = 1e-6\n[[steps]]\ntype = "heterogeneous_round"\n'
LOAD = """
import sys, time, shufflebound as sb
path, start = sys.argv[1], time.process_time()
try:
    if path.endswith((".csv", ".npy")):
        sb.heterogeneous_round(**sb.read_population(path))
    else:
        (sb.Budget if path.endswith(".json") else sb.Pipeline).load(path)
    outcome = "loaded"
except sb.FileFormatError as error:
    outcome = str(error).removeprefix(path + ": ")[:60]
peak = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024
print(f"{peak / 1e6:5.0f} MB {time.process_time() - start:6.1f} s  {outcome}")
"""

Writer = Callable[[Path, float], None]


def words(length: int = 5, alphabet: str = string.ascii_uppercase[:18] + "bcdfghjkmpqrvwxz"):
    return map("".join, itertools.product(alphabet, repeat=length))


def each(template: str, values: Iterable[object]) -> Iterator[str]:
    return (template % value for value in values)


def text(head: str, items: Iterable[str], tail: str = "", most: int = 10**9) -> Writer:
    """As many items as fit under the size limit."""

    def write(path: Path, scale: float) -> None:
        room = scale * MEGABYTES[path.suffix] * 10**6 - len(head + tail) - 100
        source = itertools.islice(items, int(most * scale))
        with path.open("wb") as file:
            file.write(head.encode())
            while block := "".join(itertools.islice(source, 1000)).encode():
                if (room := room - len(block)) < 0:
                    break
                file.write(block)
            file.write(tail.encode())

    return write


def repeated(head: str, item: str, tail: str = "", most: int = 10**9) -> Writer:
    return text(head, itertools.repeat(item), tail, most)


def records(rows: int, **fields: tuple[str, Callable[[np.ndarray], object]]) -> Writer:
    def write(path: Path, scale: float) -> None:
        index = np.arange(int(rows * scale))
        array = np.zeros(len(index), [(name, kind) for name, (kind, _) in fields.items()])
        for name, (_, values) in fields.items():
            array[name] = values(index)
        np.save(path, array)

    return write


def ledger(make: Callable[[float], sb.DpEvent], named: bool = False) -> Writer:
    """A budget with one event, spent for nothing as often as fits."""

    def write(path: Path, scale: float) -> None:
        event = sb.files.event_tables.to_table(make(scale))
        spend = {"name": "%s" if named else "", "divergence": 1 / 3e12, "failure": 0.0}
        item = json.dumps(spend | {"event": event})
        document = json.loads(
            (Path(__file__).parents[1] / "tests/formats/1/budget.json").read_text()
        )
        head, tail = json.dumps(document | {"spends": [None]}).split("[null]")
        count = int(scale * MEGABYTES[".json"] * 10**6 - 1000) // (len(item) + 2 + 3 * named)
        items = each(item, words()) if named else itertools.repeat(item)
        path.write_text(f"{head}[{', '.join(itertools.islice(items, count))}]{tail}")

    return write


def users(count: int, eps0s: Callable[[np.ndarray], np.ndarray], names=None) -> Writer:
    def make(scale: float) -> sb.DpEvent:
        size = int(count * scale)
        labels = names and list(itertools.islice(itertools.cycle(names), size))
        return sb.heterogeneous_round(eps0s(np.arange(size)), names=labels)

    return ledger(make)


def alternating(index: np.ndarray) -> np.ndarray:
    return 1.0 + index % 2


def tiers(count: int = MOST_NAMES) -> Iterator[str]:
    return itertools.cycle(itertools.islice(words(), count))


SHAPES: dict[str, Writer] = {
    "typical.csv": text(
        "user_id,tier,eps0\n", (f"{i},tier {i % 7},{1 + i % 300 / 100:.2f}\n" for i in range(10**8))
    ),
    "shortest-rows.csv": repeated("eps0\n", "1\n2\n"),
    "most-rows.csv": repeated("eps0,n,rate\n", "1,1,1\n2,2,0\n", most=MOST_ROWS // 2),
    "blank-lines.csv": repeated("eps0\n1\n", "\n" * 100),
    "one-line.csv": repeated("eps0\n1", "," * 100),
    "one-row-of-many-lines.csv": repeated("eps0\n1", ',"ab\n"'),
    "wide-titles.csv": repeated("", "\u0100," * 450_000 + "\n", "eps0\n1\n", most=90),
    "distinct-ids.csv": text("id,eps0\n", each("%s,1\n", words())),
    "distinct-names.csv": text("name,eps0\n", each("%s,1\n", words())),
    "most-names.csv": text("name,eps0\n", each("%s,1\n", tiers())),
    "floats.npy": records(MOST_ROWS, eps0=("f8", alternating)),
    "records.npy": records(
        MOST_ROWS,
        eps0=("f2", alternating),
        count=("i1", alternating),
        rate=("f2", lambda index: 1 / alternating(index)),
        name=("S19", lambda index: 10**18 + index % 450_000),
        id=("i4", lambda index: index),
    ),
    "names.npy": records(
        MOST_ROWS,
        eps0=("f2", alternating),
        count=("i1", alternating),
        name=("S7", lambda index: index % 2_150_000),
    ),
    "distinct-names.npy": records(
        6_000_000, eps0=("f2", alternating), name=("S7", lambda index: index)
    ),
    "round-short-numbers.json": users(17_000_000, alternating),
    "round-long-numbers.json": users(15_500_000, lambda index: (10**4 + index % 80_000) / 10**4),
    "round-names.json": users(MOST_ROWS, alternating, ["ab", "cd"]),
    "round-names-and-long-numbers.json": users(
        8_000_000, lambda index: 1 + index / 3e7, ["strict", "open"]
    ),
    "rounds-with-names.json": users(1_000_000, alternating, ["ab", "cd"]),
    "rounds-distinct-names.json": users(1_000_000, alternating, words()),
    "round-distinct-names.json": users(3_000_000, alternating, words()),
    "spends-of-noise.json": ledger(lambda _: sb.GaussianDpEvent(9.0)),
    "spends-with-names.json": ledger(lambda _: sb.GaussianDpEvent(9.0), named=True),
    "spends-of-rounds.json": ledger(lambda _: sb.homogeneous_round(1000, 1.0), named=True),
    "tiny-lists.json": repeated('{"x":[', "[],", "0]}"),
    "tiny-tables.json": repeated('{"x":[', "{},", "0]}"),
    "tiny-numbers.json": repeated('{"x":[', "1,", "0]}"),
    "tiny-strings.json": repeated('{"x":[', '"ab",', "0]}"),
    "distinct-keys.json": text("{", each('"%s":1,', words()), '"x":0}'),
    "one-string.json": repeated('{"x":"\\ud83d\\ude00', "a" * 100, '"}'),
    "numbers.toml": repeated(PIPELINE + "eps0s = [", "1,2,", "]"),
    "steps.toml": repeated(PIPELINE + "eps0s=[1]\n", '[[steps]]\ntype="NoOpDpEvent"\n'),
    "tiny-lists.toml": text("", each("%s=[]\n", words(4, string.ascii_letters))),
    "headers.toml": text("", each("[%s]\n", words())),
    "dotted-keys.toml": text("", each("%s" + ".a" * 99 + "=1\n", words()), "[x]", most=10_000),
    "one-key.toml": repeated("a", ".a", "=1"),
}


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("words", nargs="*", default=[""])
    arguments = parser.parse_args()
    for name, write in SHAPES.items():
        if any(word in name for word in arguments.words):
            with tempfile.TemporaryDirectory() as folder:
                write(path := Path(folder, name), arguments.scale)
                print(f"{name:34}{path.stat().st_size / 1e6:4.0f} MB file", end=" ", flush=True)
                subprocess.run([sys.executable, "-c", LOAD, path], check=False)


if __name__ == "__main__":
    main()
