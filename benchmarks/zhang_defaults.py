"""Compares the networks' default settings with their alternatives.

Each cell has the accuracy on all items, and on the 70% that dropout-entropy is surest of. The items are rows
of the training files that are not trained on. The figures are in docs/results-deferral.md.
"""

import pandas as pd
from lib.options import parse, sized
from lib.results import show
from lib.zhang_runs import Run, accuracy, kept, result, zhang_arguments

from alloop.models.encoders.frozen import DEFAULT_TRANSFORMER


def rate(features, head):
    return {"training.feature_rate": features, "training.head_rate": head}


TOP_LAYERS = {"model.encoder": "auto", "model.train_layers": 2}
# For each study: its sets with their numbers of labels, and the settings that it compares.
STUDIES = {
    "metric": (
        {"trec6": 2000, "amazon_instruments": 2000, "20newsgroups": 2000},
        {
            "No metric loss": rate(0.002, 0.002),
            "Metric weight 0.1": rate(0.002, 0.002) | {"training.metric_weight": 0.1},
            "Metric weight 0.01": rate(0.002, 0.002) | {"training.metric_weight": 0.01},
        },
    ),
    "cnn": (
        {"trec6": 2000, "amazon_instruments": 2000},
        {f"Rates {value}": rate(value, value) for value in (0.001, 0.002)},
    ),
    "bilstm": (
        {"trec6": 2000, "banking77": 2000},
        {f"Rates {value}": {"model.encoder": "bilstm"} | rate(value, value) for value in (0.002, 0.006)},
    ),
    "transformer": (
        {"trec6": 500, "banking77": 500},
        {
            "Frozen": {"model.encoder": DEFAULT_TRANSFORMER},
            "Rates 0.0001 and 0.01": TOP_LAYERS | rate(0.0001, 0.01),
            "Rates 0.0003 and 0.003": TOP_LAYERS | rate(0.0003, 0.003),
        },
    ),
}


def main():
    options = parse(zhang_arguments(__doc__, STUDIES))
    for study in options.parts:
        (sets, variants), table = STUDIES[study], {}
        for data, size in list(sets.items())[: sized(None, 1)]:
            column = table[f"{data}, {size:,}"] = {}
            for name, changes in variants.items():
                scored = result(options, Run(data, size, changes=changes, validation=True))
                surest = kept(scored, "dropout-entropy", 0.3)
                column[name] = f"{100 * accuracy(scored):.1f} / {100 * accuracy(surest):.1f}"
        show(f"{study}: accuracy in %", pd.DataFrame(table))


if __name__ == "__main__":
    main()
