"""A real Label Studio on loopback. Only `tests/server` and `tests/browser` are given its fixtures."""

import json
import socket
from dataclasses import dataclass

import httpx
import pytest

from alloop.studio.local import LocalStudio


@dataclass
class Server:
    url: str
    home: str
    login: object
    api: httpx.Client

    def call(self, method, path, **options):
        response = self.api.request(method, f"/api/{path}", **options)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def project_id(self, project):
        return json.loads((project.folder / "project.json").read_text())["rounds"][-1]["studio"]["project_id"]

    def tasks(self, project):
        query = {"project": self.project_id(project), "page_size": 5000, "fields": "all"}
        return sorted(self.call("GET", "tasks/", params=query)["tasks"], key=lambda task: task["id"])

    def annotate(self, task, result, **fields):
        return self.call("POST", f"tasks/{task['id']}/annotations/", json={"result": result, **fields})


RUNNING = pytest.StashKey[Server]()


@pytest.fixture(scope="session")
def running_server(request):
    # pytest sets this fixture up once for each conftest.py that imports it, and both share one server.
    if RUNNING in request.config.stash:
        yield request.config.stash[RUNNING]
        return
    # Its database takes over a minute to create, so it is kept between runs.
    home = request.config.cache.mkdir("label-studio")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ALLOOP_HOME", str(home))
        local = LocalStudio()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    local.stop()
    try:
        url, login = local.start(port), local.login()
        headers = {"Authorization": f"Token {login.token}"}
        with httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False) as api:
            request.config.stash[RUNNING] = Server(url, str(home), login, api)
            yield request.config.stash[RUNNING]
    finally:
        local.stop()


@pytest.fixture
def studio(running_server, monkeypatch):
    """A real Label Studio on loopback, which alloop finds as the local one."""
    monkeypatch.setenv("ALLOOP_HOME", running_server.home)
    return running_server
