"""How the spans of another form are read as answers."""

import pytest

from alloop.errors import InvalidAnswerError
from alloop.tasks.qa import form
from alloop.tasks.qa.form import SpanForm


def span(start, end, origin="manual", label="Answer"):
    return {"from_name": "answer", "origin": origin, "value": {"start": start, "end": end, "labels": [label]}}


def test_other_forms_spans_are_all_answers_and_their_contradictions_are_held():
    tick = {"from_name": "no_answer", "origin": "manual", "value": {"choices": ["No answer"]}}
    assert (
        SpanForm(None, None, ()).from_result([span(0, 1, "prediction"), span(2, 3)], {"context": "a b"})
        == "0:1;2:3"
    )
    assert (
        SpanForm(None, None, ()).from_result(
            [span(0, 1), span(2, 3, label=form.LAST_DRAWN)], {"context": "a b"}
        )
        == "2:3"
    )
    for origin in ("manual", "prediction-changed"):
        with pytest.raises(InvalidAnswerError, match="held for review"):
            SpanForm(None, None, ()).from_result([span(0, 1, origin), tick], {"context": "a b"})
