"""A score or a promise holds for the pool, whichever items a source has answered."""

import pytest

from alloop import Predictor, UsageError
from tests.support.chat_server import chat_server
from tests.support.helpers import fill_in, said
from tests.support.sources import quickly_retrained, share_right, topics, with_slips
from tests.support.suggesting import knowing

ROWS = topics(1200)
GOOD = with_slips(ROWS, 0.06)


@pytest.fixture
def project(make_project, label_round):
    """A weak model's labels, and a test set that alloop drew."""
    project = make_project(ROWS.drop(columns="label"), labels=sorted(set(ROWS["label"])), test_size=200)
    label_round(project, 250, ROWS)
    return project


def finished_accuracy(project):
    finished = project.export(finished=True).set_index("id")
    return 1 - (finished["label"] != ROWS.set_index("id")["label"][finished.index]).sum() / len(ROWS)


def assert_honest(project):
    trained = quickly_retrained(project)
    assert trained.metrics["accuracy"] == pytest.approx(share_right(project.predict(), ROWS), abs=0.1)
    routed = project.route(target_accuracy=0.85)
    assert finished_accuracy(project) >= 0.85 if routed.attrs["certified"] else not routed.attrs["auto"]
    return trained, routed


def test_a_file_that_covers_only_the_labelled_items_flatters_nothing(project):
    project.add(GOOD[GOOD["id"].isin(project.export()["id"])], suggestions="llm")
    trained, partly = assert_honest(project)
    assert trained.metrics == trained.alone and trained.together["accuracy"] > trained.alone["accuracy"] + 0.2
    assert "does not use 'llm'" in " ".join(partly.attrs["notes"])
    assert project.compare("ngram").candidates[0].score == pytest.approx(trained.alone["accuracy"])

    project.add(GOOD, suggestions="llm")
    trained, wholly = assert_honest(project)
    assert trained.metrics == trained.together and wholly.attrs["human"] < partly.attrs["human"] / 2


def test_answers_that_were_asked_for_as_checks_flatter_nothing(project):
    with chat_server(knowing(GOOD)):
        project.suggest("llm", k=250)
        trained, unasked = assert_honest(project)
        assert trained.metrics == trained.alone != trained.together
        project.suggest("llm", k=250)
    trained, routed = assert_honest(project)
    assert trained.metrics["accuracy"] > trained.alone["accuracy"]
    assert routed.attrs["auto"] > unasked.attrs["auto"]
    assert "does not use" not in " ".join(routed.attrs["notes"])


def test_an_audit_reports_the_mistakes_of_the_model_that_routes(project):
    quickly_retrained(project)
    project.route(target_accuracy=0.8, audit=True, to="audit.csv")
    audited = fill_in("audit.csv", ROWS.set_index("id")["label"])["id"]
    project.pull("audit.csv")
    project.add(GOOD[GOOD["id"].isin([*audited, *project.export()["id"]])], suggestions="llm")
    quickly_retrained(project)
    [audit] = project.route(target_accuracy=0.8).attrs["audits"]
    project.export_model("model")
    truth = ROWS[ROWS["id"].isin(audited)]
    alone = Predictor("model").predict(truth["text"].tolist())["prediction"]
    assert audit["wrong"] == (alone.to_numpy() != truth["label"].to_numpy()).sum() > 0.2 * len(truth)


def test_a_sheet_that_was_corrected_with_the_labels_certifies_nothing_false(project):
    labeled = ROWS["id"].isin(project.export()["id"])
    sheet = with_slips(ROWS, 0.4)
    corrected = sheet.assign(label=sheet["label"].mask(labeled, ROWS["label"]))
    assert "repeats 250 labels" in said(project.add(corrected, suggestions="sheet"))
    project.retrain()
    assert not project.route(target_accuracy=0.9).attrs["auto"] or finished_accuracy(project) >= 0.9
    # The uncorrected answers stay when the corrected sheet comes under their name.
    project.add(sheet, suggestions="sheet")
    before = project.status().sources
    assert (
        "repeats" in said(project.add(corrected, suggestions="Sheet")) and project.status().sources == before
    )


def test_a_good_source_that_a_few_labels_all_agree_with_is_kept(make_project, label_round):
    project = make_project(ROWS[:200].drop(columns="label"), name="few", labels=sorted(set(ROWS["label"])))
    label_round(project, 40, ROWS)
    assert project.add(ROWS[:200], suggestions="good").suggestions == 200


def test_the_score_follows_the_share_of_the_pool_that_has_suggestions(project):
    project.add(GOOD[GOOD["id"].isin(project.export()["id"]) | (GOOD.index % 4 > 0)], suggestions="llm")
    trained = project.retrain()
    assert trained.alone["accuracy"] < trained.metrics["accuracy"] < trained.together["accuracy"]


def test_an_exported_model_takes_only_a_threshold_that_owes_nothing_to_suggestions(project):
    project.add(GOOD, suggestions="llm")
    quickly_retrained(project)
    project.export_model("model")
    known, new = ROWS[-200:], topics(300, seed=1).assign(text=lambda rows: rows["text"] + "0")
    new = new[~new["text"].isin(ROWS["text"])].drop(columns="label")
    routed = project.route(new, human_share=0.3)
    exported = Predictor("model").predict(new["text"].tolist(), routing=routed.attrs)
    assert (exported["route"].to_numpy() == routed["route"].to_numpy()).mean() > 0.99
    with pytest.raises(UsageError, match="used the suggestions"):
        Predictor("model").predict(["text"], routing=project.route(known[["text"]], human_share=0.3).attrs)
