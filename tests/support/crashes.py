"""Interrupts a command, runs it again, and compares what it leaves with an undisturbed run."""

import shutil
import signal
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import pandas as pd

from alloop import Project
from tests.support.victim import Victim

KILLED = -signal.SIGKILL


def outcome(folder):
    """All that a finished command must leave the same, however it got there."""
    status = Project(folder).status()
    tables = {
        name: pd.read_parquet(Path(folder, f"{name}.parquet")) for name in ("pool", "labeled", "annotations")
    }
    models = [path.name for path in Path(folder).glob("models/*")]
    return (
        (status.items, status.out, status.rounds, status.open_batches, status.metrics, status.model_is_stale),
        *(table.drop(columns="recorded_at", errors="ignore").to_csv() for table in tables.values()),
        len(models),
    )


@dataclass
class Scene:
    """A command, the state that it starts from, and what it should leave."""

    words: list
    start: Path | None
    reset: object = lambda: None
    server: object = lambda: None

    def set_up(self):
        shutil.rmtree("run", ignore_errors=True)
        if self.start:
            shutil.copytree(self.start, "run")
        self.reset()

    def victim(self, **harm):
        self.set_up()
        return Victim(*self.words, "-C", "run", **harm)

    def finish(self, cli):
        """As a user would: the same command again, unless `status` shows that the batch has gone out."""
        if self.words[0] != "acquire" or [batch.sent for batch in Project("run").status().open_batches] != [
            True
        ]:
            cli(*self.words, "-C", "run")
        return outcome("run"), self.server()

    def expected(self, cli):
        self.set_up()
        return self.finish(cli)


def small_project(messages):
    rows = messages[:40].assign(label=messages["label"].where(messages.index < 24))
    rows.to_csv("items.csv", index=False)
    messages[40:44].to_csv("more.csv", index=False)
    project = Project("start")
    project.init("items.csv", encoder="ngram", test_size=4)
    return project


def kill_at_each_write(scene, cli):
    expected = scene.expected(cli)
    for nth in count(1):
        code, output = scene.victim(at_write=nth).wait()
        if code != KILLED:
            assert (code, nth > 8) == (0, True), output
            return
        assert scene.finish(cli) == expected, f"killed at write {nth}"
