"""A campaign on the local Label Studio, with its commands killed at random moments and then run again."""

import multiprocessing
import os
import random
import shutil
import time
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout

import pandas as pd
from common import arguments, parse

from alloop import Project
from alloop.cli import app
from alloop.store.schema import State
from alloop.studio.client import Client, local_server
from alloop.tasks.classification.synthetic.inbox import clinic_inbox

# Forked with everything imported, so that kills fall on the work and not on Python's start.
FORKS = multiprocessing.get_context("forkserver")
WARM = (
    "loop.intake",
    "loop.batch",
    "loop.retrain",
    "tasks.classification.learners",
    "annotation.label_studio",
)
FORKS.set_forkserver_preload(["__main__", "sklearn.metrics", *(f"alloop.{name}" for name in WARM)])
K = 10


def quietly(words):
    with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere), redirect_stderr(nowhere):  # noqa: PTH123
        app(words)


class Campaign:
    def __init__(self, folder, seed, seconds, kills):
        self.project, self.random = Project(folder / "project"), random.Random(seed)
        self.seconds, self.kills = seconds, kills
        self.client = Client(local_server())
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        self.rows = clinic_inbox(300, seed).drop_duplicates("text")
        self.files = folder / "items.csv", folder / "more.csv"
        known = self.rows.assign(label=self.rows["label"].where(self.rows.index % 5 == 0))
        for path, rows in zip(self.files, (known[:150], known[150:]), strict=True):
            rows.to_csv(path, index=False)
        self.given = dict(known.dropna()[["text", "label"]].to_numpy())

    def run(self, *words, done=lambda: False):
        """Kill the command until it gets through, or has done its job."""
        while True:
            process = FORKS.Process(target=quietly, args=([*words, "-C", str(self.project.folder)],))
            process.start()
            started, usual = time.monotonic(), self.seconds.get(words[0])
            process.join(self.random.uniform(0, 1.1 * usual) if usual else None)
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
        return State.model_validate_json((self.project.folder / "project.json").read_bytes()).rounds

    def play(self):
        options = (
            "--encoder",
            "ngram",
            "--test-size",
            "10",
            "--labels",
            ",".join(self.rows["label"].unique()),
        )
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
                    choice = {"from_name": "label", "to_name": "text", "type": "choices"}
                    self.client.annotate(task["id"], [choice | {"value": {"choices": [name]}}])
                self.run(step)
        keys = [task["data"]["key"] for task in self.client.tasks(link)]
        self.client.sdk.projects.delete(link.project_id)
        labeled = dict(pd.read_parquet(self.project.folder / "labeled.parquet")[["text", "label"]].to_numpy())
        status = self.project.status()
        return Counter(
            {
                "labels": len(self.given),
                "labels lost or wrong": len(set(self.given.items()) ^ set(labeled.items())),
                "tasks": len(keys),
                "tasks doubled": len(keys) - len(set(keys)),
                "tasks missing": 2 * K - len(set(keys)),
                "campaigns unfinished": bool(status.open_batches or status.model_is_stale),
            }
        )


def main():
    parser = arguments(__doc__, data=False)
    parser.add_argument("--kills", type=int, default=200)
    options = parse(parser)
    seconds, kills, totals, seed = {}, Counter(), Counter(), 0
    while kills.total() < options.kills:
        totals.update(Campaign(options.work / "kills", seed, seconds, kills).play())
        seed += 1
        print(f"{seed} campaigns, {kills.total()} kills {dict(kills)}: {dict(totals)}", flush=True)


if __name__ == "__main__":
    main()
