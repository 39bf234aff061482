"""Times the work that goes through a local Label Studio: sending, pulling, and a round in `watch`."""

import statistics
import subprocess
import sys
import time
from unittest import mock

import pandas as pd
from label_studio_sdk import LabelStudio

from alloop.loop.rounds import sending
from alloop.studio import client as clients
from alloop.studio.server import local_server
from lib.data import read
from lib.options import sized
from lib.projects import fresh, new_project, workspace_in
from lib.speed.waits import K, afresh, answered_project, importing_torch, numbered
from lib.studio import choice, local_studio
from lib.timing import timed

TASKS, TURNS, LARGE = sized(5000, 10), sized(3), sized(50_000, 30)


def studio(options):
    """Compare with the bare SDK. Both sides' sending includes making the server's project."""
    with local_studio(options) as client:
        train, server = read(options, "banking77", "train"), local_server()
        # The SDK has a connection of its own, because its list ends at a 404, for which alloop's raises.
        sdk = LabelStudio(base_url=server.url, api_key=server.token, timeout=600)
        runs = [_turn(options, train, client, sdk) for _ in range(TURNS)]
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
    project.acquire(1, control=1, dry_run=True)  # so that its imports are not timed
    seconds, send_new = {}, sending.send_new

    def timed_send(*arguments, **named):
        seconds["send"], sent_to = timed(lambda: send_new(*arguments, **named))
        return sent_to

    with mock.patch.object(sending, "send_new", timed_send):
        seconds["acquire"] = timed(lambda: project.acquire(TASKS, control=1))[0]
    workspace = workspace_in(folder)
    link = workspace.state.rounds[0].studio
    tasks = [{"data": task["data"]} for task in client.tasks(link)]

    def bare_import():
        made = sdk.projects.create(title="speed", label_config=workspace.task.form.config(""))
        sdk.projects.import_tasks(made.id, request=tasks)
        return made.id

    seconds["import"], other = timed(bare_import)
    sdk.projects.delete(other)

    # The tasks come back with their public labels, in one import, since answering one by one takes minutes.
    client.delete_tasks(link, [task["id"] for task in client.tasks(link)])
    for task in tasks:
        task["annotations"] = [{"result": choice(truth[task["data"]["text"]])}]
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


def in_watch(options):
    """Time the fourth round, from its last answer until all the tasks of the fifth are on the server."""
    train = read(options, "banking77", "train")
    (project, _), truth = answered_project(options, train, 2), dict(train[["text", "label"]].to_numpy())
    with local_studio(options) as client:
        project.retrain()
        project.acquire(K)
        link = workspace_in(project.folder).state.rounds[-1].studio
        words = ["-C", project.folder, "watch", f"--k={K}", "--ready=1", "--interval=0.25", "--no-advice"]
        with subprocess.Popen([sys.executable, "-m", "alloop", *words], stdout=subprocess.DEVNULL) as watch:
            try:
                for number in (3, 4):
                    for task in client.tasks(link, number):
                        client.annotate(task["id"], choice(truth[task["data"]["text"]]))
                    started = time.perf_counter()
                    while client.task_count(link) < (number - 1) * K:
                        assert watch.poll() is None
                        time.sleep(0.25)
                    seconds = time.perf_counter() - started
            finally:
                watch.terminate()
    return [("That round in `watch`", seconds, "import torch", importing_torch(), "")]


def pulls(options):
    with local_studio(options) as client:
        small, large = (_pull(options, client, size) for size in (K, LARGE))
    return [(f"Pulling {K} answers among {LARGE:,} tasks", large, f"among {K}", small, "")]


def _pull(options, client, size):
    rows = numbered(options, size)
    truth, names = dict(rows[["text", "label"]].to_numpy()), sorted(set(rows["label"]))
    project = new_project(
        options, fresh(options, "pull"), rows[["id", "text"]], labels=names, encoder="ngram", test_size=0
    )

    project.acquire(K, control=1)
    link = workspace_in(project.folder).state.rounds[0].studio
    if size > K:
        # The older tasks arrive with their answers, since answering one by one takes an hour.
        snapshot = workspace_in(project.folder).snapshot
        older = snapshot.with_content(snapshot.having("unlabeled"))[["text", "key"]].assign(
            round=1, details=""
        )
        tasks = [
            {"data": data, "annotations": [{"result": choice(truth[data["text"]])}]}
            for data in older.to_dict("records")
        ]
        for start in range(0, len(tasks), 2000):
            client.import_tasks(link, tasks[start : start + 2000])
    # This pull treats the tasks as a few minutes old, which they would be in a real campaign.
    with mock.patch.object(clients, "LONGEST_WRITE", -clients.LONGEST_WRITE):
        project.pull()
    for task in client.tasks_since(link, pd.Timestamp.now("UTC").to_pydatetime()):
        client.annotate(task["id"], choice(truth[task["data"]["text"]]))
    runs = list(afresh([project.folder], lambda: timed(project.pull)))
    assert all(pulled.new == K for _, pulled in runs)
    return statistics.median(seconds for seconds, _ in runs)
