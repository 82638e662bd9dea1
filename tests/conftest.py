"""How hard the tests search.

``--quick`` is for the inner loop. Set SHUFFLEBOUND_EXAMPLES to search longer, from a fresh seed.
"""

import os
import shutil

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("support")

_EXAMPLES, _QUICK_EXAMPLES = 40, 2


def pytest_addoption(parser):
    parser.addoption(
        "--quick", action="store_true", help="leave out slow tests, and draw few random examples"
    )


def pytest_configure(config):
    examples = os.environ.get("SHUFFLEBOUND_EXAMPLES")
    usual = _QUICK_EXAMPLES if config.option.quick else _EXAMPLES
    settings.register_profile(
        "shufflebound",
        max_examples=int(examples or usual),
        derandomize=not examples,
        deadline=None,
        print_blob=True,
        suppress_health_check=[HealthCheck.too_slow],
    )
    settings.load_profile("shufflebound")
    if config.option.quick and not config.option.markexpr:
        config.option.markexpr = "not slow"


@pytest.fixture
def scratch_checkout(tmp_path, monkeypatch, pytestconfig):
    """Works in a folder of its own, with a copy of the examples."""
    shutil.copytree(pytestconfig.rootpath / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
