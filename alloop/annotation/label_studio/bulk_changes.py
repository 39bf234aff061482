"""Detects Label Studio's bulk label change, which updates none of the server's times or counters.

A bulk change rewrites all the annotations that hold one list of labels. So each pull stores the checksums of
two sampled annotations for each such list. As long as those two are unchanged, no bulk change has touched
the other annotations with that list.
"""

from collections.abc import Mapping, Sequence

from alloop.hashing import digest
from alloop.studio.client import Record

# Maps an annotation's checksum to its task's id. A checksum is `labels/version`: a digest of one list of
# labels, and a digest of the annotation's id and time, which an ordinary edit changes.
Checksums = Mapping[str, int]


def choose_sample(tasks: Sequence[Record], known: Checksums) -> dict[str, int]:
    """Choose up to two annotations for each list of labels, from the `known` ones and from these tasks."""
    by_labels: dict[str, dict[str, int]] = {}
    for name, task_id in {**known, **_checksums(tasks)}.items():
        by_labels.setdefault(name.partition("/")[0], {})[name] = task_id
    # The first and the last are the least likely to be edited or deleted together.
    return {name: found[name] for found in by_labels.values() for name in (next(iter(found)), [*found][-1])}


def check_sample(sample: Checksums, tasks: Sequence[Record]) -> dict[str, int] | None:
    """Return the sampled annotations that are unchanged, or None if there may have been a bulk change."""
    present = _checksums(tasks)
    unedited = {_version(annotation) for task in tasks for annotation in task["annotations"]}
    intact = {name: task_id for name, task_id in sample.items() if name in present}
    covered = {name.partition("/")[0] for name in intact}
    for labels, _, version in (name.partition("/") for name in sample if name not in intact):
        if version in unedited or labels not in covered:
            return None
    return intact


def _checksums(tasks: Sequence[Record]) -> Checksums:
    return {
        f"{digest((part.get('value') or {}).get(kind))}/{_version(annotation)}": task["id"]
        for task in tasks
        for annotation in task["annotations"]
        for part in annotation["result"] or []
        if (kind := part.get("type")) in ("choices", "labels")
    }


def _version(annotation: Record) -> str:
    return digest(annotation["id"], annotation["updated_at"])
