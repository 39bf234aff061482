"""Table 1's times: a training step and a test pass, for the base model and for pure and FAB versions."""

import time

import pandas as pd
import torch
from common import arguments, parse, show
from qa_data import new_learner
from qa_dialogues import SAMPLES, TABLE_1, corpus, variant_settings

from alloop.models.neural.training import train

# Questions in a batch for training and for testing, and how often all but the pure test is timed.
SCALES = {"auto": (2, 2, 15), "bidaf": (64, 64, 7)}
PUBLISHED = {"plain_bidaf": True, "paper_head": True}


def seconds(call, *arguments):
    started = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - started


def step_seconds(learner, items, steps=2):
    """From one training step to the next, so that setting up is left out."""
    reader = learner.untrained(items)
    examples, _ = learner.examples(reader.cutter, items, items["value"], 0)
    network, times = reader.network, []

    def losses(batch):
        times.append(time.perf_counter())
        return network.losses(batch)

    train(network, network.head, losses, examples * (steps + 1), [], learner.training_recipe, lambda _: 0)
    return float(pd.Series(times).diff().min())


def measure(options, encoder):
    train_size, test_size, repeats = SCALES[encoder]
    items, rows, tests = corpus(128, seed=2), {}, {}
    for variant in TABLE_1:
        # With no cache, every pass runs the whole encoder. All of it trains, as in the paper.
        changes = {"model.encoder": encoder, "model.hidden_size": 32, "model.cache_gb": 0}
        changes |= {"model.precision": "float32"}  # since a pure model has no other
        changes |= {"training.batch_size": train_size, "training.warmup_epochs": 0}
        changes |= variant_settings(variant, epochs=1)
        learner = new_learner(options, changes | {"model.train_layers": 1000}, **PUBLISHED)
        rows[variant] = {"train s": step_seconds(learner, items[:train_size])}
        reader = new_learner(options, changes, **PUBLISHED).untrained(items)
        tests[variant] = (reader.answers, items[:test_size], reader.decoder(SAMPLES * (variant != "base"), 0))

    # By turns, so that a slow moment falls on each alike.
    quick = [variant for variant in tests if not variant.startswith("pure")]
    times = pd.DataFrame([{name: seconds(*tests[name]) for name in quick} for _ in range(repeats)]).median()
    for variant, row in rows.items():
        row["test s"] = times[variant] if variant in quick else seconds(*tests[variant])
    table = pd.DataFrame(rows).T
    table["test / base"] = table["test s"] / table["test s"]["base"]
    scale = (
        f"{train_size} questions a step, {test_size} a test, T = {SAMPLES}, {torch.get_num_threads()} threads"
    )
    show(f"{encoder}: {scale}", table)


def main():
    parser = arguments(__doc__, data=False)
    parser.add_argument("--encoders", nargs="+", choices=list(SCALES), default=list(SCALES))
    options = parse(parser)
    for encoder in options.encoders:
        measure(options, encoder)


if __name__ == "__main__":
    main()
