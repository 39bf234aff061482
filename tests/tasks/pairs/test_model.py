"""Two texts are read together."""

from itertools import product

import numpy as np
import pandas as pd

from alloop import Project


def test_two_texts_are_classified_by_how_they_relate():
    random, rows = np.random.default_rng(0), []
    for number, label in product(range(150), ("hit", "miss")):
        query, other = ([f"w{n}" for n in random.integers(10**6, size=3)] for _ in range(2))
        rows.append(
            (
                f"{number}{label}",
                " ".join(query),
                " ".join(other + query[:2] * (label == "hit") + other[:2] * (label != "hit")),
                label,
            )
        )
    rows = pd.DataFrame(rows, columns=["id", "query", "result", "label"])
    project = Project("project")
    project.init(rows[:200], task="pairs", text_column=["query", "result"], encoder="ngram", test_size=0)
    project.retrain()
    assert (project.predict(rows[200:])["prediction"] == rows["label"][200:]).mean() > 0.95
