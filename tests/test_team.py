"""Several annotators: their logins, votes and figures, and the second look."""

import secrets
from pathlib import Path

import httpx
import pandas as pd
import pytest
from helpers import choice, configure, fill_in, labels
from hypothesis import given
from hypothesis import strategies as st

from alloop import AlloopError, Project
from alloop.evaluation.team.figures import team
from alloop.store.log import excluding, resolve
from alloop.tasks.qa.labels import SpanLabels


def log_of(answers):
    """From (item, annotator, value)."""
    log = pd.DataFrame(answers, columns=["key", "annotator", "value"], dtype="str")
    moments = range(len(log))
    constant = {"source": "s", "event": "label", "review": False, "seconds": 1.0, "suggestion": None}
    constant["excluded"] = False
    return log.assign(ref=list(map(str, moments)), answered_at=moments, recorded_at=moments, **constant)


@pytest.mark.parametrize(
    ("ballot", "winner", "disputed"),
    [
        (["10:20", "12:20"], "10:20", False),
        (["10:20", "12:20", "12:20"], "12:20", False),
        (["10:20", "40:50", "11:21"], "10:20", True),
        (["10:20", "18:40"], None, True),  # touching is not enough
        (["10:20", "none"], None, True),
        (["none", "10:20", "none"], "none", True),
        (["0:10", "3:13", "6:16"], "3:13", True),
        (["10:20;50:60", "50:59"], "10:20;50:60", False),
    ],
)
def test_spans_vote_by_overlap(ballot, winner, disputed):
    resolved = resolve(log_of([("q", f"p{n}", value) for n, value in enumerate(ballot)]), SpanLabels.vote)
    assert resolved["value"].fillna("tie").tolist() == [winner or "tie"]
    assert resolved["disputed"].tolist() == [disputed]


@given(st.lists(st.lists(st.sampled_from("xyz"), min_size=1, max_size=4), min_size=1, max_size=8))
def test_alpha_matches_the_coincidence_matrix(units):
    log = log_of([(f"i{i}", f"p{p}", value) for i, unit in enumerate(units) for p, value in enumerate(unit)])
    agreement = team(log, str.__eq__, {}, classes=True)[1]
    units = [unit for unit in units if len(unit) > 1]
    values = [value for unit in units for value in unit]
    if len(set(values)) < 2:
        assert agreement is None or agreement.alpha is None
        return
    observed = sum(sum(a != b for a in unit for b in unit) / (len(unit) - 1) for unit in units)
    expected = sum(a != b for a in values for b in values) / (len(values) - 1)
    assert (agreement.items, agreement.alpha) == (len(units), pytest.approx(1 - observed / expected))


@given(
    st.lists(st.tuples(*map(st.sampled_from, ("ijk", ["ana", "Ben", "cy"], "xyz"))), min_size=1, max_size=12)
)
def test_excluding_someone_gives_the_labels_of_a_log_without_them(answers):
    others = resolve(log_of([answer for answer in answers if answer[1] != "Ben"] + [("l", "cy", "x")]))
    assert resolve(excluding(log_of([*answers, ("l", "cy", "x")]), ["ben"])).equals(others)


@pytest.fixture
def flipped(make_project, messages):
    """A labelled project in which some training labels and some test labels are wrong."""
    names = sorted(set(messages["label"]))
    rows = messages.drop_duplicates("text")[:300]
    wrong = rows.index % 20 == 0
    rows = rows.assign(
        label=rows["label"].mask(wrong, rows["label"].map(lambda n: names[names.index(n) - 1]))
    )
    project = make_project(rows, test_size=80)
    split = project.export().set_index("id")["split"]
    return project, split[rows.loc[wrong, "id"]], split


def test_review_finds_wrong_labels_and_its_answer_wins(flipped, messages):
    project, wrong, split = flipped
    assert set(wrong) == {"train", "test"}
    reviewed = project.review(int((wrong == "train").sum()) + 3, to="review.csv")
    ids = [doubt.id for doubt in reviewed.doubts]
    assert set(split[ids]) == {"train"}
    assert wrong[wrong == "train"].index.isin(ids).mean() >= 0.8
    assert [(b.review, b.answered) for b in project.status().open_batches] == [(True, 0)]

    truth = messages.set_index("id")["label"]
    batch = fill_in("review.csv", truth)
    assert set(batch["suggestion"]) == {""} and batch["second look"].str.startswith("so far ").all()
    assert project.pull("review.csv").changed == wrong.index.isin(ids).sum()
    exported = project.export().set_index("id").loc[ids]
    assert exported["label"].equals(truth[ids]) and set(exported["picked_by"]) == {"given"}
    assert project.status().open_batches == []  # those that were confirmed count as answered too
    assert not set(ids) & {doubt.id for doubt in project.review(30, dry_run=True).doubts}


def test_a_tie_is_held_back_until_it_is_reviewed(make_project, cli):
    project = make_project(test_size=0)
    project.acquire(4, to="batch.csv")
    ids = list(pd.read_csv("batch.csv", dtype=str)["id"])
    for name, first in [("ana", "billing"), ("ben", "appointment")]:
        fill_in("batch.csv", dict.fromkeys(ids, "billing") | {ids[0]: first}, annotator=name)
        project.pull("batch.csv")
    status = project.status()
    assert (status.tied, status.train_labels, status.agreement.items, status.agreement.share) == (
        1,
        3,
        4,
        0.75,
    )
    assert "75.0% on the 4 items" in cli("status", "-C", project.folder).stdout

    [doubt] = project.review(to="review.csv").doubts
    assert (doubt.id, doubt.reason, doubt.answers) == (ids[0], "disputed", ["billing", "appointment"])
    fill_in("review.csv", {ids[0]: "appointment"}, annotator="ana")
    project.pull("review.csv")
    fill_in("batch.csv", dict.fromkeys(ids, "billing"), annotator="cy")
    project.pull("batch.csv")  # a majority that comes later does not undo a review
    assert project.export().set_index("id")["label"][ids[0]] == "appointment"
    assert project.status().disputed == 0


def answer_next(page, name):
    page.wait_for_selector(".lsf-htx-richtext")
    if not page.is_checked(f'input[name="{name}"]'):
        page.click(f'input[name="{name}"]')
    with page.expect_response(lambda r: "/annotations" in r.url and r.request.method == "POST"):
        page.click("[data-testid=bottombar-submit-button]")


def test_two_people_in_their_browsers(studio, log_in, make_project, messages, cli):
    rows = messages.assign(
        label=messages["label"].where(messages.index < 100), ward="<b>4</b> $text", secret="s3"
    )
    project = make_project(rows, test_size=0)
    project.retrain()
    instructions = "Read it <script>twice</script> & pick one."
    configure(
        project, "annotation", overlap=1, blind_share=0, show_columns=["Ward"], instructions=instructions
    )
    project.acquire(1)
    [task] = studio.tasks(project)
    [offered] = task["predictions"][0]["result"][0]["value"]["choices"]
    other = next(name for name in project.status().classes if name != offered)
    assert "s3" not in str(task)

    stream = f"/projects/{studio.project_id(project)}/data?labeling=1"
    logins = [cli("studio", "invite", f"{n}-{secrets.token_hex(4)}@example.com", "--json").json for n in "ab"]
    for login, name in zip(logins, [offered, other], strict=True):
        page = log_in(login["username"], login["password"])
        page.goto(stream)
        page.get_by_text(instructions).wait_for()
        page.get_by_role("button", name="Close modal").click()
        page.get_by_text("Ward: <b>4</b> $text").wait_for()
        answer_next(page, name)
    project.pull()
    status = project.status()
    assert (status.tied, status.agreement.share) == (1, 0)
    assert {a.name: (a.labels, a.accepted) for a in status.annotators} == {
        logins[0]["username"]: (1, 1.0),
        logins[1]["username"]: (1, 0.0),
    }
    assert all(a.median_seconds > 0 for a in status.annotators)

    project.review(1)
    again = studio.tasks(project)[-1]
    assert (
        offered in again["data"]["so_far"] and other in again["data"]["so_far"] and not again["predictions"]
    )
    studio.annotate(again, choice(other))
    assert project.pull().out == 0
    assert labels(project)[task["data"]["text"]] == other
    for text in (False, True):
        project.report(text=text)
        assert (logins[0]["username"] in (project.folder / "report.html").read_text()) is text


def test_only_a_share_goes_to_several(studio, make_project):
    project = make_project()
    configure(project, "annotation", overlap=0.3, overlap_annotators=3)
    project.acquire(30)
    batch = pd.read_parquet(project.folder / "rounds/0001/batch.parquet")
    assert [task["overlap"] for task in studio.tasks(project)] == list(batch["annotators"])
    assert 3 <= (batch["annotators"] == 3).sum() <= 15 and set(batch["annotators"]) == {1, 3}


@pytest.mark.parametrize("column", ["lane", "order", "nothing"])
def test_only_the_users_own_columns_can_be_shown(make_project, column):
    project = make_project()
    configure(project, "annotation", show_columns=[column])
    with pytest.raises(AlloopError, match="none of your other columns"):
        project.acquire(3, to="batch.csv")
    assert project.status().rounds == 0


def test_invitations(studio, cli):
    def logs_in(login):
        with httpx.Client(base_url=studio.url, trust_env=False, timeout=60) as web:
            web.get("/user/login/")
            form = {"email": login["username"], "password": login["password"]}
            return web.post(
                "/user/login/", data=form | {"csrfmiddlewaretoken": web.cookies["csrftoken"]}
            ).is_redirect

    email = f"Cy-{secrets.token_hex(4)}@Example.com"
    first = cli("studio", "invite", email, "--json").json
    assert "--reset" in cli("studio", "invite", email, code=1).stderr
    assert "e-mail address" in cli("studio", "invite", "cy", code=2).stderr
    second = cli("studio", "invite", email, "--reset", "--json").json
    assert logs_in(second) and not logs_in(first)
    assert "not an IPv4 address of this machine" in cli("studio", "start", "--host", "lab", code=2).stderr
    assert "stop` first" in cli("studio", "start", "--host", "127.0.0.2", code=1).stderr


def test_starting_from_a_project_on_the_server(studio, cli):
    form = """<View><Text name="t" value="$body"/><Choices name="topic" toName="t">
        <Choice value="a"/><Choice value="b"/></Choices></View>"""
    theirs = studio.call("POST", "projects/", json={"title": "Theirs", "label_config": form})["id"]
    tasks = [{"body": f"text {number}"} for number in range(4)]
    ids = studio.call("POST", f"projects/{theirs}/import?return_task_ids=true", json=tasks)["task_ids"]
    for task, name, skipped in zip(ids, "aba", [False, False, True], strict=False):
        result = [{"from_name": "topic", "to_name": "t", "type": "choices", "value": {"choices": [name]}}]
        studio.annotate({"id": task}, result, was_cancelled=skipped)
    assert "no project 999999" in cli("init", "--from-studio", 999_999, "-C", "ours", code=1).stderr
    assert not Path("ours").exists()
    cli("init", "--from-studio", theirs, "--encoder", "ngram", "--test-size", 0, "-C", "ours")
    assert labels(Project("ours")) == {"text 0": "a", "text 1": "b"}
    assert [(a.name, a.labels) for a in Project("ours").status().annotators] == [(studio.login.username, 2)]


def test_copies_of_a_file_need_names_which_may_vary_in_case(make_project):
    project = make_project(test_size=0)
    configure(project, "annotation", overlap=1)
    project.acquire(1, to="batch.csv")
    assert "annotator" in fill_in("batch.csv", lambda _: "billing")
    project.pull("batch.csv")
    fill_in("batch.csv", lambda _: "referral")
    with pytest.raises(AlloopError, match="Say whose this is"):
        project.pull("batch.csv")
    for name, answer in [("Ana", "referral"), ("ana ", "billing")]:
        fill_in("batch.csv", lambda _, answer=answer: answer, annotator=name)
        project.pull("batch.csv")
    status = project.status()
    assert (status.disputed, [(a.name, a.labels) for a in status.annotators]) == (0, [("Ana", 1)])
