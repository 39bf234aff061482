"""What a user sees of a table of questions: each question's scores, and counts of texts and of cells."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from alloop.evaluation.by_question import question_scores
from alloop.evaluation.routing.deferral import deferral
from alloop.frames import confidence_column
from alloop.loop.training.calibrate import _judged
from alloop.models.confidence import ConfidenceMap
from alloop.report.questions import about_questions, question_listings
from alloop.results import CellCounts
from alloop.settings import Settings
from alloop.tasks import task_class
from alloop.tasks.questions.cells import value_from
from tests.support.campaign import Campaign
from tests.support.helpers import configure

TASK = task_class("questions")(
    Settings(task="questions", questions={"drug": "What?", "dose": "How much?"}), {}
)
IDS = list(TASK.questions)
TEXT = "Aspirin, two pills. Aspirin helps."
CELLS = {"a": [(0, 7)], "A": [(20, 27)], "t": [(9, 12)], "T": [(9, 18)], "-": []}  # `?` is an open cell
GENERAL_WORDS = re.compile(r"(?i)\b(items?|class(es)?|entit(y|ies)|(un)?label(s|l?ed)?)\b")


def value(letters):
    return value_from({id_: CELLS[each] for id_, each in zip(IDS, letters, strict=True) if each != "?"}, IDS)


def scored(*kinds):
    """Make test texts from their number, people's cells, the model's cells, and its confidence in `dose`."""
    rows = [(value(gold), value(said), 0.95, sure) for n, gold, said, sure in kinds for _ in range(n)]
    test = pd.DataFrame(rows, columns=["value", "predicted", *map(confidence_column, IDS)])
    return test.assign(text=TEXT, key=test.index.map(str), group=test.index.map(str), score=0.0)


def scores(*kinds, weights=None):
    test = scored(*kinds)
    return list(question_scores(TASK, test, np.ones(len(test)) if weights is None else weights).values())


def test_a_question_whose_sure_cells_are_often_wrong_stands_out():
    drug, dose = scores((64, "at", "At", 0.95), (3, "at", "-t", 0.95), (33, "at", "aT", 0.95))
    assert (drug.sure.right.value, dose.sure.right.value) == pytest.approx((0.97, 0.67))
    assert dose.f1.low < dose.f1.value == pytest.approx(0.67 + 0.33 * 2 / 3) and dose.baseline == 0
    assert list(about_questions([drug, dose])) == [
        "The model is too sure about 'dose': it is right in only 67% of the 100 test cells with a confidence "
        "of at least 90%."
    ]


@pytest.mark.parametrize(
    "kinds, concerns",
    [
        ([(90, "a-", "a-", 0.9), (10, "at", "a-", 0.9)], ["baseline", "behind"]),
        ([(99, "a-", "a-", 0.99), (1, "at", "a-", 0.5)], []),  # One missed answer shows nothing.
        ([(100, "a-", "a-", 0.99)], []),
        ([(60, "at", "at", 0.6), (40, "at", "a-", 0.6)], ["behind"]),
        ([(3, "at", "at", 0.6), (2, "at", "a-", 0.6)], []),
        ([(60, "at", "at", 0.85), (40, "at", "aT", 0.85)], ["behind", "too sure"]),
    ],
)
def test_a_concern_is_named_only_if_the_test_cells_show_it(kinds, concerns):
    drug, dose = scores(*kinds)
    assert (drug.concerns, dose.concerns) == ([], concerns)


def test_scores_are_weighted_and_rest_only_on_filled_cells():
    weights = np.r_[3.0, np.ones(99)]
    drug, dose = scores((1, "at", "at", 1), (1, "a-", "at", 0.2), (98, "a?", "at", 0), weights=weights)
    assert (dose.cells, dose.answerable, drug.cells) == (2, 1, 100)
    assert (dose.f1.value, dose.baseline, dose.calibration.confidence) == pytest.approx((0.75, 0.25, 0.8))
    assert dose.answerable_f1.low < 0.1 and drug.f1.low > 0.9


@pytest.mark.parametrize(
    "gold, said, why",
    [("a?", "at", "Nobody has filled a test cell of 'dose'"), ("a-", "a?", "`alloop retrain`")],
)
def test_a_late_question_has_no_score_and_says_why(gold, said, why):
    table, confidence = question_listings(scores((5, gold, said, np.nan)))
    assert table.rows[1][2:5] == [None] * 3 and why in table.caption and len(confidence.rows) == 1


def test_an_open_cell_is_no_mistake_in_calibration_or_in_the_risk_curve():
    test = scored((1, "a?", "at", 0.5), (1, "at", "at", 0.5))

    class Known:
        can_pick, positive = True, None

        def predict_all(self, items):
            return items.assign(value=items["predicted"], confidence=0.95 * 0.5)

    judged = _judged(Known(), TASK, test)
    assert judged["right"].all() and judged["confidence"].tolist() == pytest.approx([0.95, 0.475])
    assert deferral(TASK.metric, test, np.ones(2)).risk_coverage[-1].risk == 0


def test_mistakes_are_judged_by_their_words_and_quoted_only_with_text():
    test = scored((2, "at", "AT", 0.6), (1, "at", "a-", 0.9), (1, "at", "a?", np.nan))
    kinds, wrong = TASK.metric.breakdown(test["predicted"].tolist(), test)
    assert kinds.columns[1:] == ["missed the answer", "too long"]
    assert kinds.without_text().rows == [["drug", 0, 0], ["dose", 1, 2]] and wrong.without_text() is None
    assert [row[3] for row in wrong.rows] == [0.9, 0.6, 0.6]
    assert {("two", "both"), (" pills", "wrong")} <= set(wrong.rows[1][1].pieces)


def test_every_command_speaks_of_texts_cells_and_questions(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    campaign = Campaign("questions", test_size=10)
    project = campaign.project

    def run(*arguments, code=0):
        printed = " ".join(cli("-C", "project", *arguments, code=code).output.split())
        assert not GENERAL_WORDS.findall(re.sub(r"`[^`]*`|Label Studio", "", printed)), printed
        return printed

    assert "Round 1: 30 texts" in run("acquire", "--k", 30, "--to", "batch.csv")
    assert "0 of 30 texts answered" in run("status")
    assert campaign.answer("batch.csv").cells.filled == 90
    first = campaign.cells.columns[0]
    pd.DataFrame({"text": ["I feel fine."], first: ["No answer"]}).to_csv("more.csv", index=False)
    assert "Added 1 text and the answers for 1 text, in 1 cell." in run("add", "more.csv")
    monkeypatch.setattr("alloop.loop.training.retrain.calibrate", lambda *_: [ConfidenceMap(1, 3)] * 2)
    assert "Scores for each question" in run("retrain")
    stored = project.status()
    assert stored.cells == CellCounts(31, 91, stored.cells.answerable, 2)
    assert np.mean([each.f1.value for each in stored.questions]) == pytest.approx(
        stored.metrics["f1"], abs=0.05
    )

    tested = project.predict(project.export().query("split == 'test'")[["text"]])
    assert stored.questions[1].calibration.confidence == pytest.approx(
        tested[f"{stored.questions[1].name}_confidence"].mean(), abs=1e-4
    )

    assert "3 questions" in run("classes", "rename", first, "renamed")
    assert "under `[questions]`" in run("classes", "rename", "absent", "other", code=2)
    configure(project, "questions", late="Who is speaking?")
    printed, now = run("status"), project.status()
    assert "Questions 4: 'renamed'" in printed and "33 open cells" in printed
    assert "Nobody has filled a test cell of 'late'" in printed
    assert now.questions[0].f1 == stored.questions[0].f1 and now.questions[-1].f1 is None
    assert "Questions  4" in now._repr_html_()
    run("search", "pain", "--regex")
    run("predict", "--out", "predictions.csv")
    run("export", "--out", "answers.csv")

    run("report")
    page = re.sub(
        r"(?s)<style.*?</style>|<code>.*?</code>|<[^>]*>", " ", Path("project/report.html").read_text()
    )
    assert "Confidence for each question" in page and "Wrong cells" not in page and "precision" not in page
    assert not GENERAL_WORDS.findall(page)
