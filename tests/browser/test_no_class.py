"""An annotator says in the form that no class fits."""

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.support.browsing import stream, submit


@pytest.mark.parametrize("classes", [3, 30])
def test_in_the_form(make_project, studio, page, classes):
    project = make_project(
        pd.DataFrame({"text": ["one", "two"]}), labels=[f"kind {n}" for n in range(classes)], test_size=0
    )
    project.acquire(2)
    page.goto(stream(studio, project))
    expect(page.get_by_text("No class fits")).to_be_visible()
    page.keyboard.press("Shift+0")
    expect(page.locator("label:has(:checked)")).to_contain_text("No class fits")
    submit(page)
    pulled = project.pull()
    assert (pulled.no_class, pulled.new, pulled.skipped, pulled.out) == (1, 0, 0, 1)
