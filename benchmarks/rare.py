"""A rare class through the real loop: an intent of Banking77, and screening beside asreview. Resumable."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
from common import arguments, fresh, new_project, once, parse, read, show
from sklearn.metrics import f1_score

from alloop.annotation.simulated import SimulatedChannel
from alloop.loop.rounds.acquire import acquire
from alloop.loop.rounds.pull import pull
from alloop.loop.rounds.search import Query, search
from alloop.loop.screening import screening
from alloop.loop.training.retrain import retrain
from alloop.loop.workspace import Workspace
from alloop.store.folder import Folder

REVIEWS = ("screening_nagtegaal", "screening_bannach_brown", "screening_kitchenham")
K, BUDGET, RECALL = 50, 300, 0.95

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


class Campaign:
    """A project whose annotator knows `truth`. It stays open, so that its texts are read once."""

    def __init__(self, options, name, rows, truth, changes=None, **init):
        folder = fresh(options, f"projects/{name}")
        self.project = new_project(options, folder, rows, changes, **init)
        self.workspace = Workspace(Folder(folder))
        values = truth.map(self.workspace.task.classes.answer)
        keys = self.workspace.task.keys(rows)
        self.annotator = SimulatedChannel(self.workspace.task, dict(zip(keys, values, strict=True)))

    def learn(self, curve=False):
        pull(self.workspace, self.annotator)
        return retrain(self.workspace, None, [], arms=curve)

    def round(self, k, curve=False, **changes):
        settings = self.workspace.settings.changed(
            {f"acquire.{name}": each for name, each in changes.items()}
        )
        acquire(self.workspace, settings, k, self.annotator)
        return self.learn(curve)

    @property
    def found(self):
        return screening(self.workspace.snapshot, self.workspace.task)


def intent(options, name, seed):
    """From one search for its name. The true F1 is on the test file, which the project never sees."""
    rows, test = (read(options, "banking77", split) for split in ("train", "test"))
    truth = rows["label"].where(rows["label"] == name, "other")
    init = {"labels": [name, "other"], "positive": name, "seed": seed}
    campaign = Campaign(options, "intent", rows[["id", "text"]], truth, **init)
    search(campaign.workspace, Query(name.replace("_", " "), False, None, 20), campaign.annotator)
    campaign.learn()
    while (left := BUDGET - campaign.found.read) > 0:
        trained = campaign.round(min(K, left), curve=left <= K)
    said, gold = campaign.workspace.model().predict_all(test)["value"] == "1", test["label"] == name
    # The pool has another share of the intent than the test file.
    weights = np.where(gold, (truth == name).mean() / gold.mean(), (truth != name).mean() / (~gold).mean())
    point = [point for point in trained.curve if point.arm == "active"][-1:]
    return {
        "found": campaign.found.found / (truth == name).sum(),
        "true F1": f1_score(gold, said, sample_weight=weights),
        **({"shown F1": point[0].value, "low": point[0].low, "high": point[0].high} if point else {}),
        "test positives": campaign.workspace.state.model.positives,
    }


def priors(rows, seed):
    random = np.random.default_rng(seed)
    return [int(random.choice(np.flatnonzero(rows["label"] == kind))) for kind in ("relevant", "irrelevant")]


def share_read(hits, rows):
    return (np.searchsorted(np.cumsum(hits), RECALL * (rows["label"] == "relevant").sum()) + 1) / len(rows)


def screen(options, name, seed):
    rows = read(options, name, "train")
    start = rows.assign(label=rows["label"].where(rows.index.isin(priors(rows, seed))))
    campaign = Campaign(options, "screen", start, rows["label"], positive="relevant", seed=seed)
    campaign.learn()
    # Only the first seed reads on to the stop, which takes three times as long.
    total = (rows["label"] == "relevant").sum()
    while ((campaign.found.recall or 0) if seed == 0 else campaign.found.found / total) < RECALL:
        campaign.round(K, strategy="relevance")
    snapshot, found = campaign.workspace.snapshot, campaign.found
    hits = rows.set_index("id")["label"][snapshot.batches.sort_values(["round", "rank"])["id"]] == "relevant"
    stop = {"read at the stop": found.read / len(rows), "recall there": found.found / total}
    return {"alloop": share_read([1, 0, *hits], rows)} | (stop if seed == 0 else {})


def peer(options, name, seed, k):
    rows, path = read(options, name, "train"), options.data / name / "train.parquet"
    words = [options.asreview, "-c", ASREVIEW, path, json.dumps(priors(rows, seed)), str(k)]
    return share_read(json.loads(subprocess.check_output(words).splitlines()[-1]), rows)


def main():
    parser = arguments(__doc__)
    parser.add_argument("--parts", nargs="+", default=["intents", "screening", "peer"])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--asreview", default=sys.executable, help="a Python that has asreview")
    options = parse(parser)

    def kept(run, *words):
        return once(
            options.work / "rare" / f"{run.__name__}-{'-'.join(map(str, words))}.json", run, options, *words
        )

    if "intents" in options.parts:
        names = sorted(set(read(options, "banking77", "train")["label"]))[::8]
        table = pd.DataFrame({name: kept(intent, name, seed) for seed, name in enumerate(names)}).T
        show(f"At {BUDGET} labels", pd.concat([table, table.mean().to_frame("mean").T]))
    for name in REVIEWS:
        runs = [{} for _ in range(options.seeds)]
        for seed, run in enumerate(runs):
            run |= kept(screen, name, seed) if "screening" in options.parts else {}
            run |= {f"asreview, by {k}": kept(peer, name, seed, k) for k in (K, 1) if "peer" in options.parts}
        if runs[0]:
            show(name, pd.DataFrame(runs).agg(["mean", "min", "max"]))


if __name__ == "__main__":
    main()
