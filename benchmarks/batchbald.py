"""Compares alloop's BatchBALD with its authors' package, and with plain BALD on a pool with repeats.

`redux` has both pick from the same synthetic probabilities. `repeats` runs `simulate` on a pool in which each
text occurs four times with a small change. The figures are in docs/results.md.
"""

from itertools import islice

import numpy as np
import pandas as pd
import torch
from lib.data import read
from lib.options import arguments, run_parts, sized
from lib.peers import installed
from lib.projects import simulate
from lib.results import curves, show
from lib.timing import timed

from alloop_batchbald.strategy import greedy

PICKS, ROWS, SAMPLES, CLASSES = 8, sized(500), sized(100), 10
FORMS = ("{}", "Hi. {}", "{} Thanks", "So, {}")
TEXTS, K = sized(1000, 20), sized(100, 10)


def redux(options):
    draw = torch.Generator().manual_seed(0)
    spread = 2 * torch.rand(ROWS, 1, 1, generator=draw)
    means = 2 * torch.randn(ROWS, 1, CLASSES, generator=draw)
    logits = means + spread * torch.randn(ROWS, SAMPLES, CLASSES, generator=draw)
    ours, picks = timed(
        lambda: list(islice(greedy(logits.softmax(2), torch.eye(ROWS), torch.arange(ROWS), draw), PICKS))
    )
    gains, rows = zip(*picks, strict=True)
    seconds, table = {"alloop": ours}, {"alloop's row": rows, "alloop's information": np.cumsum(gains)}
    if installed("batchbald_redux"):
        from batchbald_redux.batchbald import get_batchbald_batch

        seconds["batchbald_redux"], theirs = timed(
            lambda: get_batchbald_batch(logits.log_softmax(2), PICKS, 10_000, dtype=torch.float32)
        )
        table |= {"redux's row": theirs.indices, "redux's information": theirs.scores}
    show(f"{PICKS} picks of {ROWS}", pd.DataFrame(table))
    show("Seconds", pd.Series(seconds))


def repeats(options):
    plan = {
        "k": K,
        "rounds": sized(3),
        "start": K,
        "strategies": ["batchbald", "bald:top"],
        "seeds": sized(3),
    }
    for name in sized(("trec6", "banking77"), ("trec6",)):
        rows = read(options, name, "train").drop_duplicates("text").sample(2 * TEXTS, random_state=0)
        texts, scored = rows[["text", "label"]][:TEXTS], rows[["text", "label"]][TEXTS:]
        pool = pd.concat(texts.assign(text=texts["text"].map(form.format)) for form in FORMS)
        simulated = simulate(options, f"repeats-{name}", pool, scored, {"acquire.control": 0.0}, **plan)
        show(f"{name}, with repeats", curves(simulated))


PARTS = {"redux": redux, "repeats": repeats}

if __name__ == "__main__":
    run_parts(arguments(__doc__, PARTS), PARTS)
