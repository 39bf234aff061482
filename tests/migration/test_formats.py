"""A project of format 1 is upgraded whole by the first change, and one of format 2 opens as it was stored."""

import json
import shutil
import tarfile
from dataclasses import asdict
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

from alloop import AlloopError, Project
from alloop.hashing import uniform
from alloop.loop.store import Store
from alloop.store.folder import Folder
from alloop.store.names import DrawKind
from alloop.store.schema import DRAWS, LOG_SCHEMA
from tests.fixtures.build_draws import figures
from tests.fixtures.build_finished import finished_figures
from tests.support.paths import FIXTURES


def unpack(fixture, name):
    with tarfile.open(FIXTURES / f"{fixture}.tar.xz") as archive:
        archive.extractall(members=(m for m in archive if m.name.startswith(name)), filter="data")
    return Project(name)


def state_of(project):
    return json.loads((project.folder / "project.json").read_text())


def upgrade(project):
    """The smallest change that there is."""
    with Store(Folder(project.folder)).change():
        pass


@pytest.fixture
def audited():
    return unpack("format-1-tasks", "audited")


def test_a_project_of_format_2_says_what_it_said_when_it_was_stored(monkeypatch):
    project, expected = unpack("format-2", "drawn"), json.loads(Path("drawn.json").read_text())
    assert {draw["kind"] for draw in state_of(project)["draws"]} == {*DrawKind} - {DrawKind.DRAFT_AUDIT}
    metrics = expected.pop("metrics")
    assert figures(project) == expected
    # The stored scores are those of a fit with presumed negatives, which a class this common would not get.
    monkeypatch.setattr("alloop.models.linear.one_vs_rest.COMMON_SHARE", 2)
    assert project.retrain().metrics == pytest.approx(metrics)
    assert project.acquire(5, to="next.csv").round == expected["status"]["rounds"] + 1


def test_a_certified_project_of_format_2_gives_the_same_data_set_and_can_go_on():
    project, expected = unpack("format-2-finished", "finished"), json.loads(Path("finished.json").read_text())
    assert DrawKind.DRAFT_AUDIT in {draw["kind"] for draw in state_of(project)["draws"]}
    assert finished_figures(project) == expected
    settings = project.folder / "alloop.toml"
    settings.write_text(settings.read_text().replace("target_accuracy = 0.8", "target_accuracy = 0.99"))
    assert project.acquire(5, to="next.csv").count == 5


@pytest.mark.parametrize("name", ["audited", "rare", "screening"])
def test_reading_changes_nothing_and_the_first_change_upgrades(name, stored):
    project = unpack("format-1-tasks", name)
    files, status, items = stored(project), asdict(project.status()), project.export()
    assert stored(project) == files

    upgrade(project)
    assert state_of(project)["format"] == 2 and not {"audits", "paced_test"} & set(state_of(project))
    assert not {"frame.parquet", "chances.parquet"} & {path.name for path in stored(project)}
    for part in project.folder.glob("annotations.parquet/*"):
        assert set(pq.read_schema(part).names) == set(LOG_SCHEMA.names)
    assert asdict(project.status()) == status and project.export().equals(items)


def test_a_reader_goes_on_while_another_command_upgrades(audited):
    expected, reader = Store(Folder(audited.folder)).snapshot.test_items, Store(Folder(audited.folder))
    upgrade(audited)
    pd.testing.assert_frame_equal(reader.snapshot.test_items, expected)


@pytest.mark.parametrize("moves", [0, 2, 6])
def test_an_upgrade_that_is_cut_off_is_finished_by_the_next_command(audited, monkeypatch, moves):
    status, replace, left = asdict(audited.status()), Path.replace, iter(range(moves, -1, -1))

    def cut_off(path, target):
        if not next(left):
            raise KeyboardInterrupt
        return replace(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", cut_off)
        upgrade(audited)
    assert asdict(audited.status()) == status and state_of(audited)["format"] == 2
    assert not list(audited.folder.glob("rounds/*/frame.parquet"))


def test_a_first_change_that_fails_leaves_the_project_in_format_1(audited, stored):
    files = stored(audited)
    with pytest.raises(KeyboardInterrupt), Store(Folder(audited.folder)).change():
        raise KeyboardInterrupt
    assert stored(audited) == files


def test_a_removal_deletes_a_table_of_format_1_that_outlived_the_upgrade(audited):
    frame = audited.folder / "rounds/0003/frame.parquet"
    hashes = frame.read_bytes()
    upgrade(audited)
    frame.write_bytes(hashes)  # as it stays if an earlier release finishes the upgrade's commit
    audited.remove(pd.read_parquet(audited.folder / "rounds/0003/batch.parquet")["id"].iloc[0])
    assert not frame.exists()


def test_a_lost_pool_is_named_before_the_upgrade_reads_it(audited):
    shutil.rmtree(audited.folder / "pool.parquet")
    with pytest.raises(AlloopError, match=r"part-000000.parquet is damaged or missing"):
        audited.status()


def test_bytes_in_a_column_that_an_earlier_release_made_text_are_read_as_text(make_project):
    project = make_project(pd.DataFrame({"text": ["one"], "label": ["a"], "extra": ["x"]}))
    part = pq.read_table(path := project.folder / "pool.parquet/part-000001.parquet")
    pq.write_table(part.drop_columns("extra").append_column("extra", [[b"caf\xe9"]]), path)
    assert project.export()["extra"].tolist() == ["caf\\xe9"]


def test_a_removal_as_the_first_change_leaves_no_hash_and_still_counts(audited, stored):
    seed, before = state_of(audited)["audits"][-1]["seed"], Project(shutil.copytree("audited", "before"))
    item = pd.read_parquet(audited.folder / "rounds/0003/batch.parquet").iloc[0]
    audited.remove(item["id"])

    def holds_a_hash(project):
        tables = [pd.read_parquet(path) for path in stored(project) if path.suffix == ".parquet"]
        hashes = [item["key"], *uniform(seed, "audit", [item["key"]])]
        return [any((table.astype(object) == each).any(axis=None) for table in tables) for each in hashes]

    assert holds_a_hash(before) == [True, True] and holds_a_hash(audited) == [False, False]
    after = audited.route(human_share=0).attrs
    assert after["test_items"] == before.route(human_share=0).attrs["test_items"]
    assert "Counted 1 removed audit item as wrong." in after["notes"]


@pytest.mark.parametrize(("count", "erased"), [(None, 2), (3, 3)])
def test_removed_test_items_are_recorded_from_their_count_or_else_from_gaps(audited, count, erased):
    batch = pd.read_parquet(path := audited.folder / "rounds/0001/batch.parquet")
    batch[(batch["arm"] != "test") | (batch["rank"] > 2)].to_parquet(path)
    (audited.folder / "project.json").write_text(json.dumps(state_of(audited) | {"removed_tests": count}))
    upgrade(audited)
    assert Store(Folder(audited.folder)).snapshot.holdout.erased == erased
    assert pd.read_parquet(audited.folder / DRAWS)["key"].tail(erased).isna().all()


def test_a_model_of_version_0_1_is_exported_only_once_it_is_trained_again(audited):
    upgrade(audited)
    with pytest.raises(AlloopError, match=r"earlier release.*alloop retrain"):
        audited.export_model("saved")
    assert not Path("saved").exists()
    audited.retrain()
    audited.export_model("saved")
    assert Path("saved").is_dir()


@pytest.mark.parametrize("trained_since", [False, True])
def test_an_old_model_knows_a_late_class_only_if_it_has_later_labels(trained_since):
    project = unpack("format-1-tasks", "multilabel")
    state = state_of(project)
    state["model"]["labels"] += trained_since
    (project.folder / "project.json").write_text(json.dumps(state))
    upgrade(project)
    state, [late] = state_of(project), state["marks"][-1]["added"]
    assert set(state["routing_classes"]) == set(state["classes"]) - {late}
    assert (late in state["model"]["known_classes"]) == trained_since


def test_a_damaged_table_stops_the_upgrade_unless_it_can_be_made_again(audited, stored):
    (audited.folder / "curve.parquet").write_bytes(b"damaged")
    frame = audited.folder / "rounds/0003/frame.parquet"
    whole = frame.read_bytes()
    frame.write_bytes(whole[:50])
    files = stored(audited)
    with pytest.raises(AlloopError, match=r"frame.parquet is damaged"):
        upgrade(audited)
    assert stored(audited) == files
    frame.write_bytes(whole)
    upgrade(audited)
    assert "curve.parquet is damaged" in " ".join(audited.status().notes)


def test_a_rejection_that_format_1_logged_as_invalid_gets_its_own_event(audited):
    part = min(audited.folder.glob("annotations.parquet/*"), key=lambda path: -path.stat().st_size)
    log = pd.read_parquet(part)
    log.loc[:1, ["event", "value"]] = "invalid", None
    log.loc[:1, "label"] = ["A reviewer rejected it.", "It has several classes."]
    log.to_parquet(part, schema=pq.read_schema(part))
    upgrade(audited)
    assert pd.read_parquet(part)["event"][:2].tolist() == ["reject", "invalid"]
