"""An answer says nothing about a class that its annotator was not offered."""

from tests.support.older_forms import four_items, not_asked


def test_a_form_with_no_stamp_is_older_than_any_new_class_and_a_script_has_no_form(studio, make_project):
    project = four_items(make_project)
    project.acquire(2)
    project.add_classes("c")
    on_page, scripted = studio.tasks(project)
    part = {"from_name": "labels", "to_name": "text", "type": "choices", "value": {"choices": ["a"]}}
    studio.annotate(on_page, [part | {"origin": "manual"}], lead_time=2)
    studio.annotate(scripted, [part])
    project.pull()
    assert not_asked(project) == {on_page["data"]["text"]: ["c"], scripted["data"]["text"]: []}
