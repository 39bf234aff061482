"""Working in Label Studio's editor as an annotator does."""

from pathlib import Path

from playwright.sync_api import expect

from alloop import Project
from alloop.tasks.form import Form
from tests.support.paths import FIXTURES

SUBMIT = "[data-testid=bottombar-submit-button]"

BOXES = """(element, [first, last]) => {
    const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT), nodes = [];
    while (walker.nextNode()) nodes.push(walker.currentNode);
    return [first, last].map(word => {
        const node = nodes.find(node => node.data.includes(word)), range = document.createRange();
        range.setStart(node, node.data.indexOf(word));
        range.setEnd(node, node.data.indexOf(word) + word.length);
        return range.getBoundingClientRect().toJSON();
    });
}"""
# The words of each span that has a colour, with its tag if it shows one. A span may have several elements.
MARKED = """elements => {
    const spans = new Map();
    for (const element of elements) {
        if (getComputedStyle(element).backgroundColor == "rgba(0, 0, 0, 0)") continue;
        const tagged = element.dataset.label && getComputedStyle(element, "::after").display != "none";
        const tag = tagged ? element.dataset.label.replace(/^\\d+:/, " = ") : "";
        spans.set(element.classList[1], (spans.get(element.classList[1]) ?? "") + element.textContent + tag);
    }
    return [...spans.values()];
}"""


def marked(page):
    return page.locator(".htx-highlight").evaluate_all(MARKED)


def exported(studio, project, **options):
    """A new project's labels, read from the server's own export."""
    export = studio.api.get(f"/api/projects/{studio.project_id(project)}/export?exportType=JSON")
    Path("export.json").write_bytes(export.content)
    Project("again").init("export.json", test_size=0, **options)
    return Project("again").export()


def as_released(patch, kind, form):
    """Batches go out as the first release sent them: with its form, and the suggestion ticked."""
    patch.setattr(kind, "config", lambda *_: (FIXTURES / form).read_text().strip())
    patch.setattr(kind, "offer", Form.offer)


def stream(studio, project):
    return f"/projects/{studio.project_id(project)}/data?labeling=1"


def submit(page):
    expect(page.locator(SUBMIT)).to_be_enabled()
    with page.expect_response(lambda r: "/annotations" in r.url and r.request.method == "POST"):
        page.keyboard.press("Control+Enter")


def drag(page, first_word, last_word, beyond=(0, 0)):
    """It ends `beyond` the last word by so many pixels to the right and down."""
    start, end = page.locator(".lsf-htx-richtext").last.evaluate(BOXES, [first_word, last_word])
    page.mouse.move(start["left"] + 1, start["top"] + start["height"] / 2)
    page.mouse.down()
    page.mouse.move(end["right"] - 1 + beyond[0], end["top"] + end["height"] / 2 + beyond[1], steps=5)
    page.mouse.up()


def refused(page):
    page.keyboard.press("Control+Enter")
    page.get_by_text("Choose a class first.").wait_for()
    page.get_by_role("button", name="OK").click()
    page.get_by_text("Choose a class first.").wait_for(state="hidden")


def search(page, typed, then="Enter"):
    """Searches the classes, and leaves the box with a key."""
    page.keyboard.type(f"/{typed}")
    expect(page.locator(".boxes :focus")).to_have_value(typed)
    if then:
        leave_search(page, then)


def leave_search(page, key):
    page.keyboard.press(key)
    page.wait_for_function("document.activeElement === document.body")


def framed(page):
    outlined = "labels => labels.filter(label => getComputedStyle(label).outlineStyle == 'solid')"
    return page.locator(".classes label:visible").evaluate_all(f"{outlined}.map(label => label.innerText)")


def reopen(page, studio, project, task):
    page.goto(f"/projects/{studio.project_id(project)}/data?task={task['id']}", wait_until="commit")
    # The editor shows the text before it listens to keys, and a busy machine's network falls idle before
    # either. This request is the last that the editor makes as it starts.
    page.wait_for_event("response", lambda response: "/api/label_links" in response.url)
    page.wait_for_load_state("networkidle")


def update(page):
    with page.expect_response(lambda r: "/annotations" in r.url and r.request.method == "PATCH"):
        page.click("[data-testid=bottombar-update-button]")


def arrive(page, task):
    expect(page.locator(".lsf-htx-richtext").last).to_contain_text(task["data"]["text"][-8:])
