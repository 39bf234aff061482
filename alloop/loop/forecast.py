"""How long a pass over the pool will take, and a warning before one that takes hours."""

from collections.abc import Callable
from time import perf_counter

import numpy as np

from alloop.frames import Content, Keyed
from alloop.progress import announce
from alloop.store.snapshot import Snapshot

LONG_SECONDS = 3600
FEWEST_ITEMS = 500
PROBES = (8, 32, 128, 512)
TIMED_ITEMS = 64
PROBE_SECONDS = 2.0  # enough for a call's fixed costs not to count

SAMPLE_ADVICE = (
    "For a batch in minutes, stop with Ctrl-C and set `sample = {:_}` under [acquire] in alloop.toml: "
    "each round then scores that many more random items."
)
SAMPLE_SECONDS = 600


def forecast(
    snapshot: Snapshot, items: Keyed, work: Callable[[Content], object], *, can_sample: bool
) -> None:
    """Times `work` on a few of the items. What it encodes is cached, and the real pass finds it there."""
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
        if slow_probes > 1:  # one may have been slow only for loading the encoder
            break
    advice = SAMPLE_ADVICE.format(max(100, int(float(f"{SAMPLE_SECONDS / pace:.1g}")))) if can_sample else ""
    announce(
        f"Reading {len(items):,} items will take about {pace * len(items) / 3600:,.1f} hours here. "
        f"What is encoded is kept if you stop. {advice}".strip()
    )


def pass_seconds(snapshot: Snapshot, items: Keyed, work: Callable[[Content], object]) -> tuple[float, float]:
    """What `work` will take on all the items: the first time, and once their features are cached."""
    if len(items) < FEWEST_ITEMS:
        return 0.0, 0.0
    content = _probed(snapshot, items, TIMED_ITEMS + 1)
    work(content.tail(1))  # loads the encoder

    def timed() -> float:
        started = perf_counter()
        work(content.head(TIMED_ITEMS))
        return (perf_counter() - started) * len(items) / TIMED_ITEMS

    return timed(), timed()


def _probed(snapshot: Snapshot, items: Keyed, size: int) -> Content:
    # Unseeded, or a second run would time only what the first has cached. Only the order of work changes.
    drawn = items.iloc[np.random.default_rng().choice(len(items), min(len(items), size), replace=False)]
    return drawn if snapshot.rules.content_columns[0] in drawn else snapshot.with_content(drawn[["key"]])
