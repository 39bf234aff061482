from pathlib import Path

import pandas as pd
import pytest

from alloop.tasks.classification.breakdown import class_breakdown

MARKUP = "<img src=x onerror=alert(1)></td>&amp; $x^2$ {{ 7 * 7 }} a_b"


@pytest.fixture
def open_report(browser):
    context = browser.new_context(offline=True, viewport={"width": 1000, "height": 900})
    page, requests = context.new_page(), []
    page.on("request", lambda request: requests.append(request.url))

    def run(path):
        requests.clear()
        page.goto(Path(path).absolute().as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [page.url]
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.evaluate("document.documentElement.scrollWidth <= window.innerWidth")
        return page

    yield run
    context.close()


@pytest.mark.parametrize("classes", [2, 77])
def test_the_report_in_a_browser(make_project, messages, label_round, open_report, classes):
    rows = messages.assign(text=MARKUP + " secret " + messages["text"])
    rows["label"] = [f"<b>{number % classes}</b> & $" for number in rows.index]
    rows[300:].to_csv("test.csv", index=False)
    project = make_project(rows[:300].drop(columns="label"), test="test.csv")
    for _ in range(2):
        label_round(project, 60, rows)
        project.retrain()

    reported = project.report()
    assert Path(reported.curve).read_bytes().startswith(b"\x89PNG")
    page = open_report(reported.html)
    assert page.locator(".verdict").inner_text() == project.status().verdict
    assert page.locator("h2").all_inner_texts() == [
        "Annotation time",
        "If the most uncertain go to people",
        "Results for each class",
        "Commonest confusions",
        "How sure the model is",
        "The most uncertain items",
        "Where the picks fell",
    ]
    assert page.locator("img").count() == 4
    assert MARKUP in page.locator("body").inner_text()
    assert all(name in page.locator("body").text_content() for name in rows["label"])

    private = project.report("private.html", text=False)
    assert "Commonest confusions" in open_report(private.html).locator("h2").all_inner_texts()
    assert "secret " not in Path(private.html).read_text()


def test_a_report_before_any_label(make_project, open_report, cli):
    make_project(pd.DataFrame({"text": ["one", "two"]}))
    written = cli("report", "-C", "project", "--json").json
    assert written["curve"] is None
    assert "Nothing has been compared" in open_report(written["html"]).locator(".verdict").inner_text()
    cli("report", "-C", "project", "--out", "report.pdf", code=2)


def test_class_results_by_hand():
    classes, confusions = class_breakdown({"1": "a", "2": "b", "3": "c"}, "1112", "1123", "wxyz")
    assert classes.rows == [["b", 1, 0.0, 0.0, 0.0], ["c", 0, 0.0, None, 0.0], ["a", 3, 1.0, 2 / 3, 0.8]]
    assert confusions.rows == [["a", "b", 1, "y"], ["b", "c", 1, "z"]]
