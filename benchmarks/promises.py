"""Whether `route` keeps its promises where the test set is no random draw of what is routed. Resumable.

`projects` runs each kind of campaign once, as a user would. `draws` repeats each many times without training:
it borrows the model of such a project, and draws fresh pools from items that this model has never seen.
"""

import shutil
from functools import cache
from unittest.mock import patch

import numpy as np
import pandas as pd
from common import arguments, new_project, once, parse, read, show

from alloop import Project
from alloop.evaluation.routing import likeness
from alloop.evaluation.routing.decision import Goal, Population, decide
from alloop.evaluation.routing.evidence import Evidence
from alloop.evaluation.routing.guarantee import Calibration
from alloop.evaluation.routing.likeness import differences, to_compare
from alloop.loop.intake.placement import place
from alloop.loop.training.retrain import retrain
from alloop.loop.workspace import Workspace
from alloop.settings import Settings
from alloop.store.folder import Folder
from alloop.store.schema import POOL_SCHEMA, State
from alloop.store.tables import read_frame

KEYWORDS = {
    "Sports": "game|season|coach|league",
    "Business": "oil|stocks|profit",
    "World": "iraq|minister|gaza",
    "Sci/Tech": "microsoft|software|nasa",
}
UNSEEN = "Sci/Tech"
FOR_PROJECTS = 7000  # the other items are for the draws
SHARE = Goal(None, 0.3, 0.95)
# Each kind's target, and the project whose model its draws borrow.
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
MAIN_KINDS = list(KINDS)[:6]  # the others test the check's limits, and have no project of their own


def news(options):
    rows = pd.concat([read(options, "ag_news", split) for split in ("train", "test")])
    return rows.drop_duplicates("text").sample(frac=1, random_state=0, ignore_index=True)


def found_by_keywords(rows):
    """The items that someone would label who searched for examples of each class."""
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
    """Route, and if an audit is offered, answer it and route again."""
    folder, rows = options.work / "promises" / kind, news(options)[:FOR_PROJECTS]
    truth, known = rows.set_index("id")["label"], rows[rows["label"] != UNSEEN]
    picked = rows[:4000].loc[found_by_keywords]
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)

    def saved(part, name):
        part.to_parquet(folder / name)
        return folder / name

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

    def train():
        retrain(Workspace(Folder(folder)), None, [], arms=False)

    def outcome():
        routed = project.route(file, target_accuracy=KINDS[kind][0])
        auto = routed[routed["route"] == "auto"]
        wrong = int((auto["prediction"] != auto["id"].map(truth)).sum())
        return routed.attrs | {"routed": len(routed), "wrong": wrong}

    file, test = None, saved(known[3000:3500], "test.parquet")
    if kind in ("init", "add"):
        project = start(rows[:4000], picked if kind == "init" else picked[:0], rows)
        project.add(saved(picked, "picked.parquet"))
    elif kind in ("skips", "ordinary"):
        size, classes = (3000, known) if kind == "skips" else (4000, rows)
        project = start(rows[:size], rows[:0], classes, test_size=500)
        for k, control in [(750, 1), (500, 0.2)]:
            project.acquire(k, to=folder / "batch.csv", control=control)
            answer(folder / "batch.csv")
            if control == 1:
                train()
    else:
        project = start(known[:1500], known[:1250], known, test=test)
        if kind == "test file":
            project.add(saved(rows[rows["label"] == UNSEEN][:1500].drop(columns="label"), "later.parquet"))
        else:
            file = saved(mixed(rows, 1000, 0.4).drop(columns="label"), "new.parquet")
    train()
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
    """The items that no project has seen, as the model of this kind answers them."""
    rows, folder = news(options)[FOR_PROJECTS:], options.work / "promises" / kind

    def predict():
        project_result(options, kind)
        rows.to_parquet(folder / "unseen.parquet")
        return Project(folder).predict(folder / "unseen.parquet").to_dict("list")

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
    """Lanes and orders for so many keys. Each campaign deals its items to those keys at random."""
    new = pd.DataFrame(dict.fromkeys(["key", "own_group", "tie"], keys(size))).assign(
        value=given, own_test=False
    )
    return place(new, read_frame([], POOL_SCHEMA), State(uid="", task=""), Settings(), [])


placed_unlabeled = cache(placed)


def drawn_pool(kind, rows, seed):
    """A pool's items after a campaign with a test lane."""
    pool = rows[: 3000 if kind == "skips" else 4000]
    given = pool["picked"] & (kind in ("init", "add"))
    lanes = placed(len(pool), pool["label"].where(given)) if kind == "init" else placed_unlabeled(len(pool))
    pool = pool.assign(**lanes)
    lane = pool["lane"] == "test"
    # With labels picked by hand, every other campaign routes before it has sent any test item.
    wanted = 500 - (given & lane).sum() if not given.any() else 200 * (seed % 2)
    tests = pool.index.isin(pool[lane & ~given].nsmallest(wanted, "order").index)
    hard = pool.index.isin(pool[~lane].nlargest(0 if given.any() else 750, "score").index)
    skipped = (tests | hard) & (pool["label"] == UNSEEN) & (kind == "skips")
    state = np.select([skipped, given | tests | hard], ["skipped", "labeled"], "unlabeled")
    picked_by = np.select([tests, hard], ["test", "hard"], "given")
    return pool.assign(
        state=state, picked_by=picked_by, round=1, value=pool["label"].where(state == "labeled")
    )


def drawn_with_test_file(kind, rows):
    """A test file and the items to route, with the pool's labeled items if those are the pool's."""
    known = rows if kind == "ordinary file" else rows[rows["label"] != UNSEEN]
    test = known[:500].assign(lane="test", state="labeled")
    if kind == "test file":
        later = rows[rows["label"] == UNSEEN][:1500]
        others = [known[500:1750].assign(state="labeled"), known[1750:2000], later]
    elif kind == "ordinary file":
        others = [rows[500:1500]]
    else:
        others = [mixed(rows, 1000, int(kind.split()[1].rstrip("%")) / 100)]
    items = pd.concat([test, *others]).fillna({"state": "unlabeled", "lane": "train"})
    value = items["label"].where(items["state"] == "labeled")
    return items.assign(value=value, picked_by="given", round=0, order=0.0, segment=1)


def judged(routed, calibration, goal, pool):
    """How many items are automatic, whether that is promised, and whether the promise is broken."""
    decision = decide(routed, calibration, len(calibration), goal, pool)
    right = routed["right"][decision.auto]
    if not decision.promises or right.empty:
        return [len(right), False, False]
    if pool:
        return [len(right), True, bool((~right).sum() > decision.most_errors)]
    least = goal.target or calibration.lowest_accuracy(decision.threshold, goal.confidence)
    return [len(right), True, bool(right.mean() < least)]


# To save time: advice after a failure is not judged, and a text is split into words once.
@patch.object(Calibration, "best_target", lambda *_: None)
@patch.object(Calibration, "items_needed", lambda *_: None)
@patch.object(likeness, "_words", cache(likeness._words))
def draw(kind, rows, seed):
    """One campaign. It is audited once, unless its own test lane certifies the target at once."""
    rows, goal = rows.sample(frac=1, random_state=seed, ignore_index=True), Goal(KINDS[kind][0], None, 0.95)
    rows = rows.assign(key=keys(len(rows)), group=keys(len(rows)))
    on_word, of_file = "file" in kind, "file" in kind and kind != "test file"
    items = drawn_with_test_file(kind, rows) if on_word else drawn_pool(kind, rows, seed)
    routed = items[items["state"] == "unlabeled"]
    test = items[(items["lane"] == "test") & (items["state"] == "labeled")]

    def outcome(evidence, goal):
        sample = evidence.sample
        calibration = evidence.calibration(
            sample["score"].to_numpy(), sample["right"][sample["value"].notna()]
        )
        pool = None if of_file else evidence.population
        return judged(
            routed if of_file else routed.drop(evidence.asked.index, errors="ignore"), calibration, goal, pool
        )

    everything = None if of_file else Population(len(items), len(items) - len(test), len(items))
    trusting = judged(
        routed, Calibration.of(test["score"].to_numpy(), test["right"].to_numpy()), goal, everything
    )
    if on_word:
        evidence = Evidence.of_test_set(items, test, 0, seed, own=True)
        refused = bool(differences(test, to_compare(items.drop(test.index), seed), seed, classes=True))
    else:
        evidence = Evidence.of_lane(items, 0, seed)
        refused = evidence.asked.empty
    on_trust = [0, False, False] if refused else outcome(evidence, goal)
    at_once = last = [0, False, False] if on_word else on_trust
    if not at_once[1]:
        asked = routed.sample(goal.audit_size(len(routed)), random_state=seed)
        skipped = (asked["label"] == UNSEEN) & (KINDS[kind][1] == "skips")
        asked = asked.assign(
            value=asked["label"].mask(skipped), state=np.where(skipped, "skipped", "labeled")
        )
        evidence = Evidence.of_audit(items, asked, len(asked), len(routed), routed.index)
        last = outcome(evidence, goal)
    results = {
        "unchecked": trusting,
        "--trust": on_trust,
        "at once": at_once,
        "in the end": last,
        "share": outcome(evidence, SHARE),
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


def main():
    parts = {part.__name__: part for part in (projects, draws)}
    parser = arguments(__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--runs", type=int, default=200, help="campaigns of each kind, for `draws`")
    parser.add_argument("--encoder", default="ngram")
    options = parse(parser)
    for part in options.parts:
        parts[part](options)


if __name__ == "__main__":
    main()
