"""Measures how often the intervals of `alloop shares` hold the true shares, and how narrow they are.

`draws` runs one real campaign of picks on each set, and then gives its model's probabilities and many fresh
random draws to alloop's estimator and to ppi_py. `campaigns` runs whole projects and calls `Project.shares`.
With `--split validation`, the sets are cut, and the draws are made, in another way. The figures are in
docs/results-shares.md.
"""

import numpy as np
import pandas as pd
from lib.campaigns import NO_PREANNOTATION, Campaign
from lib.data import read, shuffled
from lib.options import arguments, run_parts, sized
from lib.peers import installed
from lib.projects import workspace_in
from lib.results import once, show

from alloop import Project
from alloop.evaluation.shares.estimate import UNKNOWN, Study, Z, estimate_shares
from alloop.evaluation.shares.weights import stand_in_weights
from alloop.loop.training.calibrate import calibrate
from alloop.wording import tidied

SOURCES = {"llm_stance": "gpt_4o", "llm_babe": "gpt_4", "trec6": None, "banking77": None}
GROUPS = {"llm_babe": ["outlet", "topic"]}
DRAWN, PICKS, FOLDS = sized(300, 20), sized([100, 200, 300], [15]), sized(5, 2)
BATCHES = sized([300, 450], [30])
LARGE = 0.1  # The widths are compared for the classes that have at least this share.
GOAL = 0.9


def rows_of(options, name):
    rows = shuffled(read(options, name, "train"), 7 if options.split == "validation" else 0)
    rows = rows[~rows["text"].map(tidied).duplicated()]  # Each row is then one item of the project.
    return rows[: sized(len(rows), 80)].reset_index(drop=True)


def started(options, name, rows, changes, **init):
    """Start a project on these rows without their labels, and add the set's source if it has one."""
    labels, changes = sorted({*rows["label"]}), NO_PREANNOTATION | changes
    campaign = Campaign.of_rows(options, rows[["id", "text"]], rows["label"], changes, labels=labels, **init)
    if source := SOURCES[name]:
        said = rows.filter(["id", f"{source}_confidence"]).rename(
            columns={f"{source}_confidence": "confidence"}
        )
        folder = campaign.workspace.folder.root
        Project(folder).add(said.assign(label=rows[source]).dropna(subset="label"), suggestions=source)
        campaign.workspace = workspace_in(folder)
    return campaign


def picked_and_predicted(options, name):
    """Run a campaign of picks alone. Return the picks, and held-out probabilities for every item."""
    rows = rows_of(options, name)
    campaign = started(options, name, rows, {"acquire.control": 0.0}, test_size=0)
    for k in PICKS:
        campaign.round(k)
    snapshot, classes, trials = (
        campaign.workspace.snapshot,
        campaign.workspace.task.classes.names,
        campaign.workspace.trials(),
    )
    alone, together = calibrate(trials, model := campaign.workspace.model())
    items, probs = snapshot.with_content(snapshot.items), np.zeros((len(rows), len(classes)))
    for own, held in [(model, items), *trials.cross_validate(snapshot.training_items, FOLDS, "Predicting")]:
        own.confidence_map, own.alone.confidence_map = together, alone
        probs[held.index] = own.calibrated_probabilities(held, list(classes))
    return {
        "classes": [*classes.values()],
        "picked": items["value"].notna().tolist(),
        "probs": probs.tolist(),
    }


def by_alloop(labels, probs, drawn, picked, groups):
    rest, doubt, weights = ~drawn & ~picked, (probs * (1 - probs)).sum(1), np.zeros(len(labels))
    chances = np.full(drawn.sum(), drawn.mean())
    weights[drawn] = stand_in_weights(doubt[drawn], chances, np.zeros(drawn.sum(), int), doubt, rest)
    known = np.where(rest[:, None], UNKNOWN, labels).astype(np.int8)
    units, taken = np.arange(len(labels)), picked[~drawn].mean()
    study = Study(known, probs.astype(np.float32), rest * 1.0, weights, units, True, picked=taken)
    return [estimate_shares(study, group, np.ones(len(group)))[:3] for group in groups]


def by_ppi(labels, probs, drawn, groups):
    """Call ppi_py for each class, with power tuning. A group with under two drawn items gets 0 to 1."""
    from ppi_py import ppi_mean_ci

    def interval(group, column):
        own, rest = group[drawn[group]], group[~drawn[group]]
        if min(len(own), len(rest)) < 2:
            return 0.5, 0, 1
        low, high = np.ravel(ppi_mean_ci(labels[own, column], probs[own, column], probs[rest, column], 0.05))
        return np.clip([(low + high) / 2, low, high], 0, 1)

    return [np.transpose([interval(group, column) for column in range(labels.shape[1])]) for group in groups]


def judged(found, truth, drawn):
    """Sum up intervals of the shape (runs, groups, 3, classes), whose true shares are (groups, classes)."""
    share, low, high = np.moveaxis(np.array(found), 2, 0)
    covered, width = ((low <= truth + 1e-9) & (truth - 1e-9 <= high)).mean(0), (high - low).mean(0)
    figures = {"covers": covered.mean(), "least": covered.min(), "under 93%": (covered < 0.93).sum()}
    figures |= {"of": covered.size, "width": width.mean(), "error": np.abs(share - truth).mean()}
    if len(truth) > 1 or not (is_large := truth >= LARGE).any():
        return figures
    # This is the size of the plain random sample whose normal interval is as wide, over the drawn labels.
    worth = ((2 * Z) ** 2 * truth * (1 - truth))[is_large] / width[is_large].clip(1e-9) ** 2 / drawn
    return figures | {"worth": " ".join(f"{each:.1f}" for each in sorted(worth))}


def draws(options):
    table, counted, has_peer = {}, {}, installed("ppi_py")
    for name in options.sets:
        rows = rows_of(options, name)
        made = once(options.work / "shares" / f"{name}.json", picked_and_predicted, options, name)
        labels = (rows[["label"]].to_numpy(object) == np.array(made["classes"], object)).astype(float)
        probs, picked, random = (
            np.array(made["probs"]),
            np.array(made["picked"]),
            np.random.default_rng(options.split == "validation"),
        )
        samples = [random.permutation(len(rows)) < DRAWN for _ in range(options.runs)]
        for column in ["all", *rows.filter(GROUPS.get(name, [])).columns]:
            groups = [*rows.assign(all=0).groupby(column, dropna=False).indices.values()]
            truth = np.array([labels[group].mean(0) for group in groups])
            methods = {"alloop": [by_alloop(labels, probs, drawn, picked, groups) for drawn in samples]}
            if column == "all":
                methods["without picks"] = [by_alloop(labels, probs, each, each, groups) for each in samples]
            if has_peer:
                methods["ppi_py"] = [by_ppi(labels, probs, drawn, groups) for drawn in samples]
            table |= {
                (name, column, method): judged(found, truth, DRAWN) for method, found in methods.items()
            }
        predicted, truth = (
            np.where(picked[:, None], labels, probs == probs.max(1, keepdims=True)),
            labels.mean(0),
        )
        counted[name] = {
            "predictions": np.abs(predicted.mean(0) - truth).max(),
            "exported labels": np.mean(
                [np.abs(labels[picked | each].mean(0) - truth).max() for each in samples]
            ),
            "alloop": np.mean(
                [
                    np.abs(by_alloop(labels, probs, each, picked, [np.arange(len(rows))])[0][0] - truth).max()
                    for each in samples
                ]
            ),
        }
    show("Intervals over fresh draws", pd.DataFrame(table).T.infer_objects())
    show("The error of the worst class", pd.DataFrame(counted).T)


def whole_campaign(options, name, kind, seed):
    """Return the shares at the end of one campaign, with the numbers of labels and of drawn items."""
    rows, seed = rows_of(options, name), seed + 100 * (options.split == "validation")
    campaign = started(options, name, rows, {"target_accuracy": GOAL} if kind == "goal" else {}, seed=seed)
    project, truth = Project(campaign.workspace.folder.root), rows["label"].value_counts(normalize=True)
    if kind == "goal":
        while not (finish := project.status().finish).certified:
            campaign.round(max(1, finish.next_batch))
    else:
        for k in BATCHES:
            campaign.round(k, curve=k == BATCHES[-1])
    table = project.shares()
    table = table.assign(
        true=table["class"].map(truth), labels=table.attrs["labeled"], drawn=table.attrs["drawn"]
    )
    return table.to_dict("list")


def campaigns(options):
    table = {}
    for name in options.sets:
        for kind in options.kinds:
            paths = {
                seed: options.work / "shares" / f"{name}-{kind}-{seed}.json"
                for seed in range(options.campaigns)
            }
            runs = pd.concat(
                pd.DataFrame(once(path, whole_campaign, options, name, kind, seed))
                for seed, path in paths.items()
            )
            table[name, kind] = {
                "labels": runs["labels"].mean(),
                "drawn": runs["drawn"].mean(),
                "intervals": len(runs),
                "missed": (~runs["true"].between(runs["low"] - 1e-9, runs["high"] + 1e-9)).sum(),
                "width": (runs["high"] - runs["low"]).mean(),
                "error": (runs["share"] - runs["true"]).abs().mean(),
            }
    show("Whole campaigns", pd.DataFrame(table).T)


PARTS = {"draws": draws, "campaigns": campaigns}


def main():
    parser = arguments(__doc__, PARTS)
    parser.add_argument("--sets", nargs="+", choices=list(SOURCES), default=list(SOURCES))
    parser.add_argument("--runs", type=int, default=sized(200, 3), help="fresh draws of each set")
    parser.add_argument("--campaigns", type=int, default=sized(3, 1), help="whole campaigns of each kind")
    parser.add_argument("--kinds", nargs="+", choices=["plain", "goal"], default=["plain", "goal"])
    parser.add_argument("--split", choices=["test", "validation"], default="test")
    run_parts(parser, PARTS)


if __name__ == "__main__":
    main()
