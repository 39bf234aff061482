"""Measures how well a live project estimates its gain over random picks, and the labels that it saved.

Each campaign is a real project with the default settings. Its true gain is its model's score on held-out
items, less the mean score of real random campaigns of the same size. Each random campaign is also given to
the estimator in place of the strategy's picks, to see how often it claims a gain where there is none. The
labels that random picks truly need for a score are read from a curve through the random campaigns and
through longer ones. No test file is read. The figures are in docs/results-gain.md.
"""

from dataclasses import fields
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from lib import qa
from lib.campaigns import NO_PREANNOTATION, Campaign, read_oracle
from lib.data import read, shuffled, with_one_label, with_text
from lib.options import arguments, run_parts, sized
from lib.projects import accuracy, fresh, saved
from lib.results import once, show
from scipy.special import expit, logit

from alloop.evaluation.gain.arms import Arms
from alloop.evaluation.gain.near_ties import Outcomes
from alloop.loop.training.gain import NoEstimateError, gain_over_random
from alloop.results import GainEstimate
from alloop.store.names import Lane


class Setup(NamedTuple):
    name: str
    pool: int
    batch: int
    rounds: int
    campaigns: int
    first_seed: int
    encoders: tuple[str, ...] = ("ngram", "auto")


SETUPS = [
    Setup("banking77", 4000, 444, 3, 12, 1000),
    Setup("trec6", 3400, 444, 3, 6, 2000),
    Setup("banking77", 1500, 200, 2, 26, 3000),
    Setup("banking77_numbered", 1000, 200, 2, 26, 4000),
    Setup("trec6", 1500, 200, 2, 26, 5000),
    Setup("ag_news", 1000, 200, 2, 24, 6000),
    Setup("goemotions", 1000, 200, 2, 26, 7000),
    Setup("20newsgroups", 1000, 200, 2, 22, 8000),
    Setup("llm_babe", 1000, 150, 2, 32, 9000),
    Setup("trec6", 1500, 250, 1, 20, 10000),
    Setup("banking77", 1500, 250, 1, 20, 11000),
    Setup("banking77", 7000, 300, 5, 6, 20000, ("ngram",)),
    Setup("ag_news", 7000, 300, 5, 6, 20000, ("ngram",)),
]
QUESTIONS = [Setup("restaurant8k_qa", 4000, 444, 3, 12, 1000, ("auto",))]
SETUPS = sized(SETUPS, [Setup("trec6_numbered", 280, 200, 1, 1, 0, ("ngram",))])
QUESTIONS = sized(QUESTIONS, [Setup("restaurant8k_qa", 80, 30, 1, 1, 1, ("auto",))])
CURVE_SEEDS, LONGEST_CURVE = sized((900, 901), (900,)), 3200
CURVE_SIZES = sized((100, 200, 400, 600, 800, 1200, 1600, 2200), (40,))
# For every fifth seed in the smaller pools, the test items are also treated as a file of the user's.
OWN_TEST_EVERY, OWN_TEST_POOL = 5, 2000
NUMBERED = "_numbered"  # After a set's name, this gives its classes numbers, which a model cannot learn from.
FIRST_WORDS = {"20newsgroups": 40}  # Long texts are cut, to save time.
NO_ESTIMATE = {field.name: np.nan for field in fields(GainEstimate) if field.name != "labels"}


class Population:
    """A pool that campaigns run on, and held-out items that tell the true score of their models."""

    def __init__(self, options, setup, encoder, task):
        self._options, self._is_qa = options, task == "qa"
        self.folder = options.work / f"gain-{setup.name}-{encoder}-{setup.pool}"
        self.folder.mkdir(exist_ok=True)
        if self._is_qa:
            data = qa.splits(options, setup.name)
            pool, self._held_out = qa.as_users_rows(data.pool[: setup.pool]), data.validation
        else:
            rows = texts(options, setup.name)
            pool, rest = rows[: setup.pool], rows[setup.pool :]
            self._held_out = rest.tail(sized(3000 if setup.pool >= 4000 else 2000))
        changes = {"task": task, "model.encoder": encoder}
        self._oracle = read_oracle(options, changes, saved(pool, self.folder / "pool.parquet"))
        self._labels = self._oracle.pool.drop_duplicates("key", keep="last").set_index("key")["value"]

    def campaign(self, seed):
        folder = fresh(self._options, "gain-project")
        return Campaign.of_oracle(self._oracle, folder, {"seed": seed} | NO_PREANNOTATION)

    def random_picks(self, workspace):
        """Return the whole training lane with its true labels, in the order that random picks take it."""
        items = workspace.snapshot.items
        items = items[items["lane"] == Lane.TRAIN].sort_values("order")
        return items.assign(value=items["key"].map(self._labels))

    def accuracy(self, workspace, model):
        """Return the model's accuracy on the held-out items, or for questions its F1."""
        if self._is_qa:
            return qa.scores(model.predict_all(self._held_out), self._held_out)["F1"] / 100
        return accuracy(model, workspace.task, self._held_out)


def texts(options, name):
    rows = with_one_label(read(options, name.removesuffix(NUMBERED), "train"))
    if name.endswith(NUMBERED):
        rows["label"] = "c" + rows["label"].rank(method="dense").astype(int).astype(str)
    if words := FIRST_WORDS.get(name):
        rows = with_text(rows.assign(text=rows["text"].str.split().str[:words].str.join(" ")))
    return shuffled(rows[["id", "text", "label"]])


def measure(population, setup, seed):
    campaign = population.campaign(seed)
    campaign.label(setup.batch, setup.rounds)
    workspace = campaign.workspace
    trials, arms = workspace.trials(), Arms.of(workspace.snapshot.items, 1, seed)
    drawn = population.random_picks(workspace).head(len(arms.active))
    also_as_file = seed % OWN_TEST_EVERY == 0 and setup.pool <= OWN_TEST_POOL
    records = []
    for picks, training in [("default", arms.active), ("random", drawn)]:
        model = trials.fit(training)
        outcomes = Outcomes.of(workspace.task.metric, trials.test, model.likeliest(trials.test))
        record = {"picks": picks, "labels": len(training), "accuracy": population.accuracy(workspace, model)}
        for test in ["lane", "file"] if also_as_file else ["lane"]:
            workspace.state.own_test = test == "file"  # the same test items, as if the user had brought them
            try:
                records.append(record | {"test": test} | vars(gain_over_random(trials, arms, outcomes)))
            except NoEstimateError:
                records.append(record | {"test": test} | NO_ESTIMATE)
    return records


def random_curve(population, setup, seed):
    """Return one long random campaign's accuracy at each of several sizes."""
    workspace = population.campaign(seed).workspace
    trials, drawn = workspace.trials(), population.random_picks(workspace).head(LONGEST_CURVE)
    shortest = 400 if setup.pool > 2000 else 0
    sizes = [size for size in CURVE_SIZES if shortest <= size < 0.9 * len(drawn)] + [len(drawn)]
    return [(size, population.accuracy(workspace, trials.fit(drawn.head(size)))) for size in sizes]


def with_truth(runs, curve):
    """Add each run's `true gain`, and the number of labels that random picks `need` to reach its score.

    That number is infinite where the longest random campaign falls short.
    """
    random = runs.query("picks == 'random' and test == 'lane'")
    labels, accuracy = np.array([*curve, *random[["labels", "accuracy"]].to_numpy()]).T
    sizes = np.geomspace(50, labels.max(), 300)
    fitted = expit(np.polyval(np.polyfit(np.log(labels), logit(accuracy), 2), np.log(sizes)))
    need = np.append(sizes, np.inf)[np.maximum.accumulate(fitted).searchsorted(runs["accuracy"])]
    return runs.assign(**{"true gain": runs["accuracy"] - random["accuracy"].mean(), "need": need})


def summary(runs):
    given = runs.dropna(subset="gain")
    own, random = (given[given["picks"] == picks] for picks in ("default", "random"))
    spent, error = own["labels"] + own["test_labels"], own["gain"] - own["true gain"]
    saved, most = own["need"] - spent, own["saved_high"].astype(float).fillna(np.inf)
    percentages = {
        "withheld": 1 - len(given) / len(runs),
        "true gain": own["true gain"].mean(),
        "estimated": own["gain"].mean(),
        "RMSE": (error**2).mean() ** 0.5,
        "half width": (own["high"] - own["low"]).mean() / 2,
        "covered": own["true gain"].between(own["low"], own["high"]).mean(),
        "claims a gain": (own["low"] > 0).mean(),
        "random: covered": random["true gain"].between(random["low"], random["high"]).mean(),
        "random: claims": ((random["low"] > 0) | (random["high"] < 0)).mean(),
        "saving held": saved.between(own["saved_low"], most).mean(),
        "saving claimed": (own["saved_low"] > 0).mean(),
        "saving open": np.isinf(most).mean(),
    }
    medians = {"true saving": saved.median(), "cautious end": own["saved_low"].median()}
    return pd.Series({"campaigns": len(runs) / 2} | {k: 100 * v for k, v in percentages.items()} | medians)


def report(task, runs):
    lane = runs[runs["test"] == "lane"]
    for by in (["encoder", "set", "answers"], ["encoder"]):
        show(f"{task}, by {', '.join(by)}, in points, % and labels", lane.groupby(by).apply(summary))
    if len(from_file := runs[runs["test"] == "file"]):
        show(
            f"{task}, with the test set as a file of the user's", from_file.groupby("encoder").apply(summary)
        )


def runs_of(options, setup, encoder, task):
    population, runs, curve = Population(options, setup, encoder, task), [], []
    for seed in range(setup.first_seed, setup.first_seed + setup.campaigns)[: options.campaigns]:
        runs += once(population.folder / f"estimate-{seed}.json", measure, population, setup, seed)
    for seed in CURVE_SEEDS:
        curve += once(population.folder / f"curve-{seed}.json", random_curve, population, setup, seed)
    about = {"set": setup.name, "answers": setup.batch * setup.rounds, "encoder": encoder}
    return with_truth(pd.DataFrame(runs), curve).assign(**about)


def study(task, setups, options):
    chosen = [setup for setup in setups if not options.sets or setup.name in options.sets]
    if runs := [runs_of(options, setup, encoder, task) for setup in chosen for encoder in setup.encoders]:
        report(task, pd.concat(runs, ignore_index=True))


PARTS = {"classification": partial(study, "classification", SETUPS), "qa": partial(study, "qa", QUESTIONS)}


def main():
    parser = arguments(__doc__, PARTS)
    parser.add_argument("--sets", nargs="+", help="by default, all")
    parser.add_argument("--campaigns", type=int, help="the most for each set-up and encoder")
    run_parts(parser, PARTS)


if __name__ == "__main__":
    main()
