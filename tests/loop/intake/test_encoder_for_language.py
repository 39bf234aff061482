"""A new project takes an encoder that suits the pool's language."""

import pandas as pd
import pytest

from alloop import Project
from alloop.models.text.languages import foreign_languages
from alloop.settings import load_settings
from alloop.tasks import task_class, task_names
from tests.support.campaign import task_options
from tests.support.texts import FOREIGN_TEXTS


def test_languages_are_told_and_codes_are_none(messages):
    assert [foreign_languages(pd.Series(texts))[0] for texts in FOREIGN_TEXTS.values()] == list(FOREIGN_TEXTS)
    assert foreign_languages(pd.Series([*messages["text"][:60], *FOREIGN_TEXTS["de"] * 20])) == ["de"]
    codes = [f"ERR-{n} 0x{n:x}" for n in range(100)]
    for texts in (
        messages["text"],
        codes,
        ["refund", "card lost", "ok", "pin"],
        [*messages["text"][:60], *FOREIGN_TEXTS["de"]],
    ):
        assert foreign_languages(pd.Series(texts)) == []


@pytest.mark.parametrize("name", task_names())
def test_a_new_project_takes_a_multilingual_encoder(name):
    rows = pd.DataFrame(dict.fromkeys(task_class(name).content_columns, FOREIGN_TEXTS["de"]))
    assert "'de'" in " ".join(Project("new").init(rows, **task_options(name)).notes)
    assert (
        load_settings(Project("new").folder).model.encoder == task_class(name).multilingual["model.encoder"]
    )
