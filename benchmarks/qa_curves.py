"""Real questions through the real loop, with the defaults: each strategy's curve beside random's."""

import json

import pandas as pd
from common import arguments, once, parse, show, write_settings
from qa_data import SETS, TASK, fit, new_learner, scores, splits, users_file

from alloop import Project
from alloop.report.terminal import show as show_simulated


def every_round(folder):
    """All that each run scored, of which a simulation sums up only F1."""
    for path in folder.glob("runs/*/*/rounds/*/metrics.json"):
        trained = json.loads(path.read_text())
        acquire = trained["settings"]["acquire"]
        strategy = ":".join(filter(None, [acquire["strategy"], acquire["select"]]))
        yield {"strategy": strategy, "labels": trained["labels"]} | trained["metrics"]


def ceiling(options, data):
    """The most that picking can reach: the model trained on the whole pool."""
    learner = new_learner(options, {"model.train_layers": options.train_layers})
    items = getattr(data, options.split)
    return scores(fit(learner, data.pool, 0).predict_all(items), items)


def main():
    parser = arguments(__doc__)
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    parser.add_argument("--sets", nargs="+", choices=list(SETS), default=list(SETS))
    parser.add_argument(
        "--strategies", nargs="+", default=[TASK.default_strategy], help="NAME or NAME:SELECT"
    )
    parser.add_argument("--train-layers", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--ceiling", action="store_true", help="train on each whole pool too")
    options = parse(parser)
    for name in options.sets:
        folder = options.work / "qa-curves" / f"{name}-{options.split}-{options.train_layers}"
        write_settings(options, folder, {"task": "qa", "model.train_layers": options.train_layers})
        data, scale = splits(options.data, name), SETS[name]
        simulated = Project(folder).simulate(
            users_file(data.pool, folder / "pool.parquet"),
            users_file(getattr(data, options.split), folder / "scored.parquet"),
            k=scale.k,
            rounds=scale.rounds,
            strategies=options.strategies,
            seeds=options.seeds,
            out=folder / "simulation",
        )
        print(f"\n{name}: a pool of {len(data.pool):,}, scored on {options.split}")
        show_simulated(simulated)
        rounds = pd.DataFrame(every_round(folder / "simulation"))
        show("The mean of every run in the folder", 100 * rounds.groupby(["strategy", "labels"]).mean())
        if options.ceiling:
            print("With every label of the pool:", once(folder / "ceiling.json", ceiling, options, data))


if __name__ == "__main__":
    main()
