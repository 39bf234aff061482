"""The deciding passage of a long text, in a real browser."""

from playwright.sync_api import expect

from tests.support.browsing import arrive, stream, submit
from tests.support.helpers import configure
from tests.support.long_texts import one_class_each

MARKUP = "<b>$text</b> &amp;"


def test_the_passage_stands_above_the_suggestion_as_plain_text(studio, page, make_project):
    rows = one_class_each(34, "ab", sentences=150)
    rows["passage"] = [f"{sentence} {MARKUP}" for [sentence] in rows["planted"]]
    rows["text"] = [
        text.replace(old, new) for text, [old], new in rows[["text", "planted", "passage"]].to_numpy()
    ]
    project = make_project(rows[["id", "text"]].assign(label=rows["label"][:30]), test_size=0)
    project.retrain()
    for blind_share in (0, 1):
        configure(project, "annotation", blind_share=blind_share)
        project.acquire(1)
    offered, blind = studio.tasks(project)

    page.goto(stream(studio, project))
    arrive(page, offered)
    passage = rows.set_index("text")["passage"][offered["data"]["text"]]
    expect(page.locator(".passage")).to_have_text(f"{passage}.")
    expect(page.locator(".suggested")).to_be_in_viewport()
    page.keyboard.press("Shift+1")
    submit(page)
    arrive(page, blind)
    expect(page.locator(".passage")).to_be_hidden()
    assert "suggested_passage" not in blind["data"]
    assert project.pull().new == 1
