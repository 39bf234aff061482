"""A real Label Studio behind a proxy that limits sizes and rates, or has lost sight of it."""

import httpx
import pandas as pd
import pytest

from alloop import AlloopError
from alloop.annotation.label_studio import sending
from alloop.studio import connection
from tests.support.helpers import configure, use_server
from tests.support.proxy import busy, fault_proxy, page


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    seconds = []
    monkeypatch.setattr(sending, "SETTLE_SECONDS", 0.01)
    monkeypatch.setattr(connection, "sleep", seconds.append)
    monkeypatch.setattr(connection, "_not_before", {})
    return seconds


def arrived(studio, project):
    return [task["data"]["key"] for task in studio.tasks(project)]


def batch(project):
    return list(pd.read_parquet(project.folder / "rounds/0001/batch.parquet")["key"])


def with_notes(make_project, notes):
    """A project whose tasks are as large as these notes, which no model has to read."""
    rows = pd.DataFrame({"note": notes}).assign(id=lambda rows: "n" + rows.index.astype(str))
    project = make_project(rows.assign(text="text " + rows["id"]), labels=["a", "b"], test_size=0)
    configure(project, "annotation", show_columns=["note"])
    return project


@pytest.mark.parametrize(("largest", "refusals"), [(1 << 20, 0), (300_000, 2)])
def test_requests_fit_the_proxys_limit(studio, make_project, monkeypatch, largest, refusals):
    project, sizes = with_notes(make_project, ["語" * 25_000] * 16), []
    with fault_proxy(studio.url, largest=largest, sizes=sizes) as url:
        use_server(monkeypatch, url, studio.login.token)
        project.acquire(16, control=1)
    assert arrived(studio, project) == batch(project)
    assert sum(size > largest for size in sizes) == refusals


def test_an_item_that_is_too_large_alone_is_named_and_holds_up_no_other(studio, make_project, monkeypatch):
    project = with_notes(make_project, ["short", "long " * 10_000, "short", "short"])
    with fault_proxy(studio.url, largest=30_000) as url:
        use_server(monkeypatch, url, studio.login.token)
        with pytest.raises(AlloopError, match=r"1 item as too large.*id 'n1'.*client_max_body_size"):
            project.acquire(4, control=1)
        assert len(arrived(studio, project)) == 3
        assert project.pull().skipped == 0
        project.remove("n1")
        assert project.acquire(4).round == 1
    assert arrived(studio, project) == batch(project)


def test_an_import_that_is_put_off_arrives_once(studio, make_project, monkeypatch, pauses):
    monkeypatch.setattr(sending, "IMPORT_TASKS", 2)
    project, faults = make_project(), [(False, busy(429, 30)), (True, busy(503, 30))]
    with fault_proxy(
        studio.url, lambda method, path: faults.pop(0) if "/import" in path and faults else None
    ) as url:
        use_server(monkeypatch, url, studio.login.token)
        project.acquire(4, control=1)
    assert arrived(studio, project) == batch(project)
    assert len(pauses) == 2


def test_a_proxys_404_is_not_a_deleted_project(studio, make_project, monkeypatch, stored):
    project, answers = make_project(), [None]

    def fault(method, path):
        """As in a restart, when one request finds no server and the next one does."""
        return (False, answers[0]) if answers[0] and path.startswith("/api/projects/") else None

    with fault_proxy(studio.url, fault) as url:
        use_server(monkeypatch, url, studio.login.token)
        project.acquire(3, control=1)
        before = stored(project)
        for answers[0] in (page(404), httpx.Response(404, json={"detail": "Not Found"})):
            for command in (project.pull, project.withdraw, lambda: project.acquire(1, control=1)):
                with pytest.raises(AlloopError, match="does not answer like"):
                    command()
        assert stored(project) == before

        name = pd.read_parquet(project.folder / "rounds/0001/batch.parquet")["id"][0]
        with pytest.raises(AlloopError, match="not yet from Label Studio"):
            project.remove(name)
        answers[0] = None
        assert project.pull().out == len(arrived(studio, project)) == 2
