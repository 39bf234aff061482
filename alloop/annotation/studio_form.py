"""Changing the form of a Label Studio project in which people are at work."""

import re
from contextlib import suppress

from alloop.annotation.second_look import with_answers_shown
from alloop.errors import InvalidAnswerError
from alloop.files.exports.replaced import REVISION, STAMP
from alloop.hashing import digest
from alloop.progress import progress
from alloop.store.schema import StudioLink
from alloop.studio.client import Client, Record
from alloop.tasks.base import Task

STYLED = 'className="alloop'  # in every form but those of the first release


def form_for(task: Task, last: str, notes: list[str], *, review: bool) -> str:
    form = task.form.config(last, notes)
    return with_answers_shown(form) if review else form


def replace_form(
    client: Client, link: StudioLink, task: Task, instructions: str, sent: str, *, review: bool
) -> list[str]:
    """`sent` is the digest of the form last sent. Returns notes. No annotation or draft is rewritten."""
    notes: list[str] = []
    last = client.form(link)
    form = stamped(form_for(task, last, notes, review=review), task, last)
    if STYLED not in last and digest(last, instructions, link) != sent:
        # It is alloop that has changed, so the user had no cause to keep a copy.
        form += f"\n<!-- The form before:\n{last.replace('--', '&#45;&#45;')}\n-->"
        notes.append(
            "alloop has a new form for Label Studio. The old one may hold changes of yours, so it is kept as "
            "a comment at the end of the new one, under Settings, Labeling Interface."
        )
    client.update_form(link, form, instructions)
    if not review:  # whose predictions are people's answers, and no offers
        _renew_offers(client, link, task)
    return notes


def stamped(form: str, task: Task, last: str = "") -> str:
    """A set's form with an unseen number, which the editor adds to every answer that it submits or updates.

    A page keeps its form until it is reloaded, so only this tells which classes the annotator was offered.
    """
    if not task.labels.is_set:
        return form
    newest = f"{STAMP}{task.classes.last_id}"
    # The server refuses a form that lacks a control which some annotation has used.
    older = [name for name in re.findall(rf'<Number name="({STAMP}\d+)"', last) if name != newest]
    numbers = [f'<Number name="{name}" toName="text"/>' for name in older]
    numbers.append(f'<Number name="{newest}" toName="text" defaultValue="{REVISION}"/>')
    inside, end, _ = form.rpartition("</View>")
    return f'{inside}<View style="display: none">{"".join(numbers)}</View>\n{end}'


def _renew_offers(client: Client, link: StudioLink, task: Task) -> None:
    """Open tasks offer what they did, under today's names, and in the way that today's form shows it."""
    predictions = {prediction["task"]: prediction for prediction in client.predictions(link)}
    records = [r for r in client.tasks(link) if r["id"] in predictions and _is_open(r)] if predictions else []
    with progress("Updating suggestions", len(records)) as advance:
        for record in records:
            data, prediction = record["data"], predictions[record["id"]]
            with suppress(InvalidAnswerError):  # not a suggestion of alloop's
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
