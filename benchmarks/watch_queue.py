"""How often annotators find the queue empty under `watch --k 20`, and what the deeper queue costs.

`real` runs `watch` against the local Label Studio, with simulated annotators in its labeling stream.
`clock` repeats that on a simulated clock, with the steps' measured times, for more teams and seeds.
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
from breadth import two_texts
from common import arguments, fresh, once, parse, read, show
from watch_clock import Campaign, Times, next_start

from alloop import Project
from alloop.loop.simulation.oracle import Oracle
from alloop.loop.store import Store
from alloop.loop.watching.plan import Plan
from alloop.settings import Settings
from alloop.store.folder import Folder
from alloop.studio.client import Client, local_server
from alloop.studio.invite import invite, reset_password
from alloop.studio.local import LocalStudio

K, BATCHES, SECONDS, POOL = 20, 20, 2.0, 3000
GAIN_FITS = 16  # about what the estimated gain adds to a curve, which a short run may never finish
SETS = {
    "classification": "banking77",
    "pairs": "banking77",
    "multilabel": "goemotions",
    "ner": "bc5cdr",
    "qa": "restaurant8k_qa",
}


@contextmanager
def team(options):
    """A running server, and a logged-in session for each annotator."""
    home = options.cache / f"studio-for-{options.people}"
    with mock.patch.dict(os.environ, ALLOOP_HOME=str(home), LABEL_STUDIO_URL="", LABEL_STUDIO_API_KEY=""):
        studio = LocalStudio()
        try:
            url, sessions = studio.start(), []
            known = Client(local_server()).user_names().values()
            for name in (f"annotator{number}@example.com" for number in range(options.people)):
                login = (reset_password if name in known else invite)(studio, name)
                sessions.append(http := httpx.Client(base_url=url, trust_env=False, timeout=120))
                http.get("/user/login/")
                form = {"email": name, "password": login.password}
                http.post("/user/login/", data=form | {"csrfmiddlewaretoken": http.cookies["csrftoken"]})
            yield sessions
        finally:
            studio.stop()


def watching(folder):
    """`watch` itself, in a process of its own. Each step that ends is written down."""

    took = Plan.took

    def noted(plan, step, seconds):
        with (folder / "steps.jsonl").open("a") as file:
            print(json.dumps({"at": time.time(), "step": step.name, "seconds": seconds}), file=file)
        took(plan, step, seconds)

    with mock.patch.object(Plan, "took", noted):
        Project(folder).watch(K, advice=False, say=lambda line: print(time.strftime("%X"), line, flush=True))


def annotate(http, project_id, result_for, seed, start, over):
    """Makes the labeling stream's two requests. Returns the answers, and how often the queue was empty."""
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
        saved, answer = time.time(), {"result": result_for(task["data"]), "lead_time": time.time() - asked}
        http.post(f"/api/tasks/{task['id']}/annotations/", json=answer).raise_for_status()
        answers.append({"at": time.time(), "round": task["data"]["round"], "saving": time.time() - saved})
    return answers, empty


def new_campaign(options, name):
    """A project with default settings, no label and an empty cache, and its items' true results."""
    (folder := fresh(options, name)).mkdir()
    rows = two_texts(options, SETS[name], POOL) if name == "pairs" else read(options, SETS[name], "train")
    rows.sample(min(POOL, len(rows)), random_state=0).to_parquet(folder / "truth.parquet")
    oracle = Oracle.read(Settings().changed({"task": name}), folder / "truth.parquet")
    oracle.create(Folder(folder), {})
    truth, form = dict(oracle.pool[["key", "value"]].to_numpy()), Store(Folder(folder)).task.form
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
        return [round_ for round_ in Store(Folder(folder)).state.rounds if round_.sent]

    def has_items():
        return len(Store(Folder(folder)).snapshot.having("unlabeled")) > 0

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
            # The twentieth batch has lasted once the next is there.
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
        "sizes": Store(Folder(folder)).snapshot.batches.groupby("round").size().tolist(),
        "steps": [json.loads(line) for line in (folder / "steps.jsonl").read_text().splitlines()],
        "loads": loads,
    }


def summary(run):
    """`unseen` is how many answers came between the picking model's labels and an item's own answer."""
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
    """Medians, the quickest curve, and what the first training and the slowest pick took besides."""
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


def main():
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", default=list(SETS), choices=SETS)
    parser.add_argument("--parts", nargs="+", default=["real", "clock"], choices=["real", "clock"])
    parser.add_argument("--people", type=int, default=5, help="in the real runs")
    parser.add_argument("--minutes", type=float, default=120, help="a real run ends early after so many")
    parser.add_argument("--seeds", type=int, default=20)
    options = parse(parser)
    paths = {name: options.work / f"{name}.json" for name in options.sets}
    if not all(path.exists() for path in paths.values()):
        with team(options) as sessions:
            for name, path in paths.items():
                print(name, summary(once(path, real, options, name, sessions)), flush=True)
    runs = {name: json.loads(path.read_text()) for name, path in paths.items()}
    times = {name: times_of(run) for name, run in runs.items()}
    show("Real runs", pd.DataFrame({name: summary(run) for name, run in runs.items()}))
    show("The steps' seconds", pd.DataFrame({name: vars(each) for name, each in times.items()}))
    teams = [(people, SECONDS) for people in range(1, 6)] + [(1, 30), (3, 30)]
    for erratic in (2, 4) if "clock" in options.parts else ():
        table = {
            (name, *each): once(
                options.work / "clock" / f"{name}-{each[0]}-{each[1]}-{erratic}-{options.seeds}.json",
                on_the_clock,
                *(times[name], *each, erratic, options.seeds),
            )
            for name in runs
            for each in teams
        }
        show(f"On the clock, with steps up to {erratic} times as slow", pd.DataFrame(table).T)


if __name__ == "__main__":
    main()
