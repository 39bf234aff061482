"""`search`: how well a class's name finds its items at each weight of the words, and its time on 100,000."""

import pandas as pd
from common import arguments, fresh, new_project, parse, read, show, timed
from scale import fill_cache, synthetic_pool

from alloop.loop.rounds import likeness

SETS, WEIGHTS, K = ("banking77", "nlupp_banking", "goemotions"), (0, 0.05, 0.1, 0.15, 0.3, 100), 20


def precision(options, name):
    """The share of the first K that have the class, for every other class, in 4,000 training texts."""
    rows = read(options, name, "train").drop_duplicates("text").sample(frac=1, random_state=0).head(4000)
    rows["labels"] = rows["labels"] if "labels" in rows else [[label] for label in rows["label"]]
    project = new_project(options, fresh(options, name), rows[["id", "text"]], test_size=0)
    labels, shares, usual = rows.set_index("id")["labels"], {}, likeness.WORDS_WEIGHT
    for likeness.WORDS_WEIGHT in WEIGHTS:
        hits = [
            label in labels[item.id]
            for label in sorted(set(labels.explode().dropna()))[::2]
            for item in project.search(label.replace("_", " "), k=K).items
        ]
        shares[likeness.WORDS_WEIGHT] = 100 * sum(hits) / len(hits)
    likeness.WORDS_WEIGHT = usual
    return shares


def seconds(options):
    folder, rows = fresh(options, "large"), synthetic_pool(options, 100_000)
    project = new_project(options, folder, rows, {"model.cache": "cache"}, test_size=0)
    fill_cache(options, folder, 100_000)
    like = project.search("my card was stolen").items[0].id
    calls = {
        "words and meaning": lambda: project.search("my card was stolen"),
        "like": lambda: project.search(like=like),
        "pattern": lambda: project.search(r"(?i)st(ole|eal)\w*", regex=True),
    }
    return pd.Series({name: min(timed(call)[0] for _ in range(3)) for name, call in calls.items()})


def main():
    parser = arguments(__doc__)
    parser.add_argument("--parts", nargs="+", choices=["precision", "time"], default=["precision", "time"])
    options = parse(parser)
    if "precision" in options.parts:
        show(f"Of the first {K}, in %", pd.DataFrame({name: precision(options, name) for name in SETS}))
    if "time" in options.parts:
        show("Seconds, once imported", seconds(options))


if __name__ == "__main__":
    main()
