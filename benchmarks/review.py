"""Whether `review` finds labels that were flipped at random."""

import shutil

import numpy as np
from common import arguments, new_project, once, parse, read

SHARE = 0.05


def found(options, name, size, seed):
    rows = read(options, name, "train").drop_duplicates("text").sample(frac=1, random_state=seed)[:size]
    generator, names = np.random.default_rng(seed), sorted(set(rows["label"]))
    flips = rows.index[: round(SHARE * len(rows))]
    rows.loc[flips, "label"] = [
        generator.choice([n for n in names if n != own]) for own in rows["label"][flips]
    ]
    folder = options.work / "review" / "project"
    shutil.rmtree(folder, ignore_errors=True)
    doubts = new_project(options, folder, rows, test_size=0).review(len(flips), dry_run=True).doubts
    return float(rows["id"][flips].isin([doubt.id for doubt in doubts]).mean())


def main():
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", default=["banking77"])
    parser.add_argument("--labels", type=int, nargs="+", default=[2000, 100_000], help="at most")
    parser.add_argument("--seeds", type=int, default=1)
    options = parse(parser)
    for name in options.sets:
        for size in options.labels:
            for seed in range(options.seeds):
                path = options.work / "review" / f"{name}-{size}-{seed}.json"
                share = once(path, found, options, name, size, seed)
                print(
                    f"{name}, up to {size:,} labels, seed {seed}: {share:.1%} of the flips are in the top 5%"
                )


if __name__ == "__main__":
    main()
