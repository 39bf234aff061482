"""The splits, the learners and the scores that the benchmarks of question answering share."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from alloop.acquisition.picking import Picker
from alloop.acquisition.registry import load_strategy
from alloop.files.read import Input
from alloop.hashing import uniform
from alloop.loop.intake.user_files import open_file, with_labels
from alloop.models.base import Resources
from alloop.settings import Settings
from alloop.tasks.qa.learner.recipes import wanted_reader
from alloop.tasks.qa.learner.span_learner import SpanLearner
from alloop.tasks.qa.task import QuestionAnswering
from lib.data import at_most, shuffled_by_context
from lib.options import sized
from lib.projects import usual_changes


@dataclass(frozen=True)
class Scale:
    """How many questions each split of a set has, and the batches of a campaign on it."""

    pool: int  # The pool and the validation split are both cut from the training file.
    validation: int
    test: int
    k: int
    rounds: int
    longest: int = 10**9  # Contexts with more characters are left out, because they are slow to encode.


SETS = sized(
    {
        "restaurant8k_qa": Scale(6000, 2000, 2000, k=150, rounds=4),
        "molweni": Scale(1000, 300, 400, k=100, rounds=2),
        "policyqa": Scale(1000, 300, 400, k=100, rounds=2),
        # The last two were set aside: no default was chosen on them.
        "covid_qa_ccby_passages": Scale(400, 0, 200, k=40, rounds=2, longest=1200),
        "friendsqa": Scale(400, 0, 200, k=40, rounds=2, longest=1200),
    },
    {"restaurant8k_qa": Scale(80, 40, 20, k=10, rounds=2)},
)
TASK = QuestionAnswering(Settings(task="qa"), {})


@dataclass(frozen=True)
class Splits:
    pool: pd.DataFrame
    validation: pd.DataFrame
    test: pd.DataFrame


def read_questions(path):
    """Read a file's labelled questions as alloop does, and shuffle them context by context."""
    rows = with_labels(open_file(Input(path), TASK), TASK).dropna(subset="value").drop_duplicates("key")
    return shuffled_by_context(rows)


def splits(options, name):
    scale = SETS[name]
    files = (read_questions(options.data / name / f"{split}.parquet") for split in ("train", "test"))
    train, test = (rows[rows["context"].str.len() <= scale.longest] for rows in files)
    pool, rest = train[: scale.pool], train[scale.pool : scale.pool + scale.validation]
    return Splits(pool, rest[~rest["context"].isin(pool["context"])], test.head(scale.test))


def as_users_rows(items):
    """Turn questions that alloop has read back into the columns of a user's file."""
    answers = TASK.labels.columns(items)["answers"].to_pylist()
    return items[["question", "context"]].assign(answers=answers).reset_index(drop=True)


def new_learner(options, changes, pool=None, as_published=False):
    """Make a learner with these `changes`. `as_published` leaves out what alloop adds to the network."""
    settings = Settings(task="qa").changed(usual_changes(options) | changes)
    resources = Resources(Path.cwd(), Path(settings.model.cache), lambda size: at_most(pool, size))
    wanted = wanted_reader(settings).model_copy(update={"as_published": as_published})
    return SpanLearner(settings, resources, wanted)


def fit(learner, items, seed):
    items = items.sort_values("key")
    return learner.fit(items, items["value"].tolist(), seed)


def pick(learner, model, pool, k, strategy, select, seed):
    """Pick k of the pool, with the same picker as `alloop acquire`."""
    if strategy == "random":
        return pool.iloc[uniform(seed, "order", pool["key"]).argsort()[:k]]
    picker = Picker(learner, model, model.samples, seed)
    loaded = load_strategy(strategy)

    def find(search):
        return search.shortlist([search.scorer(model, loaded)(pool)])

    return pool.loc[picker.pick(loaded, select or TASK.default_select, find, k).index]


def scores(predicted, items):
    """Return the exact match and the F1 of the predictions, in %."""
    counts = TASK.metric.all_counts(predicted["value"].tolist(), items)
    each = {name: part.each() for name, part in counts.items()}
    return {"EM": 100 * each["exact_match"].mean(), "F1": 100 * each["f1"].mean()}
