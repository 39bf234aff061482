"""An annotation that a bulk action made counts once a person has updated it."""

from tests.support.bulk_actions import press, suggested


def test_a_person_who_updates_a_copy_or_keeps_a_suggestion_has_answered(
    studio, page, make_project, monkeypatch
):
    project, tasks = suggested(studio, make_project, monkeypatch, "ner", "0:3:1")
    press(studio, project, "predictions_to_annotations", tasks[:2])
    for task, button in [(tasks[0], "update"), (tasks[2], "submit")]:
        page.goto(f"/projects/{studio.project_id(project)}/data?task={task['id']}")
        page.locator(".htx-highlight").click()
        if button == "update":
            page.keyboard.press("2")
        with page.expect_response(lambda r: "/annotations" in r.url and r.request.method != "GET"):
            page.click(f"[data-testid=bottombar-{button}-button]")
    assert project.pull().new == 2
    assert set(project.export()["text"]) == {tasks[0]["data"]["text"], tasks[2]["data"]["text"]}
