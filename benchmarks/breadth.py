"""Measures the classifier on other languages and on pairs of texts, and the probabilities of several labels.

Every model is trained on random labels, and scored on other rows of the same training file. The parts
`languages` and `pairs` give accuracy in %, and `calibration` gives the expected calibration error in points.
The figures are in docs/results-starting.md.
"""

import numpy as np
import pandas as pd
from lib.data import at_most, read, shuffled, text_pairs
from lib.options import arguments, parse, sized
from lib.projects import accuracy, fresh, new_project, workspace_in
from lib.results import once, show

from alloop.evaluation.calibration import calibration_error
from alloop.models.encoders.named import MULTILINGUAL_SENTENCES, SENTENCES

SEEDS = sized(3)


def fitted(options, rows, labels, seed, changes):
    """Return a model whose pool is half of the rows, of which some have labels, its task, and the rest."""
    rows = rows.sample(frac=1, random_state=seed)
    column, held = "labels" if "labels" in rows else "label", max(labels, len(rows) // 2)
    pool = rows[:held].assign(**{column: rows[column][:labels]})
    project = new_project(options, fresh(options, "breadth"), pool, changes, test_size=0)
    trials = workspace_in(project.folder).trials()
    return trials.fit(trials.snapshot.training_items), trials.task, rows[held:]


def mean_accuracy(options, rows, labels, changes):
    return 100 * np.mean([accuracy(*fitted(options, rows, labels, seed, changes)) for seed in range(SEEDS)])


def languages(options, name):
    rows = at_most(read(options, name, "train")[["text", "label"]].drop_duplicates("text"), sized(1200))
    ways = {
        "the default": {},
        "multilingual alone": {"model.encoder": MULTILINGUAL_SENTENCES},
        "ngram": {"model.encoder": "ngram"},
        "English": {"model.encoder": SENTENCES, "model.ngrams": True},
    }
    return {
        f"{way}, {labels}": mean_accuracy(options, rows, labels, changes)
        for labels in sized((150, 500), (20,))
        for way, changes in ways.items()
    }


def pairs(options, name):
    rows = text_pairs(options, name)
    joined = rows.assign(text=rows["text"] + "\n\n" + rows["text_pair"]).drop(columns="text_pair")
    ways = {
        "pairs": (rows, {"task": "pairs"}),
        "joined": (joined, {}),
        "pairs, ngram": (rows, {"task": "pairs", "model.encoder": "ngram"}),
    }
    return {way: mean_accuracy(options, own, sized(300), changes) for way, (own, changes) in ways.items()}


def calibration(options, name):
    rows, errors = shuffled(read(options, name, "train")).head(sized(4000, 60)), {}
    for labels in sized((150, 600), (30,)):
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
    parser = arguments(__doc__, PARTS)
    parser.add_argument("--sets", nargs="+", help="to use in place of each part's own sets")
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
