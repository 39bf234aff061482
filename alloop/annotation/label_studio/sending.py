"""Turns a batch's items into tasks, and imports them so that none is lost or duplicated."""

import json
import time
from itertools import accumulate, takewhile

from alloop.annotation.earlier_answers import SO_FAR, as_page
from alloop.annotation.label_studio.tasks import delete_duplicates, identity
from alloop.frames import Batch
from alloop.progress import progress
from alloop.serving.passages import PASSAGE
from alloop.store.schema import Round, StudioLink
from alloop.studio.characters import sendable
from alloop.studio.client import Client, Record
from alloop.studio.connection import TRIES
from alloop.studio.failures import RAISE_THE_LIMIT, BusyError, TooLargeError
from alloop.tasks.base import Task
from alloop.tasks.form import SUGGESTED_PASSAGE
from alloop.tasks.part import Item
from alloop.wording import count, listing

# With these limits a request takes seconds, and passes a proxy whose limit is the usual 1 MB.
IMPORT_TASKS = 1000
IMPORT_BYTES = 1_000_000
SETTLE_SECONDS = 3.0
# The labeling stream shows the predictions of one version only. With a new version each round, the
# leftovers of earlier rounds would lose theirs.
MODEL_VERSION = "alloop"


def as_tasks(task: Task, items: Batch, likeliest: list[list[str]], round_: Round) -> list[Record]:
    """Build a Label Studio task for each item. `likeliest` has the values to offer for each."""
    names = ["key", "shown", *task.content_columns, *["ballot"] * round_.review, *{PASSAGE} & {*items}]
    rows = zip(likeliest, *(items[name].tolist() for name in names), strict=True)
    return [
        _as_task(task, dict(zip(names, row, strict=True)), values, round_.number) for values, *row in rows
    ]


def _as_task(task: Task, item: Item, likeliest: list[str], number: int) -> Record:
    content = {name: sendable(item[name]) for name in task.content_columns}
    details = "\n".join(f"{name}: {cell}" for name, cell in item["shown"].items() if cell not in (None, ""))
    record: Record = {"data": content | {"details": details, "key": item["key"], "round": number}}
    if likeliest:
        offer = task.form.offer(likeliest, content)
        record["data"] |= offer.data
        if item.get(PASSAGE):
            record["data"][SUGGESTED_PASSAGE] = sendable(item[PASSAGE])
        record["predictions"] = [{"model_version": MODEL_VERSION, "result": offer.result}]
    if "ballot" in item:
        record["data"][SO_FAR] = as_page(task, item["ballot"], content)
        # An earlier "none" is not ticked in advance, because the tick would hide whatever is marked next.
        if (common := task.labels.common(item["ballot"])) and task.labels.pieces(common):
            result = task.form.to_result(common, content)
            record["predictions"] = [{"model_version": MODEL_VERSION, "result": result}]
    return record


def deliver(client: Client, round_: Round, items: Batch, tasks: list[Record], *, again: bool) -> str:
    """Put the `tasks` of these items into the round's project, and return its address."""
    link = round_.studio
    assert link is not None
    too_large = _import(client, link, _missing(client, link, tasks) if again else tasks)
    several = dict(items.loc[items["annotators"] > 1, ["key", "annotators"]].to_numpy())
    if again or several:
        keys = set(items["key"])
        ours = [task for task in client.tasks(link, round_.number) if identity(task)[0] in keys]
        for task in delete_duplicates(client, link, ours):
            # An import ignores a task's own overlap.
            if (wanted := int(several.get(task["data"]["key"], 0))) > task["overlap"]:
                client.set_overlap(task["id"], wanted)
    if any("predictions" in task for task in tasks if task not in too_large):
        client.show_predictions(link, MODEL_VERSION)
    if too_large:
        unsent = items["key"].isin([task["data"]["key"] for task in too_large])
        raise TooLargeError(
            f"{client.server} turned away {count(len(too_large), 'item')} as too large even alone "
            f"(413, at up to {max(map(_size, too_large)):,} bytes): "
            f"id {listing(items.loc[unsent, 'id'])}. Any others are sent. "
            f"{RAISE_THE_LIMIT}, or use `alloop remove ID`."
        )
    return client.project_url(link)


def _import(client: Client, link: StudioLink, tasks: list[Record]) -> list[Record]:
    """Send the tasks in order, in requests as small as the server needs.

    Return any that are too large alone.
    """
    too_large: list[Record] = []
    limit, times_put_off = IMPORT_BYTES, 0
    with progress("Sending", len(tasks)) as advance:
        while tasks:
            request = _next_request(tasks, limit)
            left = tasks[len(request) :]
            try:
                client.import_tasks(link, request)
                times_put_off = 0
            except TooLargeError:
                if len(request) == 1:
                    too_large += request
                else:
                    limit, left = sum(map(_size, request)) // 2, tasks
            except BusyError:
                if (times_put_off := times_put_off + 1) == TRIES:
                    raise
                left = _missing(client, link, tasks)
            advance(len(tasks) - len(left))
            tasks = left
    return too_large


def _missing(client: Client, link: StudioLink, tasks: list[Record]) -> list[Record]:
    """Return those of one round's tasks that the server does not have."""
    _let_imports_finish(client, link)
    arrived = set(map(identity, client.tasks(link, identity(tasks[0])[1]) if tasks else []))
    return [task for task in tasks if identity(task) not in arrived]


@progress("Waiting for Label Studio to finish an earlier import")
def _let_imports_finish(client: Client, link: StudioLink) -> None:
    """Wait until the count of tasks is stable, since the server continues an import whose client has left."""
    before, now = -1, client.task_count(link)
    for _ in range(20):
        if before == now:
            return
        time.sleep(SETTLE_SECONDS)
        before, now = now, client.task_count(link)


def _size(task: Record) -> int:
    """Return an upper bound on the bytes that a task takes in a request, including the comma after it."""
    return len(json.dumps(task, ensure_ascii=False).encode()) + 2


def _next_request(tasks: list[Record], limit: int) -> list[Record]:
    """Return the first tasks that fit into `limit` bytes, and always at least one."""
    fitting = takewhile(lambda total: total <= limit, accumulate(map(_size, tasks[:IMPORT_TASKS])))
    return tasks[: max(1, len(list(fitting)))]
