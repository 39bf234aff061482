"""What annotators wait for: a round as whole commands, early, late and in `watch`, and a pull among many."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from unittest import mock

import pandas as pd
from common import fresh, new_project, read, run_command, run_python, timed

from alloop.loop.workspace import Workspace
from alloop.store.folder import Folder
from alloop.studio import client as clients
from alloop.studio.local import LocalStudio

K, LARGE, LATE = 250, 50_000, 25_000
REPEATS = 5


def _answer(project, truth):
    batch = project.batch()
    project.pull(batch.assign(label=batch["id"].map(truth)))


def whole_round(project):
    picking = ["acquire", "--k", K, "--to", project.folder / f"batch-{project.status().rounds}.csv"]
    return sum(run_command("-C", project.folder, *words)[0] for words in (["retrain"], picking))


def _afresh(folders, measure):
    """What `measure` gives several times over, each time with these folders as they are now."""
    copies = {folder: shutil.copytree(folder, folder.with_suffix(".before")) for folder in folders}
    try:
        for _ in range(REPEATS):
            for folder, copy in copies.items():
                shutil.rmtree(folder)
                shutil.copytree(copy, folder)
            yield measure()
    finally:
        for copy in copies.values():
            shutil.rmtree(copy)


def _numbered(options, size):
    """Banking77's texts, several times over with a number after each."""
    train = read(options, "banking77", "train").drop_duplicates("text")
    copies = (train.assign(text=train["text"] + f" ({n})") for n in range(size // len(train) + 1))
    return pd.concat(copies, ignore_index=True).head(size).assign(id=lambda rows: rows.index.astype(str))


def _bare():
    return statistics.median(run_python("-c", "import torch")[0] for _ in range(5))


def _campaign(options, rows, rounds):
    """A project whose latest batch, of so many, is answered and not yet trained on."""
    test, truth = options.data / "banking77/test.parquet", rows.set_index("id")["label"]
    project = new_project(options, fresh(options, "round"), rows.drop(columns="label"), test=test)
    for number in range(rounds):
        if number:
            project.retrain()
        project.acquire(K, to="frame")
        _answer(project, truth)
    return project, truth


def a_round(options):
    """At 1,000 training labels, with vectors cached, and with the curve's and the estimate's fits."""
    project, _ = _campaign(options, read(options, "banking77", "train"), 4)
    runs = _afresh([project.folder, options.cache / "trials"], lambda: (whole_round(project), _bare()))
    seconds, bare = map(statistics.median, zip(*runs, strict=True))
    return [("`retrain` and `acquire` at 1,000 labels", seconds, "import torch", bare, "")]


def late_round(options):
    """Rounds 6 to 99 are one batch, since a round finds the curve's earlier fits stored either way."""
    project, truth = _campaign(options, _numbered(options, LATE + 5000), 4)
    early = whole_round(project)
    _answer(project, truth)
    # This pool is nearly used up, so a small share gives a random arm as long as a large pool's usual one.
    project.acquire(LATE - 6 * K, to="frame", select="top", control=0.05)
    for _ in range(2):
        _answer(project, truth)
        late = whole_round(project)
    return [(f"That round at {LATE:,} labels", late, "at 1,000", early, "")]


@contextmanager
def _studio(options):
    with mock.patch.dict(
        os.environ, ALLOOP_HOME=str(options.work), LABEL_STUDIO_URL="", LABEL_STUDIO_API_KEY=""
    ):
        try:
            LocalStudio().start()
            yield clients.Client(clients.local_server())
        finally:
            LocalStudio().stop()


def _result(label):
    return [{"from_name": "label", "to_name": "text", "type": "choices", "value": {"choices": [label]}}]


def in_watch(options):
    """The fourth round, from its last answer until all the tasks of the fifth are on the server."""
    train = read(options, "banking77", "train")
    (project, _), truth = _campaign(options, train, 2), dict(train[["text", "label"]].to_numpy())
    with _studio(options) as client:
        project.retrain()
        project.acquire(K)
        link = Workspace(Folder(project.folder)).state.rounds[-1].studio
        words = ["-C", project.folder, "watch", "--ready", "1", "--interval", "0.25", "--no-advice"]
        with subprocess.Popen([sys.executable, "-m", "alloop", *words], stdout=subprocess.DEVNULL) as watch:
            try:
                for number in (3, 4):
                    for task in client.tasks(link, number):
                        client.annotate(task["id"], _result(truth[task["data"]["text"]]))
                    started = time.perf_counter()
                    while client.task_count(link) < (number - 1) * K:
                        assert watch.poll() is None
                        time.sleep(0.25)
                    seconds = time.perf_counter() - started
            finally:
                watch.terminate()
    return [("That round in `watch`", seconds, "import torch", _bare(), "")]


def pulls(options):
    with _studio(options) as client:
        small, large = (_pull(options, client, size) for size in (K, LARGE))
    return [(f"Pulling {K} answers among {LARGE:,} tasks", large, f"among {K}", small, "")]


def _pull(options, client, size):
    rows = _numbered(options, size)
    truth, names = dict(rows[["text", "label"]].to_numpy()), sorted(set(rows["label"]))
    project = new_project(
        options, fresh(options, "pull"), rows[["id", "text"]], labels=names, encoder="ngram", test_size=0
    )

    project.acquire(K, control=1)
    link = Workspace(Folder(project.folder)).state.rounds[0].studio
    if size > K:
        # The older tasks arrive with their answers, since answering one by one takes an hour.
        snapshot = Workspace(Folder(project.folder)).snapshot
        older = snapshot.with_content(snapshot.having("unlabeled"))[["text", "key"]].assign(
            round=1, details=""
        )
        tasks = [
            {"data": data, "annotations": [{"result": _result(truth[data["text"]])}]}
            for data in older.to_dict("records")
        ]
        for start in range(0, len(tasks), 2000):
            client.import_tasks(link, tasks[start : start + 2000])
    # As if they were a few minutes old, which in a real campaign they are.
    with mock.patch.object(clients, "LONGEST_WRITE", -clients.LONGEST_WRITE):
        project.pull()
    for task in client.tasks_since(link, pd.Timestamp.now("UTC").to_pydatetime()):
        client.annotate(task["id"], _result(truth[task["data"]["text"]]))
    runs = list(_afresh([project.folder], lambda: timed(project.pull)))
    assert all(pulled.new == K for _, pulled in runs)
    return statistics.median(seconds for seconds, _ in runs)
