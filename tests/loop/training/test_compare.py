"""`compare` names a stronger model and changes nothing."""

import numpy as np
import pandas as pd
import pytest

from alloop import AlloopError
from alloop.loop.training import compare
from alloop.models.encoders.named import SENTENCES
from alloop.tasks.classification.task import Classification


def animals():
    """Synthetic texts whose class shows only in the meaning of a word that none shares."""
    kinds = {
        "1": "dog cat horse cow sheep goat pig lion tiger bear wolf fox deer rabbit mouse rat zebra "
        "camel monkey otter",
        "2": "bread cheese rice pasta soup salad pizza cake pie butter jam honey toast "
        "bagel curry stew sushi taco oats tofu",
        "3": "car bus train tram bike van truck taxi ship boat plane jet ferry scooter subway "
        "canoe yacht sled wagon jeep",
    }
    rows = [(word, label) for label, words in kinds.items() for word in words.split()]
    return pd.DataFrame(rows, columns=["text", "label"])


def test_compare_says_what_to_set_and_changes_nothing(make_project, stored, cli):
    project = make_project(animals(), test_size=0)
    before = stored(project)
    compared = cli("-C", project.folder, "compare", SENTENCES, "./nowhere/at/all", "--json").json
    today, stronger, missing = compared["candidates"]
    assert (
        stronger["score"] > today["score"] + 0.3 and stronger["gain"]["low"] > 0 and missing["score"] is None
    )
    assert compared["best"]["model.encoder"] == SENTENCES and stronger["training_seconds"] > 0
    assert stored(project) == before and "nowhere" in compared["notes"][0]
    with pytest.raises(AlloopError, match="60 training labels"):
        make_project(animals()[:30], name="few").compare()


def test_the_quickest_candidate_counts_the_time_to_read_the_whole_pool(make_project, monkeypatch):
    # Both candidates are always right. The first trains sooner, but takes a second for each of the 60 items.
    right, clock, per_item = iter([0.0, 1.0, 1.0]), iter([0, 1, 0, 5, 0, 20]), iter([0.0, 1.0, 0.1])
    monkeypatch.setattr(Classification, "candidates", lambda _: [{"seed": 1}, {"seed": 2}])
    monkeypatch.setattr(compare, "_cross_validated", lambda _, items: np.full(len(items), next(right)))
    monkeypatch.setattr(compare, "perf_counter", clock.__next__)
    monkeypatch.setattr(compare, "seconds_per_item", lambda *_: per_item)
    compared = make_project(animals(), test_size=0, encoder="ngram").compare()
    times = [(each.training_seconds, each.reading_seconds) for each in compared.candidates]
    assert times == [(1, 0), (5, 60), (20, 6)] and compared.best == {"seed": 2}
