"""The finished data set and an exported model say only what `route` supports."""

import json

import pandas as pd
import pytest

from alloop import AlloopError, Predictor, UsageError
from alloop.tasks import task_class
from tests.support.helpers import configure, fill_in
from tests.support.tidy_messages import patient_messages


@pytest.mark.parametrize("routed", ["before the class", "after it", "after a retrain without its labels"])
def test_the_finished_set_denies_no_class_that_the_model_never_knew(make_project, routed):
    rows = task_class("multilabel").synthetic_data(0)[:80]
    project = make_project(rows.assign(labels=rows["labels"][:40]), task="multilabel", test_size=0)
    configure(project, "training", epochs=2)
    project.retrain()
    known = project.status().classes
    if routed == "before the class":
        project.route(human_share=0)
    project.add_classes("parking")
    if routed == "after a retrain without its labels":
        project.retrain()
    if routed != "before the class":
        project.route(human_share=0)
    finished = project.export(finished=True, layout="columns")
    assert (finished["labeled_by"] == "model").sum() == 40 and finished["parking"].isna().all()
    assert finished[known].notna().all(axis=None) and "did not know 'parking'" in " ".join(
        finished.attrs["notes"]
    )

    project.add(pd.DataFrame({"id": rows["id"][:6], "parking": [1, 0, 0, 1, 0, 0]}))
    project.retrain()
    project.route(human_share=0)
    finished = project.export(finished=True, layout="columns")
    assert finished.loc[finished["labeled_by"] == "model", "parking"].notna().all()


def test_a_predictor_routes_as_route_does_under_every_goal(make_project, cli):
    rows = patient_messages(1300, seed=3).drop_duplicates("text", ignore_index=True)
    project, new = make_project(rows[:500], positive="prescription refill", test_size=300), rows[500:]
    project.retrain()
    project.export_model("model")
    new = pd.concat([new, pd.DataFrame({"id": ["blank"], "text": [" "]})]).drop(columns="label")
    new.to_csv("new.csv", index=False)
    project.route("new.csv", target_recall=0.8, audit=True, to="audit.csv")
    audited = fill_in("audit.csv", rows.set_index("id")["label"])["id"]
    project.pull("audit.csv")
    predictor, unasked = Predictor("model"), ~new["id"].isin(audited).to_numpy()
    for goal in (
        ["--target-recall", 0.8],
        ["--human-share", 0.3],
        ["--human-share", 0],
        ["--human-share", 1],
    ):
        routing = cli("route", "new.csv", *goal, "--out", "routes.csv", "-C", "project", "--json").json
        expected = pd.read_csv("routes.csv")["route"][unasked]
        assert list(predictor.predict(new, routing=routing)["route"][unasked]) == list(expected)
        assert expected.nunique() == (1 if goal[1] == 1 else 2)
        # The rule for `uncertainty` would part the items otherwise, so it gets no threshold to use.
        assert (routing["threshold"] is None) == (goal[1] != 0.3)

    with pytest.raises(UsageError, match="of the project's pool"):
        project.add(new[:20])
        predictor.predict(new, routing=project.route(human_share=0.5).attrs)
    with pytest.raises(UsageError, match="can rank them only by"):
        predictor.predict(new, routing=project.route("new.csv", human_share=0.5, score="margin").attrs)
    with pytest.raises(UsageError, match="`routing` takes"):
        predictor.predict(new, routing=json.dumps(routing))
    project.retrain()
    with pytest.raises(AlloopError, match="another model"):
        predictor.predict(new, routing=project.route("new.csv", human_share=0.5).attrs)
