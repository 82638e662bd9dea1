"""``shufflebound table``: epsilon by users and delta."""

from pathlib import Path
from typing import Any

import click
import numpy as np

from .. import _core
from ..events.rewrite import find, rewrite
from ..files import documents
from ..rounds import ShuffleRound
from ..text.rounding import exact, upper
from . import inputs
from .output import print_csv, print_table


@click.command()
@click.argument("file", type=inputs.FILE, required=False)
@click.option(
    "--n",
    "--users",
    "users",
    type=inputs.Numbers(),
    default="1e3,1e4,1e5,1e6,1e7",
    show_default=True,
)
@click.option(
    "--delta",
    "--deltas",
    "deltas",
    type=inputs.Numbers(),
    default="1e-3,1e-6,1e-9",
    show_default=True,
)
@inputs.round_options
@inputs.setting_options
@inputs.json_option
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
def table(
    file: Path | None,
    users: list[float],
    deltas: list[float],
    as_json: bool,
    as_csv: bool,
    **flags: Any,
) -> None:
    """Tabulate epsilon by users and delta, for a pipeline FILE or one round.

    \b
    Examples:
      shufflebound table --eps0 8 --users 1e4,1e5,1e6 --deltas 1e-3,1e-6
      shufflebound table pipeline.toml --csv > epsilons.csv
    """
    pipeline = inputs.pipeline_from(
        file, flags | ({} if file else {"n": _core.MAX_USERS, "delta": deltas[0]})
    )

    if not any(find(pipeline.steps.values(), ShuffleRound)):
        raise click.UsageError("the pipeline has no round whose users could be varied")

    def sized(n: Any) -> Any:
        return rewrite(pipeline.steps.values(), ShuffleRound, lambda round: round.replace(n=n))

    cells = [transcript for transcript in map(sized, users) for _ in deltas]
    epsilons = np.reshape(
        pipeline.accountant.epsilon_batch(cells, deltas * len(users)), (len(users), -1)
    )
    if as_json:
        result = {"users": [int(n) for n in users], "deltas": deltas, "epsilon": epsilons.tolist()}
        click.echo(documents.to_json(result), nl=False)
        return
    rows = [[f"{n:.0f}", *map(upper, row)] for n, row in zip(users, epsilons, strict=True)]
    (print_csv if as_csv else print_table)(
        [["users", *(f"delta={exact(delta)}" for delta in deltas)], *rows]
    )
