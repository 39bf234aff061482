"""Large pools: a growing sample, the warning before a long pass, and Ray."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from itertools import count
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from alloop import AlloopError, Project
from alloop.acquisition import prefilter, search
from alloop.frames import among, places
from alloop.loop import forecast
from alloop.loop.rounds import cluster
from alloop.loop.workspace import Workspace
from alloop.store import tables
from alloop.store.folder import Folder
from alloop.store.snapshot import Snapshot
from tests.support.helpers import configure


def last_batch(project):
    return pd.read_parquet(max(project.folder.glob("rounds/*/batch.parquet")))


def test_the_sample_grows_with_each_round_and_keeps_what_it_had(make_project, label_round, monkeypatch):
    project, scored, chunks = make_project(test_size=0), [], Snapshot.chunks
    configure(project, "acquire", sample=100)
    monkeypatch.setattr(
        Snapshot, "chunks", lambda self, rows, *rest: scored.append(set(rows)) or chunks(self, rows, *rest)
    )
    pool = pd.read_parquet(project.folder / "pool.parquet")
    first = label_round(project, 30)
    assert set(first["id"]) <= set(pool.nsmallest(100, "order")["id"])
    project.retrain()
    second = label_round(project, 30)
    assert "a random 300 of 540 items" in " ".join(project.acquire(30, dry_run=True).notes)
    assert list(map(len, scored)) == [200, 300]
    assert set(pool["id"][list(scored[0] - scored[1])]) == set(second["id"])
    assert project.acquire(500, dry_run=True).count == 500


@pytest.mark.parametrize(("seconds", "warned"), [(0.1, False), (18, True)])
def test_a_long_pass_is_announced_before_it_starts(make_project, monkeypatch, seconds, warned):
    workspace, said, clock = Workspace(Folder(make_project().folder)), [], [0.0]
    calls = count()

    def work(items):
        clock[0] += seconds * len(items) + (0 if next(calls) else 500)  # the first loads the encoder

    monkeypatch.setattr(forecast, "perf_counter", lambda: clock[0])
    monkeypatch.setattr(forecast, "announce", said.append)
    forecast.forecast(workspace.snapshot, workspace.snapshot.items, work, can_sample=True)
    assert len(said) == warned
    assert all("600 items will take about 3.0 hours" in line and "`sample = 100`" in line for line in said)


def test_commands_give_the_warning_without_a_terminal(make_project, messages, cli, monkeypatch):
    project = make_project(messages.assign(label=messages["label"][:30]), test_size=0)
    monkeypatch.setattr(forecast, "LONG_SECONDS", 0)
    cold = cli("acquire", "--k", 5, "--dry-run", "--json", "-C", project.folder)
    project.retrain()
    warm = cli("acquire", "--k", 5, "--dry-run", "--json", "-C", project.folder)
    assert all(
        "Reading 570 items will take" in run.stderr and "sample =" in run.stderr for run in (cold, warm)
    )
    predicted = cli("predict", "--out", "out.csv", "-C", project.folder)
    assert "will take" in predicted.stderr and "sample" not in predicted.stderr


def test_row_groups_and_partial_sorts_change_no_batch(make_project, messages, monkeypatch):
    def picks(name):
        project = make_project(messages.assign(label=messages["label"][:60]), name, test_size=0)
        project.retrain()
        project.acquire(20, select="top", to=f"{name}.csv")
        return list(last_batch(project)["id"]), Workspace(Folder(project.folder))

    whole, _ = picks("whole")
    monkeypatch.setattr(tables, "ROW_GROUP", 70)
    monkeypatch.setattr(search, "SORTED_AT_ONCE", 0)
    pieces, workspace = picks("pieces")
    assert pieces == whole
    rows = np.random.default_rng(0).permutation(600)[:400]
    planned = [chunk.tolist() for chunk in workspace.snapshot.pool.chunks(rows, 25)]
    assert planned == [chunk.index.tolist() for chunk in workspace.snapshot.chunks(rows, 25, "")]
    assert len(planned) > 400 / 25


@given(*[st.lists(st.text("ab", max_size=2))] * 2)
def test_looking_up_texts(texts, known):
    column = pd.Series(texts, dtype="str")
    assert places(column, known).tolist() == [known.index(text) if text in known else -1 for text in texts]
    assert among(column, pd.Series(known, dtype="str")).tolist() == [text in known for text in texts]


def workers(command):
    """Those of the cluster that this command started."""
    found = []
    with suppress(psutil.Error):
        for process in command.children(recursive=True):
            with suppress(psutil.Error):
                found += [process] * any("MapWorker" in word for word in process.cmdline())
    return found


def test_ray_picks_the_same_batch_as_one_process_though_its_workers_are_killed(make_project, messages):
    project = make_project(
        messages[:120].assign(label=messages["label"][:60]), "ray", encoder="auto", test_size=0
    )
    for start in range(120, 600, 40):  # a chunk never spans two parts, so this makes many pieces of work
        messages[start : start + 40].drop(columns="label").to_parquet("more.parquet")
        project.add("more.parquet")
    configure(project, "acquire", strategy="bald")
    project.retrain()
    shutil.copytree("ray", "alone")
    Project("alone").acquire(40, to="alone.csv")

    shutil.rmtree("ray/cache/vectors")  # so that the workers encode too
    words = [sys.executable, "-m", "alloop", "acquire", "--k=40", "--to=ray.csv", "--ray=local", "-C", "ray"]
    words.append("--json")
    command, killed, seen = (
        psutil.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True),
        [],
        set(),
    )
    deadline, most = time.monotonic() + 400, 0
    try:
        while command.poll() is None and time.monotonic() < deadline:
            if killed:
                seen |= (running := {process.pid for process in workers(command)})
                most = max(most, len(running))
            elif any(project.folder.glob("cache/vectors/*/*.shard")):
                for process in (killed := workers(command)):
                    process.kill()
            time.sleep(0.3 if killed else 0.01)
    finally:
        with suppress(psutil.Error):
            command.terminate()
    printed, errors = command.communicate()
    assert (command.returncode, "Traceback" in errors) == (0, False), errors
    assert json.loads(printed)["count"] == 40
    assert killed and seen - {process.pid for process in killed}, "others took over"
    assert most >= min(2, psutil.cpu_count()), "every core gets a worker"
    pd.testing.assert_frame_equal(last_batch(project), last_batch(Project("alone")), check_exact=True)


def test_a_large_pool_is_prefiltered_and_gives_nearly_the_same_picks(make_project, messages, monkeypatch):
    project = make_project(messages.assign(label=messages["label"][:60]), test_size=0)
    project.retrain()
    scanned, chunks = [], Snapshot.chunks
    monkeypatch.setattr(
        Snapshot, "chunks", lambda self, rows, *rest: scanned.append(len(rows)) or chunks(self, rows, *rest)
    )

    def picks(name, ray=None, **options):
        scanned.clear()
        copy = Project(shutil.copytree(project.folder, name), ray=ray)
        copy.acquire(40, to="frame", control=0, **{"select": "top"} | options)
        return last_batch(copy).set_index("id")["score"]

    whole = picks("whole")
    [pool] = scanned
    monkeypatch.setattr(prefilter, "FEWEST_KEPT", 100)
    prefiltered = picks("prefiltered")
    assert scanned == [pool, 120]
    both = whole.index.intersection(prefiltered.index)
    assert len(both) >= 38 and prefiltered[both].to_numpy() == pytest.approx(whole[both].to_numpy(), abs=1e-4)
    pd.testing.assert_series_equal(picks("ray", ray="local"), prefiltered)
    # Other scores need not follow the mean, and `power` gives every item a chance.
    for name, options in {"bald": {"strategy": "bald"}, "power": {"select": "power"}}.items():
        picks(name, **options)
        assert scanned == [pool]


def test_the_prefilter_puts_a_tie_of_three_before_a_closer_tie_of_two():
    noise = 2 * torch.randn(200, 400, 3, generator=torch.Generator().manual_seed(0))
    temperature = prefilter.temperature(noise.softmax(2))
    assert temperature == pytest.approx(2 * prefilter.TEMPERATURE_PER_NOISE, rel=0.05)
    logits = torch.tensor([[0.5, 0, 0], [0, 0, -20], [9, 0, 0], [40, 0, 0]])
    assert (prefilter.estimated_entropy(logits, temperature).diff() < 0).all()


LOCAL_CLUSTER = """
import json, psutil
from alloop.loop.rounds import cluster
with cluster._connected("local") as ray:
    ray.get(ray.remote(lambda: 1).remote())
    started = psutil.Process().children(recursive=True)
    sockets = [each for process in [psutil.Process(), *started] for each in process.net_connections()]
    found = {
        "commands": [" ".join(process.cmdline()) for process in started],
        "addresses": [each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN],
    }
print(json.dumps(found))
"""


def test_a_local_cluster_listens_on_loopback_and_has_no_api_server(tmp_path):
    # With this file in the home folder, the API server would ask no metadata service even if it did start.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
    environment = os.environ | {"HOME": str(tmp_path)}
    found = json.loads(subprocess.check_output([sys.executable, "-c", LOCAL_CLUSTER], env=environment))
    assert any("gcs_server" in command for command in found["commands"])
    assert not any("dashboard.py" in command for command in found["commands"])
    assert {address.removeprefix("::ffff:") for address in found["addresses"]} - {"::1"} == {"127.0.0.1"}


def test_a_local_cluster_that_would_listen_on_the_network_is_not_started():
    imported_earlier = SimpleNamespace(util=SimpleNamespace(get_node_ip_address=lambda: "192.0.2.1"))
    with pytest.raises(AlloopError, match="RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0"):
        cluster._start(imported_earlier)


def test_a_cluster_that_cannot_serve_is_named(trained, monkeypatch):
    monkeypatch.setenv(cluster.ALLOW_CLUSTERS, "0")  # this imports Ray, and another test starts a local one
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(AlloopError, match="No Ray cluster can be joined"):
            Project(trained.folder, ray=f"127.0.0.1:{closed.getsockname()[1]}").acquire(5, to="batch.csv")
    nodes = [
        {"Alive": alive, "Resources": {"CPU": cpus}}
        for alive, cpus in [(True, 5.0), (True, 3.0), (False, 64.0)]
    ]
    assert cluster._places_for({"CPU": 2}, nodes) == 3
    with pytest.raises(AlloopError, match="has 1 CPU and 1 GPU"):
        cluster._places_for({"CPU": 1, "GPU": 1}, nodes)
    monkeypatch.setattr(cluster, "find_spec", lambda name: None)
    with pytest.raises(AlloopError, match=r"pip install '\.\[ray\]'"):
        Project(trained.folder, ray="local").acquire(5, to="batch.csv")
    assert trained.status().rounds == 0
