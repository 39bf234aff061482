"""Keeps results on disk, and prints them."""

import json

import pandas as pd

from alloop.report.figures import with_interval


def once(path, compute, *arguments):
    """Return what `compute` returns, and keep it as JSON, so that a stopped benchmark can carry on."""
    if not path.exists():
        result = compute(*arguments)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(result))
    return json.loads(path.read_text())


def show(title, table):
    print(f"\n{title}\n{table.round(3).to_string()}", flush=True)


def curves(simulated):
    """Tabulate a simulation: each strategy's score by the number of labels, and its gain over random."""
    columns = {}
    for strategy in simulated.strategies:
        points = {point.labels: point for point in strategy.curve}
        columns[strategy.name] = {labels: with_interval(point.score) for labels, point in points.items()}
        if strategy.name != "random":
            gains = {labels: with_interval(point.gain, signed=True) for labels, point in points.items()}
            columns[f"gain of {strategy.name}"] = gains
    return pd.DataFrame(columns).rename_axis("labels")
