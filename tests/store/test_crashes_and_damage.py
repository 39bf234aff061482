"""Kills, a full disk and damaged files. Running the command again finishes the job, and nothing is lost."""

import signal
from pathlib import Path

import pandas as pd
import pytest

from alloop import AlloopError, Project
from tests.support.crashes import Scene, kill_at_each_write, small_project
from tests.support.victim import Victim


@pytest.fixture
def small(messages):
    return small_project(messages)


@pytest.fixture
def local_scenes(small, messages):
    messages[20:50].assign(label="billing").to_csv("corrections.csv", index=False)
    small.retrain()
    Project("start").add("more.csv")
    return {
        "init": Scene(["init", "items.csv", "--encoder", "ngram"], None),
        "add": Scene(["add", "corrections.csv"], small.folder),
        "retrain": Scene(["retrain"], small.folder),
    }


@pytest.mark.parametrize("command", ["init", "add", "retrain"])
def test_a_kill_at_each_write(local_scenes, cli, command):
    kill_at_each_write(local_scenes[command], cli)


@pytest.mark.parametrize("command", ["init", "add", "retrain"])
def test_a_full_disk_and_ctrl_c(local_scenes, cli, command):
    scene = local_scenes[command]
    expected = scene.expected(cli)
    for harm in [{"room": 0}, {"room": 3000}, *([{"room": 100_000}] if command == "retrain" else [])]:
        code, output = scene.victim(**harm).wait()
        assert code == 1 and "run the command again" in output and "damaged" not in output, (harm, output)
        assert scene.finish(cli) == expected
    for nth in (3, 12):
        code, output = scene.victim(at_write=nth, by=signal.SIGINT).wait()
        assert code == 130 and "Nothing is lost" in output
        assert scene.finish(cli) == expected


def test_commands_at_once_take_turns_or_say_so(small):
    victims = [Victim("acquire", "--k", 4, "--to", f"batch-{n}.csv", "-C", small.folder) for n in range(3)]
    results = [victim.wait() for victim in victims]
    assert all(code == 0 or "Another alloop command" in output for code, output in results)
    sent = pd.concat(map(pd.read_csv, Path().glob("batch-*.csv")))
    assert (
        sent["id"].is_unique
        and len(sent) == small.status().out == 4 * sum(code == 0 for code, _ in results) > 0
    )


def test_a_damaged_cache_is_rebuilt(make_project, messages, label_round):
    project = make_project(
        messages[:40].drop(columns="label"), labels=sorted(set(messages["label"])), encoder="auto"
    )
    label_round(project, 30)
    before = project.retrain().curve, project.predict()
    files = [path for path in project.folder.glob("cache/**/*") if path.is_file()]
    assert {path.suffix for path in files} == {".shard", ".int8", ".tokenizer", ".trial"}
    for number, path in enumerate(files):
        content = path.read_bytes()
        path.write_bytes([b"", content[:-9], content[:-9] + b"123456789"][number % 3])
    assert project.retrain().curve == before[0]
    pd.testing.assert_frame_equal(project.predict(), before[1], atol=1e-3)


def test_a_damaged_table_is_named_and_never_overwritten(small, label_round, stored):
    label_round(small, 8)
    small.retrain()
    small.route(human_share=0.5)
    derived = ("labeled.parquet", "curve.parquet")
    own = [path for path in small.folder.rglob("*.parquet") if path.is_file() and path.name not in derived]
    assert len(own) >= 6
    for path in own:
        whole = path.read_bytes()
        path.write_bytes(whole[: len(whole) // 2])
        before = stored(small)
        with pytest.raises(AlloopError, match=f"{path.name} is damaged"):
            small.export(finished=True) if path.name == "routing.parquet" else small.retrain()
        assert stored(small) == before
        path.write_bytes(whole)


def test_a_lost_part_of_the_log_is_noticed(small, label_round, stored):
    label_round(small, 8)
    sorted(small.folder.glob("annotations.parquet/*"))[-1].unlink()
    before = stored(small)
    with pytest.raises(AlloopError, match=r"part-000002.parquet is damaged or missing"):
        small.retrain()
    assert stored(small) == before
