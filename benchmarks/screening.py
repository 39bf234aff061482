"""Measures how much of a systematic review must be read to find 95% of its relevant records.

`left_out` chooses the ranking's penalties with each review left out in turn, and `batches` compares batch
sizes. Both run the real model on a kernel that is worked out once. `loop` runs real projects, and `peer` runs
asreview from the same starting records. Each review is also thinned to a few relevant records, so that 95% of
them means the very last one. The figures are in docs/results-rare.md.
"""

import json
import subprocess
import sys
from functools import lru_cache

import numpy as np
import pandas as pd
from lib.campaigns import NO_PREANNOTATION, Campaign
from lib.data import DRUG_REVIEWS, REVIEWS, read
from lib.one_class import kernel_of, probabilities
from lib.options import arguments, run_parts, sized
from lib.peers import installed
from lib.projects import fresh, saved, workspace_in
from lib.results import once, show

from alloop.loop.goals.found import found_so_far, screening_batch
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


def percent_read(hits, rows):
    needed = RECALL * (rows["label"] == "relevant").sum()
    return 100 * (np.searchsorted(np.cumsum(hits), needed) + 1) / len(rows)


@lru_cache(maxsize=1)
def kernel(cache, texts):
    return kernel_of(cache, list(texts))


def on_the_kernel(options, rows, seed, penalties, k):
    whole = kernel(options.cache, tuple(rows["text"]))
    relevant, seen = np.array(rows["label"] == "relevant"), priors(rows, seed)
    free = np.random.default_rng([seed, 2]).permutation(np.delete(np.arange(len(rows)), seen))
    while relevant[seen].sum() < RECALL * relevant.sum():
        picks = np.argsort(-probabilities(whole, relevant, seen, free, penalties)[0][free], kind="stable")[:k]
        seen, free = [*seen, *free[picks]], np.delete(free, picks)
    return percent_read(relevant[seen], rows)


def by_penalties(options, rows, seed):
    k = screening_batch(len(rows))
    return {name: on_the_kernel(options, rows, seed, penalties, k) for name, penalties in GRID.items()}


def by_batch_size(options, rows, seed):
    return {f"by {k}": on_the_kernel(options, rows, seed, RANKING, k) for k in sized((10, 25, 50, 250), [50])}


def in_a_project(options, rows, seed):
    start = rows.assign(label=rows["label"].where(rows.index.isin(priors(rows, seed))))
    init = {"positive": "relevant", "seed": seed}
    campaign = Campaign.of_rows(options, start, rows["label"], NO_PREANNOTATION, **init)
    campaign.pull()
    campaign.train()
    k, total = sized(screening_batch(len(rows)), 50), (rows["label"] == "relevant").sum()
    campaign.send(k, strategy="relevance")
    campaign.pull()
    # The first batch has moved the test lane into training. An open project would keep its old sample of the
    # pool, so it is opened again, as a user's next command would do.
    workspace = campaign.workspace = workspace_in(campaign.workspace.folder.root)
    while found_so_far(workspace.snapshot, workspace.task.positive).found < RECALL * total:
        campaign.train()
        campaign.send(k, strategy="relevance")
        campaign.pull()
    order = workspace.snapshot.batches.sort_values(["round", "rank"])["id"]
    return {"alloop": percent_read([1, 0, *(rows.set_index("id")["label"][order] == "relevant")], rows)}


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
    """Give each review the penalties that need the least reading on the others, by each of two rules."""
    table = measured(by_penalties, options)
    show_by_pool("The % read, by the penalties of a positive and of a negative", table)
    for rule, evidence in {"whole": table.loc[["whole"]], "whole and thinned": table}.items():
        chosen = [evidence.drop(name, level="review").mean().idxmin() for _, name in table.index]
        shares = [row[penalties] for (_, row), penalties in zip(table.iterrows(), chosen, strict=True)]
        figures = pd.DataFrame({"penalties": chosen, "% read": shares}, table.index)
        show_by_pool(f"Left out, with penalties chosen on the other reviews ({rule})", figures)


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
