"""Adding, renaming and merging classes in the middle of a campaign."""

from pathlib import Path

import pandas as pd
import pytest

from alloop import AlloopError, UsageError
from tests.support.helpers import configure, fill_in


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
