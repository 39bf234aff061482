"""Finds strategies by name."""

from collections.abc import Mapping
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from alloop.acquisition.base import Strategy
from alloop.errors import AlloopError, UsageError
from alloop.tasks.base import Task
from alloop.wording import listing

ENTRY_POINT = "alloop.strategies"


def strategy_names() -> list[str]:
    return sorted(entry_points(group=ENTRY_POINT).names)


@cache
def _find(name: str) -> EntryPoint:
    """Find a strategy's entry point. The result is cached, since a search reads every installed package.

    A failure is not cached, so a strategy that is installed later is found.
    """
    entries = entry_points(group=ENTRY_POINT)
    if name not in entries.names:
        raise UsageError(f"There is no strategy {name!r}. Choose from {listing(strategy_names(), 50)}.")
    return entries[name]


def load_strategy(name: str, options: Mapping[str, Any] | None = None) -> Strategy:
    """Create the strategy with this name and these options."""
    entry = _find(name)
    try:
        strategy = entry.load()(**options or {})
    except Exception as error:  # a plugin can raise anything
        raise AlloopError(f"The strategy {name!r} ({entry.value}) failed to load: {error}") from error
    if not isinstance(strategy, Strategy):
        raise AlloopError(f"The strategy {name!r} ({entry.value}) must extend alloop.acquisition.Strategy.")
    return strategy


def strategy_for(task: Task, name: str) -> Strategy:
    """Create a strategy with its options from the settings, and refuse one that does not suit the task."""
    strategy, own = load_strategy(name, task.settings.acquire.options.get(name)), task.settings.task
    kind = type(strategy)
    if kind.tasks is not None and own not in kind.tasks:
        raise UsageError(f"The strategy {name!r} is for {listing(kind.tasks)}, not {own!r}. Choose another.")
    lacking = {*kind.needs} - {*task.provides}
    if "positive" in lacking:
        raise UsageError(
            f"The strategy {name!r} looks for a positive class, which this task's model lacks. If each item "
            "has one class, name the positive one with `init --positive CLASS`, or `positive` in alloop.toml."
        )
    if lacking:
        what = "word counts" if "words" in lacking else "a classifier's logits or features"
        raise AlloopError(
            f"The strategy {name!r} reads {what}, which this task's model "
            f"lacks. Choose one that needs only samples, such as `{task.default_strategy}`."
        )
    return strategy
