"""The classification demo's synthetic inbox."""

import pytest

from alloop.models.base import Resources
from alloop.settings import ModelSettings, Settings
from alloop.tasks.classification.learner.frozen_learner import FrozenLearner
from alloop.tasks.classification.task import Classification


@pytest.fixture(scope="module")
def inbox():
    return Classification.synthetic_data(0)


def test_the_inbox_is_seeded_and_has_no_copies_or_unfilled_templates(inbox):
    assert inbox.equals(Classification.synthetic_data(0))
    assert inbox["text"].is_unique
    assert not inbox["text"].str.contains(r"[\[\]{}|]").any()
    assert inbox["label"].value_counts(normalize=True).between(0.02, 0.25).all()


def test_random_labels_keep_helping_through_the_demos_rounds(inbox, tmp_path):
    pool, test = inbox.assign(key=inbox["id"])[:500], inbox[-1000:]
    learner = FrozenLearner(
        Settings(model=ModelSettings(encoder="ngram")), Resources(tmp_path, tmp_path, pool.head), {}
    )
    models = (learner.fit(pool[:size], pool["label"][:size].tolist(), 0) for size in (100, 200, 300))
    first, second, third = ((model.predict(test)["value"] == test["label"]).mean() for model in models)
    assert first + 0.04 < second + 0.02 < third < 0.9
