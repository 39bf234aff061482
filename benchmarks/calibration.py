"""How true `confidence` is on new items, with labels that the real loop picked. Resumable.

The pool and the new items are both cut from the training file, and no test file is read.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from breadth import two_texts
from common import arguments, fresh, once, parse, read, show

from alloop.evaluation.calibration import calibration_error
from alloop.hashing import uniform
from alloop.loop.rounds.acquire import acquire
from alloop.loop.rounds.pull import pull
from alloop.loop.simulation.oracle import Oracle
from alloop.loop.training.calibrate import calibrate
from alloop.loop.training.retrain import retrain
from alloop.settings import Settings

# Each one's data, task, and numbers of items in the pool and of new items.
SETS = {
    "bc5cdr": ("bc5cdr", "ner", 1500, 800),
    "wnut17": ("wnut17", "ner", 1500, 800),
    "nlupp_banking": ("nlupp_banking", "multilabel", 1000, 551),
    "goemotions": ("goemotions", "multilabel", 2000, 1000),
    "restaurant8k_qa": ("restaurant8k_qa", "qa", 1500, 800),
    "molweni": ("molweni", "qa", 500, 400),
    "banking77": ("banking77", "classification", 3000, 1500),
    "trec6": ("trec6", "classification", 3000, 1500),
    "ag_news": ("ag_news", "classification", 2000, 1000),
    "pairs": ("banking77", "pairs", 900, 500),
    "banking77_positive": ("banking77", "classification", 3000, 1500),
    "bannach_brown_positive": ("screening_bannach_brown", "classification", 1200, 790),
}
ROUND_ENDS = (125, 250, 425, 600)  # training labels
SURE, FEWEST_SURE = 0.9, 30


def rows_of(options, name):
    data, task, *_ = SETS[name]
    if task == "pairs":
        return two_texts(options, data)
    rows = read(options, data, "train")
    if task == "qa":  # a context's questions stay together
        return rows.iloc[uniform(0, "benchmark", rows["context"]).argsort(kind="stable")]
    return rows.drop_duplicates("text").sample(frac=1, random_state=0)


def opened(options, name, encoder, seed):
    """A project without a test set, its simulated annotator, and the new items with their labels."""
    (_, task, size, new), rows = SETS[name], rows_of(options, name)
    (folder := fresh(options, "confidence-project")).mkdir()
    rows[:size].to_parquet(folder / "pool.parquet")
    rows[size : size + new].to_parquet(folder / "new.parquet")
    settings = Settings().changed({"task": task, "model.cache": str(options.cache), "model.encoder": encoder})
    oracle = Oracle.read(settings, folder / "pool.parquet", folder / "new.parquet")
    changes = {"seed": seed, "data.test_size": 0, "annotation.preannotate": False}
    if name.endswith("positive"):
        counts = rows["label"].value_counts()
        changes["positive"] = counts.index[0 if len(counts) > 2 else 1]
    items = oracle.test[~oracle.test["key"].isin(oracle.pool["key"])].drop_duplicates("key")
    return *replace(oracle, test=None).open(folder / "project", changes), items


def measured(workspace, items):
    trials, model = workspace.trials(), workspace.model()
    before = model.predict_all(items)
    model.confidence_map = calibrate(trials, model)
    return {
        "before": before["confidence"].tolist(),
        "after": model.predict_all(items)["confidence"].tolist(),
        "right": trials.task.metric.right(before["value"].tolist(), items).tolist(),
        "map": model.confidence_map._asdict(),
    }


def campaign(options, name, encoder, seed):
    (workspace, annotator, items), found = opened(options, name, encoder, seed), {}
    with workspace.folder.writing():
        for labels in (end for end in ROUND_ENDS if end <= max(options.labels)):
            acquire(workspace, workspace.settings, labels - len(workspace.snapshot.training_items), annotator)
            pull(workspace, annotator)
            retrain(workspace, None, [], arms=False)
            if labels in options.labels:
                found[labels] = measured(workspace, items)
    return found


def figures(confidence, right):
    """In points. A gap is the mean confidence less the share that is right."""
    confidence, right = np.array(confidence), np.array(right)
    gaps = 100 * (confidence - right)
    # What the error would be, on so few items, if every confidence were true.
    draws = np.random.default_rng(0).random((200, len(right))) < confidence
    return {
        "error": 100 * calibration_error(confidence, right),
        "gap": gaps.mean(),
        "gap from 0.9": gaps[sure].mean() if (sure := confidence >= SURE).sum() >= FEWEST_SURE else np.nan,
        "noise": 100 * np.mean([calibration_error(confidence, draw) for draw in draws]),
    }


def main():
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", choices=list(SETS), default=list(SETS))
    parser.add_argument("--encoders", nargs="+", default=["auto", "ngram"])
    parser.add_argument("--labels", nargs="+", type=int, choices=ROUND_ENDS, default=[250, 600])
    parser.add_argument("--seeds", type=int, default=3)
    options, rows = parse(parser), []
    for name in options.sets:
        for encoder in (each for each in options.encoders if (SETS[name][1], each) != ("qa", "ngram")):
            for seed in range(options.seeds):
                path = options.work / "confidence" / f"{name}-{encoder}-{seed}.json"
                for labels, run in once(path, campaign, options, name, encoder, seed).items():
                    about = {"set": name, "encoder": encoder, "labels": int(labels)}
                    rows += [
                        about | {"when": when} | figures(run[when], run["right"])
                        for when in ("before", "after")
                    ]
    table = pd.DataFrame(rows).groupby(["set", "encoder", "labels", "when"], sort=False).mean()
    show("The mean over seeds", table.unstack(sort=False))


if __name__ == "__main__":
    main()
