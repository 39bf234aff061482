"""The command `status`, which reads only the project's folder and needs no model or server."""

import shlex
from dataclasses import replace
from typing import Any

import pandas as pd

from alloop.evaluation.gain.verdict import verdict
from alloop.frames import among
from alloop.hashing import digest
from alloop.loop.audit_findings import audit_findings
from alloop.loop.cells import cell_counts, cells_by_question
from alloop.loop.finishing.summary import finishing_step
from alloop.loop.goals import goal_of
from alloop.loop.holdout import tell_held_out
from alloop.loop.open_cells import review_step
from alloop.loop.sources.coverage import can_train
from alloop.loop.sources.figures import confusions, coverage, source_scores, usage
from alloop.loop.store import Store
from alloop.loop.team.standing import annotators_of, missing_second_answers, tell_unknown_exclusions
from alloop.notes.training import TrainingNote
from alloop.nouns import worded
from alloop.results import (
    Baseline,
    CurveMark,
    CurvePoint,
    Finish,
    FinishStep,
    Measurements,
    OpenBatch,
    QuestionScore,
    Status,
)
from alloop.store.deletions import tell_unsettled
from alloop.store.names import Arm, ItemState, Lane, Source
from alloop.store.schema import CURVE
from alloop.store.snapshot import Snapshot, labels_digest
from alloop.tasks.base import Task
from alloop.wording import count


def status(store: Store) -> Status:
    snapshot, state, task = store.snapshot, store.state, store.task
    items, again = snapshot.items, len(snapshot.to_send_again)
    sizes, waiting = snapshot.batches["round"].value_counts(), snapshot.waiting["round"].value_counts()
    answered = sizes.sub(waiting, fill_value=0)
    open_batches = [
        OpenBatch(
            r.number, str(r.to), r.sent, int(sizes.get(r.number, 0)), int(answered.get(r.number, 0)), r.review
        )
        for r in state.rounds
        if r.number in waiting or not r.sent
    ]
    unlabeled, stale = int((items["state"] == ItemState.UNLABELED).sum()) + again, snapshot.model_is_stale
    measured, model = measurements(snapshot, task), state.model
    train, test = len(snapshot.training_items), len(snapshot.test_items)
    gain = model.gain if model else None
    gain_is_old = gain is not None and gain.basis != gain_basis(snapshot)
    if snapshot.curve_is_damaged:
        TrainingNote.CURVE_DAMAGED.tell(name=CURVE)
    tell_unsettled(snapshot.log)
    tell_held_out(snapshot)
    tell_unknown_exclusions(snapshot, task)
    return Status(
        **vars(measured),
        task=state.task,
        classes=list(state.classes.values()),
        rows=len(snapshot.pool.rows),
        items=len(items),
        train_labels=train,
        test_labels=test,
        other_labels=len(snapshot.having(ItemState.LABELED)) - train - test,
        unlabeled=unlabeled,
        out=len(snapshot.having(ItemState.OUT)) - again,
        skipped=len(snapshot.having(ItemState.SKIPPED)),
        tied=len(snapshot.having(ItemState.TIED)),
        disputed=int(items["disputed"].sum()),
        rounds=len(state.rounds),
        open_batches=open_batches,
        model_labels=state.model.labels if state.model else None,
        model_is_stale=stale,
        no_class=len(snapshot.having(ItemState.NO_CLASS)),
        next_step=worded(_next_step(snapshot, task, open_batches, unlabeled, measured.finish)),
        to_send_again=again,
        missing_second_answers=missing_second_answers(snapshot),
        no_estimate=worded(gain.obstacle) if gain and gain.obstacle else None,
        figures_from=model.trained_at.astimezone().date().isoformat() if model and model.trained_at else None,
        figures_are_current=model is None or not (is_out_of_date(snapshot) or gain_is_old),
        confusions=confusions(snapshot, task),
        usage=usage(snapshot),
        cells=cell_counts(task, snapshot.having(ItemState.LABELED)["value"]),
    )


def measurements(snapshot: Snapshot, task: Task) -> Measurements:
    """Gather the figures that both `status` and `retrain` return."""
    goal, model = goal_of(task), snapshot.state.model
    gain = model.gain if model else None
    annotators, agreement = annotators_of(snapshot, task)
    # The model's scores are shown beside the sources' only if both are for today's labels.
    current = model if snapshot.state.suggested and not is_out_of_date(snapshot) else None
    sources = source_scores(snapshot, task, current)
    judged = verdict(snapshot.curve, gain) if snapshot.state.rounds else None
    return Measurements(
        metrics=model.metrics if model else {},
        curve=_curve_points(snapshot.curve),
        marks=[CurveMark(mark.labels, mark.words) for mark in snapshot.state.marks],
        verdict=judged and worded(judged),
        outlook=goal.outlook(snapshot),
        estimate=gain.estimate if gain else None,
        baseline=_baseline(snapshot, task),
        sources=sources,
        # A model of an earlier release has no `alone`, because it always predicts from the text alone.
        alone=(current.alone or current.metrics) if current and sources else {},
        together=current.together if current and sources else {},
        coverage=coverage(snapshot),
        audits=audit_findings(snapshot, task),
        annotators=annotators,
        agreement=agreement,
        screening=goal.progress(snapshot),
        finish=goal.finish(snapshot),
        questions=_questions(snapshot, task),
        passage_classes=_passage_classes(snapshot),
    )


def _passage_classes(snapshot: Snapshot) -> list[str]:
    """Return today's names of the classes that the model predicts from a passage."""
    state = snapshot.state
    stored = state.model.passage_classes if state.model else []
    ids = {state.class_history.merged.get(each, each) for each in stored}
    return [name for each, name in state.classes.items() if each in ids]


def _questions(snapshot: Snapshot, task: Task) -> list[QuestionScore]:
    """Return each question's stored scores, or else only the numbers of its test cells."""
    if not task.questions:
        return []
    stored, rows = snapshot.state.model.by_question if snapshot.state.model else {}, []
    for question, cells in cells_by_question(task, snapshot.test_items["value"].tolist()).items():
        name, own = task.classes.names[question], stored.get(question)
        rows.append(
            replace(own, name=name) if own and own.f1 else QuestionScore(name, cells.filled, cells.answerable)
        )
    return rows


def gain_basis(snapshot: Snapshot) -> str:
    """Return a digest of the labels that an estimate of the gain was made from."""
    training, test = snapshot.training_items, snapshot.test_items
    return digest(labels_digest(training), labels_digest(test), len(snapshot.state.segments))


def is_out_of_date(snapshot: Snapshot) -> bool:
    """Say whether the model lacks some training labels, or was scored on another number of test labels."""
    model = snapshot.state.model
    return snapshot.model_is_stale or bool(model and model.test_items != len(snapshot.test_items))


def _baseline(snapshot: Snapshot, task: Task) -> Baseline | None:
    if not (stored := snapshot.state.model and snapshot.state.model.baseline):
        return None
    value = task.labels.merge(stored.answer, snapshot.state.class_history.merged)
    return Baseline(task.labels.display(value, dict.fromkeys(task.content_columns, "")), stored.metrics)


def _curve_points(curve: pd.DataFrame) -> list[CurvePoint]:
    rows: list[Any] = curve.to_dict("records")
    return [
        CurvePoint(**row | {"words": int(row["words"]) if pd.notna(row.get("words")) else None})
        for row in rows
    ]


def _routed(snapshot: Snapshot) -> bool:
    """Say whether the last batch was the human share of a routing."""
    return snapshot.state.routing is not None and list(snapshot.batches["arm"].tail(1)) == [Arm.ROUTE]


def _next_step(
    snapshot: Snapshot, task: Task, open_batches: list[OpenBatch], unlabeled: int, finish: Finish | None
) -> str:
    if finish and finish.certified:
        return finishing_step(finish)
    if open_batches and not (last := open_batches[-1]).sent:
        return f"Finish sending round {last.round}: `alloop acquire --k {last.count}`."
    if again := len(snapshot.to_send_again):
        return f"Send the excluded annotators' items again: `alloop acquire --k {again}`."
    if open_batches and open_batches[-1].to == Source.FILE:
        return "Fill in the batch's file, then run `alloop pull --from FILE` and `alloop retrain`."
    if open_batches and all(batch.review for batch in open_batches):
        return "Answer the reviews in their own Label Studio project, then run `alloop retrain`."
    if open_batches:
        return "Annotate in Label Studio, then run `alloop retrain`."
    if snapshot.questions_have_changed and can_train(snapshot):
        return "Bring the model up to date with the questions: `alloop retrain`."
    if not finish and _routed(snapshot):
        step = "Write the finished data set: `alloop export --finished --out all.csv`."
        return review_step(snapshot, task) or step
    return _step_between_batches(snapshot, task, unlabeled, finish) + _missing_checks(snapshot)


def _missing_checks(snapshot: Snapshot) -> str:
    """Advise `suggest` if its latest language model has not been asked about some labelled items."""
    if not (asked := snapshot.state.asked):
        return ""
    model, labeled = [*asked.values()][-1].model, snapshot.having(ItemState.LABELED)
    keys = labeled.loc[labeled["lane"] != Lane.HELD_OUT, "key"]
    made = pd.concat([table[["key", "source"]] for table in (snapshot.suggestions, snapshot.unusable)])
    # Each prompt has a source of its own. The one that lacks the fewest answers is taken to be in use.
    names = [name for name, source in asked.items() if source.model == model]
    if not (n := min(int((~among(keys, made.loc[made["source"] == name, "key"])).sum()) for name in names)):
        return ""
    command = shlex.join(["alloop", "suggest", "--model", model, "--k", str(n)])
    return (
        f" Before that, ask about the {count(n, 'labelled item')} with no answer from {model!r}: `{command}`."
    )


def _step_between_batches(snapshot: Snapshot, task: Task, unlabeled: int, finish: Finish | None) -> str:
    model, training = snapshot.state.model, snapshot.training_items
    if snapshot.model_is_stale and model and model.labels_digest == labels_digest(training):
        if can_train(snapshot):
            return "Bring the model up to date with the suggestions: `alloop retrain`."
    elif snapshot.model_is_stale:
        return "Train on the labels: `alloop retrain`."
    needs_review = bool(finish and finish.step == FinishStep.REVIEW)
    if step := review_step(snapshot, task, again=needs_review):
        return step + " `alloop acquire` picks new texts." * bool(unlabeled and not needs_review)
    if unlabeled:
        step = finishing_step(finish) if finish else goal_of(task).next_step(snapshot, unlabeled)
        if training.empty and can_train(snapshot):
            step += " People's labels show how far to trust the suggestions."
            step += "" if model else " To predict from the suggestions until then, run `alloop retrain`."
        return step
    if len(snapshot.having(ItemState.TIED)):
        return "Settle the tied labels: `alloop review`."
    return "The pool is done. Take the labels with `alloop export --out labels.csv`, or `alloop add` more."
