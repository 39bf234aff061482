"""Measures how often `status` names a careless annotator, and how often it names an innocent one.

Simulated teams of three answer real items in the real loop, and `status` says who stands out. Each part is
one kind of team. The pool is cut from the training file, so no test file is read. The figures are in
docs/annotators.md.
"""

import re

import numpy as np
import pandas as pd
from lib.campaigns import Campaign, read_oracle
from lib.data import training_rows
from lib.options import arguments, parse, sized
from lib.projects import fresh, saved
from lib.results import once, show

from alloop.hashing import derive_seed
from alloop.loop.rounds.pull import record
from alloop.loop.status import status
from alloop.loop.team.judging import judge_annotators

TASKS = {"bc5cdr": "ner", "nlupp_banking": "multilabel", "restaurant8k_qa": "qa", "pairs": "pairs"}
POOL, BATCH, ROUNDS = sized(1500, 60), sized(99, 18), sized(3)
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
    """Return a campaign with no labels, and each item's true label."""
    task, folder = TASKS.get(name, "classification"), fresh(options, "team-project")
    rows = training_rows(options, "banking77" if name == "pairs" else name, task)
    oracle = read_oracle(options, {"task": task}, saved(rows[:POOL], folder / "pool.parquet"))
    changes = {"seed": seed, "annotation.overlap": 0.2 * (team == "even")}
    if name.startswith("screening"):
        changes["positive"] = rows["label"].value_counts().index[-1]
    return Campaign.of_oracle(oracle, folder / "project", changes), oracle.pool.groupby("key")["value"].last()


def slip(task, item, truth, random):
    """Return a wrong answer: another item's, or some word of this item where answers quote the text."""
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
            yield channel.entry(item, ref, value, PEOPLE[person])


def run(options, name, team, seed):
    """Return who is named after each round in an innocent team, and in the others at 99 labels each."""
    (campaign, truth), named, rival = opened(options, name, seed, team), [], None
    workspace, random = campaign.workspace, np.random.default_rng(derive_seed(seed, name, team))
    if team == "near misses":
        items = workspace.snapshot.items
        rival = workspace.trials().fit(items[:1000].assign(value=items["key"].map(truth)))
    for number in range(1, 1 + (options.looks if team in INNOCENT else ROUNDS)):
        campaign.send(BATCH)
        record(workspace, [*answers(workspace, campaign.annotator, truth, team, rival, random)])
        campaign.train()
        if team in INNOCENT or number == ROUNDS:
            judge_annotators(workspace.trials())
            people = status(workspace).annotators
            named.append({each.name: each.stands_out for each in people if each.stands_out})
    return named


def main():
    parser = arguments(__doc__, TEAMS)
    parser.add_argument("--sets", nargs="+", default=sized(["trec6", "banking77", "ag_news"], ["trec6"]))
    parser.add_argument(
        "--seeds", type=int, nargs=2, default=[0, sized(20)], help="the first, and one past the last"
    )
    parser.add_argument("--looks", type=int, default=sized(6), help="rounds for an innocent team")
    options, rows = parse(parser), []
    for seed in range(*options.seeds):
        for team in options.parts:
            for name in options.sets:
                path = options.work / "team" / f"{name}-{team}-{seed}.json"
                looks = once(path, run, options, name, team, seed)
                careless = set() if team in INNOCENT else {PEOPLE[0]}
                found = {"careless named": bool(careless & set(looks[-1]))}
                found["innocent named"] = any(set(look) - careless for look in looks)
                rows.append({"team": team, "set": name, "campaigns": 1} | found)
    show("Campaigns", pd.DataFrame(rows).groupby(["team", "set"], sort=False).sum())


if __name__ == "__main__":
    main()
