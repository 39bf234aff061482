"""Recognises alloop's own tasks and projects on the server."""

from alloop.hashing import digest
from alloop.store.schema import StudioLink
from alloop.studio.client import Client, Record


def identity(task: Record) -> tuple[str, int]:
    """Return the key of the task's item, and the round that sent it."""
    number = task["data"].get("round")
    return str(task["data"].get("key")), number if isinstance(number, int) else 0


def link_name(link: StudioLink) -> str:
    """Return the name under which alloop stores what it knows about a Label Studio project."""
    return digest(link.server, link.project_id, link.created_at)


def is_touched(task: Record) -> bool:
    """Return whether anyone has answered, skipped or begun the task."""
    return bool(task.get("annotations") or task.get("draft_exists"))


def delete_duplicates(client: Client, link: StudioLink, tasks: list[Record]) -> list[Record]:
    """Delete the untouched duplicates that a repeated import left, and return the remaining tasks."""
    seen, extra = set(), set()
    for task in sorted(tasks, key=lambda task: (not is_touched(task), task["id"])):
        if identity(task) in seen and not is_touched(task):
            extra.add(task["id"])
        seen.add(identity(task))
    client.delete_tasks(link, sorted(extra), unless_answered=True)
    return [task for task in tasks if task["id"] not in extra]
