"""Refuses, before it is parsed, a document that would not load in 2 GB.

Memory follows the number of items more than the number of bytes: ``[],`` takes 3 bytes in a file
and 64 in Python. The costs below are CPython's, in bytes, checked by ``benches/file_memory.py``.
"""

import collections
import itertools
import re
import sys

from ..errors import FileFormatError

LONGEST_SHARED_NUMBER = 5
"""Equal numbers of up to this many characters are parsed into one object."""

MOST_BYTES = 1_900_000_000
"""What loading may take, beside the interpreter itself."""

_ALWAYS_FITS = 4_000_000  # Characters of JSON.
_STRIDE = 1 << 20

_SLOT = 8
_NUMBER = 32
_LIST = 88
_TABLE = 64
_MEMBER = 40
_PAIR = 64  # A member, until its table is closed.
_STRING = 64
_DISTINCT_STRING = 200
_BUILT_ITEM = 20  # An entry in a round's arrays.
_BUILT_LIST = 100
_BUILT_NAME = 16  # Each round has its own copy.
_NAME_BEING_INDEXED = 140
_BUILT_TABLE = 200  # An event, a step or a spend.

_QUOTED = r'"(?:[^"\\]++|\\.)*+"?'
_STRING_OR_MEMBER = re.compile(rf"({_QUOTED})(\s*+:\s*+(?:{_QUOTED})?)?")
_START_OF_EVENT = '"type"'
_NUMERALS = bytes(ord("0" if chr(byte) in "0123456789+-.eE" else " ") for byte in range(256))

_MOST_TOML_TABLES = 1_000_000
_MOST_KEY_PARTS = 100
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_TOML_TABLES = (
    rf"(?m)^[ \t]*+\[\[?+({_KEY_PART}(?:\.{_KEY_PART})*+)"  # A header.
    # A dotted key. With only two parts it may be a number, unless a value follows.
    rf"|(?:^|[{{,])((?:{_KEY_PART}\.){{2}}(?:{_KEY_PART}\.)*+|{_KEY_PART}\.(?={_KEY_PART}=))"
    r"|=[ \t]*+(?=[\[{])"  # An inline table or a list.
)


def check_json(text: str) -> None:
    if len(text) <= _ALWAYS_FITS:
        return
    items, lists, tables, members = map(text.count, ",[{:")
    parsed = items * _SLOT + lists * _LIST + tables * _TABLE + members * _MEMBER
    parsed += _long_numbers(text) * _NUMBER
    # The text is released before events are built, so the two do not add up.
    parsing = parsed + sys.getsizeof(text) + max(0, members - 8 * tables) * _PAIR
    building = parsed + (items - members) * _BUILT_ITEM + tables * _BUILT_TABLE
    building += lists * _BUILT_LIST
    seen: set[int] = set()
    unshared = 0  # Equal strings in a list become one object only once their event is whole.
    matches = _STRING_OR_MEMBER.finditer(text)
    while max(parsing + unshared, building) <= MOST_BYTES:
        batch = collections.Counter(map(re.Match.groups, itertools.islice(matches, _STRIDE)))
        if not batch:
            return
        if any(first == _START_OF_EVENT and rest for first, rest in batch):
            unshared = 0
        for strings, repeats in batch.items():
            size = sum(map(_characters_size, filter(None, strings)))
            in_list = strings[1] is None
            if hash(strings) not in seen:
                seen.add(hash(strings))
                parsing += _DISTINCT_STRING + size
                building += _NAME_BEING_INDEXED + 2 * size if in_list else _STRING + size
            if in_list:
                unshared += repeats * max(_STRING, sys.getsizeof("") + size)
                building += _BUILT_NAME + size
    raise FileFormatError(
        "there are too many items to load in 2 GB; group equal users into tiers with counts, "
        "and write a repeated event once"
    )


def _long_numbers(text: str) -> int:
    start_of_one = b" " + b"0" * (LONGEST_SHARED_NUMBER + 1)
    pieces = (text[start : start + _STRIDE] for start in range(0, len(text), _STRIDE))
    return sum(
        piece.encode("ascii", "replace").translate(_NUMERALS).count(start_of_one)
        for piece in pieces
    )


def _characters_size(literal: str) -> int:
    """One wide character widens a whole string, to 4 bytes a character at most."""
    return len(literal) * (1 if literal.isascii() and "\\u" not in literal else 4)


def check_toml(text: str) -> None:
    """Each part of a dotted key opens a table, and a long key costs the square of its length."""
    tables = 0
    for match in re.finditer(_TOML_TABLES, text):
        parts = match[0].count(".") + (match[2] is None)
        tables += parts
        if parts > _MOST_KEY_PARTS:
            raise FileFormatError("the file is nested too deeply")
        if tables > _MOST_TOML_TABLES:
            raise FileFormatError(
                f"a TOML file may have at most {_MOST_TOML_TABLES:,} tables and lists"
            )
