"""The default model's deferral table, and whether `route` keeps its promises. Resumable."""

import shutil

import numpy as np
import pandas as pd
from common import arguments, new_project, once, parse, read, show

from alloop import Project
from alloop.evaluation.routing.decision import Goal, decide
from alloop.evaluation.routing.guarantee import Calibration
from alloop.loop.rounds.acquire import acquire
from alloop.loop.rounds.pull import pull
from alloop.loop.simulation.oracle import Oracle
from alloop.loop.training.retrain import retrain
from alloop.settings import Settings

ENCODERS = {"banking77": "auto", "20newsgroups": "auto", "imdb": "ngram"}
TARGETS = (0.9, 0.95, 0.97, 0.99)
SPLITS = 200


def trained_on_all(options, name):
    """The deferral table, and each test item's uncertainty and whether it is right."""

    def measure():
        folder, test = options.work / "routing" / name, options.data / name / "test.parquet"
        shutil.rmtree(folder, ignore_errors=True)
        rows = read(options, name, "train")
        project = new_project(options, folder, rows, test=test, encoder=ENCODERS[name], id_column="")
        table = project.retrain().deferral.rows
        truth = read(options, name, "test").assign(**project.predict(test).drop(columns="id"))
        truth = truth[truth["text"].str.strip() != ""]
        return {
            "table": {f"{row.share:.0%}": row.kept | {"overall": row.overall["accuracy"]} for row in table},
            "score": truth["uncertainty"].tolist(),
            "right": (truth["prediction"] == truth["label"]).tolist(),
        }

    return once(options.work / "routing" / f"{name}.json", measure)


def deferral(options):
    for name in options.sets:
        show(f"{name}, {ENCODERS[name]}", pd.DataFrame(trained_on_all(options, name)["table"]))


def splits(options):
    """Calibrate on some test items, and route the others as a new file."""
    rows = {}
    for name in options.sets:
        items = pd.DataFrame({column: trained_on_all(options, name)[column] for column in ("score", "right")})
        for size in (500, 1500):
            for target in TARGETS:
                generator, runs = np.random.default_rng(0), []
                for _ in range(SPLITS):
                    shuffled = items.sample(frac=1, random_state=generator)
                    test, file = shuffled[:size], shuffled[size:]
                    calibration = Calibration.of(test["score"].to_numpy(), test["right"].to_numpy())
                    auto = decide(file, calibration, size, Goal(target, None, 0.95), None).auto
                    runs.append((auto.mean(), auto.any() and file["right"][auto].mean() < target))
                shares, misses = np.array(runs).T
                rows[name, size, target] = {
                    "misses": misses.sum(),
                    "certified": (shares > 0).sum(),
                    "mean share": shares.mean(),
                    "5th percentile": np.quantile(shares, 0.05),
                }
    show(f"Of {SPLITS} splits", pd.DataFrame(rows).T)


def pool_run(options, name, seed):
    """A campaign of two rounds by uncertainty, then the rest of its pool routed."""
    folder, truth = options.work / "routing" / "pool", read(options, name, "train").drop_duplicates("text")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    truth.sample(2000, random_state=seed).to_parquet(folder / "truth.parquet")
    settings = Settings().changed({"model.encoder": "ngram", "model.samples": 20, "seed": seed})
    workspace, annotator = Oracle.read(settings, folder / "truth.parquet").open(folder, {}, start=200)
    for _ in range(2):
        retrain(workspace, None, [], arms=False)
        acquire(workspace, workspace.settings, 200, annotator)
        pull(workspace, annotator)
    retrain(workspace, None, [], arms=False)
    results = {}
    for goal in ({"target_accuracy": 0.9}, {"target_accuracy": 0.95}, {"human_share": 0.3}):
        routed = Project(folder).route(**goal)
        auto = routed[routed["route"] == "auto"]
        errors = int((auto["prediction"] != auto["id"].map(truth.set_index("id")["label"])).sum())
        bound = routed.attrs["most_errors"] or 0
        results[str(goal)] = {
            "automatic": len(auto),
            "errors": errors,
            "bound": bound,
            "over": errors > bound,
        }
    return results


def pools(options):
    for name in ("trec6", "ag_news", "banking77"):
        paths = {seed: options.work / "routing" / f"pool-{name}-{seed}.json" for seed in range(options.runs)}
        runs = pd.concat(pd.DataFrame(once(p, pool_run, options, name, seed)).T for seed, p in paths.items())
        summary = {"automatic": "mean", "errors": "mean", "bound": "mean", "over": "sum"}
        show(f"{name}, {options.runs} campaigns", runs.astype(float).groupby(level=0).agg(summary))


def main():
    parts = {part.__name__: part for part in (deferral, splits, pools)}
    parser = arguments(__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--sets", nargs="+", default=list(ENCODERS), choices=ENCODERS)
    parser.add_argument("--runs", type=int, default=20, help="campaigns on each set, for `pools`")
    options = parse(parser)
    for part in options.parts:
        parts[part](options)


if __name__ == "__main__":
    main()
