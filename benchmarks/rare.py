"""Runs the real loop for a rare class. Intents of Banking77 are in turn the positive class.

Each campaign starts from one search. The figures are in docs/results-rare.md.
"""

import numpy as np
import pandas as pd
from lib.campaigns import Campaign
from lib.data import read
from lib.options import arguments, parse, sized
from lib.results import once, show
from sklearn.metrics import f1_score

from alloop.loop.goals.found import found_so_far
from alloop.loop.rounds.search import Query, search

K, BUDGET = 50, sized(300, 70)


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


def main():
    options = parse(arguments(__doc__))
    names = sorted(set(read(options, "banking77", "train")["label"]))[:: sized(8, 100)]
    runs = {
        name: once(options.work / "rare" / f"intent-{seed}.json", intent, options, name, seed)
        for seed, name in enumerate(names)
    }
    table = pd.DataFrame(runs).T
    show(f"At {BUDGET} labels", pd.concat([table, table.mean().to_frame("mean").T]))


if __name__ == "__main__":
    main()
