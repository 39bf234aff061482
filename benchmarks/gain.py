"""How well a live project estimates its gain over random, and the labels that it saved. Resumable.

Each campaign is a real project with the default settings. Its true gain is its model's accuracy on held-out
items, less the mean of real random campaigns of the same size. Those are put to the estimator too, in place
of the strategy's picks, with the same control and test labels. The labels that random picks truly need for
a score are read from a curve through those campaigns and through longer ones.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from campaigns import Population, Questions
from common import arguments, once, parse, show
from scipy.special import expit, logit

from alloop.evaluation.gain.arms import Arms
from alloop.evaluation.gain.near_ties import Outcomes
from alloop.loop.training.gain import NoEstimateError, gain_over_random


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
CURVE_SEEDS, CURVE_SIZES, LONGEST_CURVE = (900, 901), (100, 200, 400, 600, 800, 1200, 1600, 2200), 3200
OWN_TEST_EVERY = 5  # seeds, in pools of up to:
OWN_TEST_POOL = 2000


def measure(population, setup, seed):
    workspace = population.campaign(seed, [setup.batch] * setup.rounds)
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
                records.append(record | {"test": test})
    return records


def random_curve(population, setup, seed):
    """One long random campaign's accuracy at each of several sizes."""
    workspace = population.campaign(seed)
    trials, drawn = workspace.trials(), population.random_picks(workspace).head(LONGEST_CURVE)
    shortest = 400 if setup.pool > 2000 else 100
    sizes = [size for size in CURVE_SIZES if shortest <= size < 0.9 * len(drawn)] + [len(drawn)]
    return [(size, population.accuracy(workspace, trials.fit(drawn.head(size)))) for size in sizes]


def with_truth(runs, curve):
    """One set-up's runs, with each one's `true gain` and the labels that random picks `need` for its score.

    That is infinite where the longest random campaign falls short.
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


def report(runs):
    lane = runs[runs["test"] == "lane"]
    for by in (["encoder", "set", "answers"], ["encoder"]):
        show(f"By {', '.join(by)}, in points, % and labels", lane.groupby(by).apply(summary))
    if len(from_file := runs[runs["test"] == "file"]):
        show("With the test set as a file of the user's", from_file.groupby("encoder").apply(summary))


def main():
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", help="by default, all")
    parser.add_argument("--campaigns", type=int, help="the most for each set-up and encoder")
    parser.add_argument("--task", choices=["classification", "qa"], default="classification")
    options = parse(parser)
    setups, make = (QUESTIONS, Questions) if options.task == "qa" else (SETUPS, Population)
    parts = []
    for setup in setups:
        for encoder in setup.encoders if setup.name in (options.sets or [setup.name]) else []:
            population = make(options, setup.name, encoder, setup.pool)
            seeds = range(setup.first_seed, setup.first_seed + setup.campaigns)[: options.campaigns]
            runs = pd.DataFrame(
                record
                for seed in seeds
                for record in once(
                    population.folder / f"estimate-{seed}.json", measure, population, setup, seed
                )
            )
            curve = [
                point
                for seed in CURVE_SEEDS
                for point in once(
                    population.folder / f"curve-{seed}.json", random_curve, population, setup, seed
                )
            ]
            about = {"set": setup.name, "answers": setup.batch * setup.rounds, "encoder": encoder}
            parts.append(with_truth(runs, curve).assign(**about))
    report(pd.concat(parts, ignore_index=True))


if __name__ == "__main__":
    main()
