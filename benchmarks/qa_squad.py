"""Repeats Table 4 of Liu et al. (2020) on a sample of SQuAD, with every layer of a small encoder learning.

The three models share one warm-up with the mean weights, which is how the paper's models begin. Then each is
trained further on its own. The figures are in docs/results-qa.md.
"""

from dataclasses import replace

import pandas as pd
import torch
from lib.options import arguments, parse, sized
from lib.qa import fit, new_learner, read_questions, scores
from lib.results import once, show
from safetensors.torch import load_file, save_file

from alloop.tasks.qa.learner.recipes import ALL_LAYERS, WHOLE_ENCODER

# For each model: how it is sampled, and its epochs of warm-up. The base model never leaves the warm-up.
VARIANTS = {"base": ("dropout", 1), "FAB backprop": ("backprop", 0), "FAB dropout": ("dropout", 0)}


def trained(options, items, bayes, start, **recipe):
    """Return the model after one pass over `items`, from the weights `start`."""
    changes = {"model.encoder": options.encoder, "model.train_layers": ALL_LAYERS, "model.bayes": bayes}
    learner = new_learner(options, changes, items)
    learner.training_recipe = replace(
        WHOLE_ENCODER, epochs=1, patience=None, feature_rate=options.rate, averaging=0.1, **recipe
    )
    untrained = learner.untrained

    @torch.no_grad()
    def warmed(items):
        reader = untrained(items)
        for name, weights in start.items():
            reader.network.weights()[name].copy_(weights)
        return reader

    learner.untrained = warmed
    return fit(learner, items, 0)


def run(options, train, test, bayes, warmup_epochs):
    if not (path := options.work / "warm-up.safetensors").exists():
        warm = trained(options, train[: options.warm_up], "dropout", {}, warmup_epochs=1)
        save_file(warm.network.weights(), path)
    items = train[options.warm_up : options.warm_up + options.train]
    model = trained(options, items, bayes, load_file(path), warmup_epochs=warmup_epochs, decays=True)
    return scores(model.predict_all(test), test)


def main():
    parser = arguments(__doc__)
    for name, default in {"warm-up": 8000, "train": 800, "test": 600}.items():
        parser.add_argument(f"--{name}", type=int, default=sized(default, 8), help="questions")
    parser.add_argument("--longest", type=int, default=600, help="characters of a training context")
    parser.add_argument("--encoder", default="cross-encoder/ms-marco-MiniLM-L6-v2")
    parser.add_argument("--rate", type=float, default=1e-4)
    options = parse(parser)
    train, test = (read_questions(options.data / f"squad/{split}.parquet") for split in ("train", "test"))
    train = train[train["context"].str.len() <= options.longest].sample(frac=1, random_state=0)
    test, rows = test.sample(options.test, random_state=0), {}
    for name, variant in VARIANTS.items():
        rows[name] = once(options.work / f"squad-{name}.json", run, options, train, test, *variant)
        show("Table 4", pd.DataFrame(rows).T)


if __name__ == "__main__":
    main()
