"""Checks whether a few labels leave the question-answering model worse than it began.

One case has only labels with an answer, from a pool in which most questions have none. The figures are in
docs/results-qa.md.
"""

import pandas as pd
from lib.options import arguments, parse, sized
from lib.qa import fit, new_learner, read_questions, scores, splits
from lib.results import once, show

from alloop.store.names import PickedBy
from alloop.tasks.qa.spans import UNANSWERABLE

SQUAD_POOL, SQUAD_SCORED = sized(130, 20), sized(200)
SIZES = sized((10, 30, 100), (5,))


def result(model, items):
    predicted = model.predict_all(items)
    return {
        "F1": scores(predicted, items)["F1"],
        "No answer": 100 * (predicted["value"] == UNANSWERABLE).mean(),
    }


def made_to_answer(learner, items):
    model = learner.starting_model()
    model.description.always_answers = True
    return result(model, items)


def trained(learner, labels, items, seed):
    return result(fit(learner, labels.assign(picked_by=PickedBy.IMPORT), seed), items)


def cases(options):
    """Yield each case's name, its pool, the part that labels are drawn from, and the questions to score."""
    # The default model was trained on SQuAD's training file, so only the other file is new to it.
    squad = read_questions(options.data / "squad" / "test.parquet").head(SQUAD_POOL + SQUAD_SCORED)
    scored = squad.tail(SQUAD_SCORED)
    pool = squad[~squad["context"].isin(scored["context"])]
    yield "squad", pool, pool, scored
    bookings = splits(options, "restaurant8k_qa")
    pool, scored = bookings.pool, bookings.validation.head(1000)
    yield "restaurant8k_qa", pool, pool, scored
    yield "restaurant8k_qa, only answers", pool, pool[pool["value"] != UNANSWERABLE], scored


def main():
    parser = arguments(__doc__)
    parser.add_argument("--seeds", type=int, default=sized(3))
    options = parse(parser)
    rows = []
    for name, pool, offered, scored in cases(options):
        learner, folder = new_learner(options, {}, pool), options.work / "qa-few-labels" / name
        start = once(folder / "start.json", result, learner.starting_model(), scored)
        forced = once(folder / "forced.json", made_to_answer, learner, scored)
        rows += [
            {"case": name, "labels": "0"} | start,
            {"case": name, "labels": "0, made to answer"} | forced,
        ]
        for size in SIZES:
            for seed in range(options.seeds):
                labels = offered.sample(size, random_state=seed)
                found = once(folder / f"{size}-{seed}.json", trained, learner, labels, scored, seed)
                rows.append({"case": name, "labels": str(size)} | found)
    table = pd.DataFrame(rows).groupby(["case", "labels"], sort=False)
    show("F1, and the share of No answer in %", table.agg({"F1": ["mean", "min"], "No answer": "mean"}))


if __name__ == "__main__":
    main()
