"""A whole campaign from data frames, with probabilities, and results that show in a notebook."""

import numpy as np
import pandas as pd
import pytest

from alloop import AlloopError, Predictor, Project, UsageError, tasks
from alloop.evaluation.calibration import calibration_error
from tests.support.campaign import QUICK_ENCODERS, Campaign, task_options


def test_a_campaign_with_no_file(messages, tmp_path):
    truth, project = messages.set_index("id")["label"], Project("project")
    pool = (
        messages.drop(columns="label")
        .set_index("id")
        .assign(when=pd.Timestamp("2020-01-01"), odd=[1, "a"] * 300)
    )
    project.init(pool[:500], labels=sorted(set(truth)), encoder="ngram", test_size=100)
    assert project.add(pool[500:]).items == 100 and project.batch().empty
    for _ in range(2):
        batch = project.acquire(130, to="frame").frame
        project.pull(batch[:100].assign(label=batch["id"].map(truth)))
        assert project.batch()["id"].tolist() == batch["id"][100:].tolist()
        project.pull(project.batch().assign(label=lambda rest: rest["id"].map(truth)))
        trained = project.retrain()
    assert trained.labels + trained.test_items == 260 and [path.name for path in tmp_path.iterdir()] == [
        "project"
    ]
    assert "<img" in trained._repr_html_() and "Trained on" in trained._repr_html_()
    assert len(project.review(3, to="frame").frame) == 3 == len(project.search("pain", k=3, to="frame").frame)

    new = pd.DataFrame({"text": ["my bill is wrong", None, "<b>my bill</b>"]}, index=[7, 7, 3])
    predicted = project.predict(new, probabilities=True)
    each = predicted[[f"p_{name}" for name in project.status().classes]]
    assert predicted.index.tolist() == [7, 7, 3] and each.sum(axis=1).tolist() == pytest.approx([1] * 3)
    assert each.max(axis=1).tolist() == pytest.approx(predicted["confidence"].tolist())
    assert "calibration error" in " ".join(predicted.attrs["notes"])
    assert project.route(new, human_share=0.5).index.tolist() == [7, 7, 3]
    project.export_model("model")
    alone = Predictor("model").predict(new.dropna(), probabilities=True)
    assert alone[each.columns].to_numpy() == pytest.approx(each.iloc[[0, 2]].to_numpy(), abs=1e-5)
    project.add(new.dropna())
    assert "<b>" not in project.search("<b>", regex=True)._repr_html_()


def test_a_frames_mistakes_are_named(messages):
    for frame, cause in [
        (messages.rename(columns={"text": "body"}), "data frame has no column 'text'"),
        (pd.concat([messages, messages["text"]], axis=1), "two columns named 'text'"),
        (pd.DataFrame(), "empty"),
    ]:
        with pytest.raises(AlloopError, match=cause):
            Project("project").init(frame)
    project = Project("project")
    project.init(messages[:400].astype({"label": "category"}), test=messages[400:], encoder="ngram")
    assert (project.status().train_labels, project.status().test_labels) == (400, 200)


@pytest.mark.parametrize("name", tasks.task_names())
def test_every_task_by_frames(name):
    campaign = Campaign(name)
    project, batch = campaign.project, campaign.project.acquire(40, to="frame").frame
    answers = campaign.cells if campaign.task.questions else {campaign.column: campaign.shaped}
    filled = batch.assign(**{column: batch["id"].map(cells) for column, cells in answers.items()})
    assert project.pull(filled).new == 40
    assert campaign.labels() == campaign.shaped[batch["id"]].to_dict()
    project.retrain()
    again = Project("again")
    again.init(project.export(), **task_options(name), encoder=QUICK_ENCODERS[name])
    assert again.export().set_index("id")[campaign.column].to_dict() == campaign.labels()
    if campaign.task.labels.quotes_text:
        with pytest.raises(UsageError, match="NAME_confidence" if campaign.task.questions else "spans"):
            project.predict(probabilities=True)
    else:
        each = project.predict(probabilities=True).filter(like="p_")
        assert each.shape == (260, len(project.status().classes)) and each.stack().between(0, 1).all()


def test_the_calibration_error():
    assert calibration_error(
        np.array([0.9] * 4 + [0.5] * 2), np.array([1, 1, 0, 0, 1, 0], bool)
    ) == pytest.approx(1.6 / 6)


def test_numbers_come_back_as_numbers(messages):
    rows = messages.assign(id=range(600), label=pd.factorize(messages["label"])[0])
    project = Project("project")
    project.init(rows[:300], encoder="ngram", test_size=0)
    project.retrain()
    both = rows[300:].merge(project.predict(rows[300:]), on="id")
    assert (both["prediction"] == both["label"]).mean() > 0.8
