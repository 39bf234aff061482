"""A project's encoder suits the language of its pool, unless the user chose one."""

from typing import Any

import pandas as pd

from alloop.frames import Content
from alloop.models.text.languages import SAMPLE, foreign_languages
from alloop.store.snapshot import Snapshot
from alloop.tasks.base import Task
from alloop.wording import listing


def suited_encoder(
    task: Task, new: Content, notes: list[str], snapshot: Snapshot | None = None
) -> dict[str, Any]:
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
    found = f"Many of the texts are not in English: their language codes are {listing(codes)}."
    if not task.multilingual:
        notes.append(f"{found} This task names no multilingual encoder, so check `encoder` in alloop.toml.")
        return {}
    changes = dict(task.multilingual)
    if model.train_layers:  # n-grams can only be joined to a frozen encoder
        changes.pop("model.ngrams", None)
    step = " Run `alloop retrain` to use it." if snapshot and snapshot.state.model else ""
    name = changes["model.encoder"]
    notes.append(f"{found} So `encoder` in alloop.toml is the multilingual {name!r}.{step}")
    return changes


def _sample(new: Content, snapshot: Snapshot | None) -> Content:
    """The start of the random order, among the pool's items and the new ones."""
    if snapshot is None:
        return new
    known = snapshot.with_content(snapshot.items.nsmallest(SAMPLE, "order"))
    return pd.concat([known, new.nsmallest(SAMPLE, "order")], ignore_index=True).nsmallest(SAMPLE, "order")
