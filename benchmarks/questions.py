"""Runs the real loop on tables of fixed questions, and compares each strategy with random texts.

The figures are in docs/results-questions.md.
"""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from lib.data import read, shuffled
from lib.options import arguments, parse, sized
from lib.projects import simulate, workspace_in
from lib.results import curves, once, show

from alloop.tasks.qa.synthetic.messages import QUESTIONS
from alloop.tasks.questions.cells import as_typed
from alloop.tasks.questions.synthetic import call_table
from alloop.tasks.questions.task import QuestionTable


@dataclass(frozen=True)
class Scale:
    """How many texts each split of a set has, and the batches of a campaign on it."""

    pool: int  # The pool and the validation split are both cut from the training file.
    scored: int
    k: int
    rounds: int = sized(4, 2)


SETS = sized(
    {
        "restaurant8k_qa": Scale(4000, 2000, k=30),
        "bc5cdr": Scale(600, 400, k=30, rounds=3),
        "synthetic_calls": Scale(150, 100, k=10, rounds=3),
        "wnut17": Scale(600, 400, k=30, rounds=3),  # This set was put aside: no default was chosen on it.
    },
    {"restaurant8k_qa": Scale(20, 10, k=5), "bc5cdr": Scale(20, 10, k=5)},
)
# The two sets of entities become tables with these questions. Any other class gets a plain one.
ASKED = {
    "chemical": "Which drugs or chemicals are mentioned?",
    "disease": "Which diseases are mentioned?",
    "person": "Which people are named?",
    "location": "Which places are named?",
    "corporation": "Which companies are named?",
    "product": "Which products are named?",
    "creative-work": "Which films, songs or books are named?",
    "group": "Which bands, teams or other groups are named?",
}


def table(options, name, split):
    """Return a set as a user's table, with a row for each text and a column for each question, and those."""
    if name == "synthetic_calls":
        return call_table(400, seed=["train", "test"].index(split)).drop(columns="id"), QUESTIONS
    rows = read(options, name, split)
    if "question" in rows:
        questions = {f"q{number}": each for number, each in enumerate(sorted(rows["question"].unique()), 1)}
        places = (zip(each["answer_start"], map(len, each["text"]), strict=True) for each in rows["answers"])
        spans = ([(start, start + size) for start, size in each] for each in places)
        rows["answer"] = [*map(as_typed, spans, rows["context"])]
        wide = rows.pivot(index="context", columns="question", values="answer")[[*questions.values()]]
        return wide.set_axis([*questions], axis=1).rename_axis("text").reset_index(), questions
    kinds = sorted({each["label"] for row in read(options, name, "train")["entities"] for each in row})
    cells = {
        kind: [
            as_typed([(each["start"], each["end"]) for each in row if each["label"] == kind], text)
            for text, row in zip(rows["text"], rows["entities"], strict=True)
        ]
        for kind in kinds
    }
    return rows[["text"]].assign(**cells), {kind: ASKED.get(kind.lower(), f"Which {kind}?") for kind in kinds}


def by_question(folder):
    """Score a run's last model on each question: its F1, the baseline, and its calibration."""
    workspace = workspace_in(folder)
    test, task = workspace.snapshot.with_content(workspace.snapshot.test_items), workspace.task
    predicted = workspace.require_model().predict_all(test)
    cells = task.metric.by_cell(predicted["value"].tolist(), test)
    answerable_f1 = (cells.f1_NQ * cells.answerable_NQ).sum(0) / cells.answerable_NQ.sum(0).clip(1)
    figures = {
        "F1": cells.f1_NQ.mean(0),
        "always No answer": 1 - cells.answerable_NQ.mean(0),
        "answerable F1": answerable_f1,
        "exact match": cells.exact_NQ.mean(0),
    }
    return pd.DataFrame(figures, list(task.questions.values())).to_dict()


def main():
    parser = arguments(__doc__)
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    parser.add_argument("--sets", nargs="+", choices=list(SETS), default=list(SETS))
    default = [QuestionTable.default_strategy]
    parser.add_argument("--strategies", nargs="+", default=default, help="NAME or NAME:SELECT")
    parser.add_argument("--seeds", type=int, default=sized(5))
    options = parse(parser)
    for name in options.sets:
        scale, (train, questions) = SETS[name], table(options, name, "train")
        train = shuffled(train)
        scored = shuffled(table(options, name, "test")[0]) if options.split == "test" else train[scale.pool :]
        pool, scored = train[: scale.pool], scored[: scale.scored]
        plan = {
            "k": scale.k,
            "rounds": scale.rounds,
            "strategies": options.strategies,
            "seeds": options.seeds,
        }
        simulated = simulate(options, f"questions-{name}", pool, scored, questions=questions, **plan)
        show(
            f"{name}: F1 by texts, from {len(pool):,}, on {len(scored):,} for {options.split}",
            curves(simulated),
        )
        for strategy in simulated.strategies:
            runs = Path(simulated.folder).glob(f"runs/*/{strategy.name.replace(':', '+')}-*-seed-*")
            found = [pd.DataFrame(once(run / "by-question.json", by_question, run)) for run in sorted(runs)]
            show(f"By question, with {strategy.name}", 100 * sum(found) / len(found))


if __name__ == "__main__":
    main()
