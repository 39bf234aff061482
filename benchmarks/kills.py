"""Kills the commands of small campaigns at random moments, runs them again, and counts what was lost.

The campaigns use synthetic messages and a local Label Studio. The figures are in docs/results-routing.md.
"""

import gc
import io
import math
import multiprocessing
import random
import time
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout
from importlib import import_module
from itertools import count

import pandas as pd
from lib.options import arguments, parse, sized
from lib.projects import fresh, workspace_in
from lib.results import show
from lib.studio import add_studio_option, choice, local_studio

from alloop import Project
from alloop.cli import app
from alloop.tasks.classification.synthetic.inbox import clinic_inbox

# Each command is forked from a process that has imported the slow modules, so that the kills fall on the
# command's work and not on its imports.
FORKS = multiprocessing.get_context("forkserver")
WARM = [
    *("alloop.cli", "alloop.project", "alloop.loop.intake.add", "alloop.loop.rounds.batch"),
    *("alloop.loop.training.retrain", "alloop.tasks.classification.learner.frozen_learner"),
    "alloop.tasks.classification.learner.network_learner",
    *("alloop.annotation.label_studio.channel", "alloop.report.terminal"),
    *(f"label_studio_sdk.{name}.client" for name in ("projects", "tasks", "users")),
]
K, MESSAGES = 10, sized(300, 100)
MOST_KILLS = sized(math.inf, 1)  # of one command in a row


def quietly(words):
    gc.disable()  # A search for cycles would copy every page of memory that was inherited.
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        app(words)


class Campaign:
    def __init__(self, client, folder, seed, seconds, kills):
        """`seconds` has each command's usual time, and `kills` counts its kills. Campaigns share both."""
        self.project, self.random = Project(folder / "project"), random.Random(seed)
        self.client, self.seconds, self.kills = client, seconds, kills
        self.rows = clinic_inbox(MESSAGES, seed).drop_duplicates("text")
        self.files = folder / "items.csv", folder / "more.csv"
        known = self.rows.assign(label=self.rows["label"].where(self.rows.index % 5 == 0))
        for path, rows in zip(self.files, (known[: MESSAGES // 2], known[MESSAGES // 2 :]), strict=True):
            rows.to_csv(path, index=False)
        self.given = dict(known.dropna()[["text", "label"]].to_numpy())

    def run(self, *words, done=lambda: False):
        """Start the command and kill it, again and again, until it ends by itself or its job is `done`."""
        for kills in count():
            process = FORKS.Process(target=quietly, args=([*words, "-C", str(self.project.folder)],))
            process.start()
            started, usual = time.monotonic(), self.seconds.get(words[0])
            process.join(self.random.uniform(0, 1.1 * usual) if usual and kills < MOST_KILLS else None)
            if process.exitcode is not None:
                assert process.exitcode == 0, words
                self.seconds[words[0]] = max(time.monotonic() - started, 0.9 * (usual or 0))
                return
            process.kill()
            process.join()
            self.kills[words[0]] += 1
            self.seconds[words[0]] *= 1.05  # finishing a job can take longer than doing it
            if done():
                return

    def exists(self):
        return (self.project.folder / "project.json").exists() and self.project.status().items > 0

    def rounds(self):
        self.project.status()  # finishes a commit that was cut off
        return workspace_in(self.project.folder).state.rounds

    def play(self):
        options = "--encoder=ngram", "--test-size=10", f"--labels={','.join(self.rows['label'].unique())}"
        self.run("init", str(self.files[0]), *options, done=self.exists)
        self.run("add", str(self.files[1]))
        truth = dict(self.rows[["text", "label"]].to_numpy())
        for number in (1, 2):
            self.run("acquire", "--k", str(K), done=lambda n=number: sum(r.sent for r in self.rounds()) == n)
            link = self.rounds()[-1].studio
            tasks = self.client.tasks(link, number)
            for step, part in (("pull", tasks[: K // 2]), ("retrain", tasks[K // 2 :])):
                for task in part:
                    name = self.given[task["data"]["text"]] = truth[task["data"]["text"]]
                    self.client.annotate(task["id"], choice(name))
                self.run(step)
        keys = [task["data"]["key"] for task in self.client.tasks(link)]
        self.client.sdk.projects.delete(link.project_id)
        labeled = dict(pd.read_parquet(self.project.folder / "labeled.parquet")[["text", "label"]].to_numpy())
        status = self.project.status()
        return {
            "labels": len(self.given),
            "labels lost or wrong": len(set(self.given.items()) ^ set(labeled.items())),
            "tasks": len(keys),
            "tasks doubled": len(keys) - len(set(keys)),
            "tasks missing": 2 * K - len(set(keys)),
            "campaigns unfinished": int(bool(status.open_batches or status.model_is_stale)),
        }


def main():
    parser = arguments(__doc__, data=False)
    parser.add_argument("--kills", type=int, default=sized(200, 1))
    add_studio_option(parser)
    options = parse(parser)
    # A fork server ignores a module that it cannot import, so a wrong name must fail here.
    FORKS.set_forkserver_preload([import_module(name).__name__ for name in WARM])
    seconds, kills, campaigns = {}, Counter(), []
    with local_studio(options) as client:
        while kills.total() < options.kills:
            campaigns.append(Campaign(client, fresh(options, "kills"), len(campaigns), seconds, kills).play())
            print(f"{len(campaigns)} campaigns, {kills.total()} kills", flush=True)
    show("Kills of each command", pd.Series(kills))
    show(f"In all {len(campaigns)} campaigns", pd.DataFrame(campaigns).sum())


if __name__ == "__main__":
    main()
