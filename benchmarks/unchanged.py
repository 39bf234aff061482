"""Checks that this checkout gives the same scores, picks and promises as another one.

Each case is a short campaign on synthetic data, in two halves. The other checkout plays both. This one plays
both from the start, and then plays the second half again on the project that the other one stored.
"""

import json
import os
import shutil
import subprocess
import sys
from contextlib import chdir
from dataclasses import asdict, is_dataclass
from pathlib import Path

import pandas as pd
from lib.options import arguments, parse, sized

from alloop import AlloopError, Predictor, Project
from alloop.settings import settings_text

NGRAM = {"model.encoder": "ngram"}
BRIEF = {"training.epochs": 2, "model.samples": 10}
RARE = NGRAM | {"positive": "billing"}


class Campaign:
    """A project in the current folder, an annotator who knows the answers, and all that alloop returned."""

    def __init__(self, truth):
        self.truth, self.project, self.found = truth, Project("project"), {}
        self.column, self.items = truth.columns[-1], truth.iloc[:, :-1]

    def call(self, method, *arguments, **options):
        try:
            result = getattr(self.project, method)(*arguments, **options)
        except AlloopError:
            result = "refused"
        self.keep(method, result)

    def keep(self, name, result):
        if isinstance(result, pd.DataFrame):
            result = {"rows": json.loads(result.to_json(double_precision=15)), **result.attrs}
        self.found[f"{len(self.found)} {name}"] = asdict(result) if is_dataclass(result) else result

    def send(self, method, *arguments, leave=0, **options):
        """Send a batch, and answer all but the last few of its items."""
        Path("batch.csv").unlink(missing_ok=True)
        self.call(method, *arguments, to="batch.csv", **options)
        if Path("batch.csv").exists():
            batch = pd.read_csv("batch.csv", dtype=str, keep_default_na=False)
            self.keep("picks", batch["id"].tolist())
            batch[self.column] = batch["id"].map(self.truth[self.column])
            batch[: len(batch) - leave].to_csv("batch.csv", index=False)
            self.call("pull", "batch.csv")

    def round(self, k, **options):
        self.send("acquire", k, **options)
        self.call("retrain")

    def ids(self, split):
        return self.project.export().query("split == @split")["id"].tolist()


def begin(campaign):
    campaign.round(90)


def go_on(campaign):
    campaign.call("predict", campaign.items[-20:].reset_index())
    campaign.project.export_model("model")
    campaign.keep("exported", Predictor("model").predict(campaign.items[-20:]))
    campaign.round(40)
    campaign.call("review", 5, dry_run=True)
    campaign.call("acquire", 20, dry_run=True)


def suggest(campaign):
    answers = campaign.truth[campaign.column][:300]
    answers = answers.where(pd.RangeIndex(len(answers)) % 4 > 0, answers.iloc[0])
    campaign.call("add", answers.reset_index(), suggestions="rules")
    begin(campaign)


def untidy(campaign):
    """Begin a campaign with imported labels, unanswered items, later files and erased items."""
    campaign.call("add", campaign.truth[:25].reset_index())
    campaign.round(120, leave=15)
    campaign.call("withdraw")
    campaign.call("add", campaign.items[600:900].reset_index())
    campaign.round(150)
    campaign.call("remove", *campaign.ids("test")[:2], campaign.ids("train")[-1])
    campaign.call("add", campaign.items[900:930].reset_index())
    campaign.round(80, leave=5)
    campaign.send("route", target_accuracy=0.8, audit=True, leave=3)


def finish(campaign):
    file = campaign.items[930:1200].reset_index()
    campaign.call("status")
    campaign.call("route", target_accuracy=0.8)
    campaign.call("withdraw")
    campaign.round(60)
    campaign.call("route", target_accuracy=0.75)
    campaign.call("route", file, target_accuracy=0.75, trust=True)
    campaign.send("route", file, target_accuracy=0.75, audit=True)
    campaign.call("route", file, target_accuracy=0.75)
    campaign.send("route", target_accuracy=0.9, audit=True)
    campaign.call("route", target_accuracy=0.9)
    campaign.call("remove", campaign.ids("test")[-1])
    campaign.call("route", target_accuracy=0.8)
    campaign.send("route", human_share=0.2)
    campaign.call("export", finished=True)
    campaign.call("status")


def seek(campaign, strategy=None):
    campaign.send("search", "(?i)bill|charge|invoice|appointment", regex=True, k=24)
    campaign.call("retrain")
    campaign.round(80, strategy=strategy)
    campaign.round(80, strategy=strategy, leave=4)


def recall(campaign, strategy=None):
    campaign.call("status")
    campaign.call("withdraw")
    campaign.round(80, strategy=strategy)
    campaign.call("route", target_recall=0.7)
    campaign.send("route", target_recall=0.8, audit=True)
    campaign.call("route", target_recall=0.8)
    campaign.call("remove", *campaign.ids("test")[-1:], campaign.ids("train")[0])
    campaign.call("add", campaign.items[600:900].reset_index())
    campaign.round(60, strategy=strategy)
    campaign.call("route", target_accuracy=0.9)
    campaign.call("status")


# For each case: its settings, the size of its pool, and its two halves.
CASES = {
    "untidy": (NGRAM, 600, untidy, finish),
    "rare": (RARE, 600, seek, recall),
    "screening": (RARE, 600, lambda c: seek(c, "relevance"), lambda c: recall(c, "relevance")),
    "suggestions": (NGRAM, 400, suggest, go_on),
    "default": ({}, 300, begin, go_on),
    "dropout-head": ({"model.head": "dropout"}, 300, begin, go_on),
    "backprop": (NGRAM | {"model.bayes": "backprop"}, 300, begin, go_on),
    "cnn": (BRIEF | {"model.encoder": "cnn", "training.metric_weight": 0.1}, 200, begin, go_on),
    "bilstm": (BRIEF | {"model.encoder": "bilstm", "model.pure": True}, 200, begin, go_on),
    "top-layer": (BRIEF | {"model.train_layers": 1}, 200, begin, go_on),
    "multilabel": ({"task": "multilabel"}, 300, begin, go_on),
    "multilabel-suggestions": (BRIEF | NGRAM | {"task": "multilabel"}, 300, suggest, go_on),
    "ner": (BRIEF | {"task": "ner"}, 200, begin, go_on),
    "pairs": ({"task": "pairs"}, 200, begin, go_on),
    "qa": (BRIEF | {"task": "qa"}, 170, begin, go_on),
    "bidaf": (BRIEF | {"task": "qa", "model.encoder": "bidaf", "model.hidden_size": 8}, 170, begin, go_on),
}


def write_truth(task, path):
    """Write a task's synthetic items, with their answers as a person would type them."""
    # The other checkout runs this script too, and may keep these private names elsewhere.
    from alloop.files.write import write_table
    from alloop.loop.simulation.oracle import Oracle
    from alloop.settings import Settings
    from alloop.store.tables import to_arrow
    from alloop.tasks import task_class

    write_table(to_arrow(task_class(task).synthetic_data(0)[:1200]), path)
    oracle = Oracle.read(Settings(task=task), path)
    rows, labels = oracle.pool.set_index("id"), oracle.task.labels
    truth = rows[list(oracle.task.content_columns)]
    truth = truth.assign(**{labels.column: labels.display_all(rows["value"], rows)})
    truth.attrs["classes"] = list(oracle.task.classes.names.values())
    truth.to_parquet(path)


def play(name, folder, stored=None):
    """Play a case in a folder: all of it, or its second half on a copy of a `stored` project."""
    settings, size, first, second = CASES[name]
    truth = pd.read_parquet(folder.parents[1] / f"{name}.parquet")
    folder.mkdir(parents=True)
    with chdir(folder):
        if stored:
            shutil.copytree(stored, "project")
        else:
            campaign = Campaign(truth)
            Path("project").mkdir()
            settings = settings | {"labels": truth.attrs["classes"] or None}
            Path("project/alloop.toml").write_text(settings_text(Path("project"), settings))
            campaign.project.init(campaign.items[:size].reset_index())
            first(campaign)
            Path("first.json").write_text(json.dumps(campaign.found, default=str))
            shutil.copytree("project", "stored")
        campaign = Campaign(truth)
        second(campaign)
        Path("second.json").write_text(json.dumps(campaign.found, default=str))


def compared(before, after, path):
    """Yield each value's path with both its forms, leaving out wording, places, and any new field."""
    if isinstance(before, dict) and isinstance(after, dict):
        for key in [key for key in before if key not in ("notes", "sent_to", "model")]:
            yield from compared(before[key], after.get(key, "missing"), f"{path}/{key}")
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for place, pair in enumerate(zip(before, after, strict=True)):
            yield from compared(*pair, f"{path}/{place}")
    elif not all(isinstance(value, str) and value.count(" ") > 3 for value in (before, after)):
        yield path, before, after


def differ(before, after):
    both_floats = isinstance(before, float) and isinstance(after, float)
    return abs(before - after) > 1e-6 if both_floats else before != after


def main():
    parser = arguments(__doc__, data=False)
    parser.add_argument("--against", type=Path, required=True, help="the root of the other checkout")
    parser.add_argument("--cases", nargs="+", choices=list(CASES), default=sized(list(CASES), ["screening"]))
    options = parse(parser)
    from lib.results import show  # It imports private names too.

    shutil.rmtree(work := options.work / "unchanged", ignore_errors=True)
    work.mkdir()
    for name in options.cases:
        write_truth(CASES[name][0].get("task", "classification"), work / f"{name}.parquet")
    code = "import sys, unchanged as u\nfor n in sys.argv[2:]: u.play(n, u.Path(sys.argv[1], 'before', n))"
    paths = os.pathsep.join(map(str, [options.against.absolute(), Path(__file__).absolute().parent]))
    command = [sys.executable, "-P", "-c", code, work, *options.cases]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": paths}, check=True)
    rows = {}
    for name in options.cases:
        before = work / "before" / name
        for start, stored in {"afresh": None, "stored": before / "stored"}.items():
            play(name, work / start / name, stored)
            values = [
                value
                for path in sorted((work / start / name).glob("*.json"))
                for value in compared(
                    json.loads((before / path.name).read_text()), json.loads(path.read_text()), path.stem
                )
            ]
            changed = [path for path, *pair in values if differ(*pair)]
            rows[name, start] = {
                "first change": [*changed, "none"][0],
                "changed": len(changed),
                "of": len(values),
            }
    show("This checkout against the other", pd.DataFrame(rows).T)


if __name__ == "__main__":
    main()
