"""Presses Label Studio's bulk actions, on small projects."""

import pandas as pd

from alloop.annotation.label_studio.channel import LabelStudioChannel
from tests.support.helpers import configure


def press(studio, project, action, tasks=None, **fields):
    """One of the Data Manager's actions, on these tasks or on all."""
    chosen = {"all": False, "included": [t["id"] for t in tasks]} if tasks else {"all": True, "excluded": []}
    query = {"id": action, "project": studio.project_id(project)}
    studio.call("POST", "dm/actions", params=query, json={"selectedItems": chosen, **fields})


def texts(size):
    return pd.DataFrame({"text": [f"Ana wrote message number {n}" for n in range(size)]})


def suggested(studio, make_project, monkeypatch, task, value):
    """A project with four tasks out, each with this suggestion."""
    project = make_project(texts(6), task=task, labels=["a", "b"], test_size=0)
    configure(project, "annotation", blind_share=0)
    monkeypatch.setattr(LabelStudioChannel, "_likeliest", lambda _, items: [[value]] * len(items))
    project.acquire(4)
    studio.call("PATCH", f"projects/{studio.project_id(project)}/", json={"model_version": "alloop"})
    return project, studio.tasks(project)
