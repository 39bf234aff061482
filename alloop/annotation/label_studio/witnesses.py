"""A cheap way to notice Label Studio's bulk label change, which leaves every time and counter as it was.

That change rewrites all annotations that hold one list of labels. So a pull remembers two annotations for
each such list, its witnesses. While they are as they were, no other annotation has been rewritten.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from alloop.hashing import digest
from alloop.studio.client import Record

Witnesses = Mapping[str, int]  # the task's id for each `labels/version` of an annotation


class _Sighting(NamedTuple):
    labels: str  # a digest of one list of labels
    version: str  # a digest of the annotation's id and time, which an ordinary edit changes
    task_id: int


def choose(tasks: Sequence[Record], known: Witnesses) -> dict[str, int]:
    """The `known` witnesses, and others from these tasks for the lists of labels that lack two."""
    by_labels: dict[str, dict[str, int]] = {}
    for name, task_id in known.items():
        by_labels.setdefault(name.partition("/")[0], {})[name] = task_id
    for labels, version, task_id in _sightings(tasks):
        by_labels.setdefault(labels, {})[f"{labels}/{version}"] = task_id
    # The first and the last, which one edit or deletion is the least likely to take together.
    return {name: found[name] for found in by_labels.values() for name in (next(iter(found)), [*found][-1])}


def confirm(witnesses: Witnesses, tasks: Sequence[Record]) -> dict[str, int] | None:
    """The witnesses that these tasks still hold, or None if they cannot rule out a bulk change."""
    present = {f"{labels}/{version}" for labels, version, _ in _sightings(tasks)}
    unedited = {_version(annotation) for task in tasks for annotation in task["annotations"]}
    intact = {name: task_id for name, task_id in witnesses.items() if name in present}
    vouched = {name.partition("/")[0] for name in intact}
    for labels, _, version in (name.partition("/") for name in witnesses if name not in intact):
        if version in unedited or labels not in vouched:
            return None
    return intact


def _sightings(tasks: Sequence[Record]) -> Iterator[_Sighting]:
    for task in tasks:
        for annotation in task["annotations"]:
            for part in annotation["result"] or []:
                if (kind := part.get("type")) in ("choices", "labels"):
                    labels = (part.get("value") or {}).get(kind)
                    yield _Sighting(digest(labels), _version(annotation), task["id"])


def _version(annotation: Record) -> str:
    return digest(annotation["id"], annotation["updated_at"])
