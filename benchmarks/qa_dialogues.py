"""Repeats Tables 1 and 2 of Liu et al. (2020) on synthetic dialogues.

`table1` scores the base model beside its pure and FAB versions, and `times` measures a training step and a
test pass of each. `table2` compares ways of picking more labels. `symptoms` checks whether the model reads
which symptom a question asks about. The figures are in docs/results-qa.md.
"""

import time
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch
from lib.options import arguments, parse, sized
from lib.projects import saved
from lib.qa import TASK, fit, new_learner, pick, read_questions, scores
from lib.results import once, show
from lib.timing import by_turns, timed

from alloop.acquisition.scores import mc_variance
from alloop.models.neural.training import train
from alloop.tasks.qa.dialogues import clinical_dialogues
from alloop.tasks.qa.spans import UNANSWERABLE
from alloop.tasks.qa.synthetic.phrases import ATTRIBUTES, SYMPTOMS

SAMPLES = sized(100, 2)
CORPUS_SEEDS = {"train": 1, "test": 2, "validation": 3}
# Of these questions a fifth have a rival, which is the same attribute of another symptom in the same call.
RIVALS_CORPUS = sized(3000, 60)
# These rates are higher than the default, since the network is narrow and the epochs are few.
SMALL_NETWORK = {"training.feature_rate": 0.01, "training.head_rate": 0.01}
TOPICS = {
    question.format(symptom.names[0]): (symptom.names[0], name)
    for name, attribute in ATTRIBUTES.items()
    for question in attribute.questions
    for symptom in SYMPTOMS
}
# The paper's exact match and F1 in Table 1, and its F1 in Table 2.
TABLE_1 = {
    "base": (77.45, 79.55),
    "pure backprop": (78.86, 80.90),
    "FAB backprop": (78.57, 80.41),
    "pure dropout": (79.33, 81.71),
    "FAB dropout": (79.04, 81.35),
}
TABLE_2 = {"half": 56.87, "random": 65.38, "mc-variance": 70.64, "all": 81.35}
# For each encoder that is timed: the questions in a batch, and how often the quicker tests are repeated.
TIMED = sized({"auto": (2, 15), "bidaf": (64, 7)}, {"auto": (2, 1), "bidaf": (2, 1)})


def corpus(questions, seed):
    with TemporaryDirectory() as scratch:
        return read_questions(saved(clinical_dialogues(questions, seed), Path(scratch, "synthetic.parquet")))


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
        self.folder = options.work / "qa-dialogues"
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
        return new_learner(options, changes, as_published=options.plain)

    def model(self, variant, name, seed, items):
        """Return a model and its folder. `items` is called for the training set only if none is saved."""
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
        return once(folder / "scores.json", self.score, model)


def table_1(experiment):
    rows = {name: once(experiment.folder / f"{name}.json", experiment.table_1_row, name) for name in TABLE_1}
    rankings = {name: np.argsort(row.pop("variance"))[::-1] for name, row in rows.items()}
    table = pd.DataFrame(rows).T.join(pd.DataFrame(TABLE_1, ["paper EM", "paper F1"]).T)
    show("Table 1", table)
    size = round(0.3 * len(experiment.test))
    for method in ("dropout", "backprop"):
        shared = set(rankings[f"pure {method}"][:size]) & set(rankings[f"FAB {method}"][:size])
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
    """Score the questions that have a rival. A model that ignores the symptom gets half of them at best."""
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
    show("On all questions", pd.Series(experiment.score(model)))


def step_seconds(learner, items, steps=2):
    """Time from one training step to the next, so that setting up is left out."""
    reader = learner.untrained(items)
    examples, _ = learner.examples(reader.cutter, items, items["value"], 0)
    network, moments = reader.network, []

    def losses(batch):
        moments.append(time.perf_counter())
        return network.losses(batch)

    train(network, network.head, losses, examples * (steps + 1), [], learner.training_recipe, lambda _: 0)
    return float(pd.Series(moments).diff().min())


def times(experiment):
    """Time the networks as the paper describes them, whatever `--encoder` and its other options say."""
    options, items = experiment.options, corpus(128, seed=2)
    for encoder, (size, repeats) in TIMED.items():
        steps, tests = {}, {}
        for variant in TABLE_1:
            # With no cache, every pass runs the whole encoder. A pure model can only run in float32.
            changes = {"model.encoder": encoder, "model.hidden_size": 32, "model.cache_gb": 0}
            changes |= {
                "model.precision": "float32",
                "training.batch_size": size,
                "training.warmup_epochs": 0,
            }
            changes |= variant_settings(variant, epochs=1)
            # All layers train, as in the paper.
            learner = new_learner(options, changes | {"model.train_layers": 1000}, as_published=True)
            steps[variant] = step_seconds(learner, items[:size])
            reader = new_learner(options, changes, as_published=True).untrained(items)
            decoder = reader.decoder(SAMPLES * (variant != "base"), 0)
            tests[variant] = partial(reader.answers, items[:size], decoder)
        slow = {variant: tests.pop(variant) for variant in TABLE_1 if variant.startswith("pure")}
        seconds = dict(by_turns(tests, repeats)) | {variant: timed(test)[0] for variant, test in slow.items()}
        table = pd.DataFrame({"train s": steps, "test s": seconds})
        table["test / base"] = table["test s"] / table["test s"]["base"]
        show(f"Times of {encoder}: {size} questions, T = {SAMPLES}, {torch.get_num_threads()} threads", table)


PARTS = {"table1": table_1, "times": times, "table2": table_2, "symptoms": symptoms}


def main():
    parser = arguments(__doc__, PARTS, data=False)
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    parser.add_argument("--plain", action="store_true", help="the network exactly as published")
    parser.add_argument("--dropout", type=float, default=0.1)
    parser.add_argument("--encoder", default="bidaf")
    parser.add_argument("--vectors", help="a file in GloVe's format; without one, they are learned")
    parser.add_argument("--train", type=int, default=sized(1800, 18), help="questions")
    parser.add_argument("--test", type=int, default=sized(1000, 9), help="questions")
    parser.add_argument("--hidden-size", type=int, default=16)
    parser.add_argument("--epochs", type=int, default=sized(10))
    parser.add_argument("--seeds", type=int, default=sized(3))
    experiment = Experiment(parse(parser))
    for name in experiment.options.parts:
        PARTS[name](experiment)


if __name__ == "__main__":
    main()
