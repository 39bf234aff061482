"""Arguments of the wrong type, or in the wrong encoding."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from alloop import AlloopError, Predictor, Project, UsageError

LATIN = b"caf\xe9".decode(errors="surrogateescape")


@pytest.fixture
def project(make_project):
    return make_project(pd.DataFrame({"id": range(9), "text": list("abcdefghi")}), labels=np.array([0, 1]))


def test_a_list_will_do_for_several_arguments(project):
    assert list(project.add_classes(["d", "e"], 7).classes) == ["0", "1", "d", "e", "7"]
    assert list(project.merge_classes(("d", "e"), into="f").classes) == ["0", "1", "f", "7"]
    assert project.remove(pd.Series([1, 2]), np.int64(3)).ids == ["1", "2", "3"]
    Path("more.txt").write_text("one more\n")
    assert project.add(Path().glob("*.txt")).rows == 1
    assert project.acquire(np.int64(2), control=np.float32(1), to=Path("batch.csv")).count == 2


def test_a_wrong_type_is_named(project, stored):
    before = stored(project)
    for call, message in [
        (lambda: project.add_classes(None), "`names` cannot be None. Input should be a valid string"),
        (lambda: project.add_classes({"d": "about d"}), "`names` cannot be"),
        (lambda: project.rename_class(["0"], "zero"), "`old` cannot be"),
        (lambda: project.add({"text": ["a"]}), "`files` cannot be {'text'"),
        (lambda: project.predict(["a text"]), "`file` cannot be"),
        (lambda: project.add(pd.Series(["a text"])), r"`files` takes a data frame.*to_frame"),
        (lambda: project.predict(pd.Series(["a text"])), r"`file` takes a data frame.*to_frame"),
        (lambda: project.pull(file=pd.Series(["0"])), r"`file` takes a data frame"),
        (lambda: Project("other").init(test=pd.Series(["a text"])), r"`test` takes a data frame"),
        (lambda: project.acquire(2.5), "`k` cannot be 2.5. Input should be a valid integer"),
        (lambda: project.acquire(None), "`k` cannot be None"),
        (lambda: project.route(target_accuracy="95%"), "`target_accuracy` cannot be '95%'"),
        (lambda: project.watch(say="quietly"), "`say` cannot be .* callable"),
        (lambda: project.simulate("a.csv", "b.csv", seeds=[[1]]), "`seeds` cannot be"),
        (lambda: project.export("a\0.csv"), "NUL"),
        (lambda: project.add_classes("fine", LATIN), r"'caf\\xe9' is not UTF-8"),
        (lambda: Project(None), "`folder` cannot be None"),
        (lambda: Predictor(["model"]), "`folder` cannot be"),
    ]:
        with pytest.raises(UsageError, match=message):
            call()
    assert stored(project) == before


def test_an_argument_that_is_not_utf8_is_named(project, cli, stored):
    Path(f"{LATIN}.csv").write_text("text\nnew\n")
    Path("plain.csv").write_text("text\nnew\n")
    before = stored(project)
    for arguments in [
        ["classes", "add", LATIN, "-C", "project"],
        ["remove", LATIN, "-C", "project"],
        ["add", f"{LATIN}.csv", "-C", "project"],
        ["export", "--out", f"{LATIN}.parquet", "-C", "project"],
        ["init", "plain.csv", "--labels", f"a,{LATIN}", "-C", "new"],
        ["init", f"{LATIN}.csv", "-C", "new"],
        ["init", "plain.csv", "-C", LATIN],
        ["demo", "--no-studio", "--text-column", LATIN],
    ]:
        assert "caf\\xe9" in cli(*arguments, "--json", code=2).json["error"]
    assert stored(project) == before


@pytest.mark.parametrize("typed", ["a,b,c d", " a, b ,c d", 'a,"b",c d'])
def test_classes_in_one_string_are_read_as_the_command_line_reads_them(make_project, typed):
    rows = pd.DataFrame({"text": list("abc")})
    assert make_project(rows, labels=typed).status().classes == ["a", "b", "c d"]
    Path("written").mkdir()
    Path("written/alloop.toml").write_text(f"labels = '{typed}'\n")
    assert make_project(rows, "written").status().classes == ["a", "b", "c d"]
    assert make_project(rows, "quoted", labels='"a, b",c').status().classes == ["a, b", "c"]


def test_a_full_disk_is_an_alloop_error(trained, stored):
    resource = pytest.importorskip("resource")
    before, limits = stored(trained), resource.getrlimit(resource.RLIMIT_FSIZE)
    calls = [
        lambda: Project("other").init(pd.DataFrame({"text": ["a", "b"]})),
        lambda: trained.add(pd.DataFrame({"text": ["one more"]})),
        lambda: trained.export("labels.csv"),
        lambda: trained.export_model("model"),
        lambda: trained.acquire(5, to="batch.csv"),
        trained.retrain,
    ]
    errors = []
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))  # no file can grow past 100 bytes
    try:
        for call in calls:
            with pytest.raises(AlloopError) as raised:
                call()
            errors.append(raised.value)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert all("too large" in str(error) for error in errors), errors
    assert stored(trained) == before
