"""A new project's encoder suits its language."""

from pathlib import Path
from typing import Any

import pandas as pd

from alloop.loop.intake.user_files import UserFile
from alloop.models.text.languages import foreign_languages
from alloop.settings import as_toml
from alloop.tasks.base import Task
from alloop.wording import listing


def suited_encoder(task: Task, files: list[UserFile], root: Path) -> tuple[dict[str, Any], list[str]]:
    """Changes to the settings, which keep the choice for good, and what to tell the user."""
    if not (found := _foreign(task, files)):
        return {}, []
    from alloop.models.encoders.hub import UnavailableError, locate

    name = task.multilingual["model.encoder"]
    try:
        locate(name, root)
    except UnavailableError:
        return {}, [
            f"{found} The multilingual encoder {name!r} could not be fetched, so this project has an English "
            "one, which will do much worse. Set `encoder` in alloop.toml to one for your language."
        ]
    return dict(task.multilingual), [f"{found} So `encoder` in alloop.toml is the multilingual {name!r}."]


def language_notes(task: Task, files: list[UserFile]) -> list[str]:
    """For later files. A project keeps its encoder."""
    if not (found := _foreign(task, files)):
        return []
    changes = as_toml(task.multilingual)
    return [
        f"{found} This project's encoder is English. For a multilingual one, set {changes} in alloop.toml."
    ]


def _foreign(task: Task, files: list[UserFile]) -> str | None:
    if task.settings.model.encoder != "auto" or not task.multilingual:
        return None
    rows = pd.concat(file.rows[~(file.blank | file.rows["labels_only"])] for file in files)
    codes = dict.fromkeys(
        code for name in task.content_columns if len(rows) for code in foreign_languages(rows[name])
    )
    return (
        f"Many of the texts are not in English: their language codes are {listing(codes)}." if codes else None
    )
