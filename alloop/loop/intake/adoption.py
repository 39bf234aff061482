"""`init --from-studio`: a Label Studio project's tasks, fetched as a file to start from."""

import json
from pathlib import Path

from alloop.atomic import replacing
from alloop.errors import AlloopError
from alloop.progress import progress
from alloop.store.folder import Folder
from alloop.store.schema import ADOPTED, STATE
from alloop.studio.client import Client, find_server


def download_project(folder: Folder, project_id: int) -> Path:
    """The project on the server is only read. Batches go to a new one, with alloop's form."""
    path = folder.root / ADOPTED.format(project_id)
    if folder.holds(STATE):
        return path  # for `init` to refuse, or to recognise
    client = Client(find_server())
    with progress("Pulling"):
        tasks, names = client.tasks(client.project(project_id)), client.user_names()
        for task in tasks:
            # As in an export, so that `init` can say how many it left out.
            task["drafts"] = client.drafts(task["id"]) if task.pop("draft_exists") else []
    if not tasks:
        raise AlloopError(f"Project {project_id} in Label Studio has no tasks. Start from a file instead.")
    for annotation in (annotation for task in tasks for annotation in task["annotations"]):
        # By name, so that a person's earlier votes and their later ones are known as one's.
        if isinstance(author := annotation.get("completed_by"), int) and author in names:
            annotation["completed_by"] = {"id": author, "email": names[author]}
    folder.root.mkdir(parents=True, exist_ok=True)
    with replacing(path) as partial:
        partial.write_text(json.dumps(tasks), encoding="utf-8")
    return path
