"""Gives a Label Studio project its form, and updates that form while people are working."""

import re
from contextlib import suppress

from alloop.annotation.earlier_answers import with_answers_shown
from alloop.errors import InvalidAnswerError
from alloop.files.exports.replaced import REVISION, STAMP
from alloop.hashing import digest
from alloop.progress import progress
from alloop.store.schema import State, StudioLink
from alloop.studio.client import Client, Record
from alloop.tasks.base import Task
from alloop.tasks.form import NO_KEY


def create_project(
    client: Client, task: Task, state: State, title: str, marker: str, *, review: bool
) -> StudioLink:
    form, instructions = _form_for(task, "", review=review), _instructions(task)
    link = client.create_project(title, marker, _stamped(form, task), instructions)
    _remember(state, digest(form, instructions, link), review=review)
    return link


def update_form(client: Client, task: Task, state: State, link: StudioLink) -> None:
    """Replace the form if alloop's has changed since it was sent.

    Until then the user's own edits to it are left alone. No annotation or draft is rewritten.
    """
    review, instructions = link in state.review_links, _instructions(task)
    wanted = digest(_form_for(task, "", review=review), instructions, link)
    if wanted != (state.review_form if review else state.form) and client.exists(link):
        last = client.form(link)
        client.update_form(link, _stamped(_form_for(task, last, review=review), task, last), instructions)
        if not review:  # A review's predictions are people's answers, and not the model's suggestions.
            _renew_offers(client, link, task)
        _remember(state, wanted, review=review)


def _form_for(task: Task, last: str, *, review: bool) -> str:
    form = task.form.config(last)
    return with_answers_shown(form) if review else form


def _instructions(task: Task) -> str:
    return task.settings.annotation.instructions.strip()


def _remember(state: State, sent: str, *, review: bool) -> None:
    if review:
        state.review_form = sent
    else:
        state.form = sent


def _stamped(form: str, task: Task, last: str = "") -> str:
    """Add a hidden stamp to the form, if the task's answers are sets.

    The editor submits it with every answer.

    A page keeps its form until it is reloaded, so only the stamp shows which classes the annotator was
    offered.
    """
    if not task.labels.is_set:
        return form
    newest = f"{STAMP}{task.classes.last_id}"
    # The server refuses a form that lacks a control which some annotation has used.
    older = [name for name in re.findall(rf'<Number name="({STAMP}\d+)"', last) if name != newest]
    # Without a key of its own, a number gets the first free one, and a slip of the finger would change it.
    numbers = [f'<Number name="{name}" toName="text" hotkey="{NO_KEY}"/>' for name in older]
    numbers.append(f'<Number name="{newest}" toName="text" hotkey="{NO_KEY}" defaultValue="{REVISION}"/>')
    inside, end, _ = form.rpartition("</View>")
    return f'{inside}<View style="display: none">{"".join(numbers)}</View>\n{end}'


def _renew_offers(client: Client, link: StudioLink, task: Task) -> None:
    """Rewrite the suggestions of open tasks to match the current class names and form."""
    predictions = {prediction["task"]: prediction for prediction in client.predictions(link)}
    records = [r for r in client.tasks(link) if r["id"] in predictions and _is_open(r)] if predictions else []
    with progress("Updating suggestions", len(records)) as advance:
        for record in records:
            data, prediction = record["data"], predictions[record["id"]]
            with suppress(InvalidAnswerError):  # The prediction is not one of alloop's.
                if likeliest := task.form.offered(prediction["result"], data):
                    offer = task.form.offer(likeliest, data)
                    if data | offer.data != data:
                        client.update_data(record["id"], data | offer.data)
                    if offer.result != prediction["result"]:
                        client.update_prediction(prediction["id"], offer.result)
            advance(1)


def _is_open(record: Record) -> bool:
    answers = sum(not annotation["was_cancelled"] for annotation in record["annotations"])
    return "key" in record["data"] and answers < record["overlap"]
