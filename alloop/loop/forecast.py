"""Forecasts how long a pass over the pool will take, and warns before one that takes hours."""

from collections.abc import Callable, Iterator
from time import perf_counter

import numpy as np

from alloop.frames import Content, Keyed
from alloop.progress import announce
from alloop.store.snapshot import Snapshot

LONG_SECONDS = 3600
FEWEST_ITEMS = 500
PROBES = (8, 32, 128, 512)
TIMED_ITEMS = 64
PROBE_SECONDS = 2.0  # A probe that takes this long is not dominated by a call's fixed costs.

SAMPLE_ADVICE = (
    "For a batch in minutes, stop with Ctrl-C and set `sample = {:_}` under [acquire] in alloop.toml: "
    "each round then scores that many more random items."
)
SAMPLE_SECONDS = 600


def forecast(
    snapshot: Snapshot, items: Keyed, work: Callable[[Content], object], *, can_sample: bool
) -> None:
    """Warn if `work` on all the items will take over an hour, judging by a few of them.

    Little time is lost, since the real pass finds the probed items in the cache. With `can_sample`, the
    warning recommends the setting `sample`.
    """
    if len(items) < FEWEST_ITEMS:
        return
    content = _probed(snapshot, items, sum(PROBES))
    pace, slow_probes, start = np.inf, 0, 0
    for size in PROBES:
        probe, started = content.iloc[start : start + size], perf_counter()
        if probe.empty:
            break
        work(probe)
        seconds, start = perf_counter() - started, start + size
        pace = min(pace, seconds / len(probe))
        if pace * len(items) < LONG_SECONDS:
            return
        slow_probes += seconds > PROBE_SECONDS
        if slow_probes > 1:  # One probe may have been slow only because it loaded the encoder.
            break
    advice = SAMPLE_ADVICE.format(max(100, int(float(f"{SAMPLE_SECONDS / pace:.1g}")))) if can_sample else ""
    announce(
        f"Reading {len(items):,} items will take about {pace * len(items) / 3600:,.1f} hours here. "
        f"What is encoded is kept if you stop. {advice}".strip()
    )


def pass_seconds(snapshot: Snapshot, items: Keyed, work: Callable[[Content], object]) -> tuple[float, float]:
    """Estimate the seconds that `work` takes on all the items: at first, and once they are cached."""
    if len(items) < FEWEST_ITEMS:
        return 0.0, 0.0
    first, later = seconds_per_item(snapshot, items, work)
    return first * len(items), later * len(items)


def seconds_per_item(snapshot: Snapshot, items: Keyed, work: Callable[[Content], object]) -> Iterator[float]:
    """Time `work` on a few of the items twice. The second time, their features are cached."""
    content = _probed(snapshot, items, TIMED_ITEMS + 1)
    work(content[:1])  # This loads the encoder.
    for _ in range(2):
        started = perf_counter()
        work(content[1:])
        yield (perf_counter() - started) / len(content[1:])


def _probed(snapshot: Snapshot, items: Keyed, size: int) -> Content:
    # The sample is not seeded, or a second run would time cached items. This changes no result.
    drawn = items.iloc[np.random.default_rng().choice(len(items), min(len(items), size), replace=False)]
    return drawn if snapshot.rules.content_columns[0] in drawn else snapshot.with_content(drawn[["key"]])
