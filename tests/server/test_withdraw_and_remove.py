"""`withdraw` and `remove` against a real Label Studio."""

from pathlib import Path

import pandas as pd
import pytest

from alloop import AlloopError
from tests.support.helpers import choice, use_server
from tests.support.proxy import fault_proxy


def test_withdrawing_keeps_answers_and_frees_the_rest(studio, make_project, messages):
    project = make_project(messages[:6].drop(columns="label"), labels=["billing", "other"], test_size=0)
    project.acquire(5)
    answered, skipped, drafted, *_ = studio.tasks(project)
    studio.annotate(answered, choice("billing"))
    studio.annotate(skipped, [], was_cancelled=True)
    studio.call("POST", f"tasks/{drafted['id']}/drafts", json={"result": choice("billing")})
    assert project.withdraw().items == 3
    status = project.status()
    assert (status.train_labels, status.skipped, status.unlabeled, status.open_batches) == (1, 1, 4, [])
    assert [task["id"] for task in studio.tasks(project)] == [
        task["id"] for task in (answered, skipped, drafted)
    ]
    studio.annotate(drafted, choice("other"))
    assert project.pull().new == 1

    assert project.acquire(10).count == 3  # and not the skipped one
    assert project.withdraw(skipped=True).items == 1
    assert project.acquire(10).count == 1
    assert project.pull().out == 4
    assert project.withdraw(2, pull=False).items == 3
    assert (project.pull().out, len(studio.tasks(project))) == (1, 4)


def test_an_answer_that_comes_during_a_withdrawal_is_not_deleted(studio, make_project, monkeypatch):
    from alloop.studio.client import Client

    project, delete = make_project(), Client.delete_tasks
    project.acquire(3)
    late = studio.tasks(project)[1]

    def answer_first(client, link, ids, **options):
        if ids:
            studio.annotate(late, choice("billing"))
        delete(client, link, ids, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Client, "delete_tasks", answer_first)
        project.withdraw()
    assert [task["id"] for task in studio.tasks(project)] == [late["id"]]
    assert project.pull().new == 1


def holders(text, folder):
    def holds(path):
        if path.suffix == ".parquet":
            return text in pd.read_parquet(path).to_csv()
        return text.encode() in path.read_bytes()

    return [path for path in Path(folder).rglob("*") if path.is_file() and holds(path)]


def test_remove_erases_the_text_everywhere(studio, make_project, messages, monkeypatch, stored):
    secret = f"Patient {Path.cwd().parent.name} zq7731 rang about a bill"
    rows = pd.concat([messages[:12], pd.DataFrame({"id": ["gone", "copy"], "text": secret})]).assign(note="n")
    project = make_project(rows.assign(label=None), labels=["billing", "other"], test_size=0)
    project.acquire(13)
    for number, task in enumerate(studio.tasks(project)):
        studio.annotate(task, choice(["billing", "other"][number % 2]))
    project.retrain()
    assert holders(secret, project.folder) and holders(secret, studio.home)
    before = stored(project)
    with pytest.raises(AlloopError, match="no id 'typo'"):
        project.remove("gone", "typo")
    assert stored(project) == before

    with monkeypatch.context() as away:
        away.setenv("ALLOOP_HOME", "nowhere")
        with pytest.raises(AlloopError, match="from the project, but not yet from Label Studio"):
            project.remove("gone")
    assert holders(secret, project.folder) == []
    project.remove("gone")
    assert holders(secret, studio.home) == []
    assert (len(studio.tasks(project)), project.pull().notes, project.retrain().labels) == (12, [], 12)
    assert list(project.export()["id"]) == list(messages["id"][:12])


def test_removing_from_two_servers_and_from_a_cut_off_round(studio, make_project, messages, monkeypatch):
    project = make_project(messages[:4].drop(columns="label"), labels=["a", "b"])
    project.acquire(1)
    with fault_proxy(studio.url, lambda method, path: (True, 504) if "/import" in path else None) as other:
        use_server(monkeypatch, other, studio.login.token)
        with pytest.raises(AlloopError, match="504"):
            project.acquire(1)
        [name] = pd.read_parquet(project.folder / "rounds/0002/batch.parquet")["id"]
        assert "another Label Studio" in " ".join(project.remove(name).notes)
    use_server(monkeypatch, "", "")
    project.pull()
    with pytest.raises(AlloopError, match="has no id"):
        project.remove(name)
    assert project.acquire(1).round == 3 and len(studio.tasks(project)) == 2
