"""Compares the ridge head with the dropout head, and each sampled score with the plain margin.

A run has 200 random labels, and then one batch of 200 that a score picks. Models are scored on rows of the
training files that are in no pool. The figures are in docs/results.md.
"""

import time
from functools import cache
from itertools import product

import pandas as pd
from lib.data import read, shuffled, with_text
from lib.options import arguments, parse, sized
from lib.results import once, show
from scipy import stats
from sklearn.metrics import roc_auc_score

from alloop.acquisition.picking import Picker
from alloop.acquisition.registry import load_strategy
from alloop.models.base import Resources
from alloop.models.linear.predicting import PredictingHead
from alloop.settings import ModelSettings, Settings
from alloop.tasks.classification.learner.frozen_learner import FrozenLearner
from alloop.tasks.classification.learner.frozen_weights import Weights

SETS = sized(("trec6", "banking77", "ag_news", "mts_dialog"), ("trec6",))
PLAIN = "plain-margin"
SCORES = (PLAIN, "margin", "least-confidence", "entropy", "dropout-entropy", "mc-variance", "bald")
DEFAULT = "dropout-entropy:representative"
# The selection `top` shows the effect of a score alone. The dropout head is slow to fit, so it gets fewer.
WAYS = {
    "ridge": [*(f"{name}:top" for name in SCORES), f"{PLAIN}:representative", DEFAULT],
    "dropout": [*(f"{name}:top" for name in SCORES if name not in ("least-confidence", "entropy")), DEFAULT],
}
POOL, VALIDATION, LABELS, SAMPLES = sized(4000, 60), sized(1500), sized(200), sized(100)


class Trial:
    """One head on one set and seed. It starts from `LABELS` random labels, and adds one batch of as many."""

    def __init__(self, options, name, head, seed):
        rows = shuffled(with_text(read(options, name, "train"))).assign(key=lambda rows: rows["id"])
        held = min(VALIDATION, len(rows) // 3)
        self.validation, self.pool = rows[:held], rows[held : held + POOL].sample(frac=1, random_state=seed)
        resources = Resources(options.work, options.cache, self.pool.head)
        classes = {label: label for label in sorted(set(rows["label"]))}
        self.learner, self.seed = (
            FrozenLearner(Settings(model=ModelSettings(head=head)), resources, classes),
            seed,
        )
        self.first_model = cache(lambda: self.fit(self.pool[:LABELS]))

    def fit(self, rows):
        return self.learner.fit(rows, rows["label"].tolist(), self.seed)

    def chunks(self, model, rows):
        return (rows[start : start + model.chunk_size] for start in range(0, len(rows), model.chunk_size))

    def wrong(self, model):
        return model.predict_all(self.validation)["value"] != self.validation["label"]

    def accuracy(self, model):
        return 100 * (1 - self.wrong(model).mean())

    def aurocs(self, model):
        sample, wrong = model.sampler(SAMPLES, self.seed), self.wrong(model)
        samples = [sample(chunk) for chunk in self.chunks(model, self.validation)]
        strategies = {name: load_strategy(name) for name in SCORES}
        return {
            name: roc_auc_score(wrong, [score for each in samples for score in strategy.score(each).tolist()])
            for name, strategy in strategies.items()
        }

    def at_random(self):
        first, started = self.accuracy(self.first_model()), time.process_time()
        model = self.fit(self.pool[: 2 * LABELS])
        found = {"seconds": time.process_time() - started, "first": first, "random": self.accuracy(model)}
        aurocs = {"predicts": self.aurocs(model)}
        # The head that is sampled has not seen the pool's guesses, unlike the one that predicts. Letting it
        # predict too leaves sampling as the only difference between the scores.
        picking = model._weights.picking
        model._weights = Weights(PredictingHead(picking.expansion, picking.head), picking=picking)
        return found | {"unguessed": self.accuracy(model)}, aurocs | {"sampled": self.aurocs(model)}

    def picked(self, way):
        name, select = way.split(":")
        model, strategy = self.first_model(), load_strategy(name)

        def find(search):
            return search.shortlist(
                map(search.scorer(model, strategy), self.chunks(model, self.pool[LABELS:]))
            )

        picks = Picker(self.learner, model, SAMPLES, self.seed).pick(strategy, select, find, LABELS)
        return self.accuracy(self.fit(pd.concat([self.pool[:LABELS], self.pool.loc[picks.index]])))


def paired(differences, digits):
    """Format the mean difference over sets and seeds, with its 95% interval."""
    if (differences := differences.dropna()).std() > 0:
        low, high = stats.ttest_1samp(differences, 0).confidence_interval()
        return f"{differences.mean():+.{digits}f} ({low:+.{digits}f}, {high:+.{digits}f})"
    return ""


def main():
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--seeds", type=int, default=2)
    options = parse(parser)
    accuracies, aurocs = {}, {}
    for seed, name, head in product(range(options.seeds), options.sets, WAYS):
        trial, folder = Trial(options, name, head, seed), options.work / "heads" / f"{name}-{head}-{seed}"
        found, by_head = once(folder / "random.json", trial.at_random)
        picked = {
            way: once(folder / f"{way.replace(':', '+')}.json", trial.picked, way) for way in WAYS[head]
        }
        accuracies[head, name, seed] = found | picked
        aurocs |= {(head, judged, name, seed): scores for judged, scores in by_head.items()}
    accuracies, aurocs = pd.DataFrame(accuracies).T, pd.DataFrame(aurocs).T

    show("Accuracy in %, and a fit's seconds", accuracies.groupby(level=[0, 1]).mean().T)
    show("The same, over all sets", accuracies.groupby(level=0).mean().T)
    show("Dropout less ridge", (accuracies.loc["dropout"] - accuracies.loc["ridge"]).apply(paired, digits=1))
    for other in ("random", f"{PLAIN}:top", DEFAULT):
        gains = accuracies[WAYS["ridge"]].sub(accuracies[other], axis=0)
        show(f"Less {other}", gains.groupby(level=0).agg(paired, digits=1).T)
    show("AUROC for mistakes", aurocs.groupby(level=[0, 1]).mean().T)
    show(f"Less {PLAIN}", aurocs.sub(aurocs[PLAIN], axis=0).groupby(level=[0, 1]).agg(paired, digits=3).T)


if __name__ == "__main__":
    main()
