"""Whether a live project's 95% interval for its measured gain holds the true gain. Resumable.

Each run is a real project on n-grams. The truth is its active model's accuracy on a large held-out set, less
the mean accuracy of many random draws of as many labels. Its test set is a fresh sample of that held-out set.
"""

import json
import shutil
from functools import partial

import numpy as np
import pandas as pd
from common import arguments, parse, read

from alloop.evaluation.gain.arms import Arms
from alloop.evaluation.gain.curve import compare_arms, draw_luck
from alloop.evaluation.intervals import Resampler
from alloop.loop.rounds.acquire import acquire
from alloop.loop.rounds.pull import pull
from alloop.loop.simulation.oracle import Oracle
from alloop.loop.training.retrain import retrain
from alloop.settings import Settings
from alloop.store.names import Arm

# Pool size, batch size and the labels at which the arms are compared. With half of each batch as control,
# three batches take the random arm that far. The active arm there holds a cold start and a model's picks.
SETS = {"trec6": (600, 60, 90), "banking77": (600, 100, 150)}
TEST_SIZES = (300, 3000)
HELD_OUT = 4000
ROUNDS = 3


class Population:
    def __init__(self, options, name):
        size, self.k, self.labels = SETS[name]
        rows = read(options, name, "train").drop_duplicates("text").sample(frac=1, random_state=0)
        self.folder = options.work / f"coverage-{name}"
        self.folder.mkdir(exist_ok=True)
        rows[:size].to_parquet(self.folder / "pool.parquet")
        settings = Settings().changed({"model.encoder": "ngram", "acquire.control": 0.5, "data.test_size": 0})
        self.oracle = Oracle.read(settings, self.folder / "pool.parquet")
        self.held_out = rows[size : size + HELD_OUT]
        self._learner = None

    def scores(self, workspace, items):
        """Right or wrong on the whole held-out set. The runs share a pool, and so one learner."""
        self._learner = self._learner or workspace.learner
        items = workspace.snapshot.with_content(items.sort_values("key"))
        predicted = self._learner.fit(items, items["value"].tolist(), 0).predict_all(self.held_out)["value"]
        return (predicted.map(workspace.task.classes.names) == self.held_out["label"]).to_numpy(float)

    def run(self, strategy, seed):
        shutil.rmtree(self.folder / "run", ignore_errors=True)
        changes = {
            "seed": seed,
            "acquire.strategy": strategy,
            "data.test_size": 0,
            "annotation.preannotate": False,
        }
        workspace, annotator = self.oracle.open(self.folder / "run", changes)
        for number in range(1, ROUNDS + 1):
            # The last batch only has to lengthen the random arm: no active pick in it is compared.
            at_random = number == ROUNDS or strategy == "random"
            settings = workspace.settings.changed(
                {"acquire.strategy": "random"} if at_random else {"acquire.select": "diverse"}
            )
            acquire(workspace, settings, self.k, annotator)
            pull(workspace, annotator)
            if number == 1 and strategy != "random":
                retrain(workspace, None, [], arms=False)
        arms, known = Arms.of(workspace.snapshot.items, 1, seed), {}
        assert arms.random_end >= self.labels

        def scores_on(test, items):
            key = frozenset(items["key"])
            if key not in known:
                known[key] = self.scores(workspace, items)
            return known[key][test]

        everything = slice(None)
        record = {"strategy": strategy, "seed": seed}
        record["active"] = scores_on(everything, arms.active_at(self.labels)).mean()
        record["random"] = scores_on(everything, arms.random_at(self.labels)).mean()
        for size in TEST_SIZES:
            test = np.random.default_rng([seed, size]).integers(len(self.held_out), size=size)
            resampler = Resampler(pd.Series(range(size)), np.ones(size), seed)
            compared = (arms, self.labels, partial(scores_on, test), resampler)
            _, *interval = compare_arms(*compared, draw_luck(*compared, seed))[Arm.GAP]
            record[str(size)] = interval
        return record


def main():
    parser = arguments(__doc__)
    parser.add_argument("--runs", type=int, default=50, help="for each set and strategy")
    options = parse(parser)
    rows = []
    for name in SETS:
        population = Population(options, name)
        log = population.folder / "runs.jsonl"
        log.touch()
        plan = [
            (strategy, 2 * n + offset)
            for n in range(options.runs)
            for offset, strategy in enumerate(["dropout-entropy", "random"])
        ]
        for strategy, seed in plan[len(log.read_text().splitlines()) :]:
            record = population.run(strategy, seed)
            with log.open("a") as file:
                print(json.dumps(record), file=file)
        runs = [json.loads(line) for line in log.read_text().splitlines()][: len(plan)]
        mean_random = np.mean([run["random"] for run in runs])
        for run in runs:
            gain = run["active"] - mean_random
            for size in TEST_SIZES:
                low, high = run[str(size)]
                rows.append(
                    (run["strategy"], size, name, gain, low <= gain <= high, low > 0, (high - low) / 2)
                )
    table = pd.DataFrame(
        rows, columns=["strategy", "test items", "set", "true gain", "covered", "claims a gain", "half width"]
    )
    for by in (["strategy", "test items", "set"], ["strategy", "test items"]):
        print((100 * table.groupby(by).mean(numeric_only=True)).round(1).to_string(), end="\n\n")


if __name__ == "__main__":
    main()
