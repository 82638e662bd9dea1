"""Where the repository and its sample files are."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
FORMATS = ROOT / "tests" / "formats"
