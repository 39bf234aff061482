"""Turns an annotation into a log entry, for both `pull` and `add`."""

from collections.abc import Collection
from functools import partial

from alloop.annotation.base import entry_for
from alloop.errors import InvalidAnswerError
from alloop.files.exports.studio_annotations import COPIED, NO_ANSWER_CONTROL, REJECTED, Annotation
from alloop.store.log import Entry, Event
from alloop.store.names import Source
from alloop.tasks.base import Task
from alloop.tasks.form import Result
from alloop.tasks.part import Item
from alloop.tasks.set_values import joined, parts_of


def annotation_entry(
    task: Task,
    annotation: Annotation,
    control: str | None,
    item: Item,
    source: Source,
    ref: str,
    unasked: Collection[str] = (),
) -> Entry:
    """Return the log entry for an annotation.

    `control` is the part of the form that holds the answer. The `item` must have the `round` that sent it.
    `unasked` has the ids of a table's questions that were not on the form, whose cells stay open.
    """
    entry = partial(entry_for, item, source, ref, answered_at=annotation.answered_at)
    signed = partial(entry, annotator=annotation.annotator, seconds=annotation.seconds)
    # A skipped task's result still holds the pre-annotation, which is the model's own guess.
    if annotation.skipped:
        return signed(Event.SKIP)
    if annotation.copied:
        return entry(Event.COPY, label=COPIED)
    if annotation.rejected:
        # An item that alloop sent stays out, as after any unusable answer. An imported one can be sent.
        return signed(Event.DELETE if source == Source.IMPORT else Event.REJECT, label=REJECTED)
    answered = partial(signed, form=annotation.form if task.labels.is_set else None)
    try:
        value = task.form.from_result(_as_own_result(annotation, control, task.labels.column), item)
    except InvalidAnswerError as error:
        return answered(Event.INVALID, label=str(error))
    if value is None and task.labels.is_set and not annotation.own_task:
        value = ""  # Only alloop's forms have a tick for "none", so elsewhere an empty answer says that.
    if value is None or (unasked and len(unasked) == len(task.questions)):
        return answered(Event.EMPTY)
    if unasked:
        value = joined(parts_of(value), unasked)
    label = task.labels.display(value, item)
    return answered(Event.LABEL, value=value, label=label, ground_truth=annotation.ground_truth)


def _as_own_result(annotation: Annotation, control: str | None, own_control: str) -> Result:
    """Name the controls as the task's own form does, so that the task can read another form's answers."""
    result = []
    for part in annotation.parts:
        if part.control == control:
            name = own_control
        elif annotation.own_task and part.control != own_control:
            name = part.control
        elif part.says_no_answer:
            name = NO_ANSWER_CONTROL
        else:
            continue
        result.append({"from_name": name, "value": part.value, "origin": part.origin})
    return result
