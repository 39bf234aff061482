"""The networks' defaults and their alternatives, on rows of the training files that are not trained on."""

from common import parse
from zhang_runs import Run, accuracy, kept, print_table, result, zhang_arguments

from alloop.models.encoders.frozen import DEFAULT_TRANSFORMER


def rate(features, head):
    return {"training.feature_rate": features, "training.head_rate": head}


TOP_LAYERS = {"model.encoder": "auto", "model.train_layers": 2}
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
    parser = zhang_arguments(__doc__)
    parser.add_argument("studies", nargs="+", choices=STUDIES)
    options = parse(parser)
    for sets, variants in map(STUDIES.get, options.studies):
        rows = []
        for name, changes in variants.items():
            rows.append([name])
            for data, size in sets.items():
                scored = result(options, Run(data, size, changes=changes, validation=True))
                surest = kept(scored, "dropout-entropy", 0.3)
                rows[-1].append(f"{100 * accuracy(scored):.1f} / {100 * accuracy(surest):.1f}")
        print_table(["", *(f"{data}, {size:,}" for data, size in sets.items())], rows)


if __name__ == "__main__":
    main()
