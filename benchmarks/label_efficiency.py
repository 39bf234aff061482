"""The default strategy against random, and against small-text on the same encoder. Resumable."""

import json

import numpy as np
import pandas as pd
from common import arguments, parse, read, write_settings

from alloop import Project
from alloop.evaluation.stopping import likely_gain
from alloop.models.encoders.frozen import EncoderSpec, FrozenEncoder
from alloop.report.figures import with_interval
from alloop.settings import ModelSettings

# Batch size and rounds.
SETS = {
    "banking77": (250, 10),
    "trec6": (100, 10),
    "20newsgroups": (500, 5),
    "ag_news": (200, 5),
    "mts_dialog": (100, 8),
}
PEER_STRATEGIES = ("BreakingTies", "LeastConfidence", "PredictionEntropy")
PEER_PENALTIES = (3, 10, 30, 100)


def with_text(options, name, split):
    return read(options, name, split).loc[lambda rows: rows["text"].str.strip() != ""]


def small_text_curves(options, name, test, k, rounds):
    """Accuracy by strategy, seed and round, for logistic regression on the same frozen encoder."""
    import small_text
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import KFold, cross_val_score

    spec = EncoderSpec.of(ModelSettings(precision="float32"))
    encoder = FrozenEncoder(spec, options.work, options.cache).transformer
    train = with_text(options, name, "train").drop_duplicates("text")
    x, test_x = (encoder.encode(rows["text"].tolist()).numpy() for rows in (train, test))
    y, names = pd.factorize(train["label"])
    # Its penalty is tuned for each set on extra labels, a favour that alloop does not get.
    sample = np.random.default_rng(0).permutation(len(y))[: k * rounds]
    penalty = max(
        PEER_PENALTIES,
        key=lambda c: cross_val_score(
            LogisticRegression(C=c, max_iter=300), x[sample], y[sample], cv=KFold(4)
        ).mean(),
    )
    factory = small_text.SklearnClassifierFactory(LogisticRegression(C=penalty, max_iter=300), len(names))
    curves = {}
    for strategy in PEER_STRATEGIES:
        for seed in range(options.seeds):
            data = small_text.SklearnDataset(x, y, target_labels=np.arange(len(names)))
            learner = small_text.PoolBasedActiveLearner(factory, getattr(small_text, strategy)(), data)
            first = np.random.default_rng(seed).permutation(len(y))[:k]
            learner.initialize_data(first, y[first])
            scores = []
            for number in range(rounds):
                if number:
                    learner.update(y[learner.query(k)])
                scores.append(
                    float((names[learner.classifier.model.predict(test_x)] == test["label"]).mean())
                )
            curves.setdefault(strategy, []).append(scores)
    return curves


def advice(folder, k):
    """What the stopping advice expected of each run's next batch, and what the mean curve gained."""
    runs = pd.read_parquet(folder / "simulation" / "runs.parquet").query("strategy != 'random'")
    gains, rows = runs.groupby("round")["score"].mean().diff().shift(-1).dropna(), []
    for _, run in runs.groupby("seed"):
        for number, gained in gains.items():
            so_far = run[run["round"] <= number]
            rows.append((likely_gain(so_far["labels"].tolist(), so_far["score"].tolist(), k), gained))
    expected, gained = 100 * pd.DataFrame(rows, dtype=float).dropna().to_numpy().T
    error = abs(expected - gained).mean()
    return f"expected {expected.mean():.2f} points, gained {gained.mean():.2f}, off by {error:.2f}"


def main():
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", default=list(SETS), choices=SETS)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--test-items", type=int, default=10_000, help="a larger test set is sampled")
    parser.add_argument("--no-peer", action="store_true", help="leave small-text out")
    options = parse(parser)
    for name in options.sets:
        folder, (k, rounds) = options.work / f"efficiency-{name}", SETS[name]
        write_settings(options, folder)
        test = with_text(options, name, "test")
        if len(test) > options.test_items:
            test = test.sample(options.test_items, random_state=0)
        test.to_parquet(folder / "test.parquet")
        files = options.data / name / "train.parquet", folder / "test.parquet"
        ours, random = Project(folder).simulate(*files, k=k, rounds=rounds, seeds=options.seeds).strategies
        table = pd.DataFrame(
            {
                "labels": [point.labels for point in ours.curve],
                "alloop": [with_interval(point.score) for point in ours.curve],
                "random": [with_interval(point.score) for point in random.curve],
                "gain": [with_interval(point.gain, signed=True) for point in ours.curve],
            }
        )
        if not options.no_peer:
            stored = folder / f"small-text-{options.seeds}-{len(test)}.json"
            if not stored.exists():
                stored.write_text(json.dumps(small_text_curves(options, name, test, k, rounds)))
            for strategy, curves in json.loads(stored.read_text()).items():
                table[strategy] = (100 * np.mean(curves, axis=0)).round(1)
        print(f"\n{name}, batches of {k}, {options.seeds} seeds\n{table.to_string(index=False)}")
        print(f"The next batch: {advice(folder, k)}")
        print(
            f"Random's best score: alloop at {ours.labels_to_match_random}, "
            f"random at {random.labels_to_match_random}"
        )


if __name__ == "__main__":
    main()
