"""Open cells get asked, and no promise or figure passes over them. All is checked against the truth."""

import shutil

import numpy as np
import openpyxl
import pandas as pd
import pytest
import tomlkit

from alloop import AlloopError, Predictor, Project
from alloop.loop.goals import goal_of
from alloop.loop.training.retrain import retrain
from alloop.loop.watching.orders import Orders
from alloop.loop.workspace import Workspace
from alloop.report.attention import attention
from alloop.report.content import stored_details
from alloop.store.folder import Folder
from tests.support.helpers import configure, said

NONE = "No answer"
QUESTIONS = {"day": "Which day?", "name": "What name?", "dish": "Which dish?"}
FIRST = {name: QUESTIONS[name] for name in ("day", "name")}


def bookings(size=300):
    """Synthetic texts that a tiny model learns at once. It cannot know which few have a name overlooked."""
    random = np.random.default_rng(0)

    def some(words, share):
        return np.where(random.random(size) < share, random.choice(words.split(), size), NONE)

    rows = pd.DataFrame(
        {"day": some("monday friday", 0.7), "name": some("ana bo", 0.5), "dish": some("soup fish", 0.3)}
    )
    texts = [f"{n} table {' '.join(row)}".replace(f" {NONE}", "") for n, row in enumerate(rows.to_numpy())]
    rows["name"] = rows["name"].mask(random.random(size) < 0.04, NONE)
    return rows.assign(text=texts, shop=random.choice(["a", "b"], size)).rename(index="t{}".format)


pytestmark = pytest.mark.usefixtures("uncalibrated")
TRUTH = bookings().rename_axis("id")


def start(rows=TRUTH[["text", "shop"]], questions=FIRST, folder="project", **options):
    project = Project(folder)
    project.init(rows.reset_index(), task="qa", questions=questions, encoder="bidaf", **options)
    configure(project, "training", epochs=4)
    configure(project, "model", samples=4, hidden_size=8)
    return project


def train(project):
    """Retrain without the curve, which takes many fits."""
    retrain(Workspace(Folder(project.folder)), arms=False)


def answer(project, batch):
    """Fill in only the blank cells, as a person would."""
    asked = batch.columns.intersection(list(QUESTIONS))
    cells = {name: batch[name].replace("", None).fillna(batch["id"].map(TRUTH[name])) for name in asked}
    return project.pull(batch.assign(**cells))


def complete(project):
    for test in (True, False):
        if (reviewed := project.review(to="frame", test=test)).doubts:
            answer(project, reviewed.frame)


def right_texts(rows):
    rows = rows.set_index("id")
    asked = rows.columns.intersection(list(QUESTIONS))
    return (rows[asked].fillna("") == TRUTH.loc[rows.index, asked]).all(axis=1)


def set_target(project, target):
    path = project.folder / "alloop.toml"
    path.write_text(tomlkit.dumps(tomlkit.parse(path.read_text()).unwrap() | {"target_accuracy": target}))


@pytest.fixture(scope="module")
def trained_once(tmp_path_factory):
    project = start(folder=tmp_path_factory.mktemp("table") / "project", test_size=50)
    answer(project, project.acquire(100, to="frame", strategy="random").frame)
    train(project)
    return project.folder


@pytest.fixture
def trained(trained_once):
    return Project(shutil.copytree(trained_once, "project"))


def test_a_cell_that_the_reviewer_left_alone_does_not_undo_a_correction():
    project = start(
        pd.DataFrame(
            {"text": ["ana on monday", "bo on friday"], "day": ["monday", "friday"]},
            pd.Index(["a", "b"], name="id"),
        )
    )

    def correct(**cells):
        return project.add(pd.DataFrame([{"id": "a", **cells}]))

    def cells():
        return project.export().set_index("id").loc["a", ["day", "name"]].tolist()

    sheet = project.review(to="frame").frame.sort_values("id").assign(name=["ana", "bo"])
    assert list(sheet["all agree on"]) == ["day: monday", "day: friday"]
    added = correct(day="on monday")
    assert added.cells.filled == 1 and "replaced people's answers in 1 cell (id 'a')." in said(added)
    assert "Kept the answers that came after" in said(project.pull(sheet))
    assert cells() == ["on monday", "ana"]
    assert correct(day=NONE, name="ana on").cells.filled == 2
    assert project.pull(sheet).changed == 0 and cells() == [NONE, "ana on"]
    project.pull(sheet.assign(day=["ana on monday", "friday"]))  # A cell that the reviewer changes does win.
    assert cells()[0] == "ana on monday"


def test_only_the_blanks_that_are_still_open_are_counted():
    rows = TRUTH[["text", "day"]][:3].assign(name="").reset_index()
    project = start(rows.set_index("id"))
    assert "filled in 1 open cell, and replaced nobody's" in said(
        project.add(TRUTH[["name"]][:1].reset_index())
    )
    assert "2 blank cells, in 2 texts" in said(project.add(rows))
    complete(project)
    assert "blank cell" not in said(project.add(rows))


def test_annotators_of_a_sheet_get_the_wording(cli):
    questions = {"day": "=Which [b]day[/b] & <item>?", "name": "What name?"}
    start(TRUTH[["text"]][:30], questions, folder=".")
    printed = cli("acquire", "--k", "2", "--strategy", "random", "--to", "batch.xlsx").stderr
    assert all(f"{name}: {wording}" in printed for name, wording in questions.items())
    headings = openpyxl.load_workbook("batch.xlsx")["items"][1]
    assert {cell.value: cell.comment.text for cell in headings if cell.comment} == questions


def test_review_asks_about_every_blank_of_a_table_and_keeps_its_answers():
    project = start(TRUTH[["text", "day"]][:18])
    with pytest.raises(AlloopError, match="alloop review"):
        project.acquire(5, to="frame")
    assert Orders(5, None, None, True, 1, 1).reason_to_stop(Workspace(Folder(project.folder))) == "review"
    assert "18 open cells of 18 texts" in " ".join(project.export().attrs["notes"])

    project.review(5, to="review.csv")
    sheet = pd.read_csv("review.csv", keep_default_na=False)
    assert list(sheet["day"]) == list(TRUTH["day"][sheet["id"]])
    assert list(sheet["name"]) == [""] * 5
    project.pull("review.csv")
    assert project.status().open_batches[0].answered == 0  # An untouched row is no answer.
    assert answer(project, sheet.drop(columns="day")).changed == 5  # A deleted column loses no answer.
    complete(project)
    assert list(right_texts(project.export())) == [True] * 18
    assert project.review(dry_run=True).doubts == project.review(test=True, dry_run=True).doubts == []


def test_a_review_leaves_disputed_cells_blank_and_a_settled_row_empty():
    project = start(TRUTH[["text", *FIRST]][:30])
    configure(project, "training", epochs=1)
    row = TRUTH[30:].query("day != @NONE")[:1].reset_index()
    votes = pd.concat([row.assign(annotator="ana"), row.assign(annotator="bo", day=NONE)])
    for number in range(2):
        project.add(votes[["id", "text", "annotator", *FIRST]][number : number + 1])
    sheet = project.review(2, to="frame").frame.set_index("id")[list(FIRST)]
    assert sheet.loc[row["id"][0]].fillna("").tolist() == ["", row["name"][0]]
    assert sheet.drop(row["id"]).isna().to_numpy().tolist() == [[True, True]]


def test_a_reworded_question_keeps_its_answers_and_needs_a_retrain(trained):
    before = trained.export()
    configure(trained, "questions", day="On which day?")
    assert trained.status().model_is_stale
    assert "alloop retrain" in trained.status().next_step
    concerns = attention(trained.status(), stored_details(trained.status()), named=True).details
    assert "The model is older than the labels or the questions: run `alloop retrain`." in concerns
    train(trained)
    status = trained.status()
    assert not status.model_is_stale
    assert [mark.words for mark in status.marks] == ["reworded 'day'"]
    pd.testing.assert_frame_equal(trained.export(), before)


def test_a_routing_keeps_its_promise_and_says_nothing_of_a_later_question(trained):
    routed = trained.route(target_accuracy=0.9).attrs
    assert routed["certified"]
    assert routed["auto_cells"] == 2 * routed["auto"] > 0
    assert right_texts(trained.export(finished=True)).mean() >= 0.9
    tests = trained.export().query("split == 'test'")
    predicted = trained.predict(tests[["id", "text"]])
    assert [(each["name"], each["cells"], each["right"]) for each in routed["questions"]] == [
        (name, len(tests), (predicted[name] == tests[name]).sum()) for name in FIRST
    ]

    configure(trained, "questions", dish=QUESTIONS["dish"])
    finished = trained.export(finished=True)
    assert finished["dish"].isna().all()
    assert "before the question 'dish'" in " ".join(finished.attrs["notes"])
    assert "100 open cells of 100 texts" in " ".join(finished.attrs["notes"])
    trained.export_model("model")
    for predicted in (trained.predict(), Predictor("model").predict("table soup")):
        assert predicted["dish"].isna().all()
        assert "older than the question 'dish'" in " ".join(predicted.attrs["notes"])
    for command in (trained.shares, lambda: trained.route(human_share=0.1)):
        with pytest.raises(AlloopError, match="older than the question 'dish'"):
            command()

    assert "alloop retrain" in trained.status().next_step
    concerns = attention(trained.status(), stored_details(trained.status()), named=True).details
    assert "The model is older than the labels or the questions: run `alloop retrain`." in concerns
    train(trained)
    assert "alloop review --test" in trained.status().next_step
    tries = Workspace(Folder(trained.folder)).state.tries
    routed = trained.route(target_accuracy=0.9).attrs
    assert (routed["certified"], routed["auto"]) == (False, 0)
    assert "alloop review --test" in routed["statement"]
    assert Workspace(Folder(trained.folder)).state.tries == tries  # A hopeless call uses up no risk.
    complete(trained)
    train(trained)
    assert trained.route(target_accuracy=0.85).attrs["certified"]
    assert right_texts(trained.export(finished=True)).mean() >= 0.85


def test_a_files_audit_with_open_cells_is_asked_again(trained):
    file = TRUTH[["text"]].drop(trained.export()["id"])[:12].reset_index()
    answer(
        trained,
        trained.batch(trained.route(file, human_share=0.1, audit=True, to="a.csv").attrs["batch"]["round"]),
    )
    configure(trained, "questions", dish=QUESTIONS["dish"])
    train(trained)
    assert "12 open cells of 12 audit texts" in trained.route(file, target_accuracy=0.8).attrs["statement"]
    assert set(file["id"]) <= set(trained.review(test=True, to="frame").frame["id"])


def test_the_gain_is_not_measured_on_texts_with_unequal_open_cells():
    project = start(TRUTH[["text"]][:150], test_size=10)
    configure(project, "training", epochs=1)
    answer(project, project.acquire(15, to="frame", control=0.8).frame)
    configure(project, "questions", dish=QUESTIONS["dish"])
    answer(project, project.acquire(15, to="frame", control=0.8).frame)  # This round has the new question.
    assert project.export()["dish"].isna().sum() == 15
    retrained = project.retrain()
    assert "The scores leave out" in said(retrained)
    assert "open cells" in project.status().no_estimate
    assert "alloop review --test" in retrained.outlook.objection
    assert all(point.labels < 15 for point in retrained.curve if point.arm == "gap")
    workspace = Workspace(Folder(project.folder))
    assert goal_of(workspace.task).reason_to_stop(workspace.snapshot, 0.01, advice=False) == "review"


def test_a_goal_counts_incomplete_texts_as_wrong_until_they_are_filled_in():
    project = start(TRUTH[["text", "day"]][:40], target_accuracy=0.9)
    finish = project.status().finish
    assert (finish.certified, finish.step, finish.incomplete) == (False, "review", 40)
    for command in (lambda: project.export(finished=True), lambda: project.acquire(5, to="frame")):
        with pytest.raises(AlloopError, match="alloop review"):
            command()
    sheet = project.review(to="frame").frame
    answer(project, sheet[:35])
    project.pull(sheet[35:].assign(name="(skip)"))
    assert not project.status().finish.certified
    assert "5 open cells of 5 texts" in project.status().finish.statement
    answer(project, project.review(1, to="frame").frame)
    assert project.status().finish.promised == right_texts(project.export(finished=True)).mean() == 0.9


def test_a_goal_is_finished_again_after_a_new_question(trained):
    def finish():
        while not (now := trained.status().finish).certified:
            if now.step == "review":
                complete(trained)
            else:
                answer(trained, trained.acquire(100, to="frame").frame)
        assert now.by_model > 0
        assert right_texts(trained.export(finished=True)).mean() >= now.promised >= 0.9

    set_target(trained, 0.9)
    train(trained)
    finish()
    configure(trained, "questions", dish=QUESTIONS["dish"])
    with pytest.raises(AlloopError, match="not certified"):
        trained.export(finished=True)
    train(trained)
    finish()


def test_shares_never_take_an_open_cell_for_no_answer():
    # The user's table is blank wherever there is no answer, so its blanks are far from random.
    given = TRUTH[["text", "shop", *FIRST]].mask((TRUTH == NONE) | (np.arange(len(TRUTH)) >= 60)[:, None])
    project = start(given.assign(text=TRUTH["text"], shop=TRUTH["shop"]), test_size=60)
    answer(project, project.acquire(80, to="frame", strategy="random").frame)
    train(project)
    truth = (TRUTH[list(FIRST)] != NONE).groupby(TRUTH["shop"]).mean().stack()
    widths = []
    for _ in range(2):
        shares = project.shares(by="shop")
        found = shares.set_index(["shop", "class"]).loc[truth.index]
        assert ((found["low"] <= truth) & (truth <= found["high"])).all()
        assert (found["share"] - truth).abs().max() < 0.08
        assert ("only in part" in shares.attrs["statement"]) == (not widths)
        widths.append((found["high"] - found["low"]).mean())
        if len(widths) == 1:
            complete(project)
    assert widths[1] < widths[0]
