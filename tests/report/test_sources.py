"""What `status`, `retrain` and the report say about sources of suggestions."""

import re
from dataclasses import replace
from html import unescape
from pathlib import Path

import pandas as pd
import pytest

from alloop import tasks
from alloop.loop.sources.figures import _confusions_of
from alloop.loop.store import Store
from alloop.report import terminal
from alloop.settings import Settings
from alloop.store.folder import Folder
from alloop.store.schema import AskedSource

MARKUP = "[bold]<img src=x>\x1b[2J {said}"
ROWS = pd.DataFrame(
    {
        "id": [f"item-{n}" for n in range(240)],
        "text": [f"{MARKUP} secret {n} about {'abc'[n % 3] * 4}" for n in range(240)],
        "label": ["abc"[n % 3] for n in range(240)],
    }
)
A_FOR_B = ROWS.assign(label=ROWS["label"].replace("b", "a"))


@pytest.fixture
def project(make_project, label_round):
    project = make_project(ROWS.drop(columns="label"), labels=["a", "b", "c"], test_size=30)
    label_round(project, 90, ROWS)
    project.add(A_FOR_B, suggestions="llm")
    return project


@pytest.fixture
def shown(capsys):
    def run(result):
        capsys.readouterr()
        terminal.show(result)
        return " ".join(capsys.readouterr().out.split())

    return run


@pytest.fixture
def page(monkeypatch):
    monkeypatch.setattr("alloop.loop.delivery.details._map", lambda *_: None)  # The map takes seconds.
    return lambda project, **options: Path(project.report(**options).html).read_text()


def test_confusions_come_from_training_labels_and_their_text_stays_text(project, cli, page):
    labels = project.export()
    training = labels[labels["split"] == "train"]
    wrong = training[training["label"] == "b"]
    assert (labels.drop(training.index)["label"] == "b").any()

    [confusion] = cli("status", "--json", "-C", project.folder).json["confusions"]
    examples = confusion.pop("examples")
    assert confusion == {
        "source": "llm",
        "kind": "wrong class",
        "true_class": "b",
        "suggested_class": "a",
        "items": len(wrong),
        "checked": len(training),
    }
    assert len(examples) == 3
    assert {(each["id"], each["text"]) for each in examples} <= set(
        zip(wrong["id"], wrong["text"], strict=True)
    )

    printed = cli("status", "-C", project.folder).stdout
    assert f"llm says 'a' where people say 'b': {len(wrong)} of {len(training)} items" in printed
    assert examples[0]["text"].replace("\x1b", "\ufffd") in printed and "\x1b" not in printed

    private, whole = page(project), page(project, text=True)
    assert "says 'a' where people say 'b'" in unescape(private)
    assert "secret" not in private and "item-" not in private
    assert all(each["text"] in unescape(whole) for each in examples) and "<img" not in whole


def test_a_rule_that_lists_only_positives_misses_those_that_it_leaves_out(make_project):
    project = make_project(ROWS, positive="a", test_size=0)
    project.add(ROWS[:30].query("label != 'c'").assign(label="a"), suggestions="rule")
    found = [(each.kind, each.true_class, each.items) for each in project.status().confusions]
    assert found == [("missed", "a", 70), ("wrong class", "b", 10)]


def confusions_of(name, text, label, suggested):
    classes = {} if name == "qa" else {"1": "PLACE", "2": "PERSON"}
    task = tasks.task_class(name)(Settings(task=name), classes)
    item = dict.fromkeys(task.content_columns, "Where?") | {task.content_columns[-1]: text, "id": "1"}
    value, predicted = (task.labels.parse(typed, item) for typed in (label, suggested))
    return list(_confusions_of("llm", pd.DataFrame([item | {"value": value, "predicted": predicted}]), task))


@pytest.mark.parametrize(
    ("name", "label", "suggested", "expected"),
    [
        ("pairs", "PLACE", "PERSON", [("wrong class", "PLACE", "PERSON")]),
        ("multilabel", "PLACE", "PERSON", [("missed", "PLACE", None), ("added", None, "PERSON")]),
        ("multilabel", "PLACE; PERSON", "PLACE", [("missed", "PERSON", None)]),
        ("ner", "Ana = PERSON", "Ana = PLACE", [("wrong class", "PERSON", "PLACE")]),
        ("ner", "New York = PLACE", "New = PLACE; York = PLACE", [("wrong boundaries", "PLACE", "PLACE")]),
        ("ner", "Ana = PERSON", "Rome = PLACE", [("missed", "PERSON", None), ("added", None, "PLACE")]),
        ("ner", "New York = PLACE; Rome = PLACE", "(none)", [("missed", "PLACE", None)]),
        ("qa", "No answer", "Rome", [("needless answer", None, None)]),
        ("qa", "Rome", "No answer", [("no answer", None, None)]),
        ("qa", "Rome", "New York", [("other span", None, None)]),
        ("qa", "New York", "left New York", [("too long", None, None)]),
        ("qa", "New York", "York", [("too short", None, None)]),
        ("qa", "Rome", "Rome.", []),
    ],
)
def test_each_task_names_its_kinds_of_mistake(name, label, suggested, expected):
    found = confusions_of(name, "Ana left New York for Rome.", label, suggested)
    assert [(each.kind, each.true_class, each.suggested_class) for each in found] == expected
    assert all(each.items == 1 for each in found)


def test_an_example_shows_the_words_that_differ_with_their_surroundings():
    text = "word " * 500 + "Ana left New York."
    [confusion] = confusions_of("ner", text, "Ana = PERSON; New York = PLACE", "Ana = PERSON; York = PLACE")
    [example] = confusion.examples
    assert (example.label, example.suggestion) == ("New York = PLACE", "York = PLACE")
    assert example.text.startswith("… word") and example.text.endswith("Ana left New York.")


def test_without_test_labels_the_table_says_why_it_has_no_scores(make_project, shown):
    project = make_project(ROWS.assign(label=ROWS["label"][:40]), test_size=0)
    project.add(A_FOR_B[:90], suggestions="llm")
    printed = shown(project.status())
    assert "llm 90 25.0%" in printed and "No test item has a label yet" in printed and "–" not in printed


def test_the_table_compares_like_with_like_and_explains_a_different_test_score(project, shown):
    status = project.status()
    [source], tested = status.sources, status.test_labels
    source = replace(source, model_metrics={"accuracy": 0.4}, together_metrics={"accuracy": 0.9})
    status = replace(status, sources=[source], alone={"accuracy": 0.5}, together={"accuracy": 0.8})

    whole = shown(replace(status, metrics=status.together)).replace("– ", "")
    assert f"the model alone {tested} 50.0% llm 240 100.0% {tested} {source.metrics['accuracy']:.1%}" in whole
    assert (
        f"together 100.0% {tested} 80.0%" in whole and "An exported model scores as the model alone" in whole
    )
    assert "llm (unused)" in shown(replace(status, sources=[replace(source, used=False)]))
    assert "unused" not in whole and "It differs" not in whole and "40.0% 90.0%" not in whole

    part = shown(replace(status, metrics={"accuracy": 0.7}, sources=[replace(source, test_items=5)]))
    assert "40.0% 90.0%" in part and "The test score of 70.0% is what the pool can expect" in part


def test_with_no_labels_every_view_says_that_nothing_is_checked(make_project, cli, page):
    project = make_project(ROWS[:60].drop(columns="label"), labels=["a", "b", "c"], positive="a")
    project.add(A_FOR_B[:60], suggestions="llm")
    assert "To predict from the suggestions until then, run `alloop retrain`" in project.status().next_step
    trained = cli("retrain", "-C", project.folder).output
    assert "Trained on suggestions only" in trained and "Next: Pick a first batch" in trained
    report = page(project)
    for words in (trained, cli("status", "-C", project.folder).stdout, report):
        assert "Nothing has been checked" in words and "0 labels" not in words
    assert "Results for each class" not in report
    project.add(ROWS[:60], suggestions="rule")
    assert project.status().next_step.startswith("Bring the model up to date with the suggestions")


def test_tokens_are_kept_for_a_source_that_gave_no_valid_answer(make_project, cli, page):
    project = make_project(ROWS[:9].drop(columns="label"), labels=["a", "b", "c"])
    store = Store(Folder(project.folder))
    spent = {"model": "m", "requests": 7, "unusable": 5, "failed": 2, "tokens_in": 1200, "tokens_out": 30}
    with store.change():
        store.state.asked = {name: AskedSource(prompt=name, **spent) for name in ("one", "two")}
    usage = cli("status", "--json", "-C", project.folder).json["usage"]
    assert usage == [{"source": name, **spent} for name in ("one", "two")]
    words = " ".join(re.sub("<[^>]*>", " ", page(project)).split())
    assert "two 7 5 2 1,200 30 all 14 10 4 2,400 60" in words
