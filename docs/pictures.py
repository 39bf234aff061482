"""Takes the docs' screenshots from real runs of `alloop demo`, on a Label Studio of its own.

Name tasks as arguments to take only their pictures.
"""

import io
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright
from rich.console import Console
from rich.text import Text

from alloop import Project
from alloop.studio.local import LocalStudio

HERE = Path(__file__).resolve().parent
# The name and the height of each task's picture.
FORMS = {
    "classification": ("form.png", 325),
    "multilabel": ("multilabel.png", 325),
    "ner": ("ner.png", 325),
    "questions": ("questions.png", 560),
}


def alloop(folder, *words):
    """Runs inside the folder, so that no hint names its path."""
    environment = os.environ | {"FORCE_COLOR": "1", "COLUMNS": "100"}
    return subprocess.check_output(
        [sys.executable, "-m", "alloop", *words], cwd=folder, env=environment, text=True
    )


def terminal(page, folder):
    console = Console(record=True, width=100, file=io.StringIO())
    console.print(Text.from_ansi("$ alloop status\n" + alloop(folder, "status")))
    style = (
        "<style>body { margin: 0; padding: 4px 16px; width: fit-content } pre { line-height: 1.25 }</style>"
    )
    page.set_content(console.export_html(inline_styles=True) + style)
    page.locator("body").screenshot(path=HERE / "terminal.png")


def form(page, address, name, height):
    """The first task that has a suggestion."""
    page.goto(f"{address}?labeling=1")
    while True:
        page.locator(".lsf-htx-richtext").wait_for()
        if page.locator(".suggested:visible").count():
            break
        text = page.locator(".lsf-htx-richtext").inner_text()
        page.get_by_role("button", name="Skip").click()
        page.get_by_text(text, exact=True).wait_for(state="detached")
    page.screenshot(path=HERE / name, clip={"x": 0, "y": 0, "width": 1040, "height": height})


def main(root, page, tasks):
    studio = LocalStudio()
    address, login = studio.start(), studio.login()
    page.goto(f"{address}/user/login/")
    page.fill("#email", login.username)
    page.fill("#password", login.password)
    with page.expect_navigation():
        page.click("button[type=submit]")
    for task in tasks:
        folder = root / task / "clinic"
        alloop(root, "-C", folder, "demo", "--no-studio", "--task", task)
        (project := Project(folder)).withdraw()
        if task == "classification":
            terminal(page, folder)
            page.goto(Path(project.report().html).as_uri())
            page.screenshot(
                path=HERE / "report.png",
                full_page=True,
                clip={"x": 220, "y": 10, "width": 926, "height": 900},
            )
        form(page, project.acquire(20).sent_to, *FORMS[task])


if __name__ == "__main__":
    with TemporaryDirectory() as scratch, sync_playwright() as playwright:
        os.environ.update(ALLOOP_HOME=scratch, LABEL_STUDIO_URL="", LABEL_STUDIO_API_KEY="")
        quiet = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        try:
            page = browser.new_page(viewport={"width": 1366, "height": 768})
            main(Path(scratch), page, sys.argv[1:] or FORMS)
        finally:
            LocalStudio().stop()
