"""Measures how well `confidence` matches the share of new items that are right, for every task.

The real loop picks the labels, and the confidence is judged before and after it is calibrated. The pool and
the new items are both cut from the training file, so no test file is read. The figures are in
docs/confidence.md.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from lib.campaigns import NO_PREANNOTATION, Campaign, read_oracle
from lib.data import training_rows
from lib.options import arguments, parse, sized
from lib.projects import fresh, saved
from lib.results import once, show

from alloop.evaluation.calibration import calibration_error
from alloop.loop.training.calibrate import calibrate

# For each case: its set, its task, the size of its pool, and the number of new items.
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
USUAL_SETS = sized(
    list(SETS), ["bc5cdr", "nlupp_banking", "restaurant8k_qa", "pairs", "bannach_brown_positive"]
)
ROUND_ENDS = sized((125, 250, 425, 600), (40,))  # the number of training labels after each round
SURE, FEWEST_SURE = 0.9, 30


def opened(options, name, encoder, seed):
    """Return a campaign without a test set, and the new items with their labels."""
    data, task, size, new = SETS[name]
    size, new = sized(size), sized(new)
    rows, folder = training_rows(options, data, task), fresh(options, "confidence-project")
    files = saved(rows[:size], folder / "pool.parquet"), saved(rows[size:][:new], folder / "new.parquet")
    oracle = read_oracle(options, {"task": task, "model.encoder": encoder}, *files)
    changes = {"seed": seed, "data.test_size": 0} | NO_PREANNOTATION
    if name.endswith("positive"):
        counts = rows["label"].value_counts()
        changes["positive"] = counts.index[0 if len(counts) > 2 else 1]
    items = oracle.test[~oracle.test["key"].isin(oracle.pool["key"])].drop_duplicates("key")
    return Campaign.of_oracle(replace(oracle, test=None), folder / "project", changes), items


def measured(workspace, items):
    trials, model = workspace.trials(), workspace.model()
    before = model.predict_all(items)
    model.confidence_map = calibrate(trials, model)[0]
    return {
        "before": before["confidence"].tolist(),
        "after": model.predict_all(items)["confidence"].tolist(),
        "right": trials.task.metric.right(before["value"].tolist(), items).tolist(),
        "map": model.confidence_map._asdict(),
    }


def run(options, name, encoder, seed):
    (campaign, items), found = opened(options, name, encoder, seed), {}
    for labels in (end for end in ROUND_ENDS if end <= max(options.labels)):
        campaign.round(labels - len(campaign.workspace.snapshot.training_items))
        if labels in options.labels:
            found[labels] = measured(campaign.workspace, items)
    return found


def figures(confidence, right):
    """Return figures in points. A gap is the mean confidence less the share of items that are right."""
    confidence, right = np.array(confidence), np.array(right)
    gaps = 100 * (confidence - right)
    # These draws show what the error would be, on so few items, if every confidence were true.
    draws = np.random.default_rng(0).random((200, len(right))) < confidence
    return {
        "error": 100 * calibration_error(confidence, right),
        "gap": gaps.mean(),
        "gap from 0.9": gaps[sure].mean() if (sure := confidence >= SURE).sum() >= FEWEST_SURE else np.nan,
        "noise": 100 * np.mean([calibration_error(confidence, draw) for draw in draws]),
    }


def main():
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", choices=list(SETS), default=USUAL_SETS)
    parser.add_argument("--encoders", nargs="+", default=sized(["auto", "ngram"], ["auto"]))
    parser.add_argument("--labels", nargs="+", type=int, choices=ROUND_ENDS, default=sized([250, 600], [40]))
    parser.add_argument("--seeds", type=int, default=sized(3))
    options, rows = parse(parser), []
    for name in options.sets:
        for encoder in (each for each in options.encoders if (SETS[name][1], each) != ("qa", "ngram")):
            for seed in range(options.seeds):
                path = options.work / "confidence" / f"{name}-{encoder}-{seed}.json"
                for labels, found in once(path, run, options, name, encoder, seed).items():
                    about = {"set": name, "encoder": encoder, "labels": int(labels)}
                    rows += [
                        about | {"when": when} | figures(found[when], found["right"])
                        for when in ("before", "after")
                    ]
    table = pd.DataFrame(rows).groupby(["set", "encoder", "labels", "when"], sort=False).mean()
    show("The mean over seeds", table.unstack(sort=False))


if __name__ == "__main__":
    main()
