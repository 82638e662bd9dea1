"""Where a budget keeps its ledger, and how a spend is checked and recorded there in one step."""

import threading
from pathlib import Path
from typing import Any

from .._documents import located
from ..errors import FileFormatError
from . import files
from .contents import Ledger, Spend
from .terms import Terms


class InMemory:
    def __init__(self, ledger: Ledger, *, has_file: bool = False) -> None:
        self.terms = ledger.terms
        self.has_file = has_file
        """Once it was loaded or saved, it takes no spend that the next save would refuse."""
        self._ledger = ledger
        self._lock = threading.Lock()

    def current(self) -> Ledger:
        return self._ledger

    def record(self, spend: Spend) -> None:
        with self._lock:
            ledger = self._ledger.admitting(spend)
            if self.has_file:
                files.check_size(ledger)
            self._ledger = ledger


class OnFile:
    """Holds no lock or descriptor between calls, so it can be forked, and needs no closing."""

    def __init__(self, path: Path, terms: Terms, seen: Ledger | None = None) -> None:
        self.terms = terms
        self._path = path
        self._seen = seen or Ledger.empty(terms)

    def current(self) -> Ledger:
        # Taken before the file is read, since another thread may see a later file meanwhile.
        seen = self._seen
        ledger = files.read(self._path, seen).ledger
        with located(self._path):
            ledger.terms.require(self.terms)
            if not ledger.includes(seen):
                raise FileFormatError("spends were removed or changed since the ledger was opened")
        self._seen = ledger
        return ledger

    def record(self, spend: Spend) -> None:
        with files.locked(self._path) as path:
            ledger = self.current().admitting(spend)
            files.write(path, ledger)
            self._seen = ledger

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._path, self.terms)
