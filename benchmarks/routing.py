"""Measures the default model's deferral table, and checks whether `route` keeps its promises.

`deferral` gives the accuracy on what is kept as more items go to people. `splits` routes parts of a test set
as new files, and `pools` routes what real campaigns have left of their pools. The figures are in
docs/results-routing.md.
"""

import shutil

import numpy as np
import pandas as pd
from lib.campaigns import Campaign, read_oracle
from lib.data import read, with_text
from lib.options import arguments, run_parts, sized
from lib.projects import fresh, new_project, saved
from lib.results import once, show

from alloop import Project
from alloop.evaluation.routing.decision import Certifier
from alloop.evaluation.routing.guarantee import Calibration
from alloop.loop.routing.tries import FIRST_SHARE

ENCODERS = sized({"banking77": "auto", "20newsgroups": "auto", "imdb": "ngram"}, {"imdb": "ngram"})
POOLS = sized(("trec6", "ag_news", "banking77"), ("trec6",))
TARGETS = (0.9, 0.95, 0.97, 0.99)
SPLITS, AUDIT_SIZES = sized(200, 2), sized((500, 1500), (50,))
POOL, K = sized(2000), sized(200)


def trained_on_all(options, name):
    """Train on all labels. Return the deferral table, and each test item's uncertainty and outcome."""

    def measure():
        folder, test = fresh(options, "routing-project"), options.data / name / "test.parquet"
        rows = read(options, name, "train")
        project = new_project(options, folder, rows, test=test, encoder=ENCODERS[name], id_column="")
        table = project.retrain().deferral.rows
        truth = read(options, name, "test").assign(**project.predict(test).drop(columns="id"))
        truth = with_text(truth)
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
        for size in AUDIT_SIZES:
            for target in TARGETS:
                generator, runs = np.random.default_rng(0), []
                for _ in range(SPLITS):
                    shuffled = items.sample(frac=1, random_state=generator)
                    test, file = shuffled[:size], shuffled[size:]
                    calibration = Calibration.of(test["score"].to_numpy(), test["right"].to_numpy())
                    auto = Certifier(calibration, 0.95, None, share=FIRST_SHARE).for_target(file, target).auto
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
    """Run a campaign of two rounds by uncertainty, and then route the rest of its pool."""
    folder, truth = fresh(options, "routing-project"), read(options, name, "train").drop_duplicates("text")
    file = saved(truth.sample(POOL, random_state=seed), folder / "truth.parquet")
    oracle = read_oracle(options, {"model.encoder": "ngram", "model.samples": 20, "seed": seed}, file)
    campaign = Campaign(*oracle.open(folder, {}, start=K))
    campaign.train()
    for _ in range(2):
        campaign.round(K)
    results = {}
    for goal in ({"target_accuracy": 0.9}, {"target_accuracy": 0.95}, {"human_share": 0.3}):
        # Each routing is the first try in a copy of the project.
        copy = shutil.copytree(folder, fresh(options, "routing-copy"), dirs_exist_ok=True)
        routed = Project(copy).route(**goal)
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
    for name in POOLS:
        paths = {seed: options.work / "routing" / f"pool-{name}-{seed}.json" for seed in range(options.runs)}
        runs = pd.concat(pd.DataFrame(once(p, pool_run, options, name, seed)).T for seed, p in paths.items())
        summary = {"automatic": "mean", "errors": "mean", "bound": "mean", "over": "sum"}
        show(f"{name}, {options.runs} campaigns", runs.astype(float).groupby(level=0).agg(summary))


PARTS = {"deferral": deferral, "splits": splits, "pools": pools}


def main():
    parser = arguments(__doc__, PARTS)
    parser.add_argument("--sets", nargs="+", default=list(ENCODERS), choices=ENCODERS)
    parser.add_argument("--runs", type=int, default=sized(20), help="campaigns on each set, for `pools`")
    run_parts(parser, PARTS)


if __name__ == "__main__":
    main()
