"""The positives found against the items read, in the terminal."""

import numpy as np

from alloop.report.console import console, plain, say
from alloop.results import Screening

HEIGHT, WIDTH = 6, 60
_BLOCKS = " ▁▂▃▄▅▆▇█"


def show_screening(screening: Screening | None) -> None:
    if screening is None or not screening.read:
        return
    say()
    console().print(plain(screening.statement))
    if screening.recall is None:
        return
    margin = len(f"{screening.found:,}")
    width = max(10, min(WIDTH, console().width - margin - 3))
    read, found = np.array([(0, 0), *((point.read, point.found) for point in screening.progress)]).T
    eighths = (
        np.interp(np.linspace(0, screening.read, width + 1)[1:], read, found) / screening.found * 8 * HEIGHT
    )
    for row in reversed(range(HEIGHT)):
        blocks = "".join(_BLOCKS[each] for each in (eighths.round().astype(int) - 8 * row).clip(0, 8))
        say(f"{f'{screening.found:,}' if row == HEIGHT - 1 else '':>{margin}} │{blocks}", "cyan")
    say(f"{0:>{margin}} └{f' {screening.read:,} read':─>{width}}", "cyan")
