"""Measures projects with a target accuracy: what they cost, and whether they keep their promise.

`costs` and `tasks` run whole campaigns through the real loop, in batches of the size that `status` advises.
The sources are published answers of language models, and none is called. `promises` takes a real project up
to its audit, and goes on from there many times, with another seed each time and without training again.
The figures are in docs/results-finishing.md.
"""

import shutil
from dataclasses import asdict

import pandas as pd
from lib.campaigns import NO_PREANNOTATION, Campaign, read_oracle
from lib.data import read, shuffled, training_rows
from lib.options import arguments, run_parts, sized
from lib.projects import fresh, saved, workspace_in
from lib.results import once, show

from alloop import Project
from alloop.annotation.simulated import SimulatedChannel
from alloop.hashing import uniform
from alloop.loop.goals import goal_of
from alloop.loop.rounds.acquire import acquire
from alloop.loop.rounds.pull import record
from alloop.loop.simulation.finishing import finish_run

# For each set: its task, its source if it has one, and its targets.
CASES = {
    "costs": {
        "llm_stance": ("classification", "gpt_4o", [0.9, 0.95]),
        "llm_babe": ("classification", "gpt_4", [0.9, 0.95]),
        "trec6": ("classification", None, [0.95, 0.98]),
        "banking77": ("classification", None, [0.95, 0.98]),
    },
    "tasks": {
        "restaurant8k_qa": ("qa", None, [0.95]),
        "bc5cdr": ("ner", None, [0.9]),
        "nlupp_banking": ("multilabel", None, [0.9]),
    },
}
MOST_ITEMS = {"costs": sized(20_000, 60), "tasks": sized(1500, 60)}
POOL, ADDED, HAND_PICKED = sized(1200, 200), sized(600, 100), sized(200, 20)
TARGET, RAISED_BY, SKIPPED = 0.85, 0.01, 0.15
KINDS = ["looks and raises the target", "hand-picked labels", "skips", "adds data"]


def campaign_cost(options, part, name, target, strategy, seed):
    (task, source, _), folder = CASES[part][name], fresh(options, "finishing")
    rows = training_rows(options, name, task)[: MOST_ITEMS[part]]
    changes = {"task": task, "seed": seed, "target_accuracy": target} | NO_PREANNOTATION
    oracle = read_oracle(options, changes, saved(rows, folder / "pool.parquet"))
    chosen = {"acquire.strategy": None if strategy == "default" else strategy}
    annotator = Campaign.of_oracle(oracle, folder / "project", chosen).annotator
    if source:
        columns = {source: "label", f"{source}_confidence": "confidence"}
        said = rows.filter(["text", *columns]).rename(columns=columns)
        Project(folder / "project").add(said, suggestions=source)
    workspace = workspace_in(folder / "project")
    return asdict(finish_run(workspace, annotator, oracle, None))


def measure(part):
    def run(options):
        rows = []
        for seed in range(options.first_seed, options.first_seed + options.seeds):
            for name in [name for name in CASES[part] if name in (options.sets or CASES[part])]:
                for target, strategy in ((t, s) for t in CASES[part][name][2] for s in options.strategies):
                    path = options.work / part / f"{name}-{target}-{strategy}-{seed}.json"
                    found = once(path, campaign_cost, options, part, name, target, strategy, seed)
                    shares = {key: 100 * size / found["items"] for key, size in found["spent"].items()}
                    rows.append(
                        {
                            "set": name,
                            "target": target,
                            "strategy": strategy,
                            "by people": sum(shares.values()),
                        }
                        | shares
                        | {"right": 100 * found["accuracy"], "rounds": found["rounds"]}
                        | {"missed": found["accuracy"] < target}
                    )
        runs = pd.DataFrame(rows).fillna(0).groupby(["set", "target", "strategy"], sort=False)
        table = runs.mean().assign(missed=runs["missed"].sum(), least=runs["by people"].min())
        table = table.assign(most=runs["by people"].max(), seeds=runs.size())
        show(f"The % of the pool, for {part}", table.round(1))

    return run


def up_to_the_audit(options, rows, kind):
    """Run a real project until its next batch would be the audit. Return its folder, and the true labels."""
    known = rows["label"].where(rows.index < 0)
    if kind == "hand-picked labels":  # The user has labelled short texts, and none of the commonest class.
        others = rows[:POOL][rows["label"][:POOL] != rows["label"].mode()[0]]
        known = rows["label"].where(rows.index.isin(others["text"].str.len().nsmallest(HAND_PICKED).index))
    init = {"labels": sorted(set(rows["label"])), "encoder": "ngram", "target_accuracy": TARGET}
    pool = rows[["text"]].assign(label=known)[:POOL]
    campaign = Campaign.of_rows(options, pool, rows["label"][:POOL], NO_PREANNOTATION, **init)
    workspace, task = campaign.workspace, campaign.workspace.task
    while (finish := goal_of(task).finish(workspace.snapshot)).step not in ("audit", None):
        campaign.round(finish.next_batch)
    return workspace.folder.root, pd.Series(rows["label"].map(task.classes.answer).array, task.keys(rows))


def predicting_once(workspace, rows):
    """Return the project's model, which from now on looks up its predictions for these rows."""
    model = workspace.model()
    known = model.predict_all(rows).set_axis(rows["text"])
    model.predict_all = lambda items: known.loc[items["text"]].set_axis(items.index)
    return model


def rest_of_campaign(options, start, model, rows, truth, kind, seed):
    """Go on from the audit. Return the labels, the audits, and whether any look showed too low a bound."""
    folder = fresh(options, "rest") / "project"
    shutil.copytree(start, folder)
    workspace, shown = workspace_in(folder), []
    answers = truth.to_dict()
    if kind == "skips":  # Annotators skip some of the items that the model gets wrong, and no others.
        free = workspace.snapshot.with_content(workspace.snapshot.items)
        wrong = free["key"][model.predict_all(free)["value"] != free["key"].map(truth)]
        answers = truth.drop(wrong[uniform(seed, "skip", wrong) < SKIPPED]).to_dict()
    annotator = SimulatedChannel(workspace.task, answers)

    def look(goal):
        standing = goal.standing(workspace.snapshot)
        wrong = int((standing.automatic["value"] != standing.automatic["key"].map(truth)).sum())
        missed = standing.certified and wrong > standing.allowed(standing.finished)
        shown.append((wrong > standing.most_errors, missed))
        return standing.certified

    def finish(target, parts=1):
        settings = workspace.settings.changed({"seed": seed, "target_accuracy": target})
        goal, workspace.model = goal_of(workspace.task, settings), lambda: model
        while not look(goal):
            if workspace.snapshot.waiting.empty:
                acquire(workspace, settings, POOL, annotator)
                step = -(-len(workspace.snapshot.waiting) // parts)
            record(workspace, annotator.answer(workspace.snapshot, workspace.snapshot.waiting[:step]))

    if kind == "looks and raises the target":
        finish(TARGET, parts=3)
        record(workspace, annotator.answer(workspace.snapshot, workspace.snapshot.waiting))
        finish(TARGET + RAISED_BY * (1 + seed % 3))
    else:
        finish(TARGET)
    if kind == "adds data":
        Project(folder).add(rows[["text"]][POOL:])
        workspace = workspace_in(folder)
        finish(TARGET)
    too_low, missed = map(any, zip(*shown, strict=True))
    answered = 100 * (workspace.snapshot.items["state"] != "unlabeled").mean()
    audits = len(workspace.state.tries)
    return {
        "looks": len(shown),
        "audits": audits,
        "by people": answered,
        "too low": too_low,
        "missed": missed,
    }


def promises(options):
    rows = shuffled(read(options, "ag_news", "train"))[: POOL + ADDED].reset_index(drop=True)
    found = []
    for kind in KINDS:
        start, truth = up_to_the_audit(options, rows, kind)
        model = predicting_once(workspace_in(start), rows)
        for seed in range(1, options.campaigns + 1):
            path = options.work / "promises" / f"{kind}-{seed}.json"
            found.append(
                {"kind": kind} | once(path, rest_of_campaign, options, start, model, rows, truth, kind, seed)
            )
    runs = pd.DataFrame(found).groupby("kind", sort=False)
    table = runs[["looks", "audits", "by people"]].mean().join(runs[["too low", "missed"]].sum())
    show(f"Of {options.campaigns} campaigns", table.round(1))


def main():
    parser = arguments(__doc__, [*CASES, "promises"])
    parser.add_argument("--sets", nargs="+")
    parser.add_argument("--strategies", nargs="+", default=["default", "random"])
    parser.add_argument("--seeds", type=int, default=sized(5))
    parser.add_argument("--first-seed", type=int, default=0, help="defaults were chosen with seeds from 100")
    parser.add_argument("--campaigns", type=int, default=sized(200, 1))
    run_parts(parser, {part: measure(part) for part in CASES} | {"promises": promises})


if __name__ == "__main__":
    main()
