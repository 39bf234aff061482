"""The form shows every script in its own direction."""

import pandas as pd
import pytest
from playwright.sync_api import expect

from alloop import Project
from alloop.tasks import task_class, task_names
from tests.support.browsing import stream
from tests.support.campaign import QUICK_ENCODERS, task_options
from tests.support.texts import FOREIGN_TEXTS


@pytest.mark.parametrize("name", task_names())
def test_a_form_shows_any_script_in_its_own_direction(name, studio, page):
    text, columns = (
        FOREIGN_TEXTS["ar"][0] + "!\n" + FOREIGN_TEXTS["zh"][0] * 20,
        task_class(name).content_columns,
    )
    project = Project("project")
    rows = pd.DataFrame({column: [text] for column in columns})
    labels = None if name in ("qa", "questions") else ["نعم", "不"]
    project.init(rows, **task_options(name), encoder=QUICK_ENCODERS[name], labels=labels)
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
