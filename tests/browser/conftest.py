"""The tests in this folder need Chromium, and most of them a real Label Studio too."""

# The fixtures below ask for `studio` by name, which hides the import.
# ruff: noqa: F811

import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from alloop.annotation.label_studio.channel import LabelStudioChannel
from tests.support.helpers import configure
from tests.support.server import running_server, studio  # noqa: F401

LIGHT_PAGE = "/health/"  # Unlike Label Studio's home page, it loads no scripts.


@pytest.fixture(scope="session")
def browser():
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        yield chromium
        chromium.close()


def logged_in(browser, url, username, password):
    """Opens a page in a browser session of its own, and logs in to Label Studio there."""
    page = browser.new_page(base_url=url, viewport={"width": 1366, "height": 768})
    page.set_default_timeout(90_000)
    page.goto(f"/user/login/?next={LIGHT_PAGE}")
    page.fill("#email", username)
    page.fill("#password", password)
    with page.expect_navigation():
        page.click("button[type=submit]")
    return page


@pytest.fixture
def log_in(browser, studio):
    """Opens a browser page for the person with this username and password."""
    with ExitStack() as pages:
        yield lambda *login: pages.enter_context(logged_in(browser, studio.url, *login))


@pytest.fixture(scope="session")
def owners_page(browser, running_server):
    """The tests share one page, since a new one takes seconds to log in and compile the editor's scripts."""
    login = running_server.login
    with logged_in(browser, running_server.url, login.username, login.password) as page:
        yield page


@pytest.fixture
def page(owners_page, studio):
    """A page that is logged in as the owner, and remembers nothing else of an earlier test."""
    expect.set_options(timeout=60_000)
    yield owners_page
    owners_page.goto(LIGHT_PAGE)
    owners_page.evaluate("localStorage.clear(); sessionStorage.clear()")
    owners_page.mouse.move(0, 0)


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
