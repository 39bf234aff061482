"""Checks whether `route` keeps its promises where the test set misleads, and for users who try many times.

`projects` runs each kind of campaign once, as a user would. `draws` repeats each kind many times without
training: it borrows the model of such a project, and draws fresh pools from items that this model has never
seen. `tries` does the same for users who go on routing until they like the result. All items are from AG
News. The figures are in docs/results-routing.md.
"""

from contextlib import nullcontext
from functools import cache
from itertools import product
from unittest.mock import patch

import numpy as np
import pandas as pd
from lib.campaigns import Campaign, train
from lib.data import read
from lib.options import arguments, run_parts, sized
from lib.projects import fresh, new_project, saved, workspace_in
from lib.results import once, show
from lib.routings import Router

from alloop import Project
from alloop.evaluation.routing import likeness
from alloop.evaluation.routing.decision import Population
from alloop.evaluation.routing.evidence import Basis, Evidence
from alloop.evaluation.routing.likeness import differences, to_compare
from alloop.loop.goals import goal_of
from alloop.loop.intake.placement import place
from alloop.loop.routing import tries
from alloop.loop.routing.recall import Recall
from alloop.loop.routing.targets import Accuracy, HumanShare
from alloop.settings import Settings
from alloop.store.draws import Sample
from alloop.store.holdout import Holdout
from alloop.store.schema import POOL_SCHEMA, State, Try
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
ROUNDS, SCORES, POSITIVE = sized(8, 2), sized(("entropy", "dropout-entropy"), ("entropy",)), "Business"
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


def uniform_sample(basis, asked, frame, size):
    """Return the evidence of these labelled items, drawn from `frame` items of a data set of this `size`."""
    population = Population(size, frame - len(asked), size)
    return Evidence(basis, asked, np.ones(len(asked), bool), 0, asked.index[:0], population)


# This patch only saves time, by splitting each text into words once.
@patch.object(likeness, "_words", cache(likeness._words))
def draw(kind, rows, seed):
    """Simulate one campaign. It is audited once, if `route` advises that."""
    rows = rows.sample(frac=1, random_state=seed, ignore_index=True)
    rows = rows.assign(key=keys(len(rows)), group=keys(len(rows)))
    on_word, of_file = "file" in kind, "file" in kind and kind != "test file"
    items = drawn_with_test_file(kind, rows) if on_word else drawn_pool(kind, rows, seed)
    routed = items[items["state"] == "unlabeled"]
    holdout = Holdout(items[items["lane"] == "test"])
    test = holdout.lane[holdout.lane["state"] == "labeled"]

    def outcome(router, evidence, target):
        """Return how many items are automatic, whether there is a promise, and whether it is broken."""
        left = routed if of_file else routed.drop(evidence.asked.index, errors="ignore")
        decision = router.route(target, evidence, left)
        return [int(decision.auto.sum()), bool(decision.promises and decision.auto.any()), router.is_broken]

    target, router = Accuracy(KINDS[kind][0], CONFIDENCE), Router(of_file)
    trusting = outcome(Router(of_file), uniform_sample(Basis.WORD, test, len(items), len(items)), target)
    if on_word:
        evidence = Evidence.of_test_set(items, holdout.trusted_sample, seed, own=True)
        refused = bool(differences(test, to_compare(items.drop(test.index), seed), seed, classes=True))
    else:
        evidence = Evidence.of_lane(items, holdout.plain_sample, seed)
        refused = evidence.asked.empty
    on_trust = (
        [0, False, False] if refused else outcome(Router(of_file) if on_word else router, evidence, target)
    )
    at_once = last = [0, False, False] if on_word else on_trust
    if router.is_audit_advised(target):
        asked = routed.sample(router.audit_size(target, routed), random_state=seed)
        skipped = (asked["label"] == UNSEEN) & (KINDS[kind][1] == "skips")
        asked = asked.assign(
            value=asked["label"].mask(skipped), state=np.where(skipped, "skipped", "labeled")
        )
        evidence = Evidence.of_audit(items, Sample(asked, erased=0), len(routed), routed.index)
        last = outcome(router, evidence, target)
    results = {
        "unchecked": trusting,
        "--trust": on_trust,
        "at once": at_once,
        "in the end": last,
        "share": outcome(Router(of_file), evidence, HumanShare(HUMAN_SHARE, CONFIDENCE)),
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


def models_of_a_campaign(options):
    """Return, for each round's model, its predictions and scores for the items that it has never seen."""
    rows, unseen = news(options)[:POOL], news(options)[FOR_PROJECTS:]

    def measure():
        init = {"labels": sorted(set(rows["label"])), "test_size": 0, "encoder": options.encoder}
        campaign, models = Campaign.of_rows(options, rows[["text"]], rows["label"], **init), []
        project = Project(campaign.workspace.folder.root)
        for k in [FIRST_BATCH] + [sized(100)] * (ROUNDS - 1):
            campaign.round(k)
            answers = project.predict(unseen[["text"]], probabilities=True)
            models.append(answers[["prediction", "uncertainty", f"p_{POSITIVE}"]].to_dict("list"))
        for name in SCORES:
            models[-1][name] = project.route(unseen[["text"]], human_share=0, score=name)["score"].tolist()
        return models

    labels = unseen["label"].to_numpy(object)
    return [
        pd.DataFrame(model)
        .rename(columns={"prediction": "predicted", "uncertainty": "score"})
        .assign(
            value=labels,
            right=np.array(model["prediction"]) == labels,
            state="labeled",
            key=keys(len(labels)),
        )
        for model in once(options.work / "promises" / "models.json", measure)
    ]


class User:
    """Routes a pool or a file that is drawn afresh. Each method after `route` is one way to go about it.

    No label but the drawn ones is known, which is the case in which the bound for a pool is least loose.
    """

    def __init__(self, models, of_file):
        self.router = Router(of_file, POSITIVE)
        self.models = models
        self.target = Accuracy(0.9 if of_file else 0.95, CONFIDENCE)
        self.basis = Basis.AUDIT if of_file else Basis.DRAW

    def route(self, target, size=TESTS, items=None, basis=None, first=0):
        """Route on the evidence of `size` items, which follow the `first` that are labelled."""
        items = self.models[-1] if items is None else items
        evidence = uniform_sample(basis or self.basis, items[first:][:size], len(items) - first, len(items))
        self.router.route(target, evidence, items if self.router.of_file else items[first + size :])

    def routes_once(self):
        self.route(self.target)

    def routes_after_every_round(self):
        for number in range(ROUNDS):
            self.route(self.target, TESTS * (number + 1) // ROUNDS, self.models[number])

    def picks_the_best_scoring_model(self):
        self.route(self.target, items=max(self.models, key=lambda items: items["right"][:TESTS].sum()))

    def tries_scores_and_targets(self):
        for name in ("score", *SCORES):
            items = self.models[-1].assign(score=self.models[-1][name])
            for lower in (0, 0.01, 0.02):
                self.route(Accuracy(self.target.value - lower, CONFIDENCE), items=items)

    def tries_human_shares(self):
        for share in (0.1, 0.3, 0.5, 0.7):
            self.route(HumanShare(share, CONFIDENCE))

    def follows_certifiable(self):
        self.route(target := Accuracy(0.99, CONFIDENCE), TESTS // 2)
        if not self.router.last.met and (best := self.router.certifiable(target)):
            self.route(Accuracy(best, CONFIDENCE), TESTS // 2)

    def audits_again_and_again(self, target=None, items=None):
        for audits in range(1, 6):
            self.route(target or self.target, audits * TESTS // 2, items, Basis.AUDIT)

    def audits_again_for_recall(self):
        items = self.models[-1]
        items = items.assign(score=items[f"p_{POSITIVE}"] + (items["predicted"] == POSITIVE))
        self.audits_again_and_again(Recall(0.9, CONFIDENCE), items)

    def audits_after_the_test_lane(self):
        self.route(self.target, TESTS // 5)
        size = self.router.audit_size(self.target, self.models[-1][TESTS // 5 :])
        self.route(self.target, size, basis=Basis.AUDIT, first=TESTS // 5)


HABITS = [
    User.routes_once,
    User.routes_after_every_round,
    User.picks_the_best_scoring_model,
    User.tries_scores_and_targets,
    User.tries_human_shares,
    User.follows_certifiable,
    User.audits_again_and_again,
    User.audits_again_for_recall,
    User.audits_after_the_test_lane,
]


def whole_risk(state, of, name, first_share, audited=True):
    """Stand in for `next_try`, and let every try run the whole risk."""
    return Try(of=of, name=name, share=1)


def greedy_users(models, seed):
    """Let each kind of user route the same items, with the risk shared among the tries and without that."""
    order, rows = np.random.default_rng(seed).permutation(len(models[0]))[:POOL], []
    drawn = [model.iloc[order].reset_index(drop=True) for model in models]
    for risk, habit, of in product(("whole", "shared"), HABITS, ("pool", "file")):
        if (habit, of) != (User.audits_after_the_test_lane, "file"):
            user = User(drawn, of == "file")
            with patch.object(tries, "next_try", whole_risk) if risk == "whole" else nullcontext():
                habit(user)
            found = {"broken": int(user.router.is_broken), "auto": int(user.router.last.auto.sum())}
            rows.append({"risk": risk, "habit": habit.__name__, "of": of, **found})
    return rows


def many_tries(options):
    models, folder = models_of_a_campaign(options), options.work / "promises" / "tries"
    runs = pd.DataFrame(
        row
        for seed in range(options.runs)
        for row in once(folder / f"{seed}.json", greedy_users, models, seed)
    )
    table = runs.pivot_table(None, "habit", ["of", "risk"], {"broken": "sum", "auto": "mean"}, sort=False)
    show(f"Users who try again, in {options.runs} campaigns each", table)


PARTS = {"projects": projects, "draws": draws, "tries": many_tries}


def main():
    parser = arguments(__doc__, PARTS)
    parser.add_argument("--runs", type=int, default=sized(200, 1), help="campaigns of each kind")
    parser.add_argument("--encoder", default="ngram")
    run_parts(parser, PARTS)


if __name__ == "__main__":
    main()
