"""A scripted language model that knows the synthetic messages' labels, and what a project kept of it."""

import pandas as pd

from alloop.loop.store import Store
from alloop.store.folder import Folder


def text_of(request):
    """The text that a request asks about, without the tags around it."""
    return "\n".join(request.question.splitlines()[1:-1])


def knowing(messages):
    """A script that gives each message its true label."""
    labels = dict(zip(messages["text"], messages["label"], strict=True))
    return lambda request: labels[text_of(request)]


def asked_texts(server):
    return [text_of(request) for request in server.requests]


def with_answers(project):
    """Every item with its content, and with the `answer` and `for_checking` of the project's only source."""
    snapshot = Store(Folder(project.folder)).snapshot
    answers = snapshot.suggestions.set_index("key").rename(columns={"value": "answer"})
    items = snapshot.with_content(snapshot.items).join(answers, on="key")
    return items.assign(released=items["for_checking"].eq(False))


def stored_answers(project):
    return pd.read_parquet(project.folder / "suggestions.parquet")


def asked_sources(project):
    return Store(Folder(project.folder)).state.asked
