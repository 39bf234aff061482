"""Chooses an encoder that suits the language of the pool, unless the user has chosen one."""

from typing import Any

import pandas as pd

from alloop.frames import Content
from alloop.models.text.languages import SAMPLE, foreign_languages
from alloop.notes.intake import IntakeNote
from alloop.store.snapshot import Snapshot
from alloop.tasks.base import Task


def suited_encoder(task: Task, new: Content, snapshot: Snapshot | None = None) -> dict[str, Any]:
    """Return the changes to the settings that suit the pool once it has the `new` items.

    Nothing is downloaded here. If the hub cannot be reached, the first command that needs the encoder says
    so.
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
    if model.train_layers:  # N-grams can be combined only with a frozen encoder.
        changes.pop("model.ngrams", None)
    trained = bool(snapshot and snapshot.state.model)
    IntakeNote.MULTILINGUAL_ENCODER.tell(codes=codes, name=changes["model.encoder"], trained=trained)
    return changes


def _sample(new: Content, snapshot: Snapshot | None) -> Content:
    """Return a random sample of the pool's items and the new ones. At `init`, return all the new items."""
    if snapshot is None:
        return new
    known = snapshot.with_content(snapshot.items.nsmallest(SAMPLE, "order"))
    return pd.concat([known, new.nsmallest(SAMPLE, "order")], ignore_index=True).nsmallest(SAMPLE, "order")
