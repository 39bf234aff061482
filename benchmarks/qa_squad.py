"""Table 4 of Liu et al.: the project `qa-squad-bert`, on a sample of SQuAD, with fewer layers trained."""

import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from common import arguments, parse
from qa_data import fit, new_learner, once, read, scores, show

from alloop.settings import SETTINGS_FILE

PROJECT = Path(__file__).parents[1] / "projects" / "qa-squad-bert"
# The base model never leaves the warm-up, and is tested with its mean weights.
VARIANTS = {
    "base": {"training.warmup_epochs": 1000},
    "FAB backprop": {"model.bayes": "backprop"},
    "FAB dropout": {"model.bayes": "dropout"},
}


def sample(path, size):
    """A larger sample begins with the smaller one, and so finds it in the cache."""
    with TemporaryDirectory() as scratch:
        pd.read_parquet(path).sample(frac=1, random_state=0).head(size).to_parquet(Path(scratch, path.name))
        return read(Path(scratch, path.name))


def run(options, variant, train, test):
    """One fit, where `alloop retrain` would also fit smaller models for its curve."""
    project = tomllib.loads((PROJECT / SETTINGS_FILE).read_text())
    changes = {
        f"{part}.{name}": value for part in ("model", "training") for name, value in project[part].items()
    }
    changes |= {"model.train_layers": options.train_layers, "training.epochs": options.epochs}
    model = fit(new_learner(options, changes | VARIANTS[variant]), train, seed=0)
    return scores(model.answers(test, model.decoder(0 if variant == "base" else model.samples, 0)), test)


def main():
    parser = arguments(__doc__)
    for name, default in {"train": 1000, "test": 200, "train-layers": 0, "epochs": 8}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parse(parser)
    train = sample(options.data / "squad" / "train.parquet", options.train)
    test = sample(options.data / "squad" / "test.parquet", options.test)
    scale = f"{options.train}-{options.test}-{options.train_layers}-{options.epochs}"
    root = options.work / "qa-squad" / scale
    rows = {name: once(root / f"{name}.json", run, options, name, train, test) for name in VARIANTS}
    show("Table 4", pd.DataFrame(rows).T)


if __name__ == "__main__":
    main()
