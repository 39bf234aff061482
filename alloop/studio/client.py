"""The calls that alloop makes to Label Studio."""

import json
import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from itertools import count
from typing import Any, cast

import httpx
from label_studio_sdk import LabelStudio
from label_studio_sdk.core.api_error import ApiError

from alloop.errors import AlloopError, PassingError
from alloop.progress import progress
from alloop.store.schema import StudioLink
from alloop.studio.characters import sendable, sendable_form
from alloop.studio.connection import Connection
from alloop.studio.failures import NotFoundError, not_label_studio, token_refused
from alloop.studio.server import Server
from alloop.tasks.form import as_html

Record = dict[str, Any]

Condition = tuple[str, str, int | datetime]

PAGE = 1000
IDS_IN_ADDRESS = 200  # about 2 kB, which any proxy passes
LONGEST_WRITE = timedelta(seconds=120)  # a task's time is taken before the server waits for its database
# `drafts` would hold only those of the token's owner. `draft_exists` covers everyone.
FIELDS = "id,data,annotations,draft_exists,overlap"
# The server filters each annotation's fields by the same list as the task's, so they must be named too.
ANNOTATION_FIELDS = (
    "result,was_cancelled,completed_by,lead_time,created_at,updated_at,ground_truth,last_action,reviews,"
    "parent_prediction,parent_annotation,updated_by"
)
# A project's other counts take most of a second to compute among 50,000 tasks.
PROJECT_FIELDS = "id,created_at,task_number,total_annotations_number,skipped_annotations_number"
# This limits how long the server may be silent. The largest request takes seconds, and the local server waits
# up to a minute for its database.
TIMEOUT = httpx.Timeout(120, connect=10)
CHECK_SECONDS = 20
IMPORT_SECONDS = 300.0  # for one request's tasks, on a server that imports in the background
POLL_SECONDS = 1.0


class Client:
    def __init__(self, server: Server) -> None:
        self.server = server
        self._date: str | None = None  # the `Date` header of the last response
        self._http = Connection(server, TIMEOUT, lambda: self.sdk.get_auth_headers(refresh=True))
        try:
            # The SDK's retries would repeat an import that had in fact succeeded.
            self.sdk: LabelStudio = LabelStudio(
                base_url=server.url, api_key=server.token, max_retries=0, httpx_client=self._http
            )
        except ApiError:
            raise token_refused(server, "it has expired, or is not one of Label Studio's") from None

    def _get(self, path: str, *, timeout: float | None = None, **query: Any) -> Any:
        """Fetch plain JSON, where the SDK has no call or would convert the response to objects of its own."""
        url, headers = f"{self.server.url}/api/{path}", self.sdk.get_auth_headers()
        response = self._http.get(url, params=query, headers=headers, timeout=timeout or TIMEOUT)
        self._date = response.headers.get("date")
        return response.json()

    def _require(self, answer: Any, *names: str) -> None:
        """Require these fields, so that another server's JSON is never taken for an empty project."""
        fields = answer if isinstance(answer, dict) else getattr(answer, "__dict__", {})
        if any(fields.get(name) is None for name in names):
            raise not_label_studio(self.server, "data of another kind")

    def check(self) -> None:
        """Raise an error unless the server is Label Studio and accepts the token."""
        self._require(self._get("current-user/whoami", timeout=CHECK_SECONDS), "id")

    def user_names(self) -> dict[int, str]:
        return {user.id: user.email or f"user {user.id}" for user in self.sdk.users.list()}

    # Projects

    def _link(self, project: Record) -> StudioLink:
        self._require(project, "id", "created_at")
        created = _created(project).isoformat()
        return StudioLink(server=self.server.name, project_id=project["id"], created_at=created)

    def _find(self, project_id: int) -> Record | None:
        """Return the project, or None if Label Studio says that it is gone. A proxy's 404 raises an error."""
        try:
            project: Record = self._get(f"projects/{project_id}/", include=PROJECT_FIELDS)
        except NotFoundError:
            return None
        self._require(project, "id", "created_at")
        return project

    def answer_count(self, link: StudioLink) -> int | None:
        """Return how many annotations and skips the project holds, or None if it is gone."""
        project = self._find(link.project_id)
        if project is None or _created(project) != datetime.fromisoformat(link.created_at):
            return None
        return sum(project.get(f"{kind}_annotations_number") or 0 for kind in ("total", "skipped"))

    def exists(self, link: StudioLink) -> bool:
        return self.answer_count(link) is not None

    def project(self, project_id: int) -> StudioLink:
        if (project := self._find(project_id)) is None:
            raise AlloopError(
                f"{self.server} has no project {project_id}. "
                "A project's number follows /projects/ in its address."
            )
        return self._link(project)

    def find_project(self, description: str) -> StudioLink | None:
        """Return the first project whose description contains this text."""
        for number in count(1):
            page = self._get("projects/", include="id,description,created_at", page_size=100, page=number)
            self._require(page, "results")
            for project in page["results"]:
                if description in (project.get("description") or ""):
                    return self._link(project)
            if not page.get("next"):
                break
        return None

    def create_project(self, title: str, description: str, form: str, instructions: str) -> StudioLink:
        fields = {"title": sendable(title), "description": description, **_form_settings(form, instructions)}
        project: Any = self.sdk.projects.create(enable_empty_annotation=False, **fields)
        self._require(project, "id", "created_at")
        return self._link({"id": project.id, "created_at": project.created_at.isoformat()})

    def form(self, link: StudioLink) -> str:
        return str(self._get(f"projects/{link.project_id}/").get("label_config") or "")

    def update_form(self, link: StudioLink, form: str, instructions: str) -> None:
        self.sdk.projects.update(link.project_id, **_form_settings(form, instructions))

    def show_predictions(self, link: StudioLink, version: str) -> None:
        self.sdk.projects.update(link.project_id, model_version=version)

    def project_url(self, link: StudioLink) -> str:
        return f"{self.server.url}/projects/{link.project_id}/data"

    # Tasks

    def task_count(self, link: StudioLink) -> int:
        return (self._find(link.project_id) or {}).get("task_number") or 0

    def import_tasks(self, link: StudioLink, tasks: list[Record]) -> None:
        """Send the tasks in one request. After a `BusyError`, they may have arrived all the same."""
        url = f"{self.server.url}/api/projects/{link.project_id}/import"
        answer = self._http.post(url, json=sendable(tasks), headers=self.sdk.get_auth_headers()).json()
        # Editions other than Community import in the background.
        if isinstance(answer, dict) and answer.get("import") is not None:
            self._await_import(link, answer["import"])
        else:
            self._require(answer, "task_count")

    def _await_import(self, link: StudioLink, import_id: int) -> None:
        deadline = time.monotonic() + IMPORT_SECONDS
        with progress("Waiting for Label Studio to finish its import"):
            while True:
                status = self.sdk.tasks.create_many_status(link.project_id, import_id)
                if status.status == "completed":
                    return
                if status.status == "failed":
                    raise AlloopError(f"Label Studio could not import the tasks ({status.error}).")
                if time.monotonic() > deadline:
                    raise PassingError(
                        f"{self.server} has not finished import {import_id} after {IMPORT_SECONDS:.0f} s. "
                        "Its background workers may be down."
                    )
                time.sleep(POLL_SECONDS)

    def tasks(self, link: StudioLink, round_number: int | None = None) -> list[Record]:
        """List the tasks of a project, or of one round, with their annotations.

        An export would give the same data, but would leave a copy of every text on the server.
        """
        return self._listed(link, [] if round_number is None else [("data.round", "equal", round_number)])

    def tasks_since(self, link: StudioLink, moment: datetime) -> list[Record]:
        """List the tasks that have no annotation, or that have changed since this moment."""
        # With this order, a task that is answered between the two requests is in both lists, and is not
        # missed.
        unanswered = self._listed(
            link, [(f"{kind}_annotations", "equal", 0) for kind in ("total", "cancelled")]
        )
        changed = self._listed(link, [("updated_at", "greater", moment)])
        return list({task["id"]: task for task in unanswered + changed}.values())

    def annotations_of(self, link: StudioLink, ids: Sequence[int]) -> list[Record]:
        """Return the `id` and the `annotations` of each of these tasks that still exists."""
        tasks: list[Record] = []
        for start in range(0, len(ids), IDS_IN_ADDRESS):
            chosen = {"all": False, "included": ids[start : start + IDS_IN_ADDRESS]}
            tasks += self._page(link, {"selectedItems": chosen}, "id,annotations", IDS_IN_ADDRESS)["tasks"]
        return tasks

    def _listed(self, link: StudioLink, conditions: list[Condition]) -> list[Record]:
        tasks: list[Record] = []
        while True:
            # Paging goes by id, so that a deletion during the listing cannot make it skip another task.
            wanted = [("id", "greater", tasks[-1]["id"] if tasks else 0), *conditions]
            page = self._page(link, {"filters": _filters(wanted), "ordering": ["tasks:id"]}, FIELDS, PAGE)
            tasks += page["tasks"]
            if len(page["tasks"]) >= page["total"] or not page["tasks"]:
                return tasks

    def activity(self, link: StudioLink) -> tuple[str, datetime | None]:
        """Return a marker that changes with any task or annotation, and a time.

        No change from before that time can still be on its way into the server's database.
        """
        page = self._page(link, {"ordering": ["-tasks:updated_at"]}, "id,updated_at", 1)
        newest, until = page["tasks"], None
        if newest and newest[0]["updated_at"] and self._date:
            # The earlier of the two clocks is used, since the header may come from a proxy.
            changed = datetime.fromisoformat(newest[0]["updated_at"])
            until = min(changed, parsedate_to_datetime(self._date) - LONGEST_WRITE)
        return json.dumps([page["total"], newest]), until

    def _page(self, link: StudioLink, query: Record, fields: str, size: int) -> Record:
        page = self._get(
            "tasks/",
            project=link.project_id,
            query=json.dumps(query),
            fields="all",
            include=f"{fields},{ANNOTATION_FIELDS}",
            page_size=size,
            resolve_uri=False,
        )
        self._require(page, "tasks", "total")
        tasks = [{name: task.get(name) for name in fields.split(",")} for task in page["tasks"]]
        return {"tasks": tasks, "total": page["total"]}

    def drafts(self, task_id: int) -> list[Record]:
        """Return every annotator's drafts for a task."""
        return list(self._get(f"tasks/{task_id}/drafts"))

    def delete_tasks(self, link: StudioLink, ids: list[int], *, unless_answered: bool = False) -> None:
        """Delete tasks. With `unless_answered`, a task is kept if it has an answer, a skip or a draft.

        The server checks that itself, so an answer that has only just arrived is not lost.
        """
        untouched = {"total_annotations": 0, "cancelled_annotations": 0, "draft_exists": False}
        only = _filters([(name, "equal", none) for name, none in untouched.items() if unless_answered])
        for start in range(0, len(ids), PAGE):
            chosen: Any = {"all": False, "included": ids[start : start + PAGE]}
            self.sdk.actions.create(
                id="delete_tasks", project=link.project_id, selected_items=chosen, filters=cast(Any, only)
            )

    def set_overlap(self, task_id: int, annotators: int) -> None:
        self.sdk.tasks.update(str(task_id), overlap=annotators, is_labeled=False)

    def update_data(self, task_id: int, data: Record) -> None:
        self.sdk.tasks.update(str(task_id), data=sendable(data))

    def predictions(self, link: StudioLink) -> list[Record]:
        listed = self.sdk.predictions.list(project=link.project_id)
        return [{"id": p.id, "task": p.task, "result": p.result} for p in listed]

    def update_prediction(self, prediction_id: int, result: list[Record]) -> None:
        self.sdk.predictions.update(prediction_id, result=sendable(result))

    def annotate(self, task_id: int, result: list[Record]) -> None:
        self.sdk.annotations.create(task_id, result=sendable(result))


def _form_settings(form: str, instructions: str) -> Record:
    page = sendable(as_html(instructions))
    return {"label_config": sendable_form(form), "expert_instruction": page, "show_instruction": bool(page)}


def _created(project: Record) -> datetime:
    return datetime.fromisoformat(project["created_at"])


def _filters(conditions: list[Condition]) -> Record:
    """Convert conditions on a task's numbers, flags and times to the Data Manager's filter format."""
    items = []
    for name, operator, value in conditions:
        kind = {bool: "Boolean", int: "Number", datetime: "Datetime"}[type(value)]
        written = f"{value.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%fZ}" if isinstance(value, datetime) else value
        items.append({"filter": f"filter:tasks:{name}", "operator": operator, "type": kind, "value": written})
    return {"conjunction": "and", "items": items}
