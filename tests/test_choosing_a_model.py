"""The encoder suits the language, `compare` finds a stronger model, and two texts are read together."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from browsing import stream
from helpers import configure
from playwright.sync_api import expect

from alloop import AlloopError, Project
from alloop.models.encoders.named import SENTENCES
from alloop.models.text.languages import foreign_languages
from alloop.settings import load_settings
from alloop.tasks import task_class, task_names

SAID = {
    "de": ["Meine Karte ist noch nicht angekommen", "Warum wurde die Überweisung abgelehnt?"],
    "zh": ["我的银行卡还没有寄到，请帮我查一下", "为什么我的转账被拒绝了"],
    "ar": ["لم تصل بطاقتي حتى الآن وأريد المساعدة", "لماذا تم رفض التحويل الخاص بي؟"],
}


def test_languages_are_told_and_codes_are_none(messages):
    assert [foreign_languages(pd.Series(texts))[0] for texts in SAID.values()] == list(SAID)
    assert foreign_languages(pd.Series([*messages["text"][:60], *SAID["de"] * 20])) == ["de"]
    codes = [f"ERR-{n} 0x{n:x}" for n in range(100)]
    for texts in (
        messages["text"],
        codes,
        ["refund", "card lost", "ok", "pin"],
        [*messages["text"][:60], *SAID["de"]],
    ):
        assert foreign_languages(pd.Series(texts)) == []


@pytest.mark.parametrize("name", task_names())
def test_a_new_project_takes_a_multilingual_encoder(name):
    rows = pd.DataFrame(dict.fromkeys(task_class(name).content_columns, SAID["de"]))
    assert "'de'" in " ".join(Project("new").init(rows, task=name).notes)
    assert (
        load_settings(Project("new").folder).model.encoder == task_class(name).multilingual["model.encoder"]
    )


@pytest.mark.parametrize("name", task_names())
def test_a_form_shows_any_script_in_its_own_direction(name, studio, page):
    text, columns = SAID["ar"][0] + "!\n" + SAID["zh"][0] * 20, task_class(name).content_columns
    project = Project("project")
    rows = pd.DataFrame({column: [text] for column in columns})
    project.init(
        rows,
        task=name,
        encoder="bidaf" if name == "qa" else "ngram",
        labels=["نعم", "不"] if name != "qa" else None,
    )
    project.acquire(1)
    page.goto(stream(studio, project))
    boxes = page.locator(".lsf-htx-richtext")
    expect(boxes).to_have_count(2 if name == "pairs" else 1)
    first_letter = """box => {
        const node = document.createTreeWalker(box, NodeFilter.SHOW_TEXT).nextNode();
        const range = document.createRange(), right = each => each.getBoundingClientRect().right;
        range.setStart(node, 0); range.setEnd(node, 1);
        return [right(box) - right(range), box.scrollWidth - box.clientWidth];
    }"""
    from_the_right, overflow = boxes.last.evaluate(first_letter)
    assert from_the_right < 30 and overflow <= 1


def animals():
    """Synthetic texts whose class shows only in the meaning of a word that none shares."""
    kinds = {
        "1": "dog cat horse cow sheep goat pig lion tiger bear wolf fox deer rabbit mouse rat zebra "
        "camel monkey otter",
        "2": "bread cheese rice pasta soup salad pizza cake pie butter jam honey toast "
        "bagel curry stew sushi taco oats tofu",
        "3": "car bus train tram bike van truck taxi ship boat plane jet ferry scooter subway "
        "canoe yacht sled wagon jeep",
    }
    rows = [(word, label) for label, words in kinds.items() for word in words.split()]
    return pd.DataFrame(rows, columns=["text", "label"])


def test_compare_says_what_to_set_and_changes_nothing(make_project, stored, cli):
    project = make_project(animals(), test_size=0)
    before = stored(project)
    compared = cli("-C", project.folder, "compare", SENTENCES, "./nowhere/at/all", "--json").json
    today, stronger, missing = compared["candidates"]
    assert (
        stronger["score"] > today["score"] + 0.3 and stronger["gain"]["low"] > 0 and missing["score"] is None
    )
    assert compared["best"]["model.encoder"] == SENTENCES and stronger["training_seconds"] > 0
    assert stored(project) == before and "nowhere" in compared["notes"][0]
    with pytest.raises(AlloopError, match="60 training labels"):
        make_project(animals()[:30], name="few").compare()


def test_contrastive_tuning_learns_and_is_kept(make_project, messages):
    project = make_project(messages[:260], encoder="auto", test_size=100)
    configure(project, "training", contrastive=True, epochs=1)
    with pytest.raises(AlloopError, match="train_layers"):
        project.retrain()
    configure(project, "model", train_layers=1)
    assert project.retrain().metrics["accuracy"] > 0.75
    assert (project.predict(messages[300:400])["prediction"] == messages["label"][300:400]).mean() > 0.75


def test_two_texts_are_classified_by_how_they_relate():
    random, rows = np.random.default_rng(0), []
    for number, label in product(range(150), ("hit", "miss")):
        query, other = ([f"w{n}" for n in random.integers(10**6, size=3)] for _ in range(2))
        rows.append(
            (
                f"{number}{label}",
                " ".join(query),
                " ".join(other + query[:2] * (label == "hit") + other[:2] * (label != "hit")),
                label,
            )
        )
    rows = pd.DataFrame(rows, columns=["id", "query", "result", "label"])
    project = Project("project")
    project.init(rows[:200], task="pairs", text_column=["query", "result"], encoder="ngram", test_size=0)
    project.retrain()
    assert (project.predict(rows[200:])["prediction"] == rows["label"][200:]).mean() > 0.95
