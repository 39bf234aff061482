"""Checks the weak classes that the report names, and the gain that `compare` shows, on held-out items.

Each seed splits a training file anew into a pool and held-out items, and runs the real loop on the pool for
some rounds. No test file is read. The figures are in docs/new-items.md.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from lib.campaigns import NO_PREANNOTATION, Campaign, read_oracle
from lib.data import read, shuffled, with_one_label
from lib.options import arguments, parse, sized
from lib.projects import fresh, saved
from lib.results import once, show

from alloop.evaluation.by_class import class_results
from alloop.loop.delivery.class_table import class_table
from alloop.loop.training.compare import compare

FIRST_SEED = 100  # The constants of the table of classes were chosen on lower seeds.
ENCODERS = sized(["ngram", "auto"], ["ngram"])
FEWEST_HELD_OUT = 15  # The error of a class's F1 counts only if the class has this many held-out items.


@dataclass(frozen=True)
class Case:
    data: str
    pool: int
    held_out: int
    batch: int
    rounds: tuple[int, ...]  # The seeds take these numbers of rounds in turn.
    task: str = "classification"
    positive: str | None = None
    compares: bool = True


CASES = {
    "banking77": Case("banking77", 5000, 5000, 300, (2, 3, 4, 5)),
    "trec6": Case("trec6", 2700, 2700, 250, (2, 3, 4)),
    "trec6-positive": Case("trec6", 2700, 2700, 200, (3, 4), positive="location"),
    "goemotions-single": Case("goemotions", 4000, 5000, 300, (2, 3, 4), compares=False),
    "nlupp_banking": Case("nlupp_banking", 850, 700, 200, (2,), "multilabel"),
    "wnut17": Case("wnut17", 1700, 1600, 400, (2,), "ner", compares=False),
}
TINY_CASES = {
    "trec6": Case("trec6", 200, 100, 110, (1,)),
    "goemotions-single": Case("goemotions", 50, 30, 15, (2,), compares=False),
    "wnut17": Case("wnut17", 60, 40, 30, (1,), "ner", compares=False),
}
CASES = sized(CASES, TINY_CASES)


def labelled(options, case, encoder, seed):
    """Return a project whose model has yet to see the last batch, and the held-out items."""
    rows, folder = read(options, case.data, "train"), fresh(options, "new-items-project")
    rows = shuffled(with_one_label(rows) if case.task == "classification" else rows)
    rows = rows.head(case.pool + case.held_out).sample(frac=1, random_state=seed)
    pool, held = rows[: case.pool], rows[case.pool :]
    files = saved(pool, folder / "pool.parquet"), saved(held, folder / "held.parquet")
    oracle = read_oracle(options, {"task": case.task, "model.encoder": encoder}, *files)
    changes = {"seed": seed, "positive": case.positive} | NO_PREANNOTATION
    campaign = Campaign.of_oracle(replace(oracle, test=None), folder / "project", changes)
    campaign.label(case.batch, case.rounds[seed % len(case.rounds)])
    return campaign.workspace, oracle.test


def run(options, case, encoder, seed):
    workspace, held_out = labelled(options, case, encoder, seed)
    trials, task, training = workspace.trials(), workspace.task, workspace.snapshot.training_items
    model = trials.fit(training)
    said = model.predict_all(held_out)["value"].tolist()
    truth = {each.name: each for each in class_results(task.classes, held_out.assign(predicted=said))}
    classes = [
        {
            "named": each.is_weak or each.is_unpredicted,
            "weak": each.is_weak,
            "f1": each.f1 if each.is_known else None,
            "true_f1": truth[each.name].f1,
            "held_out": truth[each.name].checked,
            "never": truth[each.name].precision is None,
        }
        for each in class_table(trials, model)[0]
    ]
    result = {"labels": len(training), "classes": classes}
    if case.compares:
        compared = compare(workspace, ["auto" if encoder == "ngram" else "ngram"])
        candidate = compared.candidates[1]
        other = workspace.trials(candidate.settings)
        theirs = other.fit(training).predict_all(held_out)["value"].tolist()
        gain = task.metric.counts(theirs, held_out).value() - task.metric.counts(said, held_out).value()
        shown = vars(candidate.gain) if candidate.gain else dict.fromkeys(["value", "low", "high"])
        result["compared"] = shown | {"true": gain, "switches": bool(compared.best)}
    return result


def of_classes(runs):
    tables = []
    for number, each in enumerate(runs):
        table = pd.DataFrame(each["classes"]).query("held_out > 0").astype({"f1": float, "true_f1": float})
        places = table["true_f1"].rank(method="min")
        tables.append(table.assign(run=number, worst=places <= max(1, len(each["classes"]) // 4)))
    table = pd.concat(tables)
    named, never = table[table["named"]], table[table["never"]]
    errors = 100 * (table["f1"] - table["true_f1"])[table["held_out"] >= FEWEST_HELD_OUT]
    return {
        "runs": len(runs),
        "that name any": named["run"].nunique(),
        "named": len(named),
        "in the worst quarter": named["worst"].sum(),
        "never predicted": len(never),
        "of those named": never["named"].sum(),
        "bias of F1": errors.mean(),
        "its typical error": np.sqrt((errors**2).mean()),
    }


def of_compare(runs):
    table = pd.DataFrame([each["compared"] for each in runs]).astype(float)
    shown = table.dropna()
    return {
        "runs": len(table),
        "that show a gain": len(shown),
        "true gain": 100 * shown["true"].mean(),
        "shown gain": 100 * shown["value"].mean(),
        "half the interval": 50 * (shown["high"] - shown["low"]).mean(),
        "covered": shown["true"].between(shown["low"], shown["high"]).sum(),
        "right advice": (table["switches"] == (table["true"] > 0)).sum(),
    }


def main():
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", choices=list(CASES), default=list(CASES))
    parser.add_argument("--encoders", nargs="+", choices=["ngram", "auto"], default=ENCODERS)
    parser.add_argument("--seeds", type=int, default=sized(8))
    options = parse(parser)
    runs = {(name, encoder): [] for name in options.sets for encoder in options.encoders}
    for (name, encoder), own in runs.items():
        for seed in range(FIRST_SEED, FIRST_SEED + options.seeds):
            path = options.work / "new-items" / f"{name}-{encoder}-{seed}.json"
            own.append(once(path, run, options, CASES[name], encoder, seed))
    show("Classes", pd.DataFrame({key: of_classes(each) for key, each in runs.items()}).T)
    compared = {key: of_compare(each) for key, each in runs.items() if CASES[key[0]].compares}
    show("The other encoder, by `compare`", pd.DataFrame(compared).T)


if __name__ == "__main__":
    main()
