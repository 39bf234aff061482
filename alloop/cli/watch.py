"""The command `watch`."""

import time

from alloop.cli.common import Call
from alloop.cli.options import K, flag, option
from alloop.defaults import USUAL_BATCH, USUAL_REQUESTS
from alloop.report.console import say

_BATCH_HELP = (
    "The items in each batch. More are sent if annotators would run out. "
    f"Default: {USUAL_BATCH}, or in screening a fiftieth of the pool."
)


def watch(
    call: Call,
    k: int | None = option("N", _BATCH_HELP, None, *K),
    budget: int | None = option("N", "Stop at this many labels in total, including test labels."),
    target: float | None = option("P", "Stop at this test score, such as 0.9."),
    target_recall: float | None = option("R", "Send the likeliest positives until recall is at least R."),
    no_advice: bool = flag("--no-advice", "Go on even when the advice is to stop."),
    ready: float = option("SHARE", "Retrain once this share of a batch is answered, at the latest.", 0.8),
    interval: float = option("SECONDS", "The longest wait between two checks of the server.", 15),
    suggest: str | None = option("MODEL", "Keep asking this language model, as `alloop suggest` does."),
    max_requests: int | None = option("N", f"The most requests to it in all. Default: {USUAL_REQUESTS:,}."),
) -> None:
    """Pull, retrain and send batches unattended, before annotators run out of tasks.

    If the server cannot be reached, it waits. Other commands work while it runs, and Ctrl-C stops it safely.
    """
    watched = call.project.watch(
        k,
        budget=budget,
        target=target,
        target_recall=target_recall,
        advice=not no_advice,
        ready=ready,
        interval=interval,
        suggest=suggest,
        max_requests=max_requests,
        say=lambda line: say(f"{time.strftime('%b %d %H:%M')}  {line}", stderr=True),
    )
    call.report(watched)
    first = "`alloop withdraw` takes back the open tasks, and " if watched.status.open_batches else ""
    if watched.status.finish or watched.reason == "review":
        call.advise(watched.status.next_step)
    elif watched.reason == "recall":
        call.advise(f"{first}`alloop export --out FILE` writes what was read.")
    else:
        call.advise(f"{first}`alloop route --target-accuracy 0.95` shows what the model can label alone.")
