"""Hypothesis settings. Set SHUFFLEBOUND_EXAMPLES to search longer, from a fresh seed."""

import os

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("support")

examples = os.environ.get("SHUFFLEBOUND_EXAMPLES")
settings.register_profile(
    "shufflebound",
    max_examples=int(examples or 40),
    derandomize=not examples,
    deadline=None,
    print_blob=True,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("shufflebound")
