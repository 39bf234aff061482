"""An active-learning annotation loop for text."""

from typing import TYPE_CHECKING, Any

from alloop.errors import AlloopError, UsageError
from alloop.models import telemetry

if TYPE_CHECKING:
    from alloop.predictor import Predictor
    from alloop.project import Project

__all__ = ["AlloopError", "Predictor", "Project", "UsageError"]

# Every command, program and Ray worker runs this line before alloop imports any other library.
telemetry.switch_off()


def __getattr__(name: str) -> Any:
    # These classes are imported on first use, so that `alloop --help` does not wait for pandas.
    if name == "Project":
        from alloop.project import Project

        return Project
    if name == "Predictor":
        from alloop.predictor import Predictor

        return Predictor
    raise AttributeError(f"module 'alloop' has no attribute {name!r}")
