"""The groups of items that are unlike anything labelled are found, and can be sent without harm."""

from itertools import islice, product

import pandas as pd
import pytest

from alloop import AlloopError
from alloop.annotation.files import FrameChannel
from alloop.evaluation.gain.arms import Arms
from alloop.files.read import Input
from alloop.loop.intake.user_files import open_file
from alloop.loop.unlike import send_unlike, unlike_groups
from alloop.loop.workspace import Workspace
from alloop.report.unlike import show_unlike
from alloop.store.folder import Folder
from alloop.tasks import task_class
from tests.support.campaign import QUICK_ENCODERS, synthetic_rows, task_options
from tests.support.helpers import configure


def parking(size):
    """Synthetic messages of a kind that no synthetic pool has."""
    parts = product(
        ["Parking barrier", "Parking meter", "Parking gate", "Parking lift"],
        ["jammed", "blocked", "flooded", "locked"],
        ["downstairs", "outside", "upstairs", "uphill"],
    )
    texts = [" ".join(each) for each in islice(parts, size)]
    return pd.DataFrame({"id": [f"p{number}" for number in range(size)], "text": texts})


def opened(project, rows=None):
    workspace = Workspace(Folder(project.folder))
    return workspace, None if rows is None else open_file(Input.of(rows), workspace.task)


def groups_of(project, rows=None):
    return unlike_groups(*opened(project, rows))


def send(project, rows=None):
    workspace, file = opened(project, rows)
    send_unlike(workspace, file, unlike_groups(workspace, file), FrameChannel(workspace.task))
    return project.batch()


@pytest.fixture
def project(make_project, messages):
    rows = messages[:400]
    return make_project(rows.assign(label=rows["label"].where(rows.index < 200)), test_size=40)


@pytest.fixture
def month(messages):
    return pd.concat([messages[400:].drop(columns="label"), parking(40)], ignore_index=True)


def test_a_new_kind_is_shown_and_a_file_like_the_pool_shows_nothing(project, month, capsys, stored):
    project.retrain()
    before = stored(project)
    assert groups_of(project, month[:200]) == groups_of(project) == groups_of(project, month[:2]) == []
    (group,) = groups_of(project, month)
    assert 36 <= group.items <= 44
    assert group.share == pytest.approx(group.items / len(month))
    assert group.keywords[0] == "parking"
    assert [example.id[0] for example in group.examples] == ["p"] * 3
    assert set() < set(group.called) <= set(project.status().classes)
    assert stored(project) == before

    show_unlike([group])
    printed = capsys.readouterr().out
    assert f"About {group.items} items" in printed
    assert group.examples[0].text in printed


def test_a_files_batch_trains_the_model_and_leaves_the_pool_and_its_draws_alone(project, month):
    def random_parts():
        snapshot = opened(project)[0].snapshot
        free = snapshot.having("unlabeled", "train")
        arm = Arms.of(snapshot.items, 1, 0).random
        return [part["key"].tolist() for part in (snapshot.pooled, snapshot.holdout.lane, free, arm)]

    project.pull(project.acquire(30, to="frame", strategy="random").frame.assign(label="billing"))
    before, labels = random_parts(), project.status().train_labels
    month.loc[200:, "id"] = project.export()["id"][:40].to_numpy()  # These ids belong to other texts.
    batch = send(project, month.assign(label="referral"))
    assert len(batch) == 30
    assert batch["text"].str.startswith("Parking").sum() >= 28
    assert (random_parts(), project.status().train_labels) == (before, labels)

    project.pull(batch[:25].assign(label="billing"))
    project.withdraw()
    assert (random_parts(), project.status().train_labels) == (before, labels + 25)
    sent = project.export().query("picked_by == 'unlike'")
    assert (len(sent), set(sent["split"]), set(sent["label"])) == (25, {"train"}, {"billing"})
    assert groups_of(project, month) == []


def test_a_later_audit_of_the_file_counts_the_batchs_labels_and_asks_for_none_twice(project, month):
    project.retrain()
    rows = month[170:]
    batch = send(project, rows)
    project.pull(batch[:20].assign(label="billing"))
    project.withdraw()
    project.route(rows, target_accuracy=0.9, audit=True, to="frame")
    audit = project.batch()
    assert not set(audit["text"]) & set(batch[:20]["text"])
    assert set(audit["text"]) & set(batch[20:]["text"])  # These were withdrawn.

    project.pull(audit.assign(label="billing"))
    splits = project.export().set_index("text")["split"]
    assert (set(splits[audit["text"]]), set(splits[batch[:20]["text"]])) == ({"audit"}, {"train"})
    assert len(audit) < project.route(rows, target_accuracy=0.9).attrs["test_items"] <= len(audit) + 20


def test_an_audits_items_show_in_a_group_but_are_never_sent_for_training(project, month):
    project.retrain()
    project.route(month[170:], target_accuracy=0.9, audit=True, to="frame")
    audited = set(project.batch()["text"])
    project.withdraw()
    assert groups_of(project, month)[0].items >= 36
    assert not audited & set(send(project, month)["text"])
    with pytest.raises(AlloopError, match="were sent before"):
        send(project, month)


def test_the_pools_own_groups_are_sent_without_test_items(project):
    project.add(parking(60))
    test_ids = set(opened(project)[0].snapshot.holdout.lane["id"])
    assert test_ids & set(parking(60)["id"])
    batch = send(project)
    assert batch["text"].str.startswith("Parking").sum() >= 28
    assert not test_ids & set(batch["id"])


def test_rows_that_share_a_group_with_a_test_item_or_are_marked_for_testing_are_not_sent(
    make_project, messages, month
):
    rows = messages[:300].assign(patient=messages["id"])
    project = make_project(rows[40:], group_column="patient", test=rows[:40])
    month = month.assign(patient=month["id"], split="")
    month.loc[200:219, "patient"] = rows["id"][:20].to_numpy()
    month.loc[220:229, "split"] = "dev"
    assert set(send(project, month)["id"]) & set(parking(40)["id"]) == set(month["id"][230:])


@pytest.mark.parametrize("task", ["pairs", "multilabel", "ner", "qa", "questions"])
def test_every_task_shows_and_sends_a_new_kind(make_project, uncalibrated, task):
    kind = task_class(task)
    rows, texts = synthetic_rows(task), parking(20)["text"].tolist()
    rows = rows.drop_duplicates(kind.grouped_by or "text")
    project = make_project(rows[:120], **task_options(task), test_size=0, encoder=QUICK_ENCODERS[task])
    configure(project, "training", epochs=1)
    configure(project, "model", samples=2, hidden_size=4)
    project.retrain()
    usual = rows[120:200][list(kind.content_columns)]
    month = pd.concat([usual, pd.DataFrame(dict.fromkeys(kind.content_columns, texts))], ignore_index=True)
    workspace, file = opened(project, month)
    (group,) = unlike_groups(workspace, file)
    assert "barrier" in group.keywords
    assert set() < set(group.called) <= {*project.status().classes, "(none)", "No answer", "Some answer"}
    sent = send_unlike(workspace, file, [group], FrameChannel(workspace.task))
    assert sent.picked_by == {"unlike": group.items}
    assert set(texts) <= set(project.batch()[kind.content_columns[0]])
