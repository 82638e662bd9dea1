"""What the commands print, for people and for spreadsheets."""

import csv
import io
import sys

import click

from ..pipeline import Pipeline
from ..text import wording
from ..text.printable import printable

_UNWRAPPED_WIDTH = 1000


def scope(pipeline: Pipeline) -> str:
    """The relation, and whom a bound is for."""
    subject = wording.subject(pipeline.accountant, tuple(pipeline.steps.values()))
    return f"{pipeline.accountant.relation}, for {subject}"


def print_table(rows: list[list[str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    class RaisingConsole(Console):
        def on_broken_pipe(self) -> None:
            """rich would exit with status 1."""
            raise BrokenPipeError

    columns = (Column(heading, overflow="fold") for heading in rows[0])
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows[1:]:
        table.add_row(*map(printable, row))
    width = None if sys.stdout and sys.stdout.isatty() else _UNWRAPPED_WIDTH
    RaisingConsole(markup=False, emoji=False, highlight=False, width=width).print(table)


def print_csv(rows: list[list[str]]) -> None:
    """An apostrophe keeps a spreadsheet from running a cell as a formula."""

    def guarded(cell: str) -> str:
        formula = cell.lstrip().startswith(("=", "+", "-", "@")) and cell != "-"
        return "'" * formula + printable(cell)

    text = io.StringIO()
    # Quoting every cell keeps a semicolon from starting a new one where that is the delimiter.
    risky = any(";" in cell for row in rows for cell in row)
    writer = csv.writer(
        text, lineterminator="\n", quoting=csv.QUOTE_ALL if risky else csv.QUOTE_MINIMAL
    )
    writer.writerows([guarded(cell) for cell in row] for row in rows)
    click.echo(text.getvalue().encode(errors="replace"), nl=False)
