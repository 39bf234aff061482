"""Whether this code picks and predicts exactly as another checkout does, for each task and model.

The other one stores a project. Each then uses a copy of it: as it is, and after training again.
"""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import pandas as pd
from common import arguments, new_project, parse, read, show

from alloop import Project

QUICK = {"training.epochs": 2, "model.samples": 20}
MODELS = {
    "auto": {},
    "ngram": {"model.encoder": "ngram"},
    "dropout head": {"model.head": "dropout"},
    "backprop": {"model.encoder": "ngram", "model.bayes": "backprop"},
    "cnn": QUICK | {"model.encoder": "cnn", "training.metric_weight": 0.1},
    "pure bilstm": QUICK | {"model.encoder": "bilstm", "model.pure": True},
    "top layer": QUICK | {"model.train_layers": 1},
    "qa": {"task": "qa"},
    "qa, top layer": QUICK | {"task": "qa", "model.train_layers": 1, "training.epochs": 1},
    "qa, plain encoder": QUICK | {"task": "qa", "model.encoder": "sentence-transformers/all-MiniLM-L6-v2"},
    "bidaf": QUICK | {"task": "qa", "model.encoder": "bidaf", "model.hidden_size": 16},
}


def store(options, folder, changes):
    if changes.get("task") == "qa":
        rows, column = read(options, "restaurant8k_qa", "train").head(500), "answer"
        truth = rows["answers"].map(lambda answers: next(iter(answers["text"]), "No answer"))
        items = rows[["id", "question", "context"]]
    else:
        rows, column = read(options, "trec6", "train").head(500), "label"
        items, truth, changes = (
            rows[["id", "text"]],
            rows["label"],
            changes | {"labels": sorted({*rows["label"]})},
        )
    project = new_project(options, folder, items, changes)
    for _ in range(2):
        project.acquire(150, to=folder / "batch.csv")
        batch = pd.read_csv(folder / "batch.csv", dtype=str, keep_default_na=False)
        batch[column] = batch["id"].map(truth.set_axis(rows["id"].astype(str)))
        batch.to_csv(folder / "batch.csv", index=False)
        project.pull(folder / "batch.csv")
        project.retrain()


def use(project):
    found = {}
    for stage in ("stored", "retrained"):
        if stage == "retrained":
            trained = asdict(project.retrain())
            found["figures"] = {name: trained[name] for name in ("metrics", "curve", "estimate", "deferral")}
            found["review"] = [doubt.id for doubt in project.review(10, dry_run=True).doubts]
        found[f"{stage} predictions"] = project.predict().to_dict("list")
        project.acquire(30, to=project.folder / f"{stage}.csv")
        found[f"{stage} picks"] = (project.folder / f"{stage}.csv").read_text()
    return found


def main():
    parser = arguments(__doc__)
    parser.add_argument("--against", type=Path, required=True, help="the root of the other checkout")
    parser.add_argument("--side", help="for its own use")
    options = parse(parser)
    if side := options.side:
        for name, changes in MODELS.items():
            stored, own = (options.work / part / name for part in ("stored", side))
            if not stored.exists():
                store(options, stored, changes)
            shutil.copytree(stored, own)
            shutil.rmtree(options.cache / "trials", ignore_errors=True)
            (own / "found.json").write_text(json.dumps(use(Project(own))))
        return
    for part in ("stored", "before", "after"):
        shutil.rmtree(options.work / part, ignore_errors=True)
    for side, code in [("before", options.against), ("after", Path(__file__).parents[1])]:
        environment = os.environ | {"PYTHONPATH": str(code.absolute())}
        subprocess.run([sys.executable, *sys.argv, "--side", side], env=environment, check=True)
    rows = {}
    for name in MODELS:
        texts = [(options.work / side / name / "found.json").read_text() for side in ("before", "after")]
        exact = [json.loads(text) for text in texts]
        rounded = [json.loads(text, parse_float=lambda figure: round(float(figure), 6)) for text in texts]
        rows[name] = {
            part: "same" if exact[0][part] == exact[1][part] else "to 6 places" if same else "DIFFERENT"
            for part in exact[0]
            for same in [rounded[0][part] == rounded[1][part]]
        }
    show("This code against the other", pd.DataFrame(rows).T)


if __name__ == "__main__":
    main()
