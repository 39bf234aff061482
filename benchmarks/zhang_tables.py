"""Repeats Tables 1 to 5 of Zhang et al. (2019), their sweep of the margin, and their t-SNE pictures.

The most uncertain test items are handed to people, and the network is scored on the rest. The paper's own
figure follows each of ours in brackets. The figures are in docs/results-deferral.md.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from lib import zhang_paper as paper
from lib.options import run_parts
from lib.results import show
from lib.zhang_runs import (
    RATIOS,
    Run,
    accuracy,
    features,
    kept,
    macro_f1,
    positive_f1,
    result,
    zhang_arguments,
)

METRIC = {"training.metric_weight": 0.1, "training.metric_margin": 0.5}
MARGINS = (0.5, 10, 800)
PICTURED_ITEMS = 1500
SHARES = [f"{ratio:.0%}" for ratio in RATIOS]

NEWSGROUPS = Run("20newsgroups")
SOME_NEWSGROUPS = Run("20newsgroups", train=3000, test=2000)
# For each table: its training, and its measures with the paper's figures for them.
TABLES = {
    "table1": (NEWSGROUPS, {accuracy: paper.TABLE_1_MICRO_F1, macro_f1: paper.TABLE_1_MACRO_F1}),
    "table2": (
        Run("imdb", train=5000, test=3000),
        {accuracy: paper.TABLE_2_ACCURACY, positive_f1: paper.TABLE_2_F1},
    ),
    "table3": (Run("amazon_instruments"), {accuracy: paper.TABLE_3_ACCURACY}),
    "table5": (
        SOME_NEWSGROUPS.changed({"model.encoder": "bilstm"}),
        {accuracy: paper.TABLE_5_ACCURACY, macro_f1: paper.TABLE_5_MACRO_F1},
    ),
}


def scaled(options, run):
    return replace(run, train=None, test=None) if options.full else run


def cells(options, run, row, measure, theirs):
    """Return a cell for each ratio, with our mean over the seeds and then the paper's figure."""
    method, metric = paper.ROWS[row]
    run = scaled(options, run.changed(METRIC) if metric else run)
    results = [result(options, replace(run, seed=seed)) for seed in range(options.seeds)]
    ours = [np.mean([measure(kept(scored, method, ratio)) for scored in results]) for ratio in RATIOS]
    return [f"{value:.3f}" + (f" ({theirs[at]:.3f})" if theirs else "") for at, value in enumerate(ours)]


def table(name, options):
    run, measures = TABLES[name]
    for measure, figures in measures.items():
        names = [row for row in paper.ROWS if row in figures or row.startswith("Softmax")]
        rows = [cells(options, run, row, measure, figures.get(row)) for row in names]
        show(f"{name}: {measure.__name__}", pd.DataFrame(rows, names, SHARES))


def table4(options):
    starts = {
        "Random": (SOME_NEWSGROUPS.changed({"model.vectors": None}), paper.TABLE_4_RANDOM),
        "GloVe": (SOME_NEWSGROUPS, paper.TABLE_1_MICRO_F1),
    }
    rows = {
        f"{start}, {row}": cells(options, run, row, accuracy, figures[row])
        for start, (run, figures) in starts.items()
        for row in paper.TABLE_4_RANDOM
    }
    show("table4: accuracy", pd.DataFrame(rows, SHARES).T)


def with_margin(options, margin):
    run = scaled(options, SOME_NEWSGROUPS)
    return run if margin is None else run.changed(METRIC | {"training.metric_margin": margin})


def margins(options):
    rows = {}
    for margin in (None, *MARGINS):
        scored = result(options, with_margin(options, margin))
        surest = kept(scored, "dropout-entropy", 0.2)
        rows[margin or "No metric loss"] = accuracy(scored), accuracy(surest), macro_f1(surest)
    show("By margin", pd.DataFrame(rows, ["Micro-F1, 0%", "Micro-F1, 20%", "Macro-F1, 20%"]).T)


def pictures(options):
    from matplotlib import colormaps
    from matplotlib.figure import Figure
    from PIL import Image
    from sklearn.manifold import TSNE
    from sklearn.metrics import silhouette_score

    figure = Figure(figsize=(10.5, 3.7), layout="constrained")
    for axes, margin in zip(figure.subplots(1, 3), (None, 0.5, 10), strict=True):
        run = with_margin(options, margin)
        vectors = features(options, run)[:PICTURED_ITEMS].astype(np.float32)
        classes = result(options, run)["label"][:PICTURED_ITEMS].factorize(sort=True)[0]
        points = TSNE(random_state=0, max_iter=500).fit_transform(vectors)
        axes.scatter(*points.T, c=colormaps["tab20"](classes), s=6, linewidths=0)
        title = f"Margin {margin}" if margin else "No metric loss"
        axes.set(title=f"{title} (silhouette {silhouette_score(vectors, classes):.2f})", xticks=[], yticks=[])
    path = options.work / "zhang-tsne.png"
    figure.savefig(path, dpi=90)
    Image.open(path).convert("RGB").quantize(96).save(path, optimize=True)
    print(f"\nThe pictures are in {path}")


PARTS = dict(sorted({"table4": table4, **{name: partial(table, name) for name in TABLES}}.items()))
PARTS |= {"margins": margins, "pictures": pictures}


def main():
    parser = zhang_arguments(__doc__, PARTS)
    parser.add_argument("--seeds", type=int, default=1, help="trainings that each table is the mean of")
    parser.add_argument("--full", action="store_true", help="use all of every data set")
    run_parts(parser, PARTS)


if __name__ == "__main__":
    main()
