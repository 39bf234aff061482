"""Tables 1 and 2 of Liu et al., on the synthetic dialogues."""

import time
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from common import arguments, parse
from qa_data import TASK, fit, new_learner, once, pick, read, scores, show

from alloop.acquisition.scores import mc_variance
from alloop.tasks.qa.dialogues import clinical_dialogues
from alloop.tasks.qa.phrases import SYMPTOMS

SAMPLES = 100
# More and longer steps than the default, since there are so few epochs of so few labels.
SMALL_CORPUS = {"training.batch_size": 8, "training.feature_rate": 0.008, "training.head_rate": 0.008}
# The paper's EM and F1.
TABLE_1 = {
    "base": (77.45, 79.55),
    "pure backprop": (78.86, 80.90),
    "FAB backprop": (78.57, 80.41),
    "pure dropout": (79.33, 81.71),
    "FAB dropout": (79.04, 81.35),
}
TABLE_2 = {"half": 56.87, "random": 65.38, "mc-variance": 70.64, "all": 81.35}


def corpus(questions, seed):
    with TemporaryDirectory() as scratch:
        clinical_dialogues(questions, seed).to_parquet(Path(scratch, "synthetic.parquet"))
        return read(Path(scratch, "synthetic.parquet"))


def variant_settings(variant, epochs):
    """The base model never leaves the warm-up, so nothing of it is ever sampled."""
    kind, _, method = variant.partition(" ")
    if kind == "base":
        return {"training.epochs": epochs, "training.warmup_epochs": epochs}
    return {"training.epochs": epochs, "model.bayes": method, "model.pure": kind == "pure"}


class Experiment:
    def __init__(self, options):
        self.options = options
        self.train, self.test = corpus(options.train, seed=1), corpus(options.test, seed=2)
        scale = f"{options.train}-{options.test}-{options.hidden_size}-{options.epochs}"
        source = options.vectors or "learned" if options.encoder == "bidaf" else options.encoder
        self.folder = options.work / "qa-dialogues" / f"{scale}-{Path(source).name}"
        self.learner = cache(self._learner)

    def _learner(self, variant):
        options = self.options
        changes = {"model.encoder": options.encoder} | variant_settings(variant, options.epochs)
        if options.encoder == "bidaf":
            changes |= SMALL_CORPUS | {
                "model.hidden_size": options.hidden_size,
                "model.vectors": options.vectors,
            }
        return new_learner(options, changes)

    def model(self, variant, name, seed, items):
        """`items` gives the training set, and is called only if the model is not saved yet."""
        learner, folder = self.learner(variant), self.folder / f"{variant}-{name}-{seed}"
        once(folder / "trained.json", lambda: fit(learner, items(), seed).save(folder))
        return learner.load(folder), folder

    def table_1_row(self, variant):
        model, _ = self.model(variant, "all", 0, lambda: self.train)
        decoder, variances = model.decoder(0 if variant == "base" else SAMPLES, 0), {}

        def noting_variance(passages):
            candidates = decoder(passages)
            variances.update(zip(passages, mc_variance(candidates.best_NT2).tolist(), strict=True))
            return candidates

        started = time.process_time()
        predicted = model.answers(self.test, noting_variance)
        seconds = time.process_time() - started
        passages = map(model.cutter.passage, self.test["question"], self.test["context"])
        variance = [variances[passage] for passage in passages]
        return scores(predicted, self.test) | {"test CPU s": seconds, "variance": variance}

    def table_2_row(self, arm, seed):
        contexts = np.random.default_rng(seed).permutation(self.train["context"].unique())
        in_half = self.train["context"].isin(contexts[: len(contexts) // 2])
        half, rest = self.train[in_half], self.train[~in_half]

        def labeled():
            if arm in ("half", "all"):
                return half if arm == "half" else self.train
            model, _ = self.model("FAB dropout", "half", seed, lambda: half)
            learner = self.learner("FAB dropout")
            return pd.concat([half, pick(learner, model, rest, len(self.train) // 6, arm, "top", seed)])

        model, folder = self.model("FAB dropout", arm, seed, labeled)
        return once(folder / "test.json", lambda: scores(model.predict(self.test), self.test))


def table_1(experiment):
    rows = {name: once(experiment.folder / f"{name}.json", experiment.table_1_row, name) for name in TABLE_1}
    doubts = {name: np.argsort(row.pop("variance"))[::-1] for name, row in rows.items()}
    table = pd.DataFrame(rows).T.join(pd.DataFrame(TABLE_1, ["paper EM", "paper F1"]).T)
    show("Table 1", table)
    size = round(0.3 * len(experiment.test))
    for method in ("dropout", "backprop"):
        shared = set(doubts[f"pure {method}"][:size]) & set(doubts[f"FAB {method}"][:size])
        print(f"{method}: pure and FAB share {len(shared) / size:.0%} of their most uncertain 30%")


def table_2(experiment):
    arms, runs = ["half", "random", "mc-variance", TASK.default_strategy, "all"], {}
    for seed in range(experiment.options.seeds):
        runs[seed] = pd.DataFrame(map(partial(experiment.table_2_row, seed=seed), arms), arms)
        show(f"Seed {seed}", runs[seed])
    table = pd.concat(runs).groupby(level=1, sort=False).mean()
    show("Table 2", table.assign(share=table["F1"] / table["F1"]["all"], paper=pd.Series(TABLE_2)))
    model, folder = experiment.model("FAB dropout", "all", 0, lambda: experiment.train)
    same = once(folder / "symptom.json", symptom_blindness, model, experiment.test)
    print(
        f"Asked about another symptom, the model of all labels gives the same answer {same:.0%} of the time"
    )


def symptom_blindness(model, test):
    """How often the answer stays the same when the question names another symptom."""
    names = [symptom.names[0] for symptom in SYMPTOMS]
    following = dict(zip(names, names[1:] + names[:1], strict=True))
    test = test.head(100)
    swapped = test["question"].str.replace("|".join(names), lambda name: following[name[0]], regex=True)
    return float(
        (model.predict(test)["value"] == model.predict(test.assign(question=swapped))["value"]).mean()
    )


def main():
    parser = arguments(__doc__, data=False)
    parser.add_argument("--tables", type=int, nargs="+", choices=[1, 2], default=[1, 2])
    parser.add_argument("--encoder", default="bidaf")
    parser.add_argument("--vectors", help="a file in GloVe's format; without one, they are learned")
    for name, default in {"train": 900, "test": 300, "hidden-size": 32, "epochs": 10, "seeds": 3}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    experiment = Experiment(parse(parser))
    for number in experiment.options.tables:
        (table_1 if number == 1 else table_2)(experiment)


if __name__ == "__main__":
    main()
