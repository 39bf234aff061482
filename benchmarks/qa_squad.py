"""Table 4 of Liu et al.: the project `qa-squad-bert`, on a sample of SQuAD, with fewer layers trained."""

import shutil
from pathlib import Path

import pandas as pd
from common import arguments, new_project, once, parse, read, show

from alloop.settings import SETTINGS_FILE

PROJECT = Path(__file__).parents[1] / "projects" / "qa-squad-bert"
# The base model never leaves the warm-up, and a dropout rate near 0 makes its samples all alike.
VARIANTS = {
    "base": {"training.warmup_epochs": 1000, "model.dropout": 1e-9, "model.samples": 2},
    "FAB backprop": {"model.bayes": "backprop"},
    "FAB dropout": {"model.bayes": "dropout"},
}


def run(options, folder, changes):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    shutil.copy(PROJECT / SETTINGS_FILE, folder)
    read(options, "squad", "test").sample(options.test, random_state=0).to_parquet(folder / "test.parquet")
    rows = read(options, "squad", "train").sample(options.train, random_state=0)
    changes = changes | {"model.train_layers": options.train_layers, "training.epochs": options.epochs}
    return new_project(options, folder, rows, changes, test=folder / "test.parquet").retrain().metrics


def main():
    parser = arguments(__doc__)
    for name, default in {"train": 300, "test": 100, "train-layers": 0, "epochs": 8}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parse(parser)
    root = (
        options.work / "qa-squad" / f"{options.train}-{options.test}-{options.train_layers}-{options.epochs}"
    )
    rows = {name: once(root / f"{name}.json", run, options, root / name, v) for name, v in VARIANTS.items()}
    show("Table 4", 100 * pd.DataFrame(rows).T)


if __name__ == "__main__":
    main()
