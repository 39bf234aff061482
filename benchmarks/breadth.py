"""Other languages, pairs, and several labels' probabilities, on random labels and validation splits."""

import numpy as np
import pandas as pd
from common import arguments, fresh, new_project, once, parse, read, show

from alloop.evaluation.calibration import calibration_error
from alloop.loop.workspace import Workspace
from alloop.models.encoders.named import MULTILINGUAL_SENTENCES, SENTENCES
from alloop.store.folder import Folder

SEEDS = 3


def fitted(options, rows, labels, seed, changes=None, **init):
    """A model on some of the rows' labels, and the other rows, of which it has seen the texts of half."""
    rows = rows.sample(frac=1, random_state=seed)
    column, held = "labels" if "labels" in rows else "label", max(labels, len(rows) // 2)
    pool = rows[:held].assign(**{column: rows[column][:labels]})
    project = new_project(options, fresh(options, "breadth"), pool, changes, test_size=0, **init)
    trials = Workspace(Folder(project.folder)).trials()
    return trials.fit(trials.snapshot.training_items), trials.task, rows[held:]


def accuracy(model, task, rows):
    return 100 * float((model.predict_all(rows)["value"].map(task.classes.names) == rows["label"]).mean())


def languages(options, name):
    rows = read(options, name, "train")[["text", "label"]].drop_duplicates("text")
    rows = rows.sample(min(1200, len(rows)), random_state=0)
    ways = {
        "the default": {},
        "multilingual alone": {"model.encoder": MULTILINGUAL_SENTENCES},
        "ngram": {"model.encoder": "ngram"},
        "English": {"model.encoder": SENTENCES, "model.ngrams": True},
    }
    return {
        f"{way}, {labels}": np.mean(
            [accuracy(*fitted(options, rows, labels, seed, changes)) for seed in range(SEEDS)]
        )
        for labels in (150, 500)
        for way, changes in ways.items()
    }


def two_texts(options, name, size=1400):
    """Made from the sets' own labels: does the sentence answer the question, or is the intent the same?"""
    random, rows = np.random.default_rng(0), read(options, name, "train").sample(3000, random_state=0)
    if name == "banking77":
        alike = rows.groupby("label")["text"].agg(list)
        others = rows["label"].where(
            random.random(len(rows)) < 0.5, random.permutation(rows["label"].to_numpy())
        )
        seconds = [random.choice(alike[each]) for each in others]
        made = rows.assign(text_pair=seconds, label=np.where(others == rows["label"], "yes", "no"))
        return made.loc[made["text"] != made["text_pair"], ["text", "text_pair", "label"]].head(size)
    made = []
    for question, context, answers in rows[["question", "context", "answers"]].to_numpy():
        sentences, at = context.split(". "), context[: answers["answer_start"][0]].count(". ")
        if others := sentences[:at] + sentences[at + 1 :]:
            hit = random.random() < 0.5
            made.append((question, sentences[at] if hit else random.choice(others), "yes" if hit else "no"))
    return pd.DataFrame(made[:size], columns=["text", "text_pair", "label"]).map(str)


def pairs(options, name):
    rows = two_texts(options, name)
    joined = rows.assign(text=rows["text"] + "\n\n" + rows.pop("text_pair"))
    ways = {"pairs": (two_texts(options, name), {"task": "pairs"}), "joined": (joined, {})}
    ways["pairs, ngram"] = ways["pairs"][0], {"task": "pairs", "model.encoder": "ngram"}
    return {
        way: np.mean([accuracy(*fitted(options, own, 300, seed, changes)) for seed in range(SEEDS)])
        for way, (own, changes) in ways.items()
    }


def calibration(options, name):
    rows, errors = (
        read(options, name, "train").drop_duplicates("text").sample(frac=1, random_state=0).head(4000),
        {},
    )
    for labels in (150, 600):
        model, task, held = fitted(options, rows, labels, 0, {"task": "multilabel"})
        found = model.every_probability(held, list(task.classes.names))
        had = np.array(
            [[each in list(own) for each in task.classes.names.values()] for own in held["labels"]]
        )
        judged = found >= 0.05
        errors[labels] = 100 * calibration_error(found[judged], had[judged])
    return errors


PARTS = {
    "languages": (languages, ["germeval18"]),
    "pairs": (pairs, ["squad", "banking77"]),
    "calibration": (calibration, ["nlupp_banking"]),
}


def main():
    parser = arguments(__doc__)
    parser.add_argument("--parts", nargs="+", choices=list(PARTS), default=list(PARTS))
    parser.add_argument("--sets", nargs="+", help="in place of a part's own")
    options = parse(parser)
    for part in options.parts:
        run, usual = PARTS[part]
        found = {
            name: once(options.work / "wide" / f"{part}-{name}.json", run, options, name)
            for name in options.sets or usual
        }
        show(part, pd.DataFrame(found))


if __name__ == "__main__":
    main()
