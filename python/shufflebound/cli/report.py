"""``shufflebound report``: the HTML report."""

from pathlib import Path
from typing import Any

import click

from ..files import documents
from ..report import write_report
from . import inputs


@click.command()
@click.argument("file", type=inputs.FILE)
@click.option("-o", "--output", type=inputs.OUTPUT, default="report.html", show_default=True)
@inputs.budget_option
@inputs.delta_option
@inputs.setting_options
@inputs.json_option
def report(file: Path, output: Path, as_json: bool, **flags: Any) -> None:
    """Write an HTML report on a pipeline FILE, or on a saved certificate's inputs.

    \b
    Example:
      shufflebound report pipeline.toml -o report.html
    """
    inputs.protect(file, output)
    pipeline = inputs.pipeline_from(file, flags)
    write_report(pipeline.certify(), output, title=pipeline.title, budget=pipeline.budget)
    click.echo(documents.to_json({"report": str(output)}).strip() if as_json else f"wrote {output}")
