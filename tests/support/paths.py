"""Where the repository and the stored test data are. The paths are absolute, since tests change folder."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests/fixtures"
INPUTS = FIXTURES / "inputs"
