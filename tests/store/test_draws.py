"""The record of random draws, along seeded random walks over the verbs. The data is synthetic."""

import random

import pandas as pd
import pytest

from alloop.annotation.files import FrameChannel
from alloop.files.read import Input
from alloop.loop.intake.user_files import open_file
from alloop.loop.routing.audit import Audits
from alloop.loop.store import Store
from alloop.store.draws import stage_draw
from alloop.store.folder import Folder
from alloop.store.names import DrawKind
from alloop.store.schema import DRAWS, Draw
from tests.support.helpers import fill_in


def opened(project):
    return Store(Folder(project.folder))


def samples(project):
    """For each draw in turn: its items' chances by key, and how many more of its items are erased."""
    snapshot = opened(project).snapshot
    every = map(snapshot.draws.sample, snapshot.state.draws)
    return [(each.items.set_index("key")["chance"].fillna(-1).to_dict(), each.erased) for each in every]


def audit(project, size, rows=None):
    store = opened(project)
    file = None if rows is None else open_file(Input.of(rows), store.task)
    Audits(store, file).send(store.settings, FrameChannel(store.task), lambda frame: size)


def answer_all(project, truth, share=1.0):
    """Answer this share of what is out, and take the rest back."""
    waiting = opened(project).snapshot.waiting["id"]
    if len(answered := waiting[: round(share * len(waiting))]):
        project.add(truth[truth["id"].isin(answered)])
    project.withdraw()


@pytest.fixture
def truth(messages):
    return messages.drop_duplicates("text")[["id", "text", "label"]]


@pytest.mark.parametrize("seed", range(2))
def test_a_draw_never_changes_except_that_a_removed_item_becomes_a_count(make_project, truth, seed):
    generator, items = random.Random(seed), truth[["id", "text"]]
    project = make_project(items[:150], labels=sorted(set(truth["label"])), test_size=20)
    before, erased = [], set()
    for step, verb in enumerate(generator.sample(["batch", "pool", "file", "add", "remove"] * 3, 15)):
        if verb == "batch":
            project.acquire(15, to=(path := f"batch-{step}.csv"), control=1)
            fill_in(path, {pd.read_csv(path, dtype=str)["id"][0]: "(skip)"})
            project.pull(path)
        elif verb == "add":
            project.add(items[150 + 10 * step : 160 + 10 * step])
        elif verb == "remove":
            known = opened(project).snapshot.items
            gone = known.groupby("picked_by").sample(1, random_state=step)
            project.remove(*gone["id"])
            erased |= set(gone["key"])
        else:
            audit(project, 8, pd.concat([items[:10], items[400:460]]) if verb == "file" else None)
        answer_all(project, truth, generator.choice([0, 0.5, 1, 1]))

        after = samples(project)
        assert len(after) >= len(before)
        for (chances, lost), (chances_now, lost_now) in zip(before, after, strict=False):
            assert chances_now == {key: chance for key, chance in chances.items() if key not in erased}
            assert len(chances_now) + lost_now == len(chances) + lost
        before = after

    snapshot = opened(project).snapshot
    rows = pd.read_parquet(project.folder / DRAWS)
    assert rows["key"].dropna().isin(snapshot.items["key"]).all()
    assert rows["key"].isna().any() and rows.loc[rows["key"].isna(), "chance"].isna().all()
    assert rows["key"].isna().groupby(rows["draw"]).is_monotonic_increasing.all()
    assert snapshot.items["drawn"].equals(snapshot.items["picked_by"].isin(["test", "control"]))
    for draw in snapshot.draws.of(DrawKind.AUDIT):
        sample = snapshot.draws.sample(draw)
        assert set(sample.items["chance"]) == {sample.size / draw.frame}
        assert draw.file or sample.items.index.isin(snapshot.draws.frame(draw)).all()


def test_a_further_audit_draws_removed_items_as_often_as_any(make_project, truth):
    project = make_project(truth[["id", "text"]][:210], labels=sorted(set(truth["label"])), test_size=0)
    audit(project, 10)
    answer_all(project, truth)
    project.remove(*opened(project).snapshot.having("unlabeled")["id"][:100])
    audit(project, 100)
    [_, (chances, erased)] = samples(project)
    assert len(chances) + erased == 110 and erased == pytest.approx(50, abs=12)


def test_a_draw_from_the_pool_can_have_unequal_chances(make_project, truth):
    project = make_project(truth[["id", "text"]][:10], labels=["a", "b"], test_size=0)
    store = opened(project)
    items = store.snapshot.items
    with store.change() as change:
        draw = Draw(kind=DrawKind.AUDIT, seed=1, frame=8)
        stage_draw(change, store.state, draw, items[:4].assign(chance=[0, 0, 0.25, 0.5]))
    project.add(truth[["id", "text"]][10:12])
    project.remove(items["id"][0], items["id"][2])

    snapshot = opened(project).snapshot
    [draw] = snapshot.draws.of(DrawKind.AUDIT)
    assert samples(project) == [({items["key"][3]: 0.5}, 1)]
    assert list(snapshot.items["id"][snapshot.draws.frame(draw)]) == list(items["id"][3:])
    assert len(pd.read_parquet(project.folder / DRAWS)) == 3
