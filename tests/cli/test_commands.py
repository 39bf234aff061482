"""The command line: its output, its errors and what it imports."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from typer.main import get_command

from alloop import Project
from alloop.cli import app
from tests.support.paths import ROOT


def test_the_loop_through_commands(cli, messages):
    messages.drop(columns="label").to_csv("pool.csv", index=False)
    classes = ",".join(sorted(set(messages["label"])))
    assert cli("init", "pool.csv", "--labels", classes, "--encoder", "ngram", "--json").json["items"] == 600
    for _ in range(2):
        picked = cli("acquire", "--k", 80, "--to", "batch.csv").stdout
        batch = pd.read_csv("batch.csv")
        batch.assign(label=batch["id"].map(messages.set_index("id")["label"])).to_csv(
            "batch.csv", index=False
        )
        assert cli("pull", "--from", "batch.csv", "--json").json["new"] == 80
        trained = cli("retrain").stdout
    assert "by dropout-entropy" in picked
    for shown in (trained, cli("status").stdout):
        assert "● active" in shown
        assert "○ random" in shown
        assert "…" not in shown  # no column is cut
    assert cli("status", "--json").json["train_labels"] == 96
    assert cli("predict", "--out", "out.jsonl", "--json").json["rows"] == 440
    written = pd.read_json("out.jsonl", lines=True)
    assert list(written) == ["id", "prediction", "confidence", "uncertainty", "text"]
    assert "600 predictions" in cli("predict", "pool.csv", "--out", "out.csv").stdout
    assert "160 labelled rows" in cli("export", "--out", "labels.parquet").stdout


def test_init_writes_settings_then_builds_from_them(cli, messages):
    assert "run `alloop -C new init` again" in cli("-C", "new", "init", "--seed", 4).stdout
    assert "`files` in alloop.toml" in cli("-C", "new", "init", code=2).stderr
    messages.to_csv("new/data.csv", index=False)
    settings = Path("new/alloop.toml")
    settings.write_text("# mine\n" + settings.read_text().replace("files = []", 'files = ["data.csv"]'))
    cli("init", "-C", "new", "--test-size", 10)
    assert Project("new").status().test_labels == 10
    assert all(line in settings.read_text() for line in ["# mine\n", "seed = 4", "\ntest_size = 10"])
    assert "already a project" in cli("init", "-C", "new", code=1).stderr


def test_init_asks_on_a_terminal(messages):
    messages.drop(columns="label").to_csv("pool.csv", index=False)
    ours, theirs = os.openpty()
    os.write(ours, b'pool.csv\nyes, "no, never"\n')
    subprocess.run([sys.executable, "-m", "alloop", "init"], stdin=theirs, check=True, timeout=120)
    os.close(ours)
    os.close(theirs)
    assert Project().status().classes == ["yes", "no, never"]


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["acquire", "--k", 0, "--to", "b.csv"], 2, "must be at least 1"),
        (["acquire", "--k", 0], 2, "must be at least 1"),
        (["acquire", "--k", 5, "--strategy", "x", "--dry-run"], 2, "'dropout-entropy'"),
        (["acquire", "--k", 5], 1, "alloop studio start"),
        (["acquire", "--k", 5, "--to", "no/such/b.csv"], 1, "no folder"),
        (["pull"], 1, "No batch has gone"),
        (["predict", "--out", "p.csv"], 1, "no model yet"),
        (["add", "missing.csv"], 1, "no file missing.csv"),
    ],
)
def test_a_mistake_gives_one_message(cli, make_project, stored, arguments, code, words):
    project = make_project()
    before = stored(project)
    result = cli(*arguments, "-C", project.folder, "--json", code=code)
    assert words in result.json["error"]
    assert result.stderr == f"Error: {result.json['error']}\n"
    assert stored(project) == before


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("dropout = 0.3", "dropuot = 0.3", "The nearest is `model.dropout`"),
        ("control = 0.2", "control = 20", "`acquire.control` cannot be 20"),
        ("seed = 0", "seed = ", "not valid TOML"),
    ],
)
def test_settings_are_checked(cli, make_project, old, new, words):
    settings = make_project().folder / "alloop.toml"
    settings.write_text(settings.read_text().replace(old, new))
    assert words in cli("status", "-C", "project", code=1).stderr


def test_no_project_is_made_by_accident(cli, tmp_path):
    assert "no alloop project" in cli("retrain", code=1).stderr
    assert list(tmp_path.iterdir()) == []


def test_text_cannot_drive_the_terminal(cli, make_project):
    make_project(pd.DataFrame({"text": ["[red]:smile: \x1b[2Jx[/blue]"]}))
    assert "[red]:smile: \ufffd[2Jx[/blue]" in cli("acquire", "--k", 1, "--dry-run", "-C", "project").stdout


@pytest.mark.parametrize("command", ["--help", "status"])
def test_quick_commands_load_nothing_heavy(make_project, label_round, command):
    project = make_project(test_size=20)
    label_round(project, 60)
    project.retrain()
    run = [sys.executable, "-X", "importtime", "-m", "alloop", command]
    trace = subprocess.run(run, cwd=project.folder, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in trace.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"torch", "label_studio_sdk", "transformers", "sklearn", "scipy"}


def test_demo_on_a_file_without_a_server(cli, messages):
    messages.to_csv("mine.csv", index=False)
    shown = cli(
        "demo", "--data", "mine.csv", "--no-studio", "--encoder", "ngram", "--k", 40, "--rounds", 2, "--json"
    ).json
    assert (shown["status"]["train_labels"], shown["status"]["out"]) == (80, 20)
    assert len(pd.read_csv(shown["open_batch"]["sent_to"])) == 20
    assert "label" not in pd.read_parquet("alloop-demo/pool.parquet")


def test_a_wheel_runs_the_demo_outside_the_checkout(tmp_path):
    from uv import find_uv_bin

    subprocess.run([find_uv_bin(), "build", "-q", "--wheel", "-o", tmp_path, ROOT], check=True)
    [wheel] = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall("site")
    script = "import alloop.cli as cli; print(cli.__file__); cli.main()"
    demo = [sys.executable, "-c", script, "demo", "--no-studio", "--encoder", "ngram", "--rounds", "1"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    output = subprocess.run(demo, env=environment, capture_output=True, text=True, check=True).stdout
    assert output.startswith(str(tmp_path / "site"))
    assert "Your turn" in output


@pytest.mark.parametrize("command", [["init", "items.csv"], ["demo", "--no-studio"]])
def test_an_unknown_task_is_named(cli, command):
    assert (
        "There is no task 'nope'. Choose from 'classification'"
        in cli(*command, "--task", "nope", code=2).output
    )


def test_the_help_lists_every_command_in_the_order_of_a_campaign(cli):
    listed = re.findall(r"^  ([a-z]+) ", cli("--help").stdout.partition("Start:")[2], re.MULTILINE)
    assert sorted(listed) == sorted(get_command(app).commands) and listed.index("init") < listed.index(
        "route"
    )


def test_the_next_step_can_be_copied_from_where_the_user_stands(make_project, cli):
    make_project(name="my project")
    assert "`alloop -C 'my project' acquire --k 250`" in cli("report", "-C", "my project").stdout
