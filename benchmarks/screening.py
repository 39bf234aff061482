"""Measures how much of a systematic review must be read to find 95% of its relevant records.

`left_out` chooses the ranking's penalties with each review left out in turn, and `batches` compares batch
sizes. Both take over from a real project after its first batch, and compute its further rankings on a kernel
that is worked out once. `loop` runs real projects to the end, and shows that they read the same records.
`peer` runs asreview from the same starting records. Each review is also thinned to a few relevant records, so
that 95% of them means the very last one. The figures are in docs/results-rare.md.
"""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
from lib.campaigns import NO_PREANNOTATION, Campaign
from lib.data import DRUG_REVIEWS, REVIEWS, read
from lib.one_class import kernel_of, probabilities
from lib.options import arguments, run_parts, sized
from lib.peers import installed
from lib.projects import fresh, saved, workspace_in
from lib.results import once, show

from alloop.loop.goals.found import screening_batch
from alloop.models.linear.one_vs_rest import RANKING, Penalties

RECALL, THINNED_TO = 0.95, 12
GRID = {
    f"{positive}, {negative}": Penalties(positive, negative, 4 * negative)
    for positive in sized((0.1, 1.0), (0.1,))
    for negative in sized((5.0, 15.0, 50.0, 150.0), (5.0, 50.0))
}

ASREVIEW = """
import json, sys
import asreview, pandas as pd
from asreview.models.models import get_ai_config
rows, priors, recall = pd.read_parquet(sys.argv[1]), json.loads(sys.argv[2]), float(sys.argv[3])
class AtRecall:
    def stop(self, results, labels):
        return results["label"].sum() >= recall * labels.sum()
table = pd.DataFrame({"title": "", "abstract": rows["text"]})
cycle = asreview.ActiveLearningCycle.from_meta(get_ai_config()["value"])
labels = (rows["label"] == "relevant").astype(int)
run = asreview.Simulate(table, labels, [cycle], stopper=AtRecall(), print_progress=False)
run.label(priors)
run.review()
print(json.dumps(run._results["label"].astype(int).tolist()))
"""


def review(options, name, pool, seed):
    """Return a review's records. A thinned pool keeps only a random few of the relevant ones."""
    rows = read(options, name, "train")
    if pool == "thinned":
        relevant = np.random.default_rng([seed, 1]).permutation(rows.index[rows["label"] == "relevant"])
        rows = rows.drop(relevant[THINNED_TO:])
    return rows.reset_index(drop=True)


def priors(rows, seed):
    """Draw the relevant and the irrelevant record that both tools start from."""
    random = np.random.default_rng(seed)
    return [int(random.choice(np.flatnonzero(rows["label"] == kind))) for kind in ("relevant", "irrelevant")]


def is_relevant(rows):
    return np.array(rows["label"] == "relevant")


def percent_read(hits, rows):
    needed = RECALL * is_relevant(rows).sum()
    return 100 * (np.searchsorted(np.cumsum(hits), needed) + 1) / len(rows)


def batch_size(rows):
    return sized(screening_batch(len(rows)), 50)


def after_first_batch(options, rows, seed, k):
    """Start a real project from the two known records, and have its first batch read."""
    start = rows.assign(label=rows["label"].where(rows.index.isin(priors(rows, seed))))
    init = {"positive": "relevant", "seed": seed}
    campaign = Campaign.of_rows(options, start, rows["label"], NO_PREANNOTATION, **init)
    campaign.pull()
    campaign.train()
    campaign.send(k, strategy="relevance")
    campaign.pull()
    # The first batch has moved the test lane into training. An open project would keep its old sample of the
    # pool, so it is opened again, as a user's next command would do.
    campaign.workspace = workspace_in(campaign.workspace.folder.root)
    return campaign


def read_so_far(campaign, rows, seed):
    """Return the positions of the records that a project has had read, in that order."""
    sent = campaign.workspace.snapshot.batches.sort_values(["round", "rank"])["id"]
    return [*priors(rows, seed), *pd.Index(rows["id"]).get_indexer(sent)]


def quick_reader(options, campaign, rows, seed):
    """Return a function that carries on as the project would, and gives the records in the order read."""
    order = pd.Index(rows["id"]).get_indexer(campaign.workspace.snapshot.items.sort_values("order")["id"])
    kernel, relevant = kernel_of(options.cache, rows["text"].tolist(), order), is_relevant(rows)
    first = read_so_far(campaign, rows, seed)

    def read_on(penalties, k):
        seen, free = first, order[~np.isin(order, first)]
        while relevant[seen].sum() < RECALL * relevant.sum():
            scores = probabilities(kernel, relevant, seen, free, penalties)[0][free]
            picks = np.argsort(-scores, kind="stable")[:k]
            seen, free = [*seen, *free[picks]], np.delete(free, picks)
        return seen

    return read_on


def by_penalties(options, rows, seed):
    k, relevant = batch_size(rows), is_relevant(rows)
    read_on = quick_reader(options, after_first_batch(options, rows, seed, k), rows, seed)
    return {name: percent_read(relevant[read_on(penalties, k)], rows) for name, penalties in GRID.items()}


def by_batch_size(options, rows, seed):
    def share(k):
        read_on = quick_reader(options, after_first_batch(options, rows, seed, k), rows, seed)
        return percent_read(is_relevant(rows)[read_on(RANKING, k)], rows)

    return {f"by {k}": share(k) for k in sized((10, 25, 50, 250), [50])}


def in_a_project(options, rows, seed):
    """Run a real project to the end, and compare the records that it read with those of the quick way."""
    k, relevant = batch_size(rows), is_relevant(rows)
    campaign = after_first_batch(options, rows, seed, k)
    quickly = quick_reader(options, campaign, rows, seed)(RANKING, k)
    while relevant[seen := read_so_far(campaign, rows, seed)].sum() < RECALL * relevant.sum():
        campaign.train()
        campaign.send(k, strategy="relevance")
        campaign.pull()
    return {
        "in a project": percent_read(relevant[seen], rows),
        "on the kernel": percent_read(relevant[quickly], rows),
        "records that only one read": len(set(seen) ^ set(quickly)),
    }


def with_asreview(options, rows, seed):
    path = saved(rows, fresh(options, "asreview") / "records.parquet")
    words = [options.asreview, "-c", ASREVIEW, path, json.dumps(priors(rows, seed)), str(RECALL)]
    return {"asreview": percent_read(json.loads(subprocess.check_output(words).splitlines()[-1]), rows)}


def measured(run, options):
    """Return the means over the seeds, with a row for each kind of pool and each review."""
    means = {}
    for pool in sized(("whole", "thinned"), ["whole"]):
        for name in options.sets:
            runs = [
                once(
                    options.work / "screening" / f"{run.__name__}-{name}-{pool}-{seed}.json",
                    *(run, options, review(options, name, pool, seed), seed),
                )
                for seed in range(options.seeds)
            ]
            means[pool, name.removeprefix("screening_")] = pd.DataFrame(runs).mean()
    return pd.DataFrame(means).T.rename_axis(["pool", "review"])


def show_by_pool(title, table):
    for pool, rows in table.groupby("pool", sort=False):
        rows = rows.droplevel("pool")
        show(f"{title}, {pool}", pd.concat([rows, rows.mean(numeric_only=True).to_frame("mean").T]))


def left_out(options):
    """Give each review the penalties that need the least reading on the other whole reviews."""
    table = measured(by_penalties, options)
    show_by_pool("The % read, by the penalties of a positive and of a negative", table)
    chosen = [table.loc["whole"].drop(name).mean().idxmin() for _, name in table.index]
    shares = [row[penalties] for (_, row), penalties in zip(table.iterrows(), chosen, strict=True)]
    figures = pd.DataFrame({"penalties": chosen, "% read": shares}, table.index)
    show_by_pool("Left out, with penalties chosen on the other reviews", figures)


def batches(options):
    show_by_pool("The % read, by the size of a batch", measured(by_batch_size, options))


def loop(options):
    show_by_pool("The % read in real projects", measured(in_a_project, options))


def peer(options):
    if installed("asreview", options.asreview):
        show_by_pool("The % read with asreview", measured(with_asreview, options))


PARTS = {"left_out": left_out, "batches": batches, "loop": loop, "peer": peer}


def main():
    parser = arguments(__doc__, PARTS)
    parser.add_argument("--sets", nargs="+", default=sized([*DRUG_REVIEWS, *REVIEWS], REVIEWS[:2]))
    parser.add_argument("--seeds", type=int, default=sized(5))
    parser.add_argument("--asreview", default=sys.executable, help="a Python that has asreview")
    run_parts(parser, PARTS)


if __name__ == "__main__":
    main()
