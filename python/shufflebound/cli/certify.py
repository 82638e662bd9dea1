"""``shufflebound certify``: the guarantee, its assumptions and each step's share."""

from pathlib import Path
from typing import Any

import click

from ..text.printable import printable
from . import inputs
from .output import print_csv, print_table


@click.command()
@click.argument("file", type=inputs.FILE, required=False)
@inputs.users_option
@inputs.round_options
@inputs.delta_option
@inputs.setting_options
@inputs.json_option
@click.option("--csv", "as_csv", is_flag=True, help="Print the steps as CSV.")
@click.option("--save", type=inputs.OUTPUT, help="Also save the certificate as JSON.")
def certify(
    file: Path | None, as_json: bool, as_csv: bool, save: Path | None, **flags: Any
) -> None:
    """Certify a pipeline FILE, or one round.

    \b
    Examples:
      shufflebound certify pipeline.toml --save certificate.json
      shufflebound certify --n 1e6 --eps0 4 --repeats 365 --delta 1e-6
    """
    inputs.protect(file, save)
    certificate = inputs.pipeline_from(file, flags).certify()
    if save:
        certificate.save(save)
    if as_json:
        click.echo(certificate.to_json(), nl=False)
    elif as_csv:
        print_csv(certificate.step_table(len(certificate.steps)))
    else:
        click.echo("\n".join(map(printable, certificate.headline())))
        for assumption in dict.fromkeys(filter(None, certificate.assumptions)):
            click.echo(f"assumes: {printable(assumption)}")
        click.echo()
        print_table(certificate.step_table(len(certificate.steps)))
