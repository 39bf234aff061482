"""`compare` names a stronger model and changes nothing."""

import pandas as pd
import pytest

from alloop import AlloopError
from alloop.models.encoders.named import SENTENCES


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
