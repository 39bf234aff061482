"""Measures how often annotators find the queue empty under `watch --k 20`, and what a deeper queue costs.

`real` runs `watch` against a local Label Studio, with simulated annotators in its labeling stream. `clock`
repeats that on a simulated clock for more teams and seeds, with the times that `real` measured for each step.
Without `real`, it takes synthetic times. The figures are in docs/team.md.
"""

import json
import multiprocessing
import os
import random
import time
from bisect import bisect
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from statistics import mean, median
from threading import Event
from unittest import mock

import httpx
import numpy as np
import pandas as pd
from lib.campaigns import read_oracle
from lib.data import at_most, read, text_pairs
from lib.options import arguments, parse, sized
from lib.projects import fresh, saved, workspace_in
from lib.results import once, show
from lib.studio import add_studio_option, local_studio
from lib.watch_clock import Campaign, Times, next_start

from alloop import Project
from alloop.loop.watching.plan import Plan
from alloop.store.folder import Folder
from alloop.studio.invite import invite, reset_password
from alloop.studio.local import LocalStudio

K, BATCHES, SECONDS, POOL = 20, sized(20, 3), sized(2.0, 0.5), sized(3000, 500)
# The estimated gain adds about so many fits to a curve. A short run may never get far enough to time them.
GAIN_FITS = 16
SYNTHETIC_TIMES = Times(pull=0.7, train=1.5, curve=6, pick=1.5, draw=0.7, cold_start=30, loading=3, gain=24)
SETS = {
    "classification": "banking77",
    "pairs": "banking77",
    "multilabel": "goemotions",
    "ner": "bc5cdr",
    "qa": "restaurant8k_qa",
}
SETS = sized(SETS, {"classification": "banking77"})


@contextmanager
def team(options):
    """Start the server, and yield a logged-in session for each annotator."""
    # `watch` plans for as many people as have a login, so each size of team has a server of its own.
    with local_studio(options, f"studio-for-{options.people}") as client:
        studio, known, sessions = LocalStudio(), client.user_names().values(), []
        for name in (f"annotator{number}@example.com" for number in range(options.people)):
            login = (reset_password if name in known else invite)(studio, name)
            sessions.append(http := httpx.Client(base_url=studio.url(), trust_env=False, timeout=120))
            http.get("/user/login/")
            form = {"email": name, "password": login.password}
            http.post("/user/login/", data=form | {"csrfmiddlewaretoken": http.cookies["csrftoken"]})
        yield sessions


def watching(folder):
    """Run `watch`, and write down each step as it ends. This runs in a process of its own."""
    took = Plan.took

    def noted(plan, step, seconds):
        with (folder / "steps.jsonl").open("a") as file:
            print(json.dumps({"at": time.time(), "step": step.name, "seconds": seconds}), file=file)
        took(plan, step, seconds)

    with mock.patch.object(Plan, "took", noted):
        Project(folder).watch(K, advice=False, say=lambda line: print(time.strftime("%X"), line, flush=True))


def annotate(http, project_id, result_for, seed, start, over):
    """Answer as the labeling stream's page does. Return the answers, and how often the queue was empty."""
    random_source, answers, empty = random.Random(seed), [], 0
    while not over.is_set():
        asked = time.time()
        response = http.post("/api/dm/actions", params={"id": "next_task", "project": project_id}, json={})
        if response.status_code == httpx.codes.NOT_FOUND:
            empty += 1
            print(time.strftime("%X"), "An annotator found the queue empty.", flush=True)
            over.wait(10)  # and reloads the page
            continue
        task = response.raise_for_status().json()
        # The wait for the server is part of the item's seconds.
        done = next_start(asked - start, random_source, SECONDS) + SECONDS * random_source.uniform(0.5, 1.5)
        over.wait(start + done - time.time() - (answers[-1]["saving"] if answers else 0))
        saving, answer = time.time(), {"result": result_for(task["data"]), "lead_time": time.time() - asked}
        http.post(f"/api/tasks/{task['id']}/annotations/", json=answer).raise_for_status()
        answers.append({"at": time.time(), "round": task["data"]["round"], "saving": time.time() - saving})
    return answers, empty


def new_campaign(options, name):
    """Make a project with no label and an empty cache. Return it, and a function for its true results."""
    folder = fresh(options, name)
    rows = text_pairs(options, SETS[name], POOL) if name == "pairs" else read(options, SETS[name], "train")
    file = saved(at_most(rows, POOL), folder / "truth.parquet")
    oracle = read_oracle(options, {"task": name, "model.cache": "cache"}, file)
    oracle.create(Folder(folder), {})
    truth, form = dict(oracle.pool[["key", "value"]].to_numpy()), workspace_in(folder).task.form
    return folder, lambda data: form.to_result(truth[data["key"]], data)


def real(options, name, sessions):
    folder, result_for = new_campaign(options, name)
    watch, over, loads = (
        multiprocessing.get_context("spawn").Process(target=watching, args=[folder]),
        Event(),
        [],
    )

    def sent():
        assert watch.is_alive(), "watch has ended"
        loads.append(os.getloadavg()[0])
        time.sleep(1)
        return [round_ for round_ in workspace_in(folder).state.rounds if round_.sent]

    def has_items():
        return len(workspace_in(folder).snapshot.having("unlabeled")) > 0

    watch.start()
    with ThreadPoolExecutor(len(sessions)) as threads:
        try:
            while not (rounds := sent()):
                pass
            project_id, start = rounds[0].studio.project_id, time.time()
            working = [
                threads.submit(annotate, http, project_id, result_for, seed, start, over)
                for seed, http in enumerate(sessions)
            ]
            # The last batch has been enough once the one after it has arrived.
            while len(sent()) <= BATCHES and time.time() < start + 60 * options.minutes and has_items():
                time.sleep(4)
        finally:
            over.set()
            watch.terminate()
            watch.join()
    answers, empty = zip(*(each.result() for each in working), strict=True)
    return {
        "answers": answers,
        "empty": sum(empty),
        "minutes": (time.time() - start) / 60,
        "sizes": workspace_in(folder).snapshot.batches.groupby("round").size().tolist(),
        "steps": [json.loads(line) for line in (folder / "steps.jsonl").read_text().splitlines()],
        "loads": loads,
    }


def summary(run):
    """Sum a run up. `unseen` counts the answers between an item's own and the last that its picker had."""
    answers = sorted((answer for each in run["answers"] for answer in each), key=lambda answer: answer["at"])
    moments, seen, sendings = [answer["at"] for answer in answers], 0, []
    for step in run["steps"]:
        if step["step"] == "PULL":
            pulled = bisect(moments, step["at"] - step["seconds"])
        elif step["step"] == "TRAIN":
            seen = pulled
        elif step["step"] != "CURVE":
            sendings.append(step | {"seen": seen})
    sizes, arrivals = run["sizes"][: len(sendings)], [each["at"] for each in sendings]
    depths = [sum(sizes[: bisect(arrivals, moment)]) - done for done, moment in enumerate(moments, 1)]
    unseen = [n - sendings[a["round"] - 1]["seen"] for n, a in enumerate(answers) if a["round"] <= len(sizes)]
    return {
        "load": mean(run["loads"]),
        "minutes": run["minutes"],
        "batches": len(sizes),
        "answers": len(answers),
        "s an item": median(np.concatenate([np.diff([a["at"] for a in each]) for each in run["answers"]])),
        "empty": run["empty"],
        "median batch": median(sizes),
        "largest": max(sizes),
        "drawn": sum(size for size, each in zip(sizes, sendings, strict=True) if each["step"] == "DRAW"),
        "least queue": min(depths),
        "median queue": median(depths),
        "median unseen": median(unseen),
    }


def times_of(run):
    """Take each step's median time, but the quickest curve, and the extra of the first fit and pick."""
    seconds = pd.DataFrame(run["steps"]).groupby("step")["seconds"].agg(list)
    pull, train, pick = (median(seconds[step]) for step in ("PULL", "TRAIN", "PICK"))
    curve, draw = min(seconds.get("CURVE", [3 * train])), median(seconds.get("DRAW", [pick]))
    loading, encoding = max(0, seconds["TRAIN"][0] - train), max(seconds["PICK"]) - pick
    return Times(
        pull,
        train,
        curve,
        pick,
        draw,
        seconds.get("COLD_START", [pick])[0],
        loading,
        encoding,
        GAIN_FITS * train,
    )


def on_the_clock(times, people, seconds, erratic, seeds):
    runs = [
        Campaign(times, people, s, seconds=seconds, erratic=erratic).run(BATCHES + 1) for s in range(seeds)
    ]
    return {
        "campaigns": seeds,
        "ran dry": sum(run.empty > 0 for run in runs),
        "median batch": median(size for run in runs for size in run.sizes),
        "drawn": sum(run.drawn for run in runs) / sum(sum(run.sizes) for run in runs),
        "median queue": median(median(run.depths) for run in runs),
        "median unseen": median(median(run.unseen) for run in runs),
    }


def real_times(options):
    """Do the real runs that are not stored yet, print them all, and return their steps' times."""
    paths = {name: options.work / f"{name}.json" for name in options.sets}
    if not all(path.exists() for path in paths.values()):
        with team(options) as sessions:
            for name, path in paths.items():
                print(name, summary(once(path, real, options, name, sessions)), flush=True)
    runs = {name: json.loads(path.read_text()) for name, path in paths.items()}
    show("Real runs", pd.DataFrame({name: summary(run) for name, run in runs.items()}))
    return {name: times_of(run) for name, run in runs.items()}


def main():
    parser = arguments(__doc__, ["real", "clock"])
    parser.add_argument("--sets", nargs="+", default=list(SETS), choices=SETS)
    parser.add_argument("--people", type=int, default=sized(5), help="in the real runs")
    parser.add_argument(
        "--minutes", type=float, default=sized(120, 1), help="the longest that a real run takes"
    )
    parser.add_argument("--seeds", type=int, default=sized(20))
    add_studio_option(parser)
    options = parse(parser)
    times = real_times(options) if "real" in options.parts else {"synthetic": SYNTHETIC_TIMES}
    show("The steps' seconds", pd.DataFrame({name: vars(each) for name, each in times.items()}))
    teams = [(people, SECONDS) for people in range(1, 6)] + [(1, 30), (3, 30)]
    for erratic in (2, 4) if "clock" in options.parts else ():
        table = {
            (name, *each): once(
                options.work / "clock" / f"{name}-{each[0]}-{each[1]}-{erratic}-{options.seeds}.json",
                on_the_clock,
                *(times[name], *each, erratic, options.seeds),
            )
            for name in times
            for each in teams
        }
        show(f"On the clock, with steps up to {erratic} times as slow", pd.DataFrame(table).T)


if __name__ == "__main__":
    main()
