"""A project's encoder suits the language of its pool, unless the user chose one."""

from typing import Any

import pandas as pd

from alloop.frames import Content
from alloop.models.text.languages import SAMPLE, foreign_languages
from alloop.notes.intake import IntakeNote
from alloop.store.snapshot import Snapshot
from alloop.tasks.base import Task


def suited_encoder(task: Task, new: Content, snapshot: Snapshot | None = None) -> dict[str, Any]:
    """Changes to the settings, for the pool as it will be with the `new` items.

    Nothing is fetched here. If the hub is away, the first command that needs the encoder says so.
    """
    model = task.settings.model
    if model.encoder != "auto" or new.empty:
        return {}
    sample = _sample(new, snapshot)
    codes = dict.fromkeys(code for name in task.content_columns for code in foreign_languages(sample[name]))
    if not codes:
        return {}
    if not task.multilingual:
        IntakeNote.NO_MULTILINGUAL_ENCODER.tell(codes=codes)
        return {}
    changes = dict(task.multilingual)
    if model.train_layers:  # n-grams can only be joined to a frozen encoder
        changes.pop("model.ngrams", None)
    trained = bool(snapshot and snapshot.state.model)
    IntakeNote.MULTILINGUAL_ENCODER.tell(codes=codes, name=changes["model.encoder"], trained=trained)
    return changes


def _sample(new: Content, snapshot: Snapshot | None) -> Content:
    """The start of the random order, among the pool's items and the new ones."""
    if snapshot is None:
        return new
    known = snapshot.with_content(snapshot.items.nsmallest(SAMPLE, "order"))
    return pd.concat([known, new.nsmallest(SAMPLE, "order")], ignore_index=True).nsmallest(SAMPLE, "order")
