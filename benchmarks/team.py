"""How often `status` names a careless annotator, and how often an innocent one. Resumable.

Simulated teams of three answer real items in the real loop, and `status` says who stands out. The pool is
cut from the training file, and no test file is read.
"""

import re

import numpy as np
import pandas as pd
from calibration import rows_of
from common import arguments, fresh, once, parse, read, show

from alloop.annotation.base import Collected
from alloop.hashing import derive_seed
from alloop.loop.rounds.acquire import acquire
from alloop.loop.rounds.pull import record
from alloop.loop.simulation.oracle import Oracle
from alloop.loop.status import status
from alloop.loop.team.judging import judge_annotators
from alloop.loop.training.retrain import retrain
from alloop.loop.workspace import Workspace
from alloop.settings import Settings
from alloop.store.folder import Folder
from alloop.store.log import Event

TASKS = {"bc5cdr": "ner", "nlupp_banking": "multilabel", "restaurant8k_qa": "qa", "pairs": "pairs"}
POOL, BATCH = 1500, 99
CAREFUL, CARELESS = 0.95, 0.7
PEOPLE = ["first", "second", "third"]
# What is special about the first person. In the last three, nobody should be named.
TEAMS = {
    "slips": "is 70% right, and otherwise gives any other answer",
    "near misses": "is 70% right, and otherwise gives the likeliest wrong class",
    "nods": "keeps every suggestion",
    "lazy": "always gives the commonest answer",
    "even": "is like the others, and a fifth of the items go to two people",
    "hard items": "gets the third of each batch that the model is least sure of",
    "other topics": "gets the first third of each batch when it is sorted by class",
}
INNOCENT = ("even", "hard items", "other topics")


def opened(options, name, seed, team):
    rows = rows_of(options, name) if name in TASKS else read(options, name, "train").drop_duplicates("text")
    (folder := fresh(options, "team-project")).mkdir()
    (rows if name in TASKS else rows.sample(frac=1, random_state=0))[:POOL].to_parquet(
        folder / "pool.parquet"
    )
    settings = {"task": TASKS.get(name, "classification"), "model.cache": str(options.cache)}
    oracle = Oracle.read(Settings().changed(settings), folder / "pool.parquet")
    changes = {"seed": seed, "annotation.overlap": 0.2 * (team == "even")}
    if name.startswith("screening"):
        changes["positive"] = rows["label"].value_counts().index[-1]
    oracle.create(project := Folder(folder / "project"), changes)
    workspace = Workspace(project)
    return workspace, oracle.annotator(workspace.task), oracle.pool.groupby("key")["value"].last()


def slip(task, item, truth, random):
    """Another item's answer, or where answers are stretches of the text, some word of this one."""
    if not task.labels.quotes_text:
        return random.choice([value for value in truth.unique() if value != truth[item["key"]]])
    words = [*re.finditer(r"\S+", item[task.content_columns[-1]])]
    start, end = words[random.integers(len(words))].span()
    return f"{start}:{end}" + (f":{random.choice(list(task.classes.names))}" if task.labels.is_set else "")


def answers(workspace, channel, truth, team, rival, random):
    snapshot, task, model = workspace.snapshot, workspace.task, workspace.model()
    batch = snapshot.batches[snapshot.batches["round"] == len(workspace.state.rounds)].set_index("key")
    items = snapshot.with_content(snapshot.waiting).sample(frac=1, random_state=random)
    items = items.join(batch[["suggestion", "annotators"]], on="key")
    if team == "hard items" and model:
        items = items.iloc[np.argsort(model.predict_all(items)["confidence"].to_numpy())]
    if team == "other topics":
        items = items.iloc[np.argsort(truth[items["key"]].to_numpy(), kind="stable")]
    ranked = rival.likeliest(items).values if rival else None
    for place, item in enumerate(items.to_dict("records")):
        first = len(PEOPLE) * place // len(items)
        for person in [first, (first + random.integers(1, 3)) % 3][: item["annotators"]]:
            value, kind = truth[item["key"]], team if person == 0 else None
            if random.random() > (CARELESS if kind in ("slips", "near misses") else CAREFUL):
                near = kind == "near misses"
                value = (
                    next(v for v in ranked[place] if v != value) if near else slip(task, item, truth, random)
                )
            if kind == "nods" and not pd.isna(item["suggestion"]):
                value = item["suggestion"]
            if kind == "lazy":
                value = truth.mode()[0]
            ref = f"{item['round']}/{item['key']}/{person}"
            yield channel.entry(item, Event.LABEL, ref, value, annotator=PEOPLE[person])


def campaign(options, name, team, seed):
    """Who is named: in an innocent team after each round, and otherwise at 99 labels each."""
    (workspace, channel, truth), named = opened(options, name, seed, team), []
    random, items = np.random.default_rng(derive_seed(seed, name, team)), workspace.snapshot.items
    rival = None
    if team == "near misses":
        rival = workspace.trials().fit(items[:1000].assign(value=items["key"].map(truth)))
    with workspace.folder.writing():
        for number in range(1, 1 + (options.looks if team in INNOCENT else 3)):
            acquire(workspace, workspace.settings, BATCH, channel)
            record(workspace, Collected([*answers(workspace, channel, truth, team, rival, random)]))
            retrain(workspace, None, [], arms=False)  # the curve plays no part in this
            if team not in INNOCENT and number < 3:
                continue
            judge_annotators(workspace.trials())
            named.append(
                {each.name: each.stands_out for each in status(workspace).annotators if each.stands_out}
            )
    return named


def main():
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", default=["trec6", "banking77", "ag_news"])
    parser.add_argument("--parts", nargs="+", choices=list(TEAMS), default=list(TEAMS))
    parser.add_argument(
        "--seeds", type=int, nargs=2, default=[0, 20], help="the first, and one past the last"
    )
    parser.add_argument("--looks", type=int, default=6, help="rounds for a team in which nobody is careless")
    options, rows = parse(parser), []
    for seed in range(*options.seeds):
        for team in options.parts:
            for name in options.sets:
                path = options.work / "team" / f"{name}-{team}-{seed}.json"
                looks = once(path, campaign, options, name, team, seed)
                careless = set() if team in INNOCENT else {PEOPLE[0]}
                found = {"careless named": bool(careless & set(looks[-1]))}
                found["innocent named"] = any(set(look) - careless for look in looks)
                rows.append({"team": team, "set": name, "campaigns": 1} | found)
    show("Campaigns", pd.DataFrame(rows).groupby(["team", "set"], sort=False).sum())


if __name__ == "__main__":
    main()
