"""Changes in mid-campaign: classes, withdrawals and removals."""

from pathlib import Path

import pandas as pd
import pytest
from helpers import choice, configure, fill_in, use_server
from proxy import fault_proxy

from alloop import AlloopError, UsageError


def log_bytes(project):
    return [part.read_bytes() for part in sorted(project.folder.glob("annotations.parquet/*"))]


def test_renaming_and_merging_keep_every_label_and_rewrite_none(make_project, label_round, messages, cli):
    project = make_project(test_size=40)
    label_round(project, 100)
    project.retrain()
    before, log = project.export(), log_bytes(project)
    project.acquire(50, to="open.csv")
    cli("classes", "rename", "Billing", "money", "-C", project.folder)
    counts = cli(
        "classes", "merge", "appointment", "money", "--into", "office", "-C", project.folder, "--json"
    )
    now = before["label"].replace({"billing": "office", "appointment": "office"})
    assert project.export()["label"].equals(now) and log_bytes(project) == log
    assert counts.json["classes"] == now.value_counts().to_dict()
    assert set(project.predict()["prediction"]) <= set(now)  # from the model of before the merge

    fill_in("open.csv", messages.set_index("id")["label"])  # with the old names
    assert project.pull("open.csv").new == 50
    assert set(project.export()["label"]) == set(now)
    shown = cli("retrain", "-C", project.folder).stdout
    assert "(classes changed)" in shown and "At 60 labels: renamed 'billing' to 'money'" in shown


def test_a_name_or_an_id_is_never_given_to_another_class(make_project, stored):
    project = make_project(pd.DataFrame({"text": list("pqrs"), "label": list("abcc")}), test_size=0)
    project.merge_classes("c", into="a")
    before = stored(project)
    for change, message in [
        (lambda: project.add_classes("new", "C"), "former name of the class 'a'"),
        (lambda: project.rename_class("b", "c"), "former name"),
        (lambda: project.rename_class("b", "A"), "classes merge"),
        (lambda: project.rename_class("bb", "d"), "The nearest is 'b'"),
        (lambda: project.add_classes(" "), "blank"),
        (lambda: project.merge_classes("a", into="b"), "one class"),
        (lambda: project.merge_classes("a", into="a"), "two different"),
    ]:
        with pytest.raises(UsageError, match=message):
            change()
    assert stored(project) == before
    assert project.add_classes("d").classes == {"a": 3, "b": 1, "d": 0}
    assert list(project.rename_class("b", "B").classes) == ["a", "B", "d"]


@pytest.mark.parametrize("encoder", ["ngram", "auto"])
def test_after_a_new_class_review_offers_the_labels_that_it_may_affect(make_project, messages, encoder):
    rows = messages.drop_duplicates("text")[:300]
    hidden = rows.loc[rows["label"] == "billing", "id"]
    project = make_project(rows.replace({"label": {"billing": "appointment"}}), test_size=60, encoder=encoder)
    with pytest.raises(AlloopError, match="no class has been added"):
        project.review(test=True, dry_run=True)
    project.add_classes("billing")
    configure(
        project, "annotation", descriptions={"billing": "a bill, charge, invoice, payment or insurance"}
    )
    reviewed = project.review(to="review.csv")
    offered = pd.Series([doubt.id for doubt in reviewed.doubts if doubt.reason == "new class"])
    assert len(offered) <= 30 and hidden.isin(offered).mean() > 0.6
    assert "60 test labels given before it" in " ".join(reviewed.notes)
    tested = set(project.export().query("split == 'test'")["id"])
    assert not tested & {doubt.id for doubt in reviewed.doubts}
    assert {doubt.id for doubt in project.review(test=True, dry_run=True).doubts} == tested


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


def test_an_item_can_be_skipped_twice(make_project, messages):
    project = make_project(messages[:1].drop(columns="label"), labels=["a", "b"])
    for _ in range(2):
        project.acquire(1, to="batch.csv")
        fill_in("batch.csv", {messages["id"][0]: "(skip)"})
        assert project.pull("batch.csv").skipped == 1
        Path("batch.csv").unlink()
        assert project.withdraw(skipped=True).items == 1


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


def test_a_file_added_again_after_a_merge_undoes_no_correction(make_project, stored):
    project = make_project(pd.DataFrame({"id": list("1234"), "text": list("pqrs"), "label": list("aabc")}))
    Path("fix.csv").write_text("id,label\n1,c\n")
    project.add("fix.csv")
    project.merge_classes("a", into="b")
    before = stored(project)
    assert project.add("project-items.parquet").labels == 0
    assert stored(project) == before


def test_an_old_file_erases_no_later_label(make_project, messages):
    project, name = make_project(messages[:1].drop(columns="label"), labels=["a", "b"]), messages["id"][0]
    for path, answer in [("first.csv", "(skip)"), ("second.csv", "a")]:
        project.acquire(1, to=path)
        fill_in(path, {name: answer})
        project.pull(path)
        project.withdraw(skipped=True)
    assert project.pull("first.csv").removed == 0
    assert list(project.export()["label"]) == ["a"]


def test_a_new_class_is_offered_until_all_its_labels_have_gone_out(make_project, messages):
    project = make_project(messages[:80], test_size=0)
    project.add_classes("bills and payments")

    def offered(**options):
        return sum(doubt.reason == "new class" for doubt in project.review(**options).doubts)

    assert offered(k=2, to="first.csv") == 2
    assert offered(to="second.csv") > 2 and offered(dry_run=True) == 0
    project.withdraw()
    assert offered(dry_run=True) > 2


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
