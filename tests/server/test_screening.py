"""`watch` screens until it reaches a target of recall."""

from tests.support.helpers import choice, configure
from tests.support.texts import fraud_inbox


def test_watch_stops_on_recall(make_project, studio, monkeypatch):
    rows = fraud_inbox(90, every=6)
    truth = dict(zip(rows["text"], rows["label"], strict=True))
    project = make_project(rows.assign(label=rows["label"].where(rows.index < 3)), positive="fraud")
    project.retrain()
    configure(project, "annotation", preannotate=False)

    def annotate(seconds):
        for task in studio.tasks(project):
            if not task["annotations"]:
                studio.annotate(task, choice(truth[task["data"]["text"]]))

    monkeypatch.setattr("alloop.loop.watching.watch.sleep", annotate)
    watched = project.watch(25, target_recall=0.7, ready=1)
    assert watched.reason == "recall" and watched.status.screening.recall >= 0.7 and watched.status.unlabeled
