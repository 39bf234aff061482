"""The answers that `status`, `retrain` and the report lead with. The figures are made by hand."""

import re
from dataclasses import replace
from html import unescape
from pathlib import Path

import pandas as pd
import pytest

from alloop import Project, results
from alloop.evaluation.gain.verdict import verdict
from alloop.report import terminal
from alloop.report.answers import first_screen
from alloop.report.content import Details, stored_details
from alloop.report.html import project_report
from alloop.results import CurvePoint, FinishPoint, FinishStep, GainEstimate
from alloop.store.schema import Gain

FORECAST = results.Finish(
    target=0.95,
    confidence=0.95,
    certified=False,
    labels_left=600,
    step=FinishStep.HAND_OVER,
    items=10_003,
    by_people=1300,
    spent={"teach": 900, "audit": 400},
    by_model=8703,
    left_out=3,
    expected=0.931,
    promised=0.9129,
    most_errors=871,
    model_accuracy=0.92,
    progress=[FinishPoint(900, 0.912, None), FinishPoint(1300, 0.931, 0.9129)],
    statement="A statement.",
)
CERTIFIED = replace(
    FORECAST, certified=True, labels_left=0, step=None, by_people=2803, by_model=7200, most_errors=488
)


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("answers") / "project")
    project.init(pd.DataFrame({"text": ["one", "two"]}), labels=["a", "b"], encoder="ngram")
    return project.status()


@pytest.fixture
def printed(capsys, monkeypatch):
    """What the terminal shows at 80 columns, as one line."""
    monkeypatch.setenv("COLUMNS", "80")

    def run(result):
        terminal.show(result)
        text = capsys.readouterr().out
        assert max(map(len, text.splitlines())) <= 80
        return " ".join(text.split())

    return run


def with_curve(status, gap=(0.01, -0.05, 0.07), estimate=None, model_picks=30):
    def point(labels, arm, *interval):
        return CurvePoint(1, labels, arm, "accuracy", *interval, model_picks, 10, 0.2, 200)

    curve = [point(60, "active", 0.7, 0.6, 0.8), point(60, "random", 0.69, 0.6, 0.8), point(60, "gap", *gap)]
    curve.append(point(300, "active", 0.9, 0.85, 0.94))
    gain = Gain(basis="", estimate=estimate, obstacle=None if estimate else "there are too few labels.")
    return replace(
        status,
        curve=curve,
        estimate=estimate,
        verdict=verdict(pd.DataFrame(map(vars, curve)), gain),
        metrics={"accuracy": 0.9},
        outlook=results.Outlook(100, 0.014, 0.05, False, False, ""),
        model_labels=300,
        train_labels=300,
        test_labels=200,
    )


def test_status_leads_with_the_reports_answers_and_loses_no_concern(new, printed):
    cut_off = results.OpenBatch(4, "file", False, 20, 0, False)
    status = replace(with_curve(new), model_is_stale=True, tied=2, out=20, open_batches=[cut_off])
    lead = printed(status).partition(" Task ")[0]
    assert lead.startswith(
        "How good 90.0% right. The true figure is probably between 85% and 94%. How far Go"
    )
    good, _, far, attention = first_screen(status, stored_details(status), named=True)
    assert len(attention.details) == 4 and "Round 4 was cut off" in lead
    assert [words for words in good.details + far.details + attention.details if words not in lead] == []


def test_a_newer_model_does_not_borrow_the_interval_of_the_curve(new, printed):
    lead = printed(replace(with_curve(new), metrics={"accuracy": 0.96})).partition("How far")[0]
    assert lead == "How good 96.0% right. "


def test_a_reason_to_go_on_is_given_although_the_score_is_still_rising(new, printed):
    outlook = results.Outlook(100, 0.014, 0.01, True, False, "", "The model does not find 'b'.")
    assert "does not find 'b'" in printed(replace(with_curve(new), outlook=outlook))


def test_an_audit_needs_attention_only_if_it_is_clearly_worse_than_the_test_set(new, printed):
    def shown(wrong, low, high):
        audit = results.AuditFinding(2, "file", 100, 100, wrong, low, high)
        return printed(replace(with_curve(new), audits=[audit]))

    assert "Attention - The audit of round 2 found 30%" in shown(30, 0.6, 0.79)
    assert "Attention Nothing" in shown(12, 0.8, 0.94)


@pytest.mark.parametrize(
    ("figures", "sentence"),
    [
        ({"estimate": GainEstimate(300, 0.05, 0.01, 0.09, None)}, "Estimated at 300 labels: the picks beat"),
        ({"estimate": GainEstimate(300, -0.05, -0.09, -0.01, None)}, "300 labels: the picks lost to random"),
        (
            {"estimate": GainEstimate(300, 0.05, -0.01, 0.11, None)},
            "300 labels: there is no clear difference",
        ),
        ({"gap": (0.06, 0.01, 0.11)}, "Measured at 60 labels: the picks beat random by 6.0 points"),
        ({"gap": (-0.06, -0.11, -0.01), "model_picks": 0}, "before a model picked any: the picks lost to"),
        ({"gap": (0.3, -0.2, 0.8)}, "Too few labels can be compared yet"),
    ],
)
def test_the_one_sentence_on_random_claims_what_the_verdict_does(new, printed, figures, sentence):
    status = with_curve(new, **figures)
    shown = printed(status)
    assert sentence in shown and "···" in shown and "saved" not in shown
    for claim in ("beat random", "lost to random"):
        assert shown.count(claim) == status.verdict.count(claim)


def test_a_screening_leads_with_what_it_found(new, printed):
    found = results.Screening("a", 90, 645, 1355, 0.96, 0.95, [results.Found(645, 90)], "")
    shown = printed(replace(new, screening=found, model_labels=645))
    assert shown.startswith("How good 90 'a' found.") and "How far You can stop. At least 96%" in shown


def test_a_target_accuracy_leads_the_terminal_and_no_test_labels_are_asked_for(new, printed):
    status = replace(new, model_labels=1300, train_labels=1300, model_is_stale=True)
    early = replace(FORECAST, labels_left=None, expected=None, promised=None, progress=[])
    start, forecast, done = (printed(replace(status, finish=each)) for each in (early, FORECAST, CERTIFIED))
    assert "How far Not known yet" in start and "█" not in start
    assert forecast.startswith("How good Not certified yet.") and "an estimated 93.1%" in forecast
    assert "at least 91.2% so far" in forecast and "About 600 more labels" in forecast
    assert "█ 1,300 by people ▒ about 600 to go ░ about 8,100 for the model" in forecast
    assert done.startswith("How good Certified: at least 95% right.") and CERTIFIED.statement in done
    assert "older than the labels" in forecast and "Attention Nothing" in done
    unaudited = replace(FORECAST, expected=0.97, promised=None)
    assert "only an audit can certify" in printed(replace(status, finish=unaudited))
    assert "counts 3 skipped or tied items" in printed(replace(status, finish=replace(FORECAST, unsettled=3)))
    assert not re.search("(?i)test|curve|random", start + forecast + done)


def test_the_bill_counts_the_hours_saved_and_calls_a_forecast_a_forecast(new):
    def cards(finish, seconds):
        screen = first_screen(replace(new, finish=finish), Details(None, None, seconds=seconds), named=False)
        return [" ".join([card.headline, *card.details]) for card in screen[:4]]

    people, model, promise, saved = cards(CERTIFIED, 6)
    assert people.startswith("2,803 items (28%)") and "900 to teach the model, 400 to audit" in people
    assert model.startswith("7,200 items (72%)") and promise.startswith("Certified")
    assert saved.startswith("About 12.0 h") and "forecast" not in model + saved
    untimed = cards(CERTIFIED, None)[3]
    assert untimed.startswith("7,200 labels") and "Assuming 10 seconds for a label, that is 20.0 h" in untimed
    _, model, promise, saved = cards(FORECAST, 6)
    assert model.startswith("About 8,100 items") and "forecast" in model and "forecast" in saved
    assert promise.startswith("Not certified")


def test_the_way_to_the_target_is_the_picture_where_there_is_no_curve(new):
    status = replace(new, finish=FORECAST, model_labels=1300)
    reported = project_report("mail", status, Details(None, None), Path("report.html"), text=False)
    assert Path(reported.curve).read_bytes().startswith(b"\x89PNG") and "<img" in status._repr_html_()
    page = unescape(Path(reported.html).read_text())
    assert "The bill so far, with a forecast" in page and "target, 95%" in page
    assert re.findall(r'style="flex: (\d+)"', page) == ["1300", "600", "8100"]
    assert "against random" not in page
