"""What the question-answering benchmarks share: the splits and the learners."""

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
from alloop.tasks.qa.learner.recipes import span_design
from alloop.tasks.qa.learner.span_learner import SpanLearner
from alloop.tasks.qa.task import QuestionAnswering


@dataclass(frozen=True)
class Scale:
    pool: int  # questions, from `train` like those for validation
    validation: int
    test: int
    k: int
    rounds: int
    longest: int = 10**9  # characters of a context: longer ones are left out, to save encoding


SETS = {
    "restaurant8k_qa": Scale(6000, 2000, 2000, k=150, rounds=4),
    "molweni": Scale(1000, 300, 400, k=100, rounds=2),
    "policyqa": Scale(1000, 300, 400, k=100, rounds=2),
    # Set aside: nothing was chosen on these.
    "covid_qa_ccby_passages": Scale(400, 0, 200, k=40, rounds=2, longest=1200),
    "friendsqa": Scale(400, 0, 200, k=40, rounds=2, longest=1200),
}
TASK = QuestionAnswering(Settings(task="qa"), {})


@dataclass(frozen=True)
class Splits:
    pool: pd.DataFrame
    validation: pd.DataFrame
    test: pd.DataFrame


def read(path: Path) -> pd.DataFrame:
    """A file's labelled questions as alloop reads them, shuffled context by context."""
    rows = with_labels(open_file(Input(path), TASK), TASK, []).dropna(subset="value").drop_duplicates("key")
    return shuffled(rows)


def shuffled(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.iloc[uniform(0, "benchmark", rows["context"]).argsort(kind="stable")].reset_index(drop=True)


def splits(data: Path, name: str) -> Splits:
    scale = SETS[name]
    files = (read(data / name / f"{split}.parquet") for split in ("train", "test"))
    train, test = (rows[rows["context"].str.len() <= scale.longest] for rows in files)
    pool, rest = train[: scale.pool], train[scale.pool : scale.pool + scale.validation]
    return Splits(pool, rest[~rest["context"].isin(pool["context"])], test.head(scale.test))


def users_file(items: pd.DataFrame, path: Path) -> Path:
    answers = TASK.labels.columns(items)["answers"].to_pylist()
    items[["question", "context"]].assign(answers=answers).to_parquet(path, index=False)
    return path


def new_learner(options, changes, pool=None, **design):
    """With these `changes` to the default settings, and to the parts of the `design` that are no settings."""
    settings = Settings(task="qa").changed(changes)
    resources = Resources(
        Path.cwd(), options.cache, lambda size: pool.sample(min(size, len(pool)), random_state=0)
    )
    return SpanLearner(settings, resources, span_design(settings).model_copy(update=design))


def fit(learner, items, seed):
    items = items.sort_values("key")
    return learner.fit(items, items["value"].tolist(), seed)


def pick(learner, model, pool, k, strategy, select, seed):
    """k of the pool, through the same picker as `alloop acquire`."""
    if strategy == "random":
        return pool.iloc[uniform(seed, "order", pool["key"]).argsort()[:k]]
    picker = Picker(learner, model, model.samples, seed)
    loaded = load_strategy(strategy)

    def find(search):
        return search.shortlist([search.scorer(model, loaded)(pool)])

    return pool.loc[picker.pick(loaded, select or TASK.default_select, find, k).index]


def scores(predicted, items):
    counts = TASK.metric.all_counts(predicted["value"].tolist(), items)
    each = {name: part.each() for name, part in counts.items()}
    return {"EM": 100 * each["exact_match"].mean(), "F1": 100 * each["f1"].mean()}
