"""Real questions through the real loop, with the defaults: each strategy's curve beside random's."""

import json

import pandas as pd
from common import arguments, parse, show, write_settings
from qa_data import SETS, TASK, splits, users_file

from alloop import Project
from alloop.report.terminal import show_simulated


def every_round(folder):
    """All that each run scored, of which a simulation sums up only F1."""
    for path in folder.glob("runs/*/*/rounds/*/metrics.json"):
        trained = json.loads(path.read_text())
        acquire = trained["settings"]["acquire"]
        strategy = ":".join(filter(None, [acquire["strategy"], acquire["select"]]))
        yield {"strategy": strategy, "labels": trained["labels"]} | trained["metrics"]


def main():
    parser = arguments(__doc__)
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    parser.add_argument("--sets", nargs="+", choices=list(SETS), default=list(SETS))
    parser.add_argument(
        "--strategies", nargs="+", default=[TASK.default_strategy], help="NAME or NAME:SELECT"
    )
    parser.add_argument("--train-layers", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=5)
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


if __name__ == "__main__":
    main()
