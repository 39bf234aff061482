"""What a routing's promise stands on: which evidence is used, its check, and how it is put to the user."""

from dataclasses import dataclass

import pandas as pd

from alloop.evaluation.routing.evidence import Basis, Evidence
from alloop.evaluation.routing.guarantee import Calibration
from alloop.evaluation.routing.likeness import differences, to_compare
from alloop.frames import Content, Scored
from alloop.loop.intake.user_files import UserFile
from alloop.loop.scoring import Scorer, beside
from alloop.store.log import as_said
from alloop.store.names import Lane
from alloop.store.snapshot import ItemState, Snapshot
from alloop.tasks.base import Task
from alloop.wording import count

ONE_LOOK = (
    "It holds for one look: trying several targets, scores, models or audits and keeping the best weakens it."
)


@dataclass(frozen=True)
class Grounds:
    evidence: Evidence
    calibration: Calibration
    answered: Scored  # those of its items that have a label
    obstacle: str | None  # why nothing can be promised, whatever the labels say
    conditions: str
    sample: Scored  # all of them
    older: int  # answers that came before a class, and so cannot show a prediction to be right


def find_grounds(
    snapshot: Snapshot, task: Task, file: UserFile | None, audit: Evidence | None, score: Scorer, trust: bool
) -> Grounds:
    evidence = _evidence(snapshot, file, audit, task.settings.seed)
    sample = snapshot.with_content(evidence.sample)
    sample = beside(sample, score(sample)) if len(sample) else sample.assign(predicted="", score=0.0)
    answered = sample[sample["value"].notna()]
    right = task.metric.right(answered["predicted"].tolist(), answered)
    older = (as_said(answered["value"]) != answered["value"]).to_numpy()
    calibration = evidence.calibration(sample["score"].to_numpy(), right & ~older)

    what = "the file" if file else "the pool"
    grouped = evidence.basis != Basis.AUDIT and not evidence.asked["group"].is_unique
    obstacle = None
    if evidence.basis == Basis.WORD and not trust:
        drawn_from = "it was not drawn from this file" if file else "it came from a file of yours"
        obstacle = f"Only an audit can vouch for {what}. The test set cannot, since {drawn_from}."
    elif sample.empty and snapshot.holdout.weighted:
        obstacle = "The test labels so far were drawn for being likely positives, and none plainly at random."
    elif sample.empty:
        obstacle = (
            "The test labels came from your files, and may have been picked by hand. A promise about the "
            "pool needs items that alloop drew from it at random."
            if len(snapshot.test_items)
            else "No test item has a label."
        )
    if evidence.basis == Basis.WORD and not obstacle:
        compared = _routed_samples(snapshot, task, file)
        obstacle = _unlike(task, sample, compared, score)
        grouped = grouped or bool(file and _file_groups(task, file).duplicated().any())
        conditions = (
            f"A check of {count(len(compared[what]), 'item')} against the test set found no difference, but "
            "it can miss one, such as a tenth of the items being of a new kind. `--audit` would find that."
        )
    else:
        routed = "the items to route" if evidence.basis == Basis.AUDIT and not file else what
        conditions = f"alloop drew those at random from {routed}."
    if grouped:
        conditions += " The promise goes group by group (one item of each counts)."
    if file and file.rows["key"].duplicated().any():
        conditions += " Copies of a text count once."
    return Grounds(
        evidence, calibration, answered, obstacle, f"{conditions} {ONE_LOOK}", sample, int(older.sum())
    )


def _evidence(snapshot: Snapshot, file: UserFile | None, audit: Evidence | None, seed: int) -> Evidence:
    """Chosen without a look at who was right, since the best of several would be no bound."""
    own = snapshot.state.own_test
    if audit:
        free = snapshot.having(ItemState.UNLABELED).index
        if file or 2 * free.isin(audit.unspoken_for).sum() <= len(free):
            return audit
    if file or own:
        return Evidence.of_test_set(snapshot.items, snapshot.holdout.trusted_sample, seed, own=own)
    return Evidence.of_lane(snapshot.items, snapshot.holdout.plain_sample, seed)


def _routed_samples(snapshot: Snapshot, task: Task, file: UserFile | None) -> dict[str, Content]:
    """What is to be like the test set, by name. Additions stand alone too, or the pool would drown them."""
    seed, items = task.settings.seed, snapshot.items
    if file:
        groups = _file_groups(task, file)
        return {"the file": to_compare(file.rows.loc[groups.index].assign(group=groups), seed)}
    parts = {
        "the pool": items,
        "what was added to the pool": items.iloc[snapshot.state.segments[0].pool_size :],
    }
    return {
        name: snapshot.with_content(to_compare(part[part["lane"] != Lane.TEST], seed))
        for name, part in parts.items()
    }


def _file_groups(task: Task, file: UserFile) -> "pd.Series[str]":
    """The group of each distinct item that has text."""
    rows, named = file.rows, task.settings.data.group_column
    groups = pd.Series(task.groups(rows) or rows["key"], rows.index, dtype="str")
    if named and (column := file.table.find(named)):
        names = file.table.texts(column).str.strip()
        groups = names.where(names != "", groups)
    return groups[~file.blank & ~rows["key"].duplicated()]


def _unlike(task: Task, test: Content, compared: dict[str, Content], score: Scorer) -> str | None:
    seed = task.settings.seed

    def with_words(items: Content) -> Content:
        return items.assign(words=items[list(task.content_columns)].agg(" ".join, axis=1))

    test = with_words(to_compare(test, seed))
    for name, items in compared.items():
        if items.empty:
            continue
        routed = with_words(beside(items, score(items)))
        if found := differences(test, routed, seed, classes=task.has_classes):
            return f"The test set cannot speak for {name}: they differ in {' and in '.join(found)}."
    return None
