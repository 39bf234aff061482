"""Measures the default classifier's label curves against random picks, and against small-text.

`curves` runs `simulate` on the five sets that the defaults were chosen on, and small-text on the same frozen
encoder. `set-aside` runs it on two sets that no default was chosen on. `all-labels` gives the accuracy of a
model that has every label. The figures are in docs/results.md.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from lib.data import read, with_text
from lib.options import arguments, run_parts, sized
from lib.peers import installed, logistic_regression, small_text_curve
from lib.projects import default_encoder, fresh, new_project, simulate
from lib.results import curves, once, show
from sklearn.model_selection import KFold, cross_val_score

from alloop.evaluation.stopping import likely_gain

# For each set: the size of a batch, and the number of rounds.
SETS = {
    "banking77": (250, 10),
    "trec6": (100, 10),
    "20newsgroups": (500, 5),
    "ag_news": (200, 5),
    "mts_dialog": (100, 8),
}
SETS = sized(SETS, {"mts_dialog": (15, 4)})
# For each set: the sizes of the pool and of the test set. They are small, since the texts are slow to encode.
SET_ASIDE = sized({"germeval18": (1500, 1000), "medical_abstracts": (700, 400)}, {"germeval18": (60, 30)})
PEER_STRATEGIES = ("BreakingTies", "LeastConfidence", "PredictionEntropy")
PEER_PENALTIES = (3, 10, 30, 100)


def small_text_curves(options, train, test, k, rounds, seeds):
    """Return small-text's mean accuracy in % after each round, for each of its strategies."""
    encoder, train = (
        default_encoder(options.cache, precision="float32").transformer,
        train.drop_duplicates("text"),
    )
    x, test_x = (encoder.encode(rows["text"].tolist()).numpy() for rows in (train, test))
    y, names = pd.factorize(train["label"])
    # Its penalty is tuned for each set on extra labels, which is a favour that alloop does not get.
    sample = np.random.default_rng(0).permutation(len(y))[: k * rounds]
    penalty = max(
        PEER_PENALTIES,
        key=lambda c: cross_val_score(logistic_regression(c), x[sample], y[sample], cv=KFold(4)).mean(),
    )
    data, found = ((x, y), (test_x, names.get_indexer(test["label"]))), {}
    for strategy in PEER_STRATEGIES:
        runs = [small_text_curve(strategy, penalty, *data, k, rounds, seed) for seed in range(seeds)]
        found[strategy] = (100 * np.mean(runs, axis=0)).round(1).tolist()
    return found


def advice(simulated, k):
    """Compare what the stopping advice expected of each run's next batch with what the mean curve gained."""
    runs = pd.read_parquet(Path(simulated.folder, "runs.parquet")).query("strategy != 'random'")
    gains, rows = runs.groupby("round")["score"].mean().diff().shift(-1).dropna(), []
    for _, run in runs.groupby("seed"):
        for number, gained in gains.items():
            so_far = run[run["round"] <= number]
            rows.append((likely_gain(so_far["labels"].tolist(), so_far["score"].tolist(), k), gained))
    points = 100 * pd.DataFrame(rows, columns=["expected", "gained"], dtype=float).dropna()
    return points.assign(error=(points["expected"] - points["gained"]).abs()).mean()


def label_curves(options):
    seeds, has_peer = options.seeds or sized(5), installed("small_text")
    for name in options.sets:
        train, test, (k, rounds) = (
            read(options, name, "train"),
            with_text(read(options, name, "test")),
            SETS[name],
        )
        if len(test) > options.test_items:
            test = test.sample(options.test_items, random_state=0)
        simulated = simulate(options, f"efficiency-{name}", train, test, k=k, rounds=rounds, seeds=seeds)
        table = curves(simulated)
        if has_peer:
            path = options.work / f"small-text-{name}-{seeds}.json"
            table = table.assign(
                **once(path, small_text_curves, options, with_text(train), test, k, rounds, seeds)
            )
        show(f"{name}, batches of {k}, {seeds} seeds", table)
        show("Points from the next batch", advice(simulated, k))
        needed = {strategy.name: str(strategy.labels_to_match_random) for strategy in simulated.strategies}
        show("Labels to reach random's best score", pd.Series(needed))


def set_aside(options):
    plan = {"k": sized(100, 20), "rounds": sized(3), "seeds": options.seeds or sized(3)}
    for head in options.heads:
        for name, (pool_size, test_size) in SET_ASIDE.items():
            pool = read(options, name, "train").sample(pool_size, random_state=0)
            test = read(options, name, "test").sample(test_size, random_state=0)
            simulated = simulate(
                options, f"set-aside-{name}-{head}", pool, test, {"model.head": head}, **plan
            )
            commonest = test["label"].value_counts(normalize=True).max()
            show(f"{name}, {head}; the commonest class has {commonest:.1%}", curves(simulated))


def all_labels(options):
    rows = {}
    for name in sized(("banking77", "trec6"), ("mts_dialog",)):
        train, test = read(options, name, "train"), options.data / name / "test.parquet"
        trained = new_project(options, fresh(options, "all-labels"), train, test=test).retrain()
        rows[name] = {"labels": trained.labels, "accuracy in %": 100 * trained.metrics["accuracy"]}
    show("With all labels", pd.DataFrame(rows).T)


PARTS = {"curves": label_curves, "set-aside": set_aside, "all-labels": all_labels}


def main():
    parser = arguments(__doc__, PARTS)
    parser.add_argument("--sets", nargs="+", default=list(SETS), choices=SETS, help="for `curves`")
    parser.add_argument("--test-items", type=int, default=10_000, help="`curves` samples a larger test set")
    parser.add_argument("--heads", nargs="+", default=["ridge"], help="for `set-aside`")
    parser.add_argument("--seeds", type=int, help="by default 5 for `curves`, and 3 for `set-aside`")
    run_parts(parser, PARTS)


if __name__ == "__main__":
    main()
