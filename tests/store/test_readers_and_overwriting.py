"""Readers beside writers, read-only folders, the user's own files, and damage."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pytest

from alloop import AlloopError, Predictor, Project, UsageError
from alloop.loop.delivery import outputs
from alloop.loop.delivery.export import export
from alloop.loop.intake import classes
from alloop.loop.intake.remove import remove
from alloop.loop.workspace import Workspace
from alloop.store import tables
from alloop.store.folder import Folder

NOBODY = 65534


@pytest.fixture(scope="module")
def original(tmp_path_factory, messages):
    folder, rows = tmp_path_factory.mktemp("safekeeping"), messages.drop_duplicates("text")[:40]
    rows.assign(label=rows["label"][:24]).to_csv(folder / "items.csv", index=False)
    project = Project(folder / "project")
    project.init(folder / "items.csv", encoder="ngram", test_size=6)
    project.retrain()
    project.route(human_share=0.5)
    return project


@pytest.fixture
def project(original):
    return Project(shutil.copytree(original.folder, "project"))


def change_a_byte(path):
    content = bytearray(path.read_bytes())
    content[-1] ^= 0x40
    path.write_bytes(content)


@pytest.mark.parametrize("small_file", [0, tables.SMALL_FILE])
def test_a_reader_sees_the_project_as_it_was_when_it_began(project, monkeypatch, small_file):
    monkeypatch.setattr(tables, "SMALL_FILE", small_file)
    expected, predict = project.predict(), outputs.predict

    def interrupted(workspace, *arguments, **options):
        assert len(workspace.snapshot.pool.rows) == 40
        project.remove(workspace.snapshot.pool.rows["id"][0], expected["id"][0])
        if small_file:
            project.retrain()
        assert len(export(workspace.snapshot, workspace.task, None, finished=True, layout=None)) == finished
        return predict(workspace, *arguments, **options)

    finished = len(project.export(finished=True))
    monkeypatch.setattr(outputs, "predict", interrupted)
    pd.testing.assert_frame_equal(project.predict(), expected)


def test_a_writer_sees_what_it_has_committed(project):
    workspace, names = Workspace(Folder(project.folder)), project.status().classes
    for change in [
        lambda: classes.merge(workspace, names[:1], names[1]),
        lambda: remove(workspace, [workspace.snapshot.pool.rows["id"][0]]),
    ]:
        before = workspace.snapshot.items
        change()
        afresh = Workspace(Folder(project.folder)).snapshot
        assert not afresh.items.equals(before)
        for table in ("items", "log", "batches"):
            pd.testing.assert_frame_equal(getattr(workspace.snapshot, table), getattr(afresh, table))


@contextmanager
def read_only(folder):
    """Permissions mean nothing to root, who therefore becomes nobody for a while."""
    for path in [folder, *folder.rglob("*")]:
        path.chmod(0o555 if path.is_dir() else 0o444)
    user = os.geteuid()
    os.seteuid(user or NOBODY)
    try:
        with pytest.raises(PermissionError):
            (folder / "probe").touch()
        yield
    finally:
        os.seteuid(user)


@pytest.mark.parametrize("case", ["plain", "no locks", "cut off"])
def test_a_read_only_project_can_be_read(project, monkeypatch, case):
    if case == "cut off":  # a commit whose files were never moved into place
        with monkeypatch.context() as patch:
            patch.setattr(Folder, "_finish_commit", lambda folder: None)
            project.add_classes("late")
    with TemporaryDirectory() as place:
        copy = Project(shutil.copytree(project.folder, place, dirs_exist_ok=True))
        if case == "no locks":
            shutil.rmtree(copy.folder / ".alloop")
        expected = project.status()
        assert ("late" in expected.classes) is (case == "cut off")
        with read_only(copy.folder):
            assert copy.status() == expected
            with pytest.raises(AlloopError, match="is read-only"):
                copy.add_classes("more")


def test_no_output_replaces_a_file_that_was_given(project):
    Path("more.csv").write_text(content := "id,text\nnew,A new message\n")
    Path("link.csv").hardlink_to("more.csv")
    project.add("more.csv")
    project.export("labels.csv")
    assert project.add("labels.csv").labels == 0
    for write in [
        lambda: project.export("more.csv"),
        lambda: project.export("link.csv"),
        lambda: project.export("labels.csv"),
        lambda: project.predict(out="project/../more.csv"),
        lambda: project.route(human_share=0.5, out="more.csv"),
        lambda: project.acquire(1, to="more.csv"),
        lambda: project.review(to="more.csv"),
    ]:
        with pytest.raises(UsageError, match="given to `alloop add`"):
            write()
    assert Path("more.csv").read_text() == content
    Path("labels.csv").unlink()
    project.export("labels.csv")
    project.export("labels.csv")  # it is alloop's own again


def test_changed_weights_are_noticed(project):
    project.export_model("saved")
    for folder, load in [("saved", lambda: Predictor("saved")), ("project/models", project.predict)]:
        [weights] = Path(folder).glob("*/weights.safetensors")
        change_a_byte(weights)
        with pytest.raises(AlloopError, match="is damaged"):
            load()


def test_damaged_derived_files_block_nothing(project):
    curve, exported = project.status().curve, project.export()
    for name in ("curve", "labeled", "routing"):
        (project.folder / f"{name}.parquet").write_bytes(b"PAR1 damaged")
    assert project.export().equals(exported)
    assert project.status().notes == ["curve.parquet is damaged. `alloop retrain` makes it again."]
    retrained = project.retrain()
    assert retrained.curve == curve != [] and "made anew" in " ".join(retrained.notes)
    assert "routing.parquet was damaged" in " ".join(project.remove(exported["id"][0]).notes)
    assert project.status().notes == []
