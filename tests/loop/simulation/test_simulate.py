"""`simulate` replays the live loop on labelled data."""

from pathlib import Path

import pandas as pd
import pytest

from alloop import Project
from alloop.loop.simulation import simulate as simulation


@pytest.fixture
def simulate(messages):
    # Both files count their ids from 0, as people's files do.
    messages[:300].assign(id=range(300)).to_csv("train.csv", index=False)
    messages[300:].assign(id=range(300)).to_csv("test.csv", index=False)
    defaults = {"k": 25, "rounds": 2, "seeds": 1, "encoder": "ngram"}
    return lambda **options: Project().simulate("train.csv", "test.csv", **defaults | options)


def test_a_simulation_scores_what_the_live_loop_does(simulate, make_project, messages, label_round):
    active, random = simulate(seeds=[7]).strategies
    messages[300:].to_csv("own-test.csv", index=False)
    for control, strategy in [(0.2, active), (1, random)]:
        hidden, names = messages[:300].drop(columns="label"), sorted(set(messages["label"]))
        project = make_project(hidden, strategy.name, test="own-test.csv", seed=7, labels=names)
        for point in strategy.curve:
            label_round(project, 25, control=control)
            result = project.retrain()
            assert (result.labels, result.metrics["accuracy"]) == (
                point.labels,
                pytest.approx(point.score.value),
            )


def test_strategies_start_alike(simulate):
    results = simulate(start=20, rounds=1, strategies=["margin:top", "badge"]).strategies
    assert [strategy.name for strategy in results] == ["margin:top", "badge", "random"]
    assert {(strategy.curve[0].labels, strategy.curve[0].score) for strategy in results} == {
        (20, results[0].curve[0].score)
    }
    assert len({strategy.curve[1].score for strategy in results}) > 1


@pytest.mark.parametrize("step", ["acquire", "pull", "retrain"])
def test_an_interrupted_simulation_goes_on(simulate, monkeypatch, step):
    real, calls = getattr(simulation, step), []

    def interrupted(*arguments, **options):
        calls.append(step)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return real(*arguments, **options)

    whole = simulate(out="whole").strategies
    monkeypatch.setattr(simulation, step, interrupted)
    with pytest.raises(KeyboardInterrupt):
        simulate()
    resumed = simulate()
    assert resumed.strategies == whole
    assert "Took up 1 earlier run" in resumed.notes[0]
    assert len(calls) <= 6  # four rounds, the interruption, and at most one step done again


def test_other_conditions_are_not_taken_up_and_the_pool_can_run_out(simulate):
    simulate(rounds=1)
    assert [point.labels for point in simulate(k=200, rounds=5).strategies[0].curve] == [200, 300]


def test_the_command(simulate, cli):
    run = ["simulate", "train.csv", "--test", "test.csv", "--encoder", "ngram", "--k", 30, "--rounds", 2]
    assert "the mean of 2 seeds" in cli(*run, "--seeds", 2).stdout
    assert len(pd.read_parquet("simulation/runs.parquet")) == 8
    assert cli(*run, "--seeds", "1,", "--json").json["seeds"] == [1]
    assert cli("report", "-C", "simulation", "--json").json["curve"].endswith("report-curve.png")
    for wrong in (
        ["--seeds", "many"],
        ["--strategies", "badge:top"],
        ["--strategies", "margin:best"],
        ["--k", 0],
    ):
        cli(*run, *wrong, code=2)


def test_a_live_project_says_how_many_predictions_changed(make_project, messages, label_round):
    messages[400:].to_csv("test.csv", index=False)
    project, predictions = make_project(messages[:400].drop(columns="label"), test="test.csv"), []
    for _ in range(3):
        label_round(project, 40)
        result = project.retrain()
        predictions.append(project.predict("test.csv")["prediction"])
    assert result.outlook.changed == (predictions[1] != predictions[2]).mean() > 0
    assert result.outlook.likely_gain > 0
    assert project.status().outlook == result.outlook


def test_word_vectors_beside_the_settings_are_found(messages):
    Path("vectors.txt").write_text("bill 0.1 0.2\npain 0.3 -0.1\nthe -0.2 0.0\n")
    Path("alloop.toml").write_text(
        '[model]\nencoder = "cnn"\nvectors = "vectors.txt"\n[training]\nepochs = 1\n'
    )
    messages[:30].to_csv("train.csv", index=False)
    messages[30:50].to_csv("test.csv", index=False)
    simulated = Project().simulate("train.csv", "test.csv", k=10, rounds=2, seeds=1)
    assert [point.labels for point in simulated.strategies[0].curve] == [10, 20]
