"""Reviews have a queue of their own in Label Studio."""

import pandas as pd

from tests.support.helpers import choice, configure, labels


def test_reviews_stay_out_of_the_annotators_queue(studio, make_project):
    project = make_project(test_size=0)
    configure(project, "annotation", overlap=1)
    project.acquire(2)
    queue, (split, single) = studio.project_id(project), studio.tasks(project)
    for task in (split, single):
        studio.annotate(task, choice("billing"))
    project.pull()
    assert project.status().missing_second_answers == 2
    text = split["data"]["text"]
    item = project.export().set_index("text")["id"][text]
    project.add(pd.DataFrame({"id": [item], "label": "referral", "annotator": "ben"}))
    assert (project.status().tied, project.status().missing_second_answers) == (1, 1)

    project.review()
    reviews, [review] = studio.project_id(project), studio.tasks(project)
    assert reviews != queue and not review["predictions"]
    studio.annotate(review, [], was_cancelled=True)
    project.pull()
    project.add_classes("praise")
    project.acquire(1)
    assert studio.project_id(project) == queue and len(studio.tasks(project)) == 3

    project.review()  # the skipped one again
    assert studio.project_id(project) == reviews
    forms = [studio.call("GET", f"projects/{each}/")["label_config"] for each in (queue, reviews)]
    assert [("praise" in form, "so_far" in form) for form in forms] == [(True, False), (True, True)]
    studio.annotate(studio.tasks(project)[-1], choice("praise"))
    project.pull()
    assert labels(project)[text] == "praise"
    project.add(project.export()[["id"]].assign(label="referral"))  # so that every item is decided
    assert project.status().missing_second_answers == 0

    project.remove(item)
    assert not studio.call("GET", "tasks/", params={"project": reviews})["tasks"]
