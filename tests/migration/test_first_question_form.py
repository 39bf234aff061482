"""The first release's form for questions left a suggestion in place beside the annotator's own answer."""

import pytest

from alloop.tasks.qa.form import SpanForm


@pytest.mark.parametrize(
    ("span_by", "tick_by", "value"), [("prediction", "manual", "none"), ("manual", "prediction", "0:1")]
)
def test_the_annotators_part_wins_over_the_suggested_one(span_by, tick_by, value):
    span = {"from_name": "answer", "origin": span_by, "value": {"start": 0, "end": 1, "labels": ["Answer"]}}
    tick = {"from_name": "no_answer", "origin": tick_by, "value": {"choices": ["No answer"]}}
    assert SpanForm(None, None, ()).from_result([span, tick], {"context": "a b"}) == value
