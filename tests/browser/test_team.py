"""Two annotators work in their own browsers."""

import secrets

from tests.support.helpers import choice, configure, labels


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
