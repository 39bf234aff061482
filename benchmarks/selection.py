"""BatchBALD: at scale, on a pool with repeats, and beside batchbald_redux."""

import shutil
import time

import numpy as np
import pandas as pd
import torch
from common import arguments, new_project, parse, read, run_command, write_settings
from scale import synthetic_pool

from alloop import Project
from alloop.report.figures import with_interval
from alloop_batchbald.strategy import greedy

FORMS = ("{}", "Hi. {}", "{} Thanks", "So, {}")


def timed_acquire(options, size, *flags):
    folder = options.work / f"selection-{size}"
    if not (folder / "models").exists():
        shutil.rmtree(folder, ignore_errors=True)
        new_project(options, folder, synthetic_pool(options, size), encoder="ngram", test_size=0).retrain()
    if not options.prepare:
        seconds, megabytes = run_command(
            "acquire", "--k=5000", "--control=0", "--dry-run", *flags, "-C", folder
        )
        print(f"5,000 of {size:,}, {' '.join(flags)}: {seconds:.0f} s, {megabytes:.0f} MB")


def batchbald(options):
    timed_acquire(options, 100_000, "--strategy=batchbald")


def redux(options):
    """Both pick 8 of 500 rows of synthetic probabilities, with 10 classes and T = 100."""
    from batchbald_redux.batchbald import get_batchbald_batch

    draw = torch.Generator().manual_seed(0)
    doubt = 2 * torch.rand(500, 1, 1, generator=draw)
    logits = 2 * torch.randn(500, 1, 10, generator=draw) + doubt * torch.randn(500, 100, 10, generator=draw)
    started = time.perf_counter()
    search = greedy(logits.softmax(2), torch.eye(500), torch.arange(500), draw)
    gains, rows = zip(*(next(search) for _ in range(8)), strict=True)
    print(
        f"alloop: {time.perf_counter() - started:.2f} s, rows {list(rows)}, "
        f"information {np.cumsum(gains).round(2)}"
    )
    started = time.perf_counter()
    theirs = get_batchbald_batch(logits.log_softmax(2), 8, 10_000, dtype=torch.float32)
    print(
        f"redux: {time.perf_counter() - started:.2f} s, rows {theirs.indices}, "
        f"information {np.round(theirs.scores, 2)}"
    )


def repeats(options):
    """1,000 training texts, each four times with a small change, scored on 1,000 other training texts."""
    for name in ("trec6", "banking77"):
        folder = options.work / f"repeats-{name}"
        write_settings(options, folder, {"acquire.control": 0.0})
        rows = (
            read(options, name, "train")
            .drop_duplicates("text")
            .sample(2000, random_state=0)[["text", "label"]]
        )
        variants = [rows[:1000].assign(text=rows["text"][:1000].map(form.format)) for form in FORMS]
        pd.concat(variants).to_parquet(folder / "pool.parquet")
        rows[1000:].to_parquet(folder / "validation.parquet")
        simulated = Project(folder).simulate(
            folder / "pool.parquet",
            folder / "validation.parquet",
            k=100,
            rounds=3,
            start=100,
            strategies=["batchbald", "bald:top"],
            seeds=3,
        )
        print(
            name,
            {strategy.name: with_interval(strategy.curve[-1].score) for strategy in simulated.strategies},
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (batchbald, redux, repeats)}
    parser = arguments(__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--prepare", action="store_true", help="make the large projects, and time nothing")
    options = parse(parser)
    for name in options.parts:
        parts[name](options)
