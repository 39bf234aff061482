"""Contrastive tuning of the encoder."""

import pytest

from alloop import AlloopError
from tests.support.helpers import configure


@pytest.mark.usefixtures("uncalibrated")
def test_contrastive_tuning_learns_and_is_kept(make_project, messages):
    project = make_project(messages[:260], encoder="auto", test_size=100)
    configure(project, "training", contrastive=True, epochs=1)
    with pytest.raises(AlloopError, match="train_layers"):
        project.retrain()
    configure(project, "model", train_layers=1)
    assert project.retrain().metrics["accuracy"] > 0.75
    assert (project.predict(messages[300:400])["prediction"] == messages["label"][300:400]).mean() > 0.75
