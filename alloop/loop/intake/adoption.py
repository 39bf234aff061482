"""Downloads a Label Studio project's tasks as the file that `init --from-studio` starts from."""

import json
from pathlib import Path

from alloop.atomic import replacing
from alloop.errors import AlloopError
from alloop.progress import progress
from alloop.store.folder import Folder
from alloop.store.schema import ADOPTED, STATE
from alloop.studio.client import Client
from alloop.studio.server import find_server


def download_project(folder: Folder, project_id: int) -> Path:
    """Download the tasks, and return the file's path.

    The project on the server is only read. Batches later go to a new project, with alloop's form.
    """
    path = folder.root / ADOPTED.format(project_id)
    if folder.holds(STATE):
        return path  # `init` then refuses the folder, or reports an interrupted run.
    client = Client(find_server())
    with progress("Pulling"):
        tasks, names = client.tasks(client.project(project_id)), client.user_names()
        for task in tasks:
            # An export includes drafts too, and `init` says how many it left out.
            task["drafts"] = client.drafts(task["id"]) if task.pop("draft_exists") else []
    if not tasks:
        raise AlloopError(f"Project {project_id} in Label Studio has no tasks. Start from a file instead.")
    for annotation in (annotation for task in tasks for annotation in task["annotations"]):
        # Pulled answers carry names, so this lets a person's earlier and later votes be matched.
        if isinstance(author := annotation.get("completed_by"), int) and author in names:
            annotation["completed_by"] = {"id": author, "email": names[author]}
    folder.root.mkdir(parents=True, exist_ok=True)
    with replacing(path) as partial:
        partial.write_text(json.dumps(tasks), encoding="utf-8")
    return path
