"""Whether what alloop prints about a positive class holds, over many simulated campaigns.

`bound`, `route` and `intervals` use the real model and the real statistics, on features worked out once.
`misfits` runs real projects.
"""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import torch
from common import arguments, once, parse, read, show
from rare import RECALL, REVIEWS, Campaign
from sklearn.metrics import f1_score

from alloop.evaluation.intervals import Resampler
from alloop.evaluation.recall import most_missed
from alloop.evaluation.routing.recall import Positives, audit_size
from alloop.evaluation.weighted_tests import raised_chances, unseen_misses
from alloop.loop.rounds import batch
from alloop.models.encoders.frozen import EncoderSpec, FrozenEncoder
from alloop.models.linear.expansion import Expansion
from alloop.models.linear.one_vs_rest import Kernel, Topics, fit_one_vs_rest
from alloop.models.text.ngrams import inverse_frequencies, tf_idf
from alloop.settings import ModelSettings
from alloop.tasks.metric import Counts

SURE = 0.95


@cache
def kernel(data, cache_folder, name):
    """The model's own, over a whole set."""
    encoder = FrozenEncoder(EncoderSpec.of(ModelSettings()), data, cache_folder)
    encoded = encoder.encode(pd.read_parquet(data / name / "train.parquet")["text"].tolist())
    idf = inverse_frequencies(encoded.counts)
    expansion, topics = (
        Expansion.fit(encoded, idf, len(encoded.vectors)),
        Topics.of(tf_idf(encoded.counts[:: 4 if name == "banking77" else 1], idf)),
    )
    buckets = np.union1d(expansion.ngrams.numpy(), topics.buckets)
    return Kernel(replace(expansion, ngrams=torch.from_numpy(buckets))(encoded), buckets, topics).matrix


def probabilities(options, name, positive, labeled, presumed):
    rows, whole = np.r_[labeled, presumed[:100]].astype(int), kernel(options.data, options.cache, name)
    fitted = fit_one_vs_rest(whole[rows][:, rows], torch.tensor(positive[labeled]))
    odds = fitted.dual @ whole[rows] + fitted.intercept
    odds[presumed[:100]] -= fitted.influence
    return odds.double().sigmoid().numpy(), fitted.threshold


def labels_of(options, name, random):
    labels = read(options, name, "train")["label"]
    return np.array(labels == ("relevant" if name in REVIEWS else random.choice(sorted(set(labels)))))


def screened(options, kind, seed):
    """A random half of a review, from one record of each kind, in batches of 25."""
    name, random = REVIEWS[seed % 3], np.random.default_rng(seed)
    positive = labels_of(options, name, random)
    pool = random.permutation(len(positive))[::2]
    if kind == "a tenth look irrelevant":
        positive[pool[~positive[pool]][-max(1, positive[pool].sum() // 9) :]] = True
    seen, total, wrong = [pool[positive[pool]][0], pool[~positive[pool]][0]], positive[pool].sum(), []
    while True:
        free = pool[~np.isin(pool, seen)]
        found = positive[seen].sum()
        missed = most_missed(positive[seen[2:]], len(free), SURE)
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
            scores = probabilities(options, name, positive, seen, free)[0]
        seen += free[np.argsort(-scores[free], kind="stable")[:25]].tolist()


def campaign_of(options, seed):
    """Each round's probabilities, with a fifth as the test lane, and the last threshold and labels."""
    name, random = ("banking77", *REVIEWS)[max(0, seed % 6 - 2)], np.random.default_rng(seed)
    positive = labels_of(options, name, random)
    lane, pool = np.split(random.permutation(len(positive)), [len(positive) // 5])
    seen, rounds = [*pool[positive[pool]][:5], *pool[~positive[pool]][:5]], []
    for _ in range(6):
        free = pool[~np.isin(pool, seen)]
        scores, threshold = probabilities(options, name, positive, seen, free)
        rounds.append(scores)
        trained, seen = seen, seen + free[np.argsort(-scores[free])[:30]].tolist()
    return name, positive, lane, rounds, threshold, trained, random


def interval(options, kind, seed):
    """Against the F1 on the whole lane. A plain draw of as many labels is there to compare with."""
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
    """An audit of the size that `route` offers, of what a campaign has left."""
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
    """The share of the model's picks that fit no class, where a tenth of the pool is general questions."""
    bank = read(options, "banking77", "train")
    bank = bank[bank["label"].isin(sorted(set(bank["label"]))[seed::4])]
    odd = read(options, "trec6", "train").sample(len(bank) // 9, random_state=seed).assign(label="(no class)")
    rows = pd.concat([bank, odd], ignore_index=True)[["text", "label"]]
    campaign = Campaign(
        options, "misfits", rows[["text"]], rows["label"], labels=sorted(set(bank["label"])), test_size=0
    )
    usual = batch.without_more_misfits
    batch.without_more_misfits = usual if kind == "avoided" else lambda snapshot, learner, find, k: find
    for _ in range(4):
        campaign.round(100)
    batch.without_more_misfits = usual
    picks = campaign.workspace.snapshot.items.query("picked_by == 'dropout-entropy'")
    return {"misfits among the picks": float((picks["state"] == "no class").mean())}


PARTS = {
    "bound": (screened, ["the model", "a tenth look irrelevant", "ranked by chance"], 200),
    "intervals": (interval, ["weighted", "plain"], 200),
    "route": (routed, ["all answered", "hard positives are skipped"], 200),
    "misfits": (misfits, ["avoided", "not avoided"], 3),
}


def main():
    parser = arguments(__doc__)
    parser.add_argument("--parts", nargs="+", choices=list(PARTS), default=list(PARTS))
    options = parse(parser)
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
