"""What the form for classes and its suggestions become on the server."""

import pandas as pd

from alloop.tasks.classification.form.form import ChoiceForm
from tests.support.browsing import as_released


def test_a_released_form_is_replaced_once_and_later_edits_are_left_alone(studio, make_project, monkeypatch):
    project = make_project(labels=[f"topic {letter}" for letter in "abcdefghijkl"])
    with monkeypatch.context() as patch:
        as_released(patch, ChoiceForm, "released-choice-form.xml")
        project.acquire(1)
    path = f"projects/{studio.project_id(project)}/"
    project.pull()
    form = studio.call("GET", path)["label_config"]
    assert 'className="alloop' in form
    edited = form.replace("</View>", '<Header value="Ward 4"/></View>', 1)
    studio.call("PATCH", path, json={"label_config": edited})
    assert project.pull().notes == []
    assert "Ward 4" in studio.call("GET", path)["label_config"]


def test_only_items_with_a_suggestion_carry_the_likeliest(studio, make_project):
    names = [f"topic {letter}" for letter in "abcdefghijkl"]
    rows = pd.DataFrame(
        [(f"{name} {n}", name) for n in range(20) for name in names], columns=["text", "label"]
    )
    project = make_project(rows.assign(label=rows["label"].where(rows.index < 60)), test_size=40)
    project.retrain()
    project.merge_classes("topic b", into="topic a")  # which the model has not seen
    project.acquire(40)
    batch = pd.read_parquet(project.folder / "rounds/0001/batch.parquet").set_index("key")
    without = []
    for task in studio.tasks(project):
        item, offered = (
            batch.loc[task["data"]["key"]],
            [c["alias"] for c in task["data"].get("suggested", [])],
        )
        if pd.isna(item["suggestion"]):
            assert set(task["data"]) == {"text", "details", "key", "round"}
            without.append(item["arm"])
        else:
            assert item["arm"] != "test"
            assert offered[0] == names[int(item["suggestion"]) - 1]
            assert len(set(offered) - {"topic b"}) == 5
    assert 0 < without.count("test") < len(without) < 40
