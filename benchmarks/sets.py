"""Several labels and entities: the real loop against random, through `simulate`. Resumable.

With `--split validation` the end of the training file is scored on, and the test file is not read.
"""

from common import arguments, parse, read, write_settings

from alloop import Project
from alloop.report.terminal import show

# Each set's task, batch size, and how many items are in the pool and in the validation split.
SETS = {
    "nlupp_banking": ("multilabel", 150, 1551, 400),
    "goemotions": ("multilabel", 250, 5000, 2000),
    "bc5cdr": ("ner", 150, 3000, 900),
    "wnut17": ("ner", 150, 3000, 900),
}
ROUNDS = 4


def splits(options, name):
    *_, size, held = SETS[name]
    train = read(options, name, "train")
    pool, scored = (
        (train, read(options, name, "test")) if options.split == "test" else (train[:-held], train[-held:])
    )
    return pool.sample(min(size, len(pool)), random_state=0), scored


def parser_for(description):
    parser = arguments(description)
    parser.add_argument("--sets", nargs="+", choices=list(SETS), default=list(SETS))
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    parser.add_argument("--seeds", type=int, default=3)
    return parser


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--strategies", nargs="+", default=[], help="NAME or NAME:SELECT")
    options = parse(parser)
    for name in options.sets:
        (task, k, *_), folder = SETS[name], options.work / "sets" / name
        write_settings(options, folder, {"task": task})
        files = [folder / "pool.parquet", folder / "scored.parquet"]
        for rows, path in zip(splits(options, name), files, strict=True):
            rows.to_parquet(path)
        print(f"\n{name}", flush=True)
        show(
            Project(folder).simulate(
                *files, k=k, rounds=ROUNDS, seeds=options.seeds, strategies=options.strategies
            )
        )


if __name__ == "__main__":
    main()
