"""Tables 1 and 2 of Liu et al., on the synthetic dialogues."""

import time
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from common import arguments, once, parse, show
from qa_data import TASK, fit, new_learner, pick, read, scores

from alloop.acquisition.scores import mc_variance
from alloop.tasks.qa.dialogues import clinical_dialogues
from alloop.tasks.qa.spans import UNANSWERABLE
from alloop.tasks.qa.synthetic.phrases import ATTRIBUTES, SYMPTOMS

SAMPLES = 100
CORPUS_SEEDS = {"train": 1, "test": 2, "validation": 3}
RIVALS_CORPUS = 3000  # questions, of which a fifth have a rival: the same attribute of another symptom
# Longer steps than the default, since the network is narrow and the epochs are few.
SMALL_NETWORK = {"training.feature_rate": 0.01, "training.head_rate": 0.01}
TOPICS = {
    question.format(symptom.names[0]): (symptom.names[0], name)
    for name, attribute in ATTRIBUTES.items()
    for question in attribute.questions
    for symptom in SYMPTOMS
}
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
        self.train = corpus(options.train, CORPUS_SEEDS["train"])
        self.test = corpus(options.test, CORPUS_SEEDS[options.split])
        self.result = f"{options.split}-{options.test}.json"
        scale = f"{options.train}-{options.hidden_size}-{options.epochs}-{options.dropout}"
        scale += "-plain" * options.plain
        source = options.vectors or "learned" if options.encoder == "bidaf" else options.encoder
        self.folder = options.work / "qa-dialogues" / f"{scale}-{Path(source).name}"
        self.learner = cache(self._learner)

    def _learner(self, variant):
        options = self.options
        changes = {"model.encoder": options.encoder, "model.dropout": options.dropout}
        changes |= variant_settings(variant, options.epochs)
        if options.encoder == "bidaf":
            changes |= SMALL_NETWORK | {
                "model.hidden_size": options.hidden_size,
                "model.vectors": options.vectors,
            }
        return new_learner(options, changes, plain_bidaf=options.plain)

    def model(self, variant, name, seed, items):
        """`items` gives the training set, and is called only if the model is not saved yet."""
        learner, folder = self.learner(variant), self.folder / f"{variant}-{name}-{seed}"
        once(folder / "trained.json", lambda: fit(learner, items(), seed).save(folder))
        return learner.load(folder), folder

    def score(self, model):
        return scores(model.predict(self.test), self.test)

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
        return once(folder / self.result, self.score, model)


def table_1(experiment):
    rows = {
        name: once(experiment.folder / f"{name}-{experiment.result}", experiment.table_1_row, name)
        for name in TABLE_1
    }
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
    gains = pd.DataFrame({seed: run["F1"] - run["F1"]["random"] for seed, run in runs.items()}).loc[arms[2:4]]
    show("F1 less random's, by seed", gains.assign(mean=gains.mean(axis=1), error=gains.sem(axis=1)))


def symptoms(experiment):
    """Does the model read which symptom is asked about? One that does not gets half of these at best."""
    model, _ = experiment.model("FAB dropout", "all", 0, lambda: experiment.train)
    rows = corpus(RIVALS_CORPUS, CORPUS_SEEDS[experiment.options.split])
    rows = rows[rows["value"] != UNANSWERABLE]
    rows = rows.join(pd.DataFrame(map(TOPICS.get, rows["question"]), rows.index, ["symptom", "attribute"]))
    rivals = rows[rows.duplicated(["context", "attribute"], keep=False)]
    named = [row.symptom in row.context for row in rivals.itertuples()]
    right = model.predict(rivals)["value"] == rivals["value"]
    table = right.groupby(np.where(named, "by the question's word", "by a synonym")).agg(["size", "mean"])
    show(
        "Exact match where the call gives the attribute for two symptoms, by how it names the one asked",
        table,
    )
    print(
        "On all questions:", {name: round(float(score), 1) for name, score in experiment.score(model).items()}
    )


def main():
    parser = arguments(__doc__, data=False)
    tables = {"1": table_1, "2": table_2, "symptoms": symptoms}
    parser.add_argument("--tables", nargs="+", choices=list(tables), default=list(tables))
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    parser.add_argument("--plain", action="store_true", help="BiDAF exactly as published")
    parser.add_argument("--dropout", type=float, default=0.1)
    parser.add_argument("--encoder", default="bidaf")
    parser.add_argument("--vectors", help="a file in GloVe's format; without one, they are learned")
    for name, default in {"train": 1800, "test": 1000, "hidden-size": 16, "epochs": 10, "seeds": 3}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    experiment = Experiment(parse(parser))
    for name in experiment.options.tables:
        tables[name](experiment)


if __name__ == "__main__":
    main()
