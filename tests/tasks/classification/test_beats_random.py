"""The default picks for classification, through the real loop, on synthetic messages."""

from alloop import Project
from alloop.acquisition.picking import FEWEST_CANDIDATES
from alloop.settings import SETTINGS_FILE, settings_text
from tests.support.tidy_messages import patient_messages

TEST_ITEMS = 1000


def test_the_default_picks_beat_random(tmp_path):
    # The pool is well above the shortlist, or the score would play no part in the picks.
    rows = patient_messages(TEST_ITEMS + 2 * FEWEST_CANDIDATES, seed=2)
    rows[TEST_ITEMS:].to_parquet("pool.parquet")
    rows[:TEST_ITEMS].to_parquet("test.parquet")
    (tmp_path / SETTINGS_FILE).write_text(settings_text(tmp_path, {"model.encoder": "ngram"}))
    # Both start from the same random labels, so the cold start earns none of the gain.
    simulated = Project(tmp_path).simulate("pool.parquet", "test.parquet", start=50, k=70, rounds=1, seeds=2)
    default, _ = simulated.strategies
    assert default.curve[-1].gain.value > 0.03
