"""With the defaults, picking questions saves labels."""

from alloop import Project
from alloop.tasks.qa.synthetic.messages import symptom_messages


def test_the_default_picks_beat_random():
    rows = symptom_messages(190, seed=0)
    rows[:700].to_parquet("pool.parquet")  # a smaller pool leaves the picks too little to choose from
    rows[700:].to_parquet("test.parquet")
    simulated = Project(".").simulate("pool.parquet", "test.parquet", task="qa", k=60, rounds=2, seeds=2)
    picks, random = simulated.strategies
    assert random.curve[-1].score.value > random.curve[0].score.value
    assert picks.curve[-1].gain.value > 0.015
