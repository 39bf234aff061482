"""How well a live project estimates its gain over random at 1,000 training labels. Resumable.

Each campaign is a real project with the default settings. Its true gain is its model's accuracy on held-out
items, less the mean of real random campaigns of the same size. Those are put to the estimator too, in place
of the strategy's picks, with the same control and test labels.
"""

import pandas as pd
from campaigns import Population, Questions
from common import arguments, once, parse, show

from alloop.evaluation.gain.arms import Arms
from alloop.evaluation.gain.near_ties import Outcomes
from alloop.loop.training.gain import gain_over_random
from alloop.store.names import Lane

# The share of the campaigns that each set and encoder has. The slower ones have fewer.
SHARES = {
    ("banking77", "auto"): 0.2,
    ("trec6", "auto"): 0.2,
    ("ag_news", "auto"): 0.06,
    ("goemotions", "auto"): 0.06,
    ("banking77", "ngram"): 0.24,
    ("trec6", "ngram"): 0.24,
}
QUESTIONS = {("restaurant8k_qa", "auto"): 1}


def measure(population, seed, own_test):
    workspace = population.campaign(seed)
    workspace.state.own_test = own_test
    items, trials = workspace.snapshot.items, workspace.trials()
    arms = Arms.of(items, 1, seed)
    drawn = items[items["lane"] == Lane.TRAIN].nsmallest(len(arms.active), "order")
    records = []
    for picks, training in [
        ("default", arms.active),
        ("random", drawn.assign(value=drawn["key"].map(population.labels))),
    ]:
        model = trials.fit(training)
        outcomes = Outcomes.of(workspace.task.metric, trials.test, model.likeliest(trials.test))
        estimate = gain_over_random(trials, arms, outcomes)
        records.append({"picks": picks, "accuracy": population.accuracy(workspace, model), **vars(estimate)})
    return records


def summary(runs):
    error = runs["gain"] - runs["true gain"]
    figures = {
        "true gain": runs["true gain"].mean(),
        "estimated": runs["gain"].mean(),
        "RMSE": (error**2).mean() ** 0.5,
        "half width": (runs["high"] - runs["low"]).mean() / 2,
        "covered": runs["true gain"].between(runs["low"], runs["high"]).mean(),
        "claims a gain": (runs["low"] > 0).mean(),
    }
    return pd.Series({"campaigns": len(runs)} | {name: 100 * value for name, value in figures.items()})


def main():
    parser = arguments(__doc__)
    parser.add_argument("--campaigns", type=int, default=100)
    parser.add_argument("--own-test", action="store_true", help="treat the test set as a file of the user's")
    parser.add_argument("--task", choices=["classification", "qa"], default="classification")
    options = parse(parser)
    shares, make = (QUESTIONS, Questions) if options.task == "qa" else (SHARES, Population)
    populations = {kind: make(options, *kind) for kind in shares}
    # In turns, so that a stopped benchmark has each set in its share.
    plan = sorted(
        (seed / share, seed, kind)
        for kind, share in shares.items()
        for seed in range(round(share * options.campaigns))
    )
    rows = []
    for _, seed, (name, encoder) in plan:
        population = populations[name, encoder]
        path = population.folder / f"{'own-test' if options.own_test else 'estimate'}-{seed}.json"
        records = once(path, measure, population, seed, options.own_test)
        rows += [{"set": name, "encoder": encoder, "seed": seed} | record for record in records]
    runs = pd.DataFrame(rows)
    random = runs["accuracy"].where(runs["picks"] == "random")
    runs["true gain"] = runs["accuracy"] - random.groupby([runs["set"], runs["encoder"]]).transform("mean")
    for by in (["picks", "encoder", "set"], ["picks", "encoder"], ["picks"]):
        show(f"By {', '.join(by)}, in points and %", runs.groupby(by).apply(summary))


if __name__ == "__main__":
    main()
