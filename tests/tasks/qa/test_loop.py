"""Question answering through the whole loop: files, a real Label Studio and a real browser."""

import io

import pandas as pd
import pytest
from rich.console import Console

from alloop import AlloopError, Project, progress
from alloop.acquisition.registry import load_strategy, strategy_names
from alloop.errors import InvalidAnswerError
from alloop.models.neural import training
from alloop.tasks.qa.dialogues import clinical_dialogues
from alloop.tasks.qa.form import SpanForm

CITIES = ["Paris", "Lima", "Oslo", "Cairo", "Quito", "Hanoi"]
PEOPLE = ["Ann", "Bob", "Chen", "Dara", "Eve", "Femi", "Gus"]
HOMES = pd.DataFrame(
    [
        (f"{person}-{city}", f"Where does {person} live?", f"{person} has a house in {city}.", city)
        for person in PEOPLE
        for city in CITIES
    ],
    columns=["id", "question", "context", "answer"],
)


def make(tmp_path, rows, settings="", **options):
    rows.to_parquet(tmp_path / "rows.parquet")
    project = Project(tmp_path / "project")
    project.folder.mkdir()
    (project.folder / "alloop.toml").write_text(f"{settings}\n[annotation]\nblind_share = 0\n")
    project.init(tmp_path / "rows.parquet", task="qa", **options)
    return project


def read_batch(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


@pytest.mark.usefixtures("uncalibrated")
def test_a_round_through_a_file_with_the_default_model(tmp_path, cli):
    project, truth = (
        make(tmp_path, HOMES.drop(columns="answer"), test_size=6),
        HOMES.set_index("id")["answer"],
    )
    first = project.acquire(15, to="batch.csv")
    assert "cold-start" not in first.picked_by
    assert all(pick.score is not None for pick in first.top)
    batch = read_batch("batch.csv")
    offered = batch[batch["suggestion"] != ""]
    assert list(offered["suggestion"]) == list(truth[offered["id"]])
    assert len(offered) == 9

    batch.assign(answer="Atlantis").to_csv("batch.csv")
    with pytest.raises(AlloopError, match="row 2: The answer 'Atlantis' is not in the context"):
        project.pull("batch.csv")
    typed = [" no ANSWER", *truth[batch["id"][1:]].str.lower()]
    batch.assign(answer=typed).to_csv("batch.csv")
    assert project.pull("batch.csv").new == 15
    labeled = pd.read_parquet(project.folder / "labeled.parquet").set_index("id").loc[batch["id"]]
    assert list(labeled["answer"]) == ["No answer", *truth[batch["id"][1:]]]

    result = project.retrain()
    assert result.metrics["f1"] >= 5 / 6
    assert [(point.labels, point.arm) for point in result.curve] == [
        (0, "active"),
        (0, "random"),
        (9, "active"),
    ]
    assert "exact match" in cli("-C", project.folder, "status").output
    assert "answerable F1" in " ".join(cli("-C", project.folder, "status").output.split())
    cli("-C", project.folder, "report", "--out", "report.html")
    assert "has an answer, and the model gave one" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert ", answerable F1 " in (tmp_path / "report.html").read_text(encoding="utf-8")
    predicted = project.predict()
    assert list(predicted["prediction"]) == list(truth[predicted["id"]])


SMALL_BIDAF = "[model]\nencoder = 'bidaf'\nhidden_size = 4\nsamples = 5\n[training]\nepochs = 2\n"


@pytest.fixture
def trained(tmp_path):
    rows = clinical_dialogues(90, 0)
    project = make(
        tmp_path, rows.assign(answers=rows["answers"].where(rows.index < 30)), SMALL_BIDAF, test_size=0
    )
    project.retrain()
    return project


def test_every_strategy_picks_spans(trained):
    for name in strategy_names():
        if load_strategy(name).needs:
            with pytest.raises(AlloopError, match="this task's model lacks"):
                trained.acquire(5, strategy=name, dry_run=True)
            continue
        assert trained.acquire(5, strategy=name, control=0, dry_run=True).picked_by == {name: 5}


def test_the_ridge_head_is_refused(tmp_path):
    with pytest.raises(AlloopError, match="Ridge regression cannot point at a span"):
        make(tmp_path, HOMES, "[model]\nhead = 'ridge'")


def test_interrupted_training_leaves_the_previous_model_in_use(trained, stored, monkeypatch):
    trained.acquire(6, to="batch.csv")
    read_batch("batch.csv").assign(answer="No answer").to_csv("batch.csv")
    trained.pull("batch.csv")
    files, predictions, step, steps = stored(trained), trained.predict(), training._step, []

    def interrupt(*arguments):
        steps.append(step(*arguments))
        if len(steps) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(training, "_step", interrupt)
    with pytest.raises(KeyboardInterrupt):
        trained.retrain()
    assert stored(trained) == files
    assert trained.predict().equals(predictions)
    assert trained.retrain().labels == 36


def test_training_shows_the_time_left(trained, monkeypatch):
    screen, step, left = io.StringIO(), training._step, []
    monkeypatch.setattr(progress, "Console", lambda **_: Console(file=screen, force_terminal=True, width=120))
    display = progress._display.__wrapped__()
    monkeypatch.setattr(progress, "_display", lambda: display)

    def watch(*arguments):
        display.refresh()
        left.append(display.tasks[-1].time_remaining)
        step(*arguments)

    monkeypatch.setattr(training, "_step", watch)
    trained.retrain()
    assert "Up to 2 epochs" in screen.getvalue()
    assert left[-1] is not None


def test_the_demo(tmp_path, cli):
    HOMES.to_csv("homes.csv", index=False)
    arguments = ("--task", "qa", "--no-studio", "--data", "homes.csv", "--rounds", 1, "--k", 9, "--json")
    shown = cli("demo", *arguments, "--encoder", "bidaf").json
    assert (shown["status"]["train_labels"], shown["open_batch"]["count"]) == (9, 20)


@pytest.mark.parametrize("span", [{"start": 2, "end": 9}, {"start": 1, "end": 2}, {"start": "/p", "end": 1}])
def test_a_span_that_holds_nothing_of_the_context_is_no_label(span):
    with pytest.raises(InvalidAnswerError, match="Highlight the answer again"):
        SpanForm(None, None, ()).from_result([{"from_name": "answer", "value": span}], {"context": "a b"})
