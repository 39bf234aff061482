"""Measures how often a live project's 95% interval for its measured gain holds the true gain.

Each run is a real project on n-grams. The true gain is its model's accuracy on a large held-out set, less the
mean accuracy of many random draws of as many labels. Each run's test set is a fresh sample of that held-out
set. The figures are in docs/results-gain.md.
"""

from functools import partial

import numpy as np
import pandas as pd
from lib.campaigns import NO_PREANNOTATION, Campaign, read_oracle
from lib.data import read, shuffled
from lib.options import arguments, parse, sized
from lib.projects import fresh, saved
from lib.results import once, show

from alloop.evaluation.gain.arms import Arms
from alloop.evaluation.gain.curve import compare_arms, training_variance
from alloop.evaluation.intervals import Resampler
from alloop.store.names import Arm

# For each set: the pool's size, the batch's size, and the number of labels at which the arms are compared.
# Half of each batch is control, so three batches take the random arm that far. By then the active arm holds
# a cold start and a model's picks.
SETS = sized({"trec6": (600, 60, 90), "banking77": (600, 100, 150)}, {"trec6": (100, 20, 30)})
STRATEGIES = ("dropout-entropy", "random")
TEST_SIZES, HELD_OUT, ROUNDS = sized((300, 3000), (50,)), sized(4000), 3


class Population:
    """A pool that all of a set's runs share, and the held-out items."""

    def __init__(self, options, name):
        size, self.k, self.labels = SETS[name]
        rows = shuffled(read(options, name, "train"))
        changes = {"model.encoder": "ngram", "acquire.control": 0.5, "data.test_size": 0}
        self.oracle = read_oracle(options, changes, saved(rows[:size], options.work / f"{name}.parquet"))
        self.held_out = rows[size : size + HELD_OUT]
        self._options, self._learner = options, None

    def scores(self, workspace, items):
        """Return 1 for each held-out item that a model of these items gets right, and 0 for the others."""
        # The runs share a pool, and so they can share one learner.
        self._learner = self._learner or workspace.learner
        items = workspace.snapshot.with_content(items.sort_values("key"))
        predicted = self._learner.fit(items, items["value"].tolist(), 0).predict_all(self.held_out)["value"]
        return (predicted.map(workspace.task.classes.names) == self.held_out["label"]).to_numpy(float)

    def run(self, strategy, seed):
        changes = {"seed": seed, "acquire.strategy": strategy, "data.test_size": 0} | NO_PREANNOTATION
        campaign = Campaign.of_oracle(self.oracle, fresh(self._options, "coverage-project"), changes)
        for number in range(1, ROUNDS + 1):
            # The last batch only has to lengthen the random arm: no active pick in it is compared.
            at_random = number == ROUNDS or strategy == "random"
            campaign.send(self.k, **{"strategy": "random"} if at_random else {"select": "diverse"})
            campaign.pull()
            if number == 1 and strategy != "random":
                campaign.train()
        workspace = campaign.workspace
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
            _, *interval = compare_arms(*compared, training_variance(*compared, seed))[Arm.GAP]
            record[str(size)] = interval
        return record


def main():
    parser = arguments(__doc__)
    parser.add_argument("--runs", type=int, default=sized(50, 1), help="for each set and strategy")
    options = parse(parser)
    rows = []
    for name in SETS:
        population = Population(options, name)
        runs = [
            once(options.work / f"{name}-{seed}.json", population.run, STRATEGIES[seed % 2], seed)
            for seed in range(2 * options.runs)
        ]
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
        show(f"By {', '.join(by)}, in points and %", 100 * table.groupby(by).mean(numeric_only=True))


if __name__ == "__main__":
    main()
