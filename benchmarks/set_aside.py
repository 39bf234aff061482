"""The default picks against random, under each head, on sets that no default was chosen on. Resumable."""

import pandas as pd
from common import arguments, parse, read, write_settings

from alloop import Project
from alloop.report.figures import with_interval

# The most rows of the pool and of the test set, since these texts are slow to encode.
SETS = {"germeval18": (1500, 1000), "medical_abstracts": (700, 400)}
BATCH, ROUNDS = 100, 3


def main():
    parser = arguments(__doc__)
    parser.add_argument("--heads", nargs="+", default=["ridge", "dropout"])
    parser.add_argument("--seeds", type=int, default=3)
    options = parse(parser)
    for head in options.heads:
        for name, sizes in SETS.items():
            folder = options.work / f"set-aside-{name}-{head}"
            write_settings(options, folder, {"model.head": head})
            files = {split: folder / f"{split}.parquet" for split in ("train", "test")}
            for (split, path), size in zip(files.items(), sizes, strict=True):
                read(options, name, split).sample(size, random_state=0).to_parquet(path)
            simulated = Project(folder).simulate(*files.values(), k=BATCH, rounds=ROUNDS, seeds=options.seeds)
            ours, random = simulated.strategies
            table = pd.DataFrame(
                {
                    "labels": [point.labels for point in ours.curve],
                    "alloop": [with_interval(point.score) for point in ours.curve],
                    "random": [with_interval(point.score) for point in random.curve],
                    "gain": [with_interval(point.gain, signed=True) for point in ours.curve],
                }
            )
            commonest = pd.read_parquet(files["test"])["label"].value_counts(normalize=True).max()
            print(f"\n{name}, {head}; the commonest class has {commonest:.1%}", flush=True)
            print(table.to_string(index=False), flush=True)


if __name__ == "__main__":
    main()
