"""Runs the real loop on real questions, and gives each strategy's curve beside that of random picks.

The figures are in docs/results-qa.md.
"""

import json
from pathlib import Path

import pandas as pd
from lib.options import arguments, parse, sized
from lib.projects import simulate
from lib.qa import SETS, TASK, as_users_rows, fit, new_learner, scores, splits
from lib.results import once, show

from alloop.report.terminal import show as show_simulated


def every_round(folder):
    """Yield every score of every run and round. A simulation's own summary has only F1."""
    for path in folder.glob("runs/*/*/rounds/*/metrics.json"):
        trained = json.loads(path.read_text())
        acquire = trained["settings"]["acquire"]
        strategy = ":".join(filter(None, [acquire["strategy"], acquire["select"]]))
        yield {"strategy": strategy, "labels": trained["labels"]} | trained["metrics"]


def ceiling(options, data):
    """Score the model that is trained on the whole pool, which is the most that picking can reach."""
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
    parser.add_argument("--seeds", type=int, default=sized(5))
    parser.add_argument("--ceiling", action="store_true", help="train on each whole pool too")
    options = parse(parser)
    for name in options.sets:
        data, scale = splits(options, name), SETS[name]
        simulated = simulate(
            options,
            f"qa-curves-{name}",
            as_users_rows(data.pool),
            as_users_rows(getattr(data, options.split)),
            {"task": "qa", "model.train_layers": options.train_layers},
            k=scale.k,
            rounds=scale.rounds,
            strategies=options.strategies,
            seeds=options.seeds,
        )
        print(f"\n{name}: a pool of {len(data.pool):,}, scored on {options.split}")
        show_simulated(simulated)
        rounds = pd.DataFrame(every_round(Path(simulated.folder)))
        show("The mean of every run in the folder", 100 * rounds.groupby(["strategy", "labels"]).mean())
        if options.ceiling:
            found = once(options.work / f"ceiling-{name}.json", ceiling, options, data)
            show("With every label of the pool", pd.Series(found))


if __name__ == "__main__":
    main()
