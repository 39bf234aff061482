"""Sending and pulling 5,000 tasks through a Label Studio of its own, beside the bare SDK calls."""

import os
import statistics
from unittest import mock

from common import fresh, new_project, read, timed
from label_studio_sdk import LabelStudio

from alloop.loop.rounds import sending
from alloop.loop.workspace import Workspace
from alloop.store.folder import Folder
from alloop.studio.client import Client, local_server
from alloop.studio.local import LocalStudio

TASKS, TURNS = 5000, 3


def studio(options):
    """Both sides' sending includes making the server's project, and alloop's its commits."""
    with mock.patch.dict(
        os.environ, ALLOOP_HOME=str(options.work), LABEL_STUDIO_URL="", LABEL_STUDIO_API_KEY=""
    ):
        try:
            LocalStudio().start()
            train, server = read(options, "banking77", "train"), local_server()
            # The SDK has a connection of its own: its list ends at a 404, which alloop's raises.
            sdk = LabelStudio(base_url=server.url, api_key=server.token, timeout=600)
            runs = [_turn(options, train, Client(server), sdk) for _ in range(TURNS)]
        finally:
            LocalStudio().stop()
    seconds = {name: statistics.median(run[name] for run in runs) for name in runs[0]}
    return [
        (f"Sending {TASKS:,}", seconds["send"], "the SDK's import", seconds["import"], ""),
        (
            f"Picking at random and sending {TASKS:,}",
            seconds["acquire"],
            "the SDK's import",
            seconds["import"],
            "",
        ),
        (f"Pulling {TASKS:,}", seconds["pull"], "the SDK's list of tasks", seconds["list"], ""),
        (f"Pulling {TASKS:,}", seconds["pull"], "the SDK's export", seconds["export"], ""),
        ("Pulling nothing new", seconds["again"], "a full pull", seconds["pull"], ""),
    ]


def _turn(options, train, client, sdk):
    folder, truth = fresh(options, "speed-studio"), dict(train[["text", "label"]].to_numpy())
    labels = sorted(set(train["label"]))
    project = new_project(options, folder, train.drop(columns="label"), labels=labels, encoder="ngram")
    project.acquire(1, control=1, dry_run=True)  # its imports
    seconds, send_new = {}, sending.send_new

    def timed_send(*arguments, **named):
        seconds["send"], sent_to = timed(lambda: send_new(*arguments, **named))
        return sent_to

    with mock.patch.object(sending, "send_new", timed_send):
        seconds["acquire"] = timed(lambda: project.acquire(TASKS, control=1))[0]
    workspace = Workspace(Folder(folder))
    link = workspace.state.rounds[0].studio
    tasks = [{"data": task["data"]} for task in client.tasks(link)]

    def bare_import():
        made = sdk.projects.create(title="speed", label_config=workspace.task.form.config("", []))
        sdk.projects.import_tasks(made.id, request=tasks)
        return made.id

    seconds["import"], other = timed(bare_import)
    sdk.projects.delete(other)

    # The tasks come back with their public labels, in one import, since answering one by one takes minutes.
    client.delete_tasks(link, [task["id"] for task in client.tasks(link)])
    for task in tasks:
        choice = {"choices": [truth[task["data"]["text"]]]}
        task["annotations"] = [
            {"result": [{"from_name": "label", "to_name": "text", "type": "choices", "value": choice}]}
        ]
    client.import_tasks(link, tasks)

    seconds["pull"], pulled = timed(project.pull)
    seconds["again"] = timed(project.pull)[0]
    seconds["list"], listed = timed(
        lambda: list(sdk.tasks.list(project=link.project_id, fields="all", page_size=1000))
    )
    seconds["export"], exported = timed(sdk.projects.exports.as_json, link.project_id)
    sdk.projects.delete(link.project_id)
    assert pulled.new == len(listed) == len(exported) == TASKS
    return seconds
