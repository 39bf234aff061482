"""Measures how well `search` finds a class's items by the class's name, and how long it takes.

`precision` tries several weights for the words beside the meaning. `time` searches 100,000 synthetic texts.
The figures are in docs/results-rare.md.
"""

from unittest.mock import patch

import pandas as pd
from lib.data import read, shuffled
from lib.large_pools import fill_cache, synthetic_pool
from lib.options import arguments, run_parts, sized
from lib.projects import fresh, new_project
from lib.results import show
from lib.timing import timed

from alloop.loop.rounds import similarity

SETS = sized(("banking77", "nlupp_banking", "goemotions"), ("banking77",))
WEIGHTS = sized((0, 0.05, 0.1, 0.15, 0.3, 100), (0.1,))
K, POOL, LARGE_POOL = 20, sized(4000), sized(100_000, 200)


def precision_on(options, name):
    """Search for every other class. Return the % of the first K items that have it, for each weight."""
    rows = shuffled(read(options, name, "train")).head(POOL)
    rows["labels"] = rows["labels"] if "labels" in rows else [[label] for label in rows["label"]]
    project = new_project(options, fresh(options, name), rows[["id", "text"]], test_size=0)
    labels, shares = rows.set_index("id")["labels"], {}
    for weight in WEIGHTS:
        with patch.object(similarity, "WORDS_WEIGHT", weight):
            hits = [
                label in labels[item.id]
                for label in sorted(set(labels.explode().dropna()))[::2]
                for item in project.search(label.replace("_", " "), k=K).items
            ]
        shares[weight] = 100 * sum(hits) / len(hits)
    return shares


def precision(options):
    show(f"Of the first {K}, in %", pd.DataFrame({name: precision_on(options, name) for name in SETS}))


def seconds(options):
    folder, rows = fresh(options, "large"), synthetic_pool(options, LARGE_POOL)
    project = new_project(options, folder, rows, {"model.cache": "cache"}, test_size=0)
    fill_cache(options, folder / "cache", LARGE_POOL)
    like = project.search("my card was stolen").items[0].id
    calls = {
        "words and meaning": lambda: project.search("my card was stolen"),
        "like": lambda: project.search(like=like),
        "pattern": lambda: project.search(r"(?i)st(ole|eal)\w*", regex=True),
    }
    quickest = {name: min(timed(call)[0] for _ in range(sized(3))) for name, call in calls.items()}
    show("Seconds, once imported", pd.Series(quickest))


PARTS = {"precision": precision, "time": seconds}


if __name__ == "__main__":
    run_parts(arguments(__doc__, PARTS), PARTS)
