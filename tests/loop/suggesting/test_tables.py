"""Asking a language model about a table of questions, and taking another source's table."""

import json

import pandas as pd
import pytest

from alloop import AlloopError
from alloop.loop.store import Store
from alloop.loop.suggesting.examples import as_example
from alloop.loop.suggesting.journal import Journal
from alloop.store.folder import Folder
from tests.support.chat_server import chat_server
from tests.support.helpers import configure, said, write_jsonl

QUESTIONS = {"date": "What date is it for?", "people": "How many are coming?"}
ROWS = pd.DataFrame(
    [
        ("a", "A table for 4 on Monday", "Monday", "4"),
        ("b", "We will come tomorrow at noon", "tomorrow", ""),
        ("c", "Make it 12 guests on Friday at noon", "", ""),
    ],
    columns=["id", "text", *QUESTIONS],
)
NO, OPEN = "No answer", None


@pytest.fixture
def project(make_project):
    return make_project(ROWS, task="qa", questions=QUESTIONS, encoder="bidaf", test_size=0)


def suggested(project, source):
    """A source's cells, by the id of their text."""
    store = Store(Folder(project.folder))
    snapshot, labels = store.snapshot, store.task.labels
    own = snapshot.suggestions[snapshot.suggestions["source"] == source]
    items = snapshot.with_content(snapshot.items[["key", "id"]]).merge(own)
    columns = [each.to_pylist() for each in labels.columns(items, sheet=True).values()]
    return dict(zip(items["id"], zip(*columns, strict=True), strict=True))


def test_one_request_asks_every_question_and_a_bad_cell_costs_only_itself(project):
    with chat_server(lambda request: "Sure!\n- **date**: Friday\n- **people**: N/A") as server:
        done = project.suggest("m")
    assert suggested(project, "m") == {"a": (OPEN, NO), "b": (OPEN, NO), "c": ("Friday", NO)}
    assert done.requests == done.answers == 3 and "Left 2 cells open, in 2 texts" in said(done)
    [messages] = [each.messages for each in server.requests if "12 guests" in each.question]
    shared, *rest = (message["content"] for message in messages)
    assert (
        "1. date: What date is it for?\n2. people: How many are coming?" in shared and "class" not in shared
    )
    assert rest == [
        "<text>\nWe will come tomorrow at noon\n</text>\nAnswer only these questions: date",
        "date: tomorrow",
        "<text>\nA table for 4 on Monday\n</text>",
        "date: Monday\npeople: 4",
        "<text>\nMake it 12 guests on Friday at noon\n</text>\nAnswer all the questions.",
    ]


def test_a_new_or_reworded_question_is_asked_again_and_a_renamed_one_is_not(project):
    with chat_server(lambda request: json.dumps({"day": None, "date": None, "people": [], "time": "noon"})):
        project.suggest("m")
        project.rename_class("date", "day")
        assert project.suggest("m").requests == 0
        configure(project, "questions", time="At what time?")
        assert suggested(project, "m")["c"] == (NO, NO, OPEN)
        again = project.suggest("m")
        assert (again.source, again.requests) == ("m (2)", 3) and "says nothing about a question" in said(
            again
        )
        configure(project, "questions", people="How many guests are there?")
        assert project.suggest("m", dry_run=True).requests == 3
    assert suggested(project, "m")["c"] == (NO, NO, OPEN) and suggested(project, "m (2)")["c"] == (
        NO,
        NO,
        "noon",
    )


def test_answers_that_wait_in_a_journal_say_nothing_of_a_later_question(project, monkeypatch):
    with monkeypatch.context() as killed, chat_server(lambda request: NO):
        killed.setattr(Journal, "store", lambda self: None)
        project.suggest("m")
    configure(project, "questions", time="At what time?")
    project.add(pd.DataFrame({"text": ["Hello"]}))
    assert suggested(project, "m")["c"] == (NO, NO, OPEN)


def test_a_template_gets_the_questions_and_must_ask_them(project):
    template = project.folder / "own.jinja"
    configure(project, "suggest", template=template.name)
    template.write_text(
        "{% for each in questions %}{{ each.name }}={{ each.wording }} {% endfor %}{{ item }}"
    )
    [message] = project.suggest("m", dry_run=True).prompt
    assert message["content"].startswith("date=What date is it for? people=How many are coming? <text>")
    template.write_text("{{ classes }} Give the date. {{ item }}")
    with pytest.raises(AlloopError, match="does not ask the question 'people'"):
        project.suggest("m", dry_run=True)


def test_a_shortened_example_leaves_out_the_cells_that_it_cannot_show(project):
    configure(project, "questions", time="At what time?", name="Who?", dish="Which dish?")
    labels, filler = Store(Folder(project.folder)).task.labels, "Nothing of note happened then. " * 50
    item = {"text": f"This is Ana, at noon. {filler}Make it 4 on Monday, at noon. {filler}"}
    value = labels.parse("name: Ana | people: 4 | date: Monday | time: noon", item)
    example = as_example(labels, value, item)
    assert example.answer == "date: Monday\npeople: 4\ntime: noon\ndish: No answer"
    assert example.only == ["date", "people", "time", "dish"] and "Ana" not in example.content["text"]
    assert as_example(labels, f"0:{len(filler)}:1", item) is None


def test_a_file_has_a_column_for_each_question_and_its_blanks_are_open(project):
    said_by_rule = pd.DataFrame(
        {"id": [*"abc"], "date": ["Sunday", "**tomorrow**", "N/A"], "people": [4, None, 12]}
    )
    added = project.add(said_by_rule, suggestions="rule")
    assert suggested(project, "rule") == {"a": (OPEN, "4"), "b": ("tomorrow", OPEN), "c": (NO, "12")}
    assert added.suggestions == 3 and "Left 1 cell" in said(added) and "'Sunday'" in said(added)
    assert len(project.export()) == 2
    # Files with other columns add to each other, and leave a question with no column as it was.
    configure(project, "questions", time="At what time?")
    times, dates = (
        pd.DataFrame({"id": ["c"], "time": "noon"}),
        pd.DataFrame({"id": [*"bc"], "date": ["", "Friday"]}),
    )
    project.add(times, dates, suggestions="rule")
    assert suggested(project, "rule") == {"a": (OPEN, "4", OPEN), "c": ("Friday", "12", "noon")}
    with pytest.raises(AlloopError, match="no suggestion that can be read"):
        project.add(pd.DataFrame({"id": ["a"], "date": "Sunday"}), suggestions="rule")


def test_one_line_omits_no_answer_as_alloop_writes_it_and_a_reply_leaves_it_open(project):
    lines = ["date: Monday", "Here you are:\ndate: tomorrow", '{"people": 12}']
    project.add(pd.DataFrame({"id": [*"abc"], "suggestion": lines}), suggestions="file")
    assert suggested(project, "file") == {"a": ("Monday", NO), "b": ("tomorrow", OPEN), "c": (OPEN, "12")}
    body = {"choices": [{"message": {"content": lines[0]}}]}
    project.add(write_jsonl([{"custom_id": "a", "response": {"body": body}}]), suggestions="batch")
    assert suggested(project, "batch") == {"a": ("Monday", OPEN)}


def test_a_source_that_repeats_the_answers_is_found_out_by_its_words(make_project):
    texts = [f"Booking {n}: day {n}, I said day {n}" for n in range(24)]
    spans = [[{"start": text.index("day"), "end": text.index(","), "label": "date"}] for text in texts]
    rows = pd.DataFrame({"id": [*map(str, range(24))], "text": texts, "spans": spans})
    project = make_project(rows[["id", "text"]], task="qa", questions=QUESTIONS, encoder="bidaf", test_size=0)
    project.add(rows)
    echo = rows[["id"]].assign(date=[f"day {n}" for n in range(24)])
    assert project.add(echo, suggestions="echo").suggestions == 0
    configure(project, "questions", time="At what time?")
    assert project.add(rows[["id"]].assign(time=NO), suggestions="new").suggestions == 24
