"""The tests in this folder need Chromium, and most of them a real Label Studio too."""

# The fixtures below ask for `studio` by name, which hides the import.
# ruff: noqa: F811

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from alloop.annotation.label_studio.channel import LabelStudioChannel
from tests.support.helpers import configure
from tests.support.server import running_server, studio  # noqa: F401


@pytest.fixture(scope="session")
def browser():
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        yield chromium
        chromium.close()


@pytest.fixture
def log_in(browser, studio):
    """Opens a browser page, logged in to Label Studio."""
    contexts = []

    def open_page(username, password):
        contexts.append(browser.new_context(base_url=studio.url, viewport={"width": 1366, "height": 768}))
        contexts[-1].set_default_timeout(90_000)
        page = contexts[-1].new_page()
        page.goto("/user/login/")
        page.fill("#email", username)
        page.fill("#password", password)
        with page.expect_navigation():
            page.click("button[type=submit]")
        return page

    yield open_page
    for context in contexts:
        context.close()


@pytest.fixture
def annotator(log_in, studio):
    return log_in(studio.login.username, studio.login.password)


@pytest.fixture
def page(annotator):
    expect.set_options(timeout=60_000)
    return annotator


@pytest.fixture
def send(studio, monkeypatch):
    """Sends one task for each suggested value, or None."""

    def run(project, *values):
        configure(project, "annotation", blind_share=0)
        with monkeypatch.context() as patch:
            patch.setattr(
                LabelStudioChannel, "_likeliest", lambda *_: [[v] if v is not None else [] for v in values]
            )
            project.acquire(len(values))
        studio.call("PATCH", f"projects/{studio.project_id(project)}/", json={"model_version": "alloop"})
        return studio.tasks(project)

    return run
