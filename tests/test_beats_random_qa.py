"""With the defaults, picking questions saves labels."""

from pathlib import Path

from alloop import Project
from alloop.tasks.qa.messages import symptom_messages


def test_the_default_picks_beat_random():
    rows = symptom_messages(90, seed=0)
    rows[:300].to_parquet("pool.parquet")
    rows[300:].to_parquet("test.parquet")
    Path("alloop.toml").write_text("[model]\nprecision = 'float32'")  # which spares the conversion
    simulated = Project(".").simulate("pool.parquet", "test.parquet", task="qa", k=30, rounds=3, seeds=3)
    picks, random = simulated.strategies
    assert random.curve[-1].score.value > random.curve[0].score.value
    assert picks.curve[-1].gain.value > 0.02
