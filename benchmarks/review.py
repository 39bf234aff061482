"""Flips a twentieth of the labels at random, and measures how many of those `review` ranks most doubtful.

The figures are in docs/results-routing.md.
"""

from itertools import product

import numpy as np
import pandas as pd
from lib.data import read, shuffled
from lib.options import arguments, parse, sized
from lib.projects import fresh, new_project
from lib.results import once, show

SHARE = 0.05


def found(options, name, size, seed):
    rows = shuffled(read(options, name, "train"), seed)[:size]
    generator, names = np.random.default_rng(seed), sorted(set(rows["label"]))
    flips = rows.index[: round(SHARE * len(rows))]
    rows.loc[flips, "label"] = [
        generator.choice([n for n in names if n != own]) for own in rows["label"][flips]
    ]
    project = new_project(options, fresh(options, "review-project"), rows, test_size=0)
    doubts = project.review(len(flips), dry_run=True).doubts
    return float(rows["id"][flips].isin([doubt.id for doubt in doubts]).mean())


def main():
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", default=["banking77"])
    parser.add_argument(
        "--labels", type=int, nargs="+", default=sized([2000, 100_000], [100]), help="at most"
    )
    parser.add_argument("--seeds", type=int, default=1)
    options = parse(parser)
    shares = {
        run: once(options.work / "review" / f"{'-'.join(map(str, run))}.json", found, options, *run)
        for run in product(options.sets, options.labels, range(options.seeds))
    }
    table = 100 * pd.Series(shares).rename_axis(["set", "most labels", "seed"])
    show(f"The % of the flipped labels that are in the most doubtful {SHARE:.0%}", table)


if __name__ == "__main__":
    main()
