"""Checks whether what alloop prints about a positive class holds, over many simulated campaigns.

`bound` checks the bound on recall, `intervals` the interval of F1 from weighted test items, and `route` the
promise of `--target-recall`. They use the real model and the real statistics, on features that are worked out
once. `misfits` runs real projects, and counts the picks that fit no class. The figures are in
docs/results-rare.md.
"""

from functools import cache
from unittest.mock import patch

import numpy as np
import pandas as pd
from lib.campaigns import Campaign
from lib.data import REVIEWS, read
from lib.one_class import kernel_of, probabilities
from lib.options import arguments, parse, sized
from lib.results import once, show
from sklearn.metrics import f1_score

from alloop.evaluation.intervals import Resampler
from alloop.evaluation.recall import most_missed
from alloop.evaluation.routing.recall import Positives, audit_size
from alloop.evaluation.weighted_tests import raised_chances, unseen_misses
from alloop.loop.rounds import batch
from alloop.tasks.metric import Counts

RECALL, SURE = 0.95, 0.95


@cache
def kernel(data, cache_folder, name):
    """Return the model's kernel matrix over a whole set."""
    return kernel_of(cache_folder, pd.read_parquet(data / name / "train.parquet")["text"].tolist())


def labels_of(options, name, random):
    labels = read(options, name, "train")["label"]
    return np.array(labels == ("relevant" if name in REVIEWS else random.choice(sorted(set(labels)))))


def screened(options, kind, seed):
    """Screen a random half of a review in batches of 25, from one record of each kind, until the stop."""
    name, random = REVIEWS[seed % 3], np.random.default_rng(seed)
    positive = labels_of(options, name, random)
    pool = random.permutation(len(positive))[::2]
    if kind == "a tenth look irrelevant":
        positive[pool[~positive[pool]][-max(1, positive[pool].sum() // 9) :]] = True
    seen, total, wrong = [pool[positive[pool]][0], pool[~positive[pool]][0]], positive[pool].sum(), []
    while True:
        free = pool[~np.isin(pool, seen)]
        found = positive[seen].sum()
        missed = most_missed(positive[seen[2:]], len(free), SURE, found_otherwise=1)
        wrong.append(missed < total - found)
        if found / (found + missed) >= RECALL:
            return {
                "wrong at the stop": float(wrong[-1]),
                "wrong at any time": float(any(wrong)),
                "recall under the target": float(found / total < RECALL),
                "recall": found / total,
                "read": len(seen) / len(pool),
            }
        scores = np.zeros(len(positive))
        if kind != "ranked by chance":
            scores = probabilities(kernel(options.data, options.cache, name), positive, seen, free)[0]
        seen += free[np.argsort(-scores[free], kind="stable")[:25]].tolist()


def campaign_of(options, seed):
    """Run six rounds with a fifth of the items as the test lane, and keep each round's probabilities."""
    name, random = ("banking77", *REVIEWS)[max(0, seed % 6 - 2)], np.random.default_rng(seed)
    positive = labels_of(options, name, random)
    lane, pool = np.split(random.permutation(len(positive)), [len(positive) // 5])
    seen, rounds = [*pool[positive[pool]][:5], *pool[~positive[pool]][:5]], []
    for _ in range(6):
        free = pool[~np.isin(pool, seen)]
        _, scores, threshold = probabilities(kernel(options.data, options.cache, name), positive, seen, free)
        rounds.append(scores)
        trained, seen = seen, seen + free[np.argsort(-scores[free])[:30]].tolist()
    return name, positive, lane, rounds, threshold, trained, random


def interval(options, kind, seed):
    """Compare the interval from weighted test items, or from a plain draw, with the whole lane's F1."""
    name, positive, lane, rounds, threshold, _, random = campaign_of(options, seed)
    order, chances = random.random(len(lane)), np.zeros(len(lane))
    for scores in rounds[:-1]:
        worth = scores[lane] if kind == "weighted" else np.ones(len(lane))
        chances = raised_chances(order, chances, worth, chances == 0, 25)
        chances[order >= chances] = 0
    test, weights, scores = lane[chances > 0], 1 / chances[chances > 0], rounds[-1]
    said, gold = scores[test] >= threshold, positive[test]
    if not gold.any():
        return {"set": name, "positives": 0}
    unseen = unseen_misses(weights, scores[test], said, gold)
    resampler = Resampler(pd.Series(test), weights, seed, int(gold.sum()), unseen)
    value, low, high = resampler.score_interval(Counts.f1(said & gold, said, gold).contributions(weights))
    true = f1_score(positive[lane], scores[lane] >= threshold)
    figures = {
        "covers": low <= true <= high,
        "width": high - low,
        "bias": value - true,
        "error": abs(value - true),
    }
    return {"set": name, "positives": int(gold.sum())} | {key: float(each) for key, each in figures.items()}


def routed(options, kind, seed):
    """Audit what a campaign has left unlabeled, with as many items as `route` would ask for."""
    name, positive, _, rounds, threshold, seen, random = campaign_of(options, seed)
    scores, outcomes = rounds[-1] + (rounds[-1] >= threshold), {"set": name}
    left, found = random.permutation(np.setdiff1d(np.arange(len(positive)), seen)), int(positive[seen].sum())
    for target in (0.8, RECALL):
        expected = found + int((scores[left] > 1).sum())
        asked, others = np.split(left, [audit_size(len(left), expected, target, finite=True)])
        # The positives that the model likes least are skipped, and a few others.
        skipped = (positive[asked] & (scores[asked] < 0.1)) | (random.random(len(asked)) < 0.001)
        skipped &= kind == "hard positives are skipped"
        draw = Positives(scores[asked], positive[asked] & ~skipped, skipped, 0, len(others), 0, found)
        limit = draw.threshold(target, SURE)
        auto = others[scores[others] <= min(1, limit)]
        figures = {
            "certified": limit >= 0,
            "broken": positive[auto].sum() > (1 - target) * positive.sum(),
            "read": 1 - len(auto) / len(positive),
        }
        outcomes |= {f"{key} at {target}": float(each) for key, each in figures.items()}
    return outcomes


def misfits(options, kind, seed):
    """Find the share of the picks that fit no class, where a tenth of the pool is general questions."""
    bank = read(options, "banking77", "train")
    bank = bank[bank["label"].isin(sorted(set(bank["label"]))[seed::4])]
    odd = read(options, "trec6", "train").sample(len(bank) // 9, random_state=seed).assign(label="(no class)")
    rows = pd.concat([bank, odd], ignore_index=True)[["text", "label"]]
    init = {"labels": sorted(set(bank["label"])), "test_size": 0}
    campaign = Campaign.of_rows(options, rows[["text"]], rows["label"], **init)
    steering = batch.avoiding_no_class if kind == "avoided" else lambda snapshot, learner, find, k: find
    with patch.object(batch, "avoiding_no_class", steering):
        for _ in range(sized(4, 2)):
            campaign.round(sized(100, 30))
    picks = campaign.workspace.snapshot.items.query("picked_by == 'dropout-entropy'")
    return {"misfits among the picks": float((picks["state"] == "no class").mean())}


# For each part: one campaign, the kinds of campaign, and how many there are of each kind.
PARTS = {
    "bound": (screened, ["the model", "a tenth look irrelevant", "ranked by chance"], sized(200, 1)),
    "intervals": (interval, ["weighted", "plain"], sized(200, 1)),
    "route": (routed, ["all answered", "hard positives are skipped"], sized(200, 1)),
    "misfits": (misfits, ["avoided", "not avoided"], sized(3)),
}


def main():
    options = parse(arguments(__doc__, PARTS))
    for part in options.parts:
        run, kinds, campaigns = PARTS[part]
        table = pd.DataFrame(
            once(options.work / "rare" / f"{part}-{kind}-{seed}.json", run, options, kind, seed)
            | {"kind": kind}
            for kind in kinds
            for seed in range(campaigns)
        )
        table["set"] = table.get("set", "")
        table["set"] = table["set"].str.partition("_")[0]
        show(f"{part}: means of {campaigns} campaigns", table.groupby(["kind", "set"], sort=False).mean())


if __name__ == "__main__":
    main()
