"""The report's weak classes and the gain that `compare` shows, against held-out items. Resumable.

Each seed splits rows of a training file anew into a pool and held-out items, and runs the real loop on the
pool for some rounds. No test file is read. The constants of the table of classes were chosen on seeds under
100, so these start there.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from common import arguments, fresh, once, parse, read, show

from alloop.evaluation.by_class import class_results
from alloop.loop.delivery.class_table import class_table
from alloop.loop.rounds.acquire import acquire
from alloop.loop.rounds.pull import pull
from alloop.loop.simulation.oracle import Oracle
from alloop.loop.training.compare import compare
from alloop.loop.training.retrain import retrain
from alloop.loop.trials import Trials
from alloop.loop.workspace import Workspace
from alloop.settings import Settings
from alloop.store.folder import Folder

FIRST_SEED = 100
FEWEST_HELD_OUT = 15  # of a class, for the error of its F1 to be counted


@dataclass(frozen=True)
class Case:
    data: str
    pool: int
    held_out: int
    batch: int
    rounds: tuple[int, ...]  # the seeds take these in turn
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


def campaign(options, case, encoder, seed):
    """A project whose model has yet to see the last batch, and the held-out items."""
    rows, folder = read(options, case.data, "train"), fresh(options, "new-items-project")
    if case.task == "classification" and "labels" in rows:  # the rows that have one label
        rows = rows[rows["labels"].str.len() == 1]
        rows = rows.assign(label=rows["labels"].str[0]).drop(columns="labels")
    rows = rows.drop_duplicates("text").sample(frac=1, random_state=0).head(case.pool + case.held_out)
    rows, files = rows.sample(frac=1, random_state=seed), [folder / "pool.parquet", folder / "held.parquet"]
    folder.mkdir()
    rows[: case.pool].to_parquet(files[0])
    rows[case.pool :].to_parquet(files[1])
    changes = {"task": case.task, "model.encoder": encoder, "model.cache": str(options.cache)}
    oracle = Oracle.read(Settings().changed(changes), *files)
    held_out, oracle = oracle.test, replace(oracle, test=None)
    oracle.create(
        Folder(folder / "project"), {"seed": seed, "positive": case.positive, "annotation.preannotate": False}
    )
    workspace = Workspace(Folder(folder / "project"))
    annotator = oracle.annotator(workspace.task)
    for number in range(case.rounds[seed % len(case.rounds)]):
        if number:
            retrain(workspace, None, [], arms=False)
        acquire(workspace, workspace.settings, case.batch, annotator)
        pull(workspace, annotator)
    return workspace, held_out


def run(options, case, encoder, seed):
    workspace, held_out = campaign(options, case, encoder, seed)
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
        other = type(task)(task.settings.changed(candidate.settings), dict(task.classes.names))
        other = Trials(workspace.snapshot, other, other.learner(workspace.resources), workspace.cache)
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
    parser.add_argument("--encoders", nargs="+", choices=["ngram", "auto"], default=["ngram", "auto"])
    parser.add_argument("--seeds", type=int, default=8)
    options = parse(parser)
    runs = {
        (name, encoder): [
            once(
                options.work / "new-items" / f"{name}-{encoder}-{seed}.json",
                run,
                options,
                CASES[name],
                encoder,
                seed,
            )
            for seed in range(FIRST_SEED, FIRST_SEED + options.seeds)
        ]
        for name in options.sets
        for encoder in options.encoders
    }
    show("Classes", pd.DataFrame({key: of_classes(each) for key, each in runs.items()}).T)
    compared = {key: of_compare(each) for key, each in runs.items() if CASES[key[0]].compares}
    show("The other encoder, by `compare`", pd.DataFrame(compared).T)


if __name__ == "__main__":
    main()
