"""Runs the real loop for a rare class, and compares screening with asreview.

`intents` takes intents of Banking77 in turn as the positive class, and starts from one search. `screening`
measures how much of three systematic reviews must be read to find 95% of the relevant papers, and `peer`
measures the same for asreview. The figures are in docs/results-rare.md.
"""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
from lib.campaigns import Campaign
from lib.data import REVIEWS, read
from lib.options import arguments, run_parts, sized
from lib.peers import installed
from lib.results import once, show
from sklearn.metrics import f1_score

from alloop.loop.goals.found import found_so_far
from alloop.loop.rounds.search import Query, search

K, BUDGET, RECALL = 50, sized(300, 70), 0.95
SCREENED = sized(REVIEWS, REVIEWS[:1])

ASREVIEW = """
import json, sys
import asreview, pandas as pd
from asreview.models.models import get_ai_config
rows, priors = pd.read_parquet(sys.argv[1]), json.loads(sys.argv[2])
data = get_ai_config()["value"]
data.n_query = int(sys.argv[3])
table = pd.DataFrame({"title": "", "abstract": rows["text"]})
cycle = asreview.ActiveLearningCycle.from_meta(data)
run = asreview.Simulate(table, (rows["label"] == "relevant").astype(int), [cycle], print_progress=False)
run.label(priors)
run.review()
print(json.dumps(run._results["label"].astype(int).tolist()))
"""


def progress(campaign):
    """Return how many items are read and how many positives are found, with the bound on recall."""
    return found_so_far(campaign.workspace.snapshot, campaign.workspace.task.positive)


def intent(options, name, seed):
    """Start from a search for the intent's name. The true F1 is on a file that the project never sees."""
    rows, test = (read(options, "banking77", split) for split in ("train", "test"))
    truth = rows["label"].where(rows["label"] == name, "other")
    init = {"labels": [name, "other"], "positive": name, "seed": seed}
    campaign = Campaign.of_rows(options, rows[["id", "text"]], truth, **init)
    search(campaign.workspace, Query(name.replace("_", " "), False, None, 20), campaign.annotator)
    campaign.pull()
    campaign.train()
    while (left := BUDGET - progress(campaign).read) > 0:
        trained = campaign.round(min(K, left), curve=left <= K)
    said, gold = campaign.workspace.model().predict_all(test)["value"] == "1", test["label"] == name
    # The pool has another share of the intent than the test file.
    weights = np.where(gold, (truth == name).mean() / gold.mean(), (truth != name).mean() / (~gold).mean())
    point = [point for point in trained.curve if point.arm == "active"][-1:]
    return {
        "found": progress(campaign).found / (truth == name).sum(),
        "true F1": f1_score(gold, said, sample_weight=weights),
        **({"shown F1": point[0].value, "low": point[0].low, "high": point[0].high} if point else {}),
        "test positives": campaign.workspace.state.model.positives,
    }


def priors(rows, seed):
    """Draw the relevant and the irrelevant record that both tools start from."""
    random = np.random.default_rng(seed)
    return [int(random.choice(np.flatnonzero(rows["label"] == kind))) for kind in ("relevant", "irrelevant")]


def share_read(hits, rows):
    return (np.searchsorted(np.cumsum(hits), RECALL * (rows["label"] == "relevant").sum()) + 1) / len(rows)


def screen(options, name, seed):
    rows = read(options, name, "train")
    start = rows.assign(label=rows["label"].where(rows.index.isin(priors(rows, seed))))
    campaign = Campaign.of_rows(options, start, rows["label"], positive="relevant", seed=seed)
    campaign.pull()
    campaign.train()
    # Only the first seed reads on to the stop, which takes three times as long.
    total = (rows["label"] == "relevant").sum()
    while ((progress(campaign).recall or 0) if seed == 0 else progress(campaign).found / total) < RECALL:
        campaign.round(K, strategy="relevance")
    snapshot, found = campaign.workspace.snapshot, progress(campaign)
    hits = rows.set_index("id")["label"][snapshot.batches.sort_values(["round", "rank"])["id"]] == "relevant"
    stop = {"read at the stop": found.read / len(rows), "recall there": found.found / total}
    return {"alloop": share_read([1, 0, *hits], rows)} | (stop if seed == 0 else {})


def screen_with_asreview(options, name, seed, k):
    rows, path = read(options, name, "train"), options.data / name / "train.parquet"
    words = [options.asreview, "-c", ASREVIEW, path, json.dumps(priors(rows, seed)), str(k)]
    return share_read(json.loads(subprocess.check_output(words).splitlines()[-1]), rows)


def kept(run, options, *words):
    return once(
        options.work / "rare" / f"{run.__name__}-{'-'.join(map(str, words))}.json", run, options, *words
    )


def intents(options):
    names = sorted(set(read(options, "banking77", "train")["label"]))[:: sized(8, 100)]
    table = pd.DataFrame({name: kept(intent, options, name, seed) for seed, name in enumerate(names)}).T
    show(f"At {BUDGET} labels", pd.concat([table, table.mean().to_frame("mean").T]))


def screening(options):
    for name in SCREENED:
        runs = [kept(screen, options, name, seed) for seed in range(options.seeds)]
        show(f"{name}: the share read by alloop", pd.DataFrame(runs).agg(["mean", "min", "max"]))


def peer(options):
    for name in SCREENED if installed("asreview", options.asreview) else ():
        runs = [
            {f"by {k}": kept(screen_with_asreview, options, name, seed, k) for k in (K, 1)}
            for seed in range(options.seeds)
        ]
        show(f"{name}: the share read by asreview", pd.DataFrame(runs).agg(["mean", "min", "max"]))


PARTS = {"intents": intents, "screening": screening, "peer": peer}


def main():
    parser = arguments(__doc__, PARTS)
    parser.add_argument("--seeds", type=int, default=sized(5))
    parser.add_argument("--asreview", default=sys.executable, help="a Python that has asreview")
    run_parts(parser, PARTS)


if __name__ == "__main__":
    main()
