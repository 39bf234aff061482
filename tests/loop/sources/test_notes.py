"""What the commands say about the items, models and files that have no suggestions."""

import shutil

import pandas as pd
import pytest

from alloop import AlloopError, Project
from tests.support.chat_server import chat_server
from tests.support.helpers import configure, said
from tests.support.sources import quickly_retrained, topics, with_slips
from tests.support.suggesting import knowing

ROWS, NEW = topics(150), topics(16, seed=1).assign(text=lambda rows: rows["text"] + " new")
FILE = NEW.drop(columns="label")


@pytest.fixture(scope="module")
def weighed(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("weighed") / "project")
    project.init(ROWS.assign(label=ROWS["label"][:100]), encoder="ngram", test_size=30)
    project.add(with_slips(ROWS, 0.15)[["id", "label"]], suggestions="llm")
    return project.folder, quickly_retrained(project)


@pytest.fixture
def project(weighed):
    return Project(shutil.copytree(weighed[0], "project"))


def notes(frame):
    return " ".join(frame.attrs["notes"])


def test_predictions_and_exports_without_suggestions_say_so_with_both_scores(project, weighed, cli):
    alone, together = weighed[1].alone["accuracy"], weighed[1].together["accuracy"]
    scores = f"accuracy is {alone:.1%} alone, and {together:.1%} with"
    assert alone < together and "alone" not in notes(project.predict())
    file = pd.concat([FILE, ROWS[-4:].drop(columns="label")])
    for told in map(notes, (project.predict(file), project.route(file, human_share=0.5))):
        assert " of 20 items alone" in told and scores in told and "`alloop add` the file" in told
    assert "16 of 20" in notes(project.predict(file))
    assert scores in " ".join(cli("export", "-C", "project", "--model", "model").stderr.split())


def test_the_audit_line_scores_the_routed_predictions_when_a_source_is_left_out(project):
    file = topics(120, seed=2).assign(text=lambda rows: rows["text"] + " new")
    project.route(file[["id", "text"]], target_accuracy=0.5, audit=True, to="audit.csv")
    audited = file[file["id"].isin(pd.read_csv("audit.csv")["id"])]
    project.pull(audited[["id", "label"]])
    project.add(with_slips(audited, 0.2)[["id", "label"]], suggestions="llm")
    routed = project.route(file[["id", "text"]], human_share=0)
    wrong = (routed["prediction"] != file["label"])[audited.index].sum()
    assert "does not use 'llm'" in notes(routed) and "120 of 120 items alone" in notes(routed)
    assert routed.attrs["audits"][0]["wrong"] == wrong > 0
    assert "older than the suggestions." in notes(routed)
    assert "older than the suggestions." in said(project.acquire(1, dry_run=True))


def test_suggest_says_that_a_files_routing_will_not_use_its_audits_answers(project):
    project.route(FILE, target_accuracy=0.5, audit=True, to="audit.csv")
    audited = NEW[NEW["id"].isin(pd.read_csv("audit.csv")["id"])]
    project.pull(audited[["id", "label"]])
    with chat_server(knowing(pd.concat([ROWS, NEW]))):
        project.suggest("m", k=2 * len(audited))
        assert f"`alloop suggest --model m --k {100 - len(audited)}`" in project.status().next_step
        assert "of a file's audit" in said(project.suggest("m", dry_run=True))
        assert "of a file's audit" in said(project.suggest("m", k=100 - len(audited)))
    assert "alloop suggest" not in project.status().next_step
    assert f"got for {len(audited)} audit items" in notes(project.route(FILE, human_share=0))


def test_a_file_of_predictions_without_texts_is_pointed_to_suggestions(project):
    with pytest.raises(AlloopError, match=r"no column 'text'.*`--suggestions NAME`"):
        project.add(ROWS[["id"]].assign(prediction="c0"))


def test_suggest_announces_no_examples_without_labels_and_a_new_source_once(make_project, cli):
    project = make_project(FILE, labels=sorted(set(NEW["label"])))
    with chat_server(knowing(NEW)):
        project.suggest("m", k=1)
        configure(project, "annotation", instructions="Be brief.")
        printed = " ".join(cli("suggest", "-C", project.folder, "--model", "m", "--k", 1).stderr.split())
    assert printed.count("starts a new source") == 1 and "no training labels yet" in printed
