"""Describes how far a project with a target accuracy has come, in figures and in words."""

import math

from alloop.defaults import USUAL_CONFIDENCE
from alloop.loop.finishing.expecting import Expectation
from alloop.loop.finishing.planning import Planner
from alloop.loop.finishing.standing import Standing
from alloop.loop.open_cells import cells_in_words, incomplete, review_step
from alloop.nouns import worded
from alloop.results import Finish, FinishPoint, FinishStep
from alloop.store.names import UNANSWERED, ItemState, PickedBy
from alloop.store.snapshot import Snapshot
from alloop.tasks.base import Task
from alloop.wording import count, percent

_UNSETTLED = [ItemState.SKIPPED, ItemState.TIED]
_PURPOSES: dict[str, str] = {
    PickedBy.IMPORT: "given",
    PickedBy.TEST: "test",
    PickedBy.WEIGHTED_TEST: "test",
    PickedBy.AUDIT: FinishStep.AUDIT.value,
    PickedBy.DRAFT_AUDIT: FinishStep.AUDIT.value,
    PickedBy.ROUTE: FinishStep.HAND_OVER.value,
}


def finish_of(planner: Planner, task: Task) -> Finish:
    snapshot, standing, plan = planner.snapshot, planner.standing, planner.plan()
    pool, by_model, mistakes = standing.pool, len(standing.unanswered), planner.expected.mistakes
    answered = pool[~pool["state"].isin(UNANSWERED)]
    purposes = answered["picked_by"].map(lambda reason: _PURPOSES.get(reason, FinishStep.TEACH.value))
    point = point_of(planner.expected)
    # No batch has to be larger than usual, apart from an audit, which needs no training in between.
    usual = plan.size if plan.step == FinishStep.AUDIT else max(task.usual_batch, len(answered) // 4)
    return Finish(
        target=standing.target,
        confidence=USUAL_CONFIDENCE,
        certified=standing.certified,
        labels_left=plan.labels_left,
        step=plan.step,
        next_batch=min(plan.size, usual),
        items=len(pool),
        by_people=len(answered),
        spent={str(name): int(size) for name, size in purposes.value_counts().items()},
        by_model=by_model,
        left_out=int((answered["state"] != ItemState.LABELED).sum()),
        unsettled=sum(int(audit.drawn["state"].isin(_UNSETTLED).sum()) for audit, _ in standing.shares),
        incomplete=standing.incomplete,
        expected=point.expected if point else None,
        promised=point.promised if point else None,
        most_errors=standing.most_errors if _is_bounded(standing) else None,
        model_accuracy=1 - mistakes / by_model if mistakes is not None and by_model else None,
        progress=with_point(snapshot.state.progress, point),
        statement=promise(snapshot, task, standing)
        if standing.certified
        else _way_to_go(snapshot, task, standing, plan.labels_left),
    )


def point_of(expected: Expectation) -> FinishPoint | None:
    """Return how good the data set would be now, or None if there is no model to say."""
    standing, mistakes = expected.standing, expected.mistakes
    if mistakes is None:
        return None
    finished = max(1, standing.finished + len(standing.undrafted))
    promised = 1 - standing.most_errors / finished if _is_bounded(standing) else None
    right = 1 - (mistakes + standing.incomplete) / finished
    return FinishPoint(len(standing.pool) - len(standing.unanswered), right, promised)


def with_point(progress: list[FinishPoint], point: FinishPoint | None) -> list[FinishPoint]:
    """Add the latest point. An addition to the pool ends a promise, whose point stays beside the new one."""
    if point is None:
        return progress
    has_ended = [
        each for each in progress if each.labels == point.labels and each.promised and not point.promised
    ]
    return [*(each for each in progress if each.labels < point.labels), *has_ended, point]


def _is_bounded(standing: Standing) -> bool:
    """Say whether the bound is worth showing: it covers every item, and no answer of an audit is awaited."""
    return standing.certified or (
        standing.undrafted.empty and standing.pending.empty and standing.finished > 0
    )


def _rounded_down(standing: Standing) -> str:
    return percent(math.floor(1000 * (1 - standing.most_errors / standing.finished) + 1e-6) / 1000)


def promise(snapshot: Snapshot, task: Task, standing: Standing) -> str:
    """Word the promise of a standing that holds."""
    left_out = len(standing.pool) - standing.finished - len(standing.undrafted)
    if standing.automatic.empty:
        sentences = [f"People have labelled all {count(standing.finished, 'item')} of the finished data set."]
    else:
        sentences = [
            f"With {percent(USUAL_CONFIDENCE)} confidence, at least {percent(standing.target)} of the "
            f"finished data set is right: the model mislabels at most {standing.model_errors:,} of its "
            f"{count(standing.finished, 'item')}. People's labels are counted as right.",
            f"The model's {count(len(standing.automatic), 'label')} alone may be less accurate, and so may "
            "any one class.",
            task.metric.meaning_of_right,
            "The export also has people's labels for items from outside the pool, which are not counted here."
            * (len(snapshot.having(ItemState.LABELED)) > standing.finished - len(standing.automatic)),
            "Copies of a text count once." * (len(snapshot.pool.rows) > len(snapshot.items)),
        ]
    if standing.incomplete:
        sentences.insert(1, f"{_open_cells(task, standing)} The target allows for that many.")
    if left_out:
        sentences.append(f"The data set leaves out {count(left_out, 'item')} that got no label from people.")
    return worded(" ".join(filter(None, sentences)))


def _open_cells(task: Task, standing: Standing) -> str:
    cells = cells_in_words(incomplete(task, standing.pool))
    return f"People have left {cells}, and each such text counts as wrong."


def _way_to_go(snapshot: Snapshot, task: Task, standing: Standing, left: int | None) -> str:
    sentences = [f"The target of {percent(standing.target)} is not certified yet."]
    if _is_bounded(standing):
        sentences.append(f"So far, at least {_rounded_down(standing)} would be right.")
    if standing.unanswered.empty:
        sentences.append("No item has a label. `alloop withdraw --skipped` asks about them again.")
    elif left is None and standing.pool["value"].nunique() == 1:
        sentences.append("All labels so far are the same, so no model can say how many more are needed.")
    elif left is None:
        sentences.append("The next `alloop retrain` estimates how many labels are left.")
    else:
        sentences.append(f"About {count(int(float(f'{left:.2g}')), 'more label')} should do it.")
    if standing.incomplete:
        sentences += [_open_cells(task, standing), review_step(snapshot, task, again=True) or ""]
    return worded(" ".join(filter(None, sentences)))


def finishing_step(finish: Finish) -> str:
    """Say what to do when no batch is open and the model is up to date, or once the set is certified."""
    if finish.certified:
        return "Write the finished data set: `alloop export --finished --out all.csv`."
    what = {
        FinishStep.AUDIT: "Send the audit",
        FinishStep.HAND_OVER: "Send the model's most doubtful items",
    }.get(finish.step or FinishStep.TEACH, "Pick a batch")
    return f"{worded(what)}: `alloop acquire --k {max(1, finish.next_batch)}`."
