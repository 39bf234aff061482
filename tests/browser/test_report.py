"""The HTML report, in a real browser."""

from datetime import date
from pathlib import Path

import pandas as pd
import pytest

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

    reported = project.report(text=True)
    assert Path(reported.curve).read_bytes().startswith(b"\x89PNG")
    page = open_report(reported.html)
    assert page.locator(".verdict").inner_text() == project.status().verdict
    assert page.locator(".answer b").first.inner_text() == f"{project.status().metrics['accuracy']:.1%} right"
    assert (page.locator("figure").count(), page.locator("table").count()) == (5, 8)
    assert MARKUP in page.locator("body").inner_text()
    assert all(name in page.locator("body").text_content() for name in rows["label"])

    def luminance(name):
        return page.evaluate(f"Number(getComputedStyle(document.body).{name}.match(/\\d+/)[0])")

    page.set_viewport_size({"width": 390, "height": 844})
    assert page.locator(".answers").bounding_box()["height"] < 760
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    boxes = "all => all.map(each => each.getBoundingClientRect().toJSON())"
    assert max(box["right"] for box in page.locator("td:visible").evaluate_all(boxes)) <= 390
    sizes = (
        "all => all.map(t => parseFloat(getComputedStyle(t).fontSize) * t.ownerSVGElement.getScreenCTM().a)"
    )
    assert min(page.locator("svg:visible text").evaluate_all(sizes)) >= 11
    folded = max(0, classes - 15) + max(0, classes - 10)  # in the table of classes, and in that of shares
    assert page.locator("tbody tr").filter(visible=False).count() == folded
    page.emulate_media(color_scheme="dark")
    assert luminance("backgroundColor") < 40 and luminance("color") > 200
    assert page.locator("svg:visible text").first.evaluate(
        "t => getComputedStyle(t).fill == getComputedStyle(document.body).color"
    )
    page.emulate_media(media="print")
    assert page.locator("tbody tr").filter(visible=False).count() == 0 and luminance("color") < 40
    page.emulate_media(media="screen")
    page.set_viewport_size({"width": 1000, "height": 900})

    private = project.report("private.html")
    assert "Commonest confusions" in open_report(private.html).locator("h2").all_inner_texts()
    assert "secret " not in Path(private.html).read_text()


def test_a_report_before_any_label(make_project, open_report, cli):
    make_project(pd.DataFrame({"text": ["one", "two"]}))
    written = cli("report", "-C", "project", "--json").json
    assert written["curve"] is None
    assert open_report(written["html"]).locator(".answer b").all_inner_texts() == [
        "No model yet",
        "Not estimated",
        "Go on",
        "Nothing",
    ]
    cli("report", "-C", "project", "--out", "report.pdf", code=2)


def test_after_a_merge_the_page_dates_the_older_figures_and_its_totals_add_up(
    make_project, messages, label_round, open_report
):
    project = make_project(test_size=40)
    label_round(
        project,
        100,
        messages.assign(
            label=messages["label"]
            .mask(messages.index % 5 == 0, "(skip)")
            .mask(messages.index % 5 == 1, messages["label"].max())
        ),
    )
    before = project.retrain().metrics["accuracy"]
    classes = project.status().classes
    project.merge_classes(*classes[2:], into=classes[1])
    page = open_report(project.report().html)
    words, score = page.locator("body").inner_text(), page.locator(".answer b").first.inner_text().split()[0]
    assert score != f"{before:.1%}" and f"accuracy {score}" in words
    assert f"measured on {date.today()}" in page.locator(".dated").inner_text()
    assert "the score is rough" in words and "older than the labels" in words
    rows = page.locator("section:has-text('Where the items stand') td.number").all_inner_texts()
    assert sum(map(int, rows[:-1])) == int(rows[-1]) == 600 and len(rows) == 5
