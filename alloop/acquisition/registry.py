"""Finds strategies by name."""

from collections.abc import Mapping
from importlib.metadata import entry_points
from typing import Any

from alloop.acquisition.base import Strategy
from alloop.errors import AlloopError, UsageError
from alloop.wording import listing

ENTRY_POINT = "alloop.strategies"


def strategy_names() -> list[str]:
    return sorted(entry_points(group=ENTRY_POINT).names)


def load_strategy(name: str, options: Mapping[str, Any] | None = None) -> Strategy:
    if name not in strategy_names():
        raise UsageError(f"There is no strategy {name!r}. Choose from {listing(strategy_names(), 50)}.")
    entry = entry_points(group=ENTRY_POINT)[name]
    try:
        strategy = entry.load()(**options or {})
    except Exception as error:  # someone else's code
        raise AlloopError(f"The strategy {name!r} ({entry.value}) failed to load: {error}") from error
    if not isinstance(strategy, Strategy):
        raise AlloopError(f"The strategy {name!r} ({entry.value}) must extend alloop.acquisition.Strategy.")
    return strategy
