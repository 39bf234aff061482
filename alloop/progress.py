"""Progress bars on stderr. They nest, and show only on a terminal."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)


@cache
def _display() -> Progress:
    console = Console(stderr=True)
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        speed_estimate_period=600,
        disable=not console.is_terminal,
    )


@contextmanager
def progress(description: str, total: int | None = None) -> Iterator[Callable[[float], None]]:
    """Show a bar, and yield the function that advances it. Without a total, the bar pulses."""
    display = _display()
    with ExitStack() as stack:
        if not display.tasks and not display.disable:
            stack.enter_context(display)
        bar = display.add_task(description, total=total)
        stack.callback(display.remove_task, bar)
        yield lambda steps: display.advance(bar, steps)


def announce(text: str) -> None:
    """Print a message at once, if it cannot wait for a result's notes. It needs no terminal."""
    _display().console.print(text, style="yellow", markup=False, highlight=False, soft_wrap=True)
