"""Checks whether `route` keeps its promises where the test set is not a random draw of what is routed.

`projects` runs each kind of campaign once, as a user would. `draws` repeats each kind many times without
training: it borrows the model of such a project, and draws fresh pools from items that this model has never
seen. All items are from AG News. The figures are in docs/results-routing.md.
"""

from functools import cache
from unittest.mock import patch

import numpy as np
import pandas as pd
from lib.campaigns import train
from lib.data import read
from lib.options import arguments, run_parts, sized
from lib.projects import fresh, new_project, saved, workspace_in
from lib.results import once, show

from alloop import Project
from alloop.evaluation.routing import likeness
from alloop.evaluation.routing.decision import Certifier, Population, audit_size
from alloop.evaluation.routing.evidence import Evidence
from alloop.evaluation.routing.guarantee import Calibration
from alloop.evaluation.routing.likeness import differences, to_compare
from alloop.loop.goals import goal_of
from alloop.loop.intake.placement import place
from alloop.settings import Settings
from alloop.store.draws import Sample
from alloop.store.holdout import Holdout
from alloop.store.schema import POOL_SCHEMA, State
from alloop.store.tables import read_frame
from alloop.tasks import task_class

KEYWORDS = {
    "Sports": "game|season|coach|league",
    "Business": "oil|stocks|profit",
    "World": "iraq|minister|gaza",
    "Sci/Tech": "microsoft|software|nasa",
}
UNSEEN = "Sci/Tech"
FOR_PROJECTS = sized(7000)  # So many items are for the projects, and the others are for the draws.
POOL, SKIPPING_POOL, TESTS, FILE = sized(4000), sized(3000), sized(500), sized(1000)
# A project with a test file has a pool of which most is labelled, and gets as many items of the unseen class.
KNOWN, KNOWN_LABELS = sized(1500), sized(1250)
FIRST_BATCH, SECOND_BATCH = sized(750), sized(500)
HUMAN_SHARE, CONFIDENCE = 0.3, 0.95
# For each kind of campaign: its target accuracy, and the project whose model its draws borrow.
KINDS = {
    "init": (0.95, "init"),
    "add": (0.95, "init"),
    "skips": (0.9, "skips"),
    "test file": (0.95, "skips"),
    "file, 40% unseen": (0.9, "skips"),
    "ordinary": (0.9, "ordinary"),
    "ordinary file": (0.9, "ordinary"),
    "file, 20% unseen": (0.9, "skips"),
    "file, 10% unseen": (0.9, "skips"),
}
MAIN_KINDS = list(KINDS)[:6]  # The others test the check's limits, and have no project of their own.


def news(options):
    rows = pd.concat([read(options, "ag_news", split) for split in ("train", "test")])
    return rows.drop_duplicates("text").sample(frac=1, random_state=0, ignore_index=True)


def found_by_keywords(rows):
    """Mark the items that someone would label who searched for examples of each class."""
    hits = [
        (rows["label"] == name) & rows["text"].str.contains(rf"(?i)\b(?:{words})\b")
        for name, words in KEYWORDS.items()
    ]
    return np.any(hits, axis=0)


def mixed(rows, size, unseen):
    strange = rows["label"] == UNSEEN
    return pd.concat(
        [rows[~strange].tail(size - round(unseen * size)), rows[strange].tail(round(unseen * size))]
    )


def real_project(options, kind):
    """Build a project of this kind and route it. If an audit is offered, answer it and route again."""
    folder, rows = fresh(options, f"promises/{kind}"), news(options)[:FOR_PROJECTS]
    truth, known = rows.set_index("id")["label"], rows[rows["label"] != UNSEEN]
    picked = rows[:POOL].loc[found_by_keywords]

    def start(pool, given, classes, **init):
        pool = pool.assign(label=pool["label"].where(pool.index.isin(given.index)))
        return new_project(
            options, folder, pool, encoder=options.encoder, labels=sorted(set(classes["label"])), **init
        )

    def answer(path):
        batch, classes = pd.read_csv(path, dtype=str), project.status().classes
        batch.assign(label=batch["id"].map(truth.where(truth.isin(classes), "(skip)"))).to_csv(
            path, index=False
        )
        project.pull(path)

    def outcome():
        routed = project.route(file, target_accuracy=KINDS[kind][0])
        auto = routed[routed["route"] == "auto"]
        wrong = int((auto["prediction"] != auto["id"].map(truth)).sum())
        return routed.attrs | {"routed": len(routed), "wrong": wrong}

    file, test = None, saved(known[SKIPPING_POOL:][:TESTS], folder / "test.parquet")
    if kind in ("init", "add"):
        project = start(rows[:POOL], picked if kind == "init" else picked[:0], rows)
        project.add(saved(picked, folder / "picked.parquet"))
    elif kind in ("skips", "ordinary"):
        size, classes = (SKIPPING_POOL, known) if kind == "skips" else (POOL, rows)
        project = start(rows[:size], rows[:0], classes, test_size=TESTS)
        for k, control in [(FIRST_BATCH, 1), (SECOND_BATCH, 0.2)]:
            project.acquire(k, to=folder / "batch.csv", control=control)
            answer(folder / "batch.csv")
            if control == 1:
                train(workspace_in(folder))
    else:
        project = start(known[:KNOWN], known[:KNOWN_LABELS], known, test=test)
        if kind == "test file":
            later = rows[rows["label"] == UNSEEN][:KNOWN].drop(columns="label")
            project.add(saved(later, folder / "later.parquet"))
        else:
            file = saved(mixed(rows, FILE, 0.4).drop(columns="label"), folder / "new.parquet")
    train(workspace_in(folder))
    outcomes = {"at once": outcome()}
    if outcomes["at once"]["audit_items"]:
        project.route(file, target_accuracy=KINDS[kind][0], audit=True, to=folder / "audit.csv")
        answer(folder / "audit.csv")
        outcomes["audited"] = outcome()
    return outcomes


def project_result(options, kind):
    return once(options.work / "promises" / f"{kind}.json", real_project, options, kind)


def projects(options):
    rows = {
        (kind, when): routed for kind in MAIN_KINDS for when, routed in project_result(options, kind).items()
    }
    columns = ["routed", "certified", "test_items", "auto", "wrong", "most_errors", "audit_items"]
    show("One real project of each kind", pd.DataFrame(rows).T[columns])


def scored(options, kind):
    """Return the items that no project has seen, with the answers of this kind's model."""
    rows, folder = news(options)[FOR_PROJECTS:], options.work / "promises" / kind

    def predict():
        project_result(options, kind)
        return Project(folder).predict(saved(rows, folder / "unseen.parquet")).to_dict("list")

    answers = once(options.work / "promises" / f"{kind}-answers.json", predict)
    columns = {"predicted": answers["prediction"], "score": answers["uncertainty"], "label": rows["label"]}
    return pd.DataFrame(columns).assign(
        words=rows["text"].astype(object),
        right=lambda items: items["predicted"] == items["label"],
        picked=found_by_keywords(rows),
    )


@cache
def keys(size):
    return pd.Series([f"k{number}" for number in range(size)])


def placed(size, given=None):
    """Return lanes and orders for so many keys. Each campaign deals its items to those keys at random."""
    new = pd.DataFrame(dict.fromkeys(["key", "own_group", "tie"], keys(size))).assign(
        value=given, own_test=False
    )
    goal = goal_of(task_class("classification")(Settings(), {}))
    return place(new, read_frame([], POOL_SCHEMA), State(uid="", task=""), goal)


placed_unlabeled = cache(placed)


def drawn_pool(kind, rows, seed):
    """Return a pool's items as they are after a campaign with a test lane."""
    pool = rows[: SKIPPING_POOL if kind == "skips" else POOL]
    given = pool["picked"] & (kind in ("init", "add"))
    lanes = placed(len(pool), pool["label"].where(given)) if kind == "init" else placed_unlabeled(len(pool))
    pool = pool.assign(**lanes)
    lane = pool["lane"] == "test"
    # With labels picked by hand, every other campaign routes before it has sent any test item.
    wanted = TESTS - (given & lane).sum() if not given.any() else sized(200) * (seed % 2)
    tests = pool.index.isin(pool[lane & ~given].nsmallest(wanted, "order").index)
    hard = pool.index.isin(pool[~lane].nlargest(0 if given.any() else FIRST_BATCH, "score").index)
    skipped = (tests | hard) & (pool["label"] == UNSEEN) & (kind == "skips")
    state = np.select([skipped, given | tests | hard], ["skipped", "labeled"], "unlabeled")
    picked_by = np.select([tests, hard], ["test", "hard"], "given")
    return pool.assign(
        state=state, picked_by=picked_by, drawn=tests, round=1, value=pool["label"].where(state == "labeled")
    )


def drawn_with_test_file(kind, rows):
    """Return a test file and the items to route. If those are a pool's, its labeled items come too."""
    known = rows if kind == "ordinary file" else rows[rows["label"] != UNSEEN]
    test = known[:TESTS].assign(lane="test", state="labeled")
    if kind == "test file":
        later = rows[rows["label"] == UNSEEN][:KNOWN]
        pool = known[TESTS:][:KNOWN]
        others = [pool[:KNOWN_LABELS].assign(state="labeled"), pool[KNOWN_LABELS:], later]
    elif kind == "ordinary file":
        others = [rows[TESTS:][:FILE]]
    else:
        others = [mixed(rows, FILE, int(kind.split()[1].rstrip("%")) / 100)]
    items = pd.concat([test, *others]).fillna({"state": "unlabeled", "lane": "train"})
    value = items["label"].where(items["state"] == "labeled")
    return items.assign(value=value, picked_by="given", drawn=False, round=0, order=0.0, segment=1)


def judged(routed, calibration, target, pool):
    """Return how many items are automatic, whether there is a promise, and whether it is broken.

    With no `target` accuracy, `HUMAN_SHARE` of the items go to people.
    """
    if target:
        decision = Certifier(calibration, CONFIDENCE, pool).for_target(routed, target, len(calibration))
    else:
        decision = Certifier(calibration, CONFIDENCE, pool).for_share(routed, HUMAN_SHARE)
    right = routed["right"][decision.auto]
    if not decision.promises or right.empty:
        return [len(right), False, False]
    if pool:
        return [len(right), True, bool((~right).sum() > decision.most_errors)]
    least = target or calibration.lowest_accuracy(decision.threshold, CONFIDENCE)
    return [len(right), True, bool(right.mean() < least)]


# These patches only save time. The advice after a failure is not judged, and a text is split into words once.
@patch.object(Calibration, "best_target", lambda *_: None)
@patch.object(Calibration, "items_needed", lambda *_: None)
@patch.object(likeness, "_words", cache(likeness._words))
def draw(kind, rows, seed):
    """Simulate one campaign. It is audited once, unless its own test lane certifies the target at once."""
    rows, target = rows.sample(frac=1, random_state=seed, ignore_index=True), KINDS[kind][0]
    rows = rows.assign(key=keys(len(rows)), group=keys(len(rows)))
    on_word, of_file = "file" in kind, "file" in kind and kind != "test file"
    items = drawn_with_test_file(kind, rows) if on_word else drawn_pool(kind, rows, seed)
    routed = items[items["state"] == "unlabeled"]
    holdout = Holdout(items[items["lane"] == "test"])
    test = holdout.lane[holdout.lane["state"] == "labeled"]

    def outcome(evidence, target):
        sample = evidence.sample
        calibration = evidence.calibration(
            sample["score"].to_numpy(), sample["right"][sample["value"].notna()]
        )
        pool = None if of_file else evidence.population
        left = routed if of_file else routed.drop(evidence.asked.index, errors="ignore")
        return judged(left, calibration, target, pool)

    everything = None if of_file else Population(len(items), len(items) - len(test), len(items))
    trusting = judged(
        routed, Calibration.of(test["score"].to_numpy(), test["right"].to_numpy()), target, everything
    )
    if on_word:
        evidence = Evidence.of_test_set(items, holdout.trusted_sample, seed, own=True)
        refused = bool(differences(test, to_compare(items.drop(test.index), seed), seed, classes=True))
    else:
        evidence = Evidence.of_lane(items, holdout.plain_sample, seed)
        refused = evidence.asked.empty
    on_trust = [0, False, False] if refused else outcome(evidence, target)
    at_once = last = [0, False, False] if on_word else on_trust
    if not at_once[1]:
        asked = routed.sample(audit_size(len(routed), target), random_state=seed)
        skipped = (asked["label"] == UNSEEN) & (KINDS[kind][1] == "skips")
        asked = asked.assign(
            value=asked["label"].mask(skipped), state=np.where(skipped, "skipped", "labeled")
        )
        evidence = Evidence.of_audit(items, Sample(asked, erased=0), len(routed), routed.index)
        last = outcome(evidence, target)
    results = {
        "unchecked": trusting,
        "--trust": on_trust,
        "at once": at_once,
        "in the end": last,
        "share": outcome(evidence, None),
    }
    return {"refused": refused} | {
        f"{name}: {what}": value
        for name, values in results.items()
        for what, value in zip(("auto", "promised", "broken"), values, strict=True)
    }


def draws(options):
    unseen, table = cache(lambda kind: scored(options, kind)), {}
    for number, (kind, (_, model)) in enumerate(KINDS.items()):
        runs = pd.DataFrame(
            once(
                options.work / "promises" / "draws" / f"{kind}-{seed}.json",
                lambda kind, model, seed: draw(kind, unseen(model), seed),
                *(kind, model, seed),
            )
            for seed in range(100_000 * number, 100_000 * number + options.runs)
        )
        table[kind] = runs.agg({name: "mean" if name.endswith("auto") else "sum" for name in runs})
        table[kind]["campaigns"] = len(runs)
    show("Campaigns drawn afresh", pd.DataFrame(table))


PARTS = {"projects": projects, "draws": draws}


def main():
    parser = arguments(__doc__, PARTS)
    parser.add_argument("--runs", type=int, default=sized(200, 1), help="campaigns of each kind, for `draws`")
    parser.add_argument("--encoder", default="ngram")
    run_parts(parser, PARTS)


if __name__ == "__main__":
    main()
