"""Runs the command line in this process."""

from click.testing import CliRunner

from shufflebound.cli import main

ROUND = ["--n", "1000", "--eps0", "2", "--delta", "1e-6"]


def run(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result
