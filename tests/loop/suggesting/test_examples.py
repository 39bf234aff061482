"""Which labels a prompt may show, and that each is shown as a reply that reads back."""

import json
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

from alloop.language_model.prompts import Prompter, estimated_tokens, tokens_in
from alloop.loop.intake.replies import read_reply
from alloop.loop.suggesting import likeness
from alloop.loop.suggesting.examples import EXAMPLE_TOKENS, as_example, examples_for
from alloop.loop.workspace import Workspace
from alloop.settings import Settings
from alloop.store.folder import Folder
from alloop.tasks import task_class
from tests.support.campaign import QUICK_ENCODERS, TASK_NAMES, offer_more_tasks, synthetic_rows, task_options
from tests.support.helpers import configure

FILLER = "Nothing of note happened on that day at all. " * 100


def opened(project):
    workspace = Workspace(Folder(project.folder))
    return workspace, workspace.snapshot.with_content(workspace.snapshot.items)


def shown(project, column="text"):
    """The texts of each item's examples, by the item's id."""
    workspace, items = opened(project)
    found = examples_for(workspace, items)
    return {
        own: [each.content[column] for each in some] for own, some in zip(items["id"], found, strict=True)
    }


def table(*rows, columns=("id", "text", "label")):
    return pd.DataFrame(rows, columns=columns)


def labels_of(name, *classes):
    return task_class(name)(Settings(task=name, labels=classes), {}).labels


@pytest.mark.parametrize("name", TASK_NAMES)
def test_every_task_shows_examples_whose_answers_read_back(name, make_project, monkeypatch):
    offer_more_tasks(monkeypatch)
    project = make_project(
        synthetic_rows(name)[:40],
        **task_options(name),
        test_size=0,
        encoder=QUICK_ENCODERS.get(name, "ngram"),
    )
    workspace, items = opened(project)
    labels, prompter = workspace.task.labels, Prompter(workspace.task, project.folder)
    by_content = {tuple(item[c] for c in labels.content_columns): item for item in items.to_dict("records")}
    for item, examples in zip(by_content.values(), examples_for(workspace, items), strict=True):
        request = prompter.request(item, examples)
        replies = [message["content"] for message in request.messages if message["role"] == "assistant"]
        assert len(replies) == 8 and estimated_tokens(request.messages) < 2000
        assert all(item[column] in request.messages[-1]["content"] for column in labels.content_columns)
        assert tokens_in(labels.as_reply(item["value"], item)) <= request.longest_answer
        for reply, example in zip(replies, examples, strict=True):
            original = by_content[tuple(example.content.values())]
            assert labels.agree(read_reply(labels, reply, original), original["value"])


@pytest.mark.parametrize("name", ["classification", "multilabel", "ner"])
def test_awkward_class_names_read_back(name):
    names = ["none", "N/A", "a, b", "Label: x", "[1]", "0", "U.S.", '"quoted"', "*", "账单", "{{ x }}", "a|b"]
    labels = labels_of(name, *names)
    for class_id, own in labels.classes.names.items():
        value, item = f"0:3:{class_id}" if name == "ner" else class_id, {"text": "Ana left."}
        answer = as_example(labels, value, item).answer
        assert own in answer and read_reply(labels, answer, item) == value


@pytest.mark.parametrize(
    ("text", "value", "answer"),
    [
        ("In New\nYork today", "3:11:1", "New York = PLACE"),
        ("York is not New York", "0:4:1 12:20:1", "York = PLACE; New York = PLACE"),
        ("Rome, and Rome again", "0:4:1 10:14:1", "Rome = PLACE"),
        ("At E=mc2 Street", "3:15:1", "E=mc2 Street = PLACE"),
        ("No place here", "", "(none)"),
        ("Paris met Ana in Paris", "17:22:1", None),  # Only an offset could say which is meant.
        ("At A;B Street", "3:13:1", None),
    ],
)
def test_entities_are_shown_without_offsets_or_not_at_all(text, value, answer):
    example = as_example(labels_of("ner", "PLACE"), value, {"text": text})
    assert (example and example.answer) == answer


def test_an_answer_that_would_read_as_no_answer_is_not_shown():
    labels, item = labels_of("qa"), {"question": "What did she say?", "context": "She said: No answer"}
    assert as_example(labels, "10:19", item) is None
    assert as_example(labels, "none", item).answer == "No answer"


def test_long_examples_are_shortened_around_their_answer():
    text, start = f"{FILLER}Ana flew to Rome. {FILLER}Oslo", len(FILLER) + 12
    asked, entities = {"question": "Where? " * 500, "context": text}, f"{start}:{start + 4}:1"
    examples = [
        as_example(labels_of("qa"), f"{start}:{start + 4}", asked),
        as_example(labels_of("ner", "PLACE"), f"{entities} {len(text) - 4}:{len(text)}:1", {"text": text}),
        as_example(labels_of("pairs", "same"), "1", {"text": text, "text_pair": "账单" * 2000}),
        as_example(labels_of("qa"), "none", asked),
    ]
    assert [each.answer for each in examples] == ["Rome", "Rome = PLACE", "same", "No answer"]
    assert "day at all. Ana flew to Rome. Nothing" in examples[0].content["context"]
    assert {*examples[1].content["text"].split()} <= {*text.split(), "…"}
    for each in examples:
        assert 0.8 * EXAMPLE_TOKENS < sum(map(tokens_in, each.content.values())) < 1.1 * EXAMPLE_TOKENS
    # The window cannot hold a long span, and half of one would teach a wrong answer.
    assert as_example(labels_of("qa"), f"0:{start}", asked) is None
    assert as_example(labels_of("ner", "PLACE"), f"0:{start}:1", {"text": text}) is None


def test_a_long_example_in_several_scripts_is_shortened_too():
    example = as_example(labels_of("classification", "a"), "1", {"text": "账单" * 500 + FILLER * 5})
    assert tokens_in(example.content["text"]) < 1.1 * EXAMPLE_TOKENS


def test_only_training_labels_that_stand_are_shown(make_project):
    rows = table(
        ("1", "my parcel is late", "a", "train", "ana"),
        ("2", "the invoice is wrong", "b", "train", "ana"),
        ("3", "a test item about a parcel", "a", "test", "ana"),
        ("4", "held out, about a parcel", "a", "dev", "ana"),
        ("5", "an audit found this parcel", "b", "audit", "ana"),
        ("6", "a careless answer on a parcel", "b", "train", "bob"),
        ("7", "a tie about some parcel", "a", "train", "ana"),
        ("7", "a tie about some parcel", "b", "train", "cem"),
        ("8", "fits no class, this parcel", "(no class)", "train", "ana"),
        ("9", "only a model has seen the parcel", "", "train", ""),
        columns=("id", "text", "label", "split", "annotator"),
    )
    project = make_project(rows)
    project.add(table(("9", "a"), columns=("id", "label")), suggestions="rule")
    assert "a careless answer on a parcel" in shown(project)["1"]
    configure(project, "annotation", excluded=["bob"])
    found = shown(project)
    assert found.pop("1") == ["the invoice is wrong"] and found.pop("2") == ["my parcel is late"]
    assert {*found} == {*"3456789"}
    assert {frozenset(texts) for texts in found.values()} == {frozenset(rows["text"][:2])}


def test_an_item_never_sees_its_copies_or_its_group(make_project):
    copies = [
        "Refund order 1234 now",
        "REFUND  ORDER 1234 NOW",
        "refund, order #98... now!!",
        "Refundorder77 now",
    ]
    copies += ["Ｒefund order now"]
    near = "I have waited three weeks for the blue sofa and nobody answers my calls"
    rows = table(
        *((f"copy {n}", text, "a", f"c{n}") for n, text in enumerate(copies)),
        ("id 1", "Job 7f3a9c21 failed", "a", "d"),
        ("id 2", "Job e04bb6d9 failed", "a", "e"),
        ("near 1", near, "b", "f"),
        ("near 2", f"RT {near}s", "b", "g"),
        ("ana 1", "Where is the parcel", "c", "ana"),
        ("ana 2", "Still waiting for it", "c", "ana"),
        columns=("id", "text", "label", "customer"),
    )
    project = make_project(rows, test_size=0, group_column="customer")
    configure(project, "suggest", examples=30)
    kinds = dict(zip(rows["text"], rows["id"].str.split().str[0], strict=True))
    for own, texts in shown(project).items():
        seen = Counter(map(kinds.get, texts))
        assert {*seen} == {*kinds.values()} - {own.split()[0]}
        assert max(seen["copy"], seen["id"]) == 1  # The examples are no copies of each other.


def test_a_question_sees_nothing_of_its_own_passage(make_project):
    passage = "Ana flew to Rome on Monday, stayed with her aunt for a week, and came home by the night train."
    rows = table(
        ("1", "Where did she go?", passage, "Rome"),
        ("2", "When?", passage, "Monday"),
        ("3", "With whom?", passage.upper(), "HER AUNT"),
        ("4", "How?", f"{passage} Yes.", "train"),
        ("5", "Where did she go?", "Eva drove to Oslo.", "Oslo"),
        columns=("id", "question", "context", "answer"),
    )
    found = shown(make_project(rows, task="qa", encoder="bidaf", test_size=0), "question")
    assert [found[own] for own in "1234"] == [["Where did she go?"]] * 4
    assert len(found["5"]) == 4 and found["5"][-1] == "Where did she go?"


def test_a_pair_sees_neither_its_first_text_nor_itself_turned_round(make_project):
    rows = table(
        ("1", "red shoes", "crimson boots", "yes"),
        ("2", "crimson boots", "Red shoes", "yes"),
        ("3", "red shoes", "a kettle", "no"),
        ("4", "green tea", "crimson boots", "no"),
        columns=("id", "text", "text_pair", "label"),
    )
    assert shown(make_project(rows, task="pairs", test_size=0))["1"] == ["green tea"]


def test_a_project_without_labels_has_no_examples(make_project):
    project = make_project(table(("1", "late", ""), ("2", "lost", "")), labels=["a", "b"], test_size=0)
    assert shown(project) == {"1": [], "2": []}


def test_texts_without_letters_or_without_ngrams_are_compared_too(make_project):
    rows = table(("1", "👍", "good"), ("2", "👎", "bad"), ("3", " " * 3000 + "fine", "good"))
    found = shown(make_project(rows, test_size=0))
    assert [len(found[own]) for own in "123"] == [2, 2, 2]


def test_a_set_that_is_silent_about_a_later_class_is_not_shown(make_project):
    rows = table(("1", "late and rude", "late"), ("2", "what a day", ""), columns=("id", "text", "labels"))
    project = make_project(rows, task="multilabel", labels=["late", "lost"], test_size=0)
    assert shown(project)["2"] == ["late and rude"]
    project.add_classes("rude")
    assert shown(project)["2"] == []
    Path("more.jsonl").write_text(json.dumps({"id": "3", "text": "so impolite", "labels": ["rude"]}))
    project.add("more.jsonl")
    assert shown(project)["2"] == ["so impolite"]


def test_examples_are_similar_mixed_and_the_same_in_any_call(make_project, messages, monkeypatch):
    project = make_project(messages[:200], test_size=40)
    workspace, items = opened(project)
    found = examples_for(workspace, items)
    truth = items["value"].map(workspace.task.classes.names)
    assert sum(some[-1].answer == own for some, own in zip(found, truth, strict=True)) > 0.7 * len(items)
    assert {max(Counter(each.answer for each in some).values()) for some in found} <= {2, 3, 4}
    monkeypatch.setattr(likeness, "MOST_ITEMS", 7)
    assert examples_for(workspace, items[::-9]) == found[::-9]
    assert examples_for(workspace, items[:0]) == []
    configure(project, "suggest", examples=0)
    assert not any(shown(project).values())


def test_a_transformer_finds_examples_that_share_no_words(make_project):
    rows = table(
        ("1", "My puppy won't eat", ""),
        ("2", "The dog refuses food", "pets"),
        ("3", "My printer won't start", "office"),
    )
    assert shown(make_project(rows, name="words", test_size=0))["1"][-1] == "My printer won't start"
    project = make_project(rows, encoder="auto", test_size=0)
    configure(project, "model", precision="float32")
    assert shown(project)["1"][-1] == "The dog refuses food"
