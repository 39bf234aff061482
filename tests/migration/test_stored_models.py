"""Models from before a description recorded its encoder's revision find that from their fingerprint."""

import json
import tarfile
from pathlib import Path

import pandas as pd
import pytest

from alloop import AlloopError, Predictor, Project
from tests.support.paths import FIXTURES


@pytest.mark.parametrize("name", ["encoded", "ner"])
def test_a_model_without_a_revision_predicts_as_it_did_until_its_encoder_changes(name):
    with tarfile.open(FIXTURES / "format-1-tasks.tar.xz") as archive:
        archive.extractall(
            members=(m for m in archive if m.name.startswith((name, "encoder"))), filter="data"
        )
    for path in Path().rglob("model.json"):
        described = json.loads(path.read_text())
        del (described.get("design") or described["encoder"])["pin"]
        path.write_text(json.dumps(described))
    stored = [row["confidence"] for row in json.loads(Path(f"{name}.json").read_text())["predictions"]]
    new = pd.read_csv(f"{name}-new.csv")
    for predicted in (Project(name).predict(new), Predictor(f"{name}-model").predict(new)):
        assert list(predicted["confidence"]) == pytest.approx(stored, abs=1e-3)

    config = Path("encoder/config.json")
    config.write_text(config.read_text().replace('"gelu"', '"relu"'))
    with pytest.raises(AlloopError, match="has changed since"):
        Project(name).predict(new)
