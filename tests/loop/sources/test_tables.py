"""A table's sources are weighed cell by cell, and question by question."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from alloop.frames import confidence_column
from alloop.loop.sources.decisions import Decisions
from alloop.loop.sources.weights import Checked, fit_weights
from alloop.tasks import task_class
from tests.support.campaign import FEW_QUESTIONS, settings_for, synthetic_rows, task_options
from tests.support.helpers import configure
from tests.support.sources import quickly_retrained

PLACES = np.array(["0:3", "4:7", "8:13"], object)  # of the words "one", "two" and "three"


def test_a_source_counts_only_for_the_questions_that_it_answers_well():
    task, random = task_class("questions")(settings_for("questions"), {}), np.random.default_rng(0)
    truth_NQ = random.integers(3, size=(400, 3))

    def guesses(right_Q):
        return np.where(
            random.random(truth_NQ.shape) < right_Q,
            truth_NQ,
            (truth_NQ + random.integers(1, 3, truth_NQ.shape)) % 3,
        )

    def values(places_NQ):
        return pd.Series([" ".join(row) for row in PLACES[places_NQ] + [":1", ":2", ":3"]], dtype="str")

    own_NQ, said = guesses(0.75), values(guesses([0.97, 0.4, 0.97]))
    items = pd.DataFrame({"text": "one two three", "value": values(truth_NQ)})
    chances = [
        {
            question: {f"{place}:{question}": 0.75 if place == PLACES[best] else 0.12 for place in PLACES}
            for question, best in zip("123", own_Q, strict=True)
        }
        for own_Q in own_NQ
    ]
    model = SimpleNamespace(cell_probabilities=lambda own, wanted: [chances[row] for row in own.index])

    def part(own):
        return Decisions.of(task, model, own, {"llm": said[own.index]}), {"llm": np.full(len(own), np.nan)}

    # Nobody has answered the third question, so the source is trusted there as it is on the whole.
    labeled = items[:100].assign(value=items["value"].str.replace(r" \S+:3$", "?3", regex=True))
    weights = fit_weights([Checked(*part(labeled), np.zeros(100, bool))], [*"123"], {"llm": []})
    decisions, confidences = part(items[100:])
    predicted = decisions.predictions(weights.probabilities(decisions, confidences), weights.threshold)
    right_Q = task.metric.by_cell(predicted["value"].tolist(), items[100:]).right_NQ.mean(0)
    assert right_Q[0] > 0.94 and right_Q[1] > 0.72 and right_Q[2] > 0.72
    by_cell = predicted[[*map(confidence_column, "123")]]
    assert by_cell.mean()[:2].to_numpy() == pytest.approx(right_Q[:2], abs=0.1)
    assert by_cell.prod(axis=1).to_numpy() == pytest.approx(predicted["confidence"])


def test_a_source_with_open_cells_goes_through_the_loop(make_project, cli):
    rows, (good, poor, silent) = synthetic_rows("questions")[:50], FEW_QUESTIONS
    project = make_project(rows[["id", "text"]], **task_options("questions"), encoder="bidaf", test_size=20)
    configure(project, "training", epochs=1)
    configure(project, "model", hidden_size=8)
    source = rows.set_index("id")[[good]].assign(**{poor: "No answer"})
    project.add(source.reset_index(), suggestions="llm")

    # With no label the source decides, and the model answers the cells that it leaves open.
    quickly_retrained(project)
    predicted = project.predict(out="predicted.csv").set_index("id")
    assert predicted[good].str.lower().tolist() == source[good].str.lower().tolist()
    assert predicted[silent].notna().all()
    by_cell = predicted[[f"{name}_confidence" for name in FEW_QUESTIONS]]
    assert by_cell.prod(axis=1, skipna=False).to_numpy() == pytest.approx(predicted["confidence"], abs=1e-3)

    project.acquire(45, to="batch.csv")
    batch = pd.read_csv("batch.csv", dtype=str, keep_default_na=False).drop(columns=[*FEW_QUESTIONS])
    project.pull(batch.merge(rows.drop(columns="text"), on="id"))
    [scored] = quickly_retrained(project).sources
    first, second = scored.questions
    assert (first.name, first.f1, second.name) == (good, 1, poor) and second.f1 < 1
    assert first.together_f1 > max(0.9, first.model_f1)
    status, shown = project.status(), cli("status", "-C", project.folder).stdout
    assert {each.true_class for each in status.confusions} == {poor}
    assert f"gives no answer where there is one, for {poor!r}" in shown and "test cells that it" in shown
    assert "Suggestions for each question" in Path(project.report().html).read_text()

    # Predictions come back as a source, which says nothing about a question that is newer than the file.
    configure(project, "questions", later="What else?")
    assert project.add("predicted.csv", suggestions="earlier").suggestions == len(predicted)
    earlier = next(each for each in project.status().sources if each.name == "earlier")
    assert [each.name for each in earlier.questions] == [*FEW_QUESTIONS] and earlier.questions[0].f1 == 1
    assert pd.read_parquet(project.folder / "suggestions.parquet")["value"].str.endswith("4").all()
    assert project.predict()["later"].isna().all()
