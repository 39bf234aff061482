"""The calls that alloop makes to Label Studio, with failures turned into clear messages."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from html import escape
from typing import Any, cast
from urllib.parse import urlsplit

import httpx
from label_studio_sdk import LabelStudio
from label_studio_sdk.core.api_error import ApiError

from alloop.errors import AlloopError, PassingError
from alloop.store.schema import StudioLink
from alloop.studio.local import LocalStudio

Record = dict[str, Any]

LOCAL = "local"
PAGE = 1000
FIELDS = "id,data,annotations,drafts,overlap"
# The server cuts annotations down to the same list of names.
ANNOTATION_FIELDS = "result,was_cancelled,completed_by,lead_time,created_at,updated_at"
# An import is one request, and takes minutes on a busy server.
TIMEOUT = httpx.Timeout(900, connect=10)
CHECK_SECONDS = 20


@dataclass(frozen=True)
class Server:
    name: str  # its address, or LOCAL, whose port may change
    url: str
    token: str = field(repr=False)


def local_server() -> Server:
    studio = LocalStudio()
    if (url := studio.url()) is None:
        raise PassingError(
            "The local Label Studio is not running. Run `alloop studio start`, name your own server "
            "with LABEL_STUDIO_URL and LABEL_STUDIO_API_KEY, or use files (`--to FILE`, `--from FILE`)."
        )
    return Server(LOCAL, url, studio.login().token)


def find_server() -> Server:
    """The user's own server if the environment names one, else the local one."""
    url, token = (os.environ.get(f"LABEL_STUDIO_{name}", "").strip() for name in ("URL", "API_KEY"))
    if not url and not token:
        return local_server()
    if not url or not token:
        raise AlloopError(
            f"LABEL_STUDIO_{'API_KEY' if url else 'URL'} is not set. Set both LABEL_STUDIO_URL and "
            "LABEL_STUDIO_API_KEY to use your own server, or neither to use the local one."
        )
    if not _is_plain_address(url):
        raise AlloopError(
            "LABEL_STUDIO_URL should be the server's address alone, such as http://localhost:8080."
        )
    if not (token.isascii() and token.isprintable()):
        raise AlloopError("LABEL_STUDIO_API_KEY has characters that no token has. Copy it again.")
    return Server(url.rstrip("/"), url.rstrip("/"), token)


def _is_plain_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        extras = parts.username or parts.query or parts.fragment or parts.port == 0
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and bool(parts.hostname) and not extras


class Client:
    def __init__(self, server: Server) -> None:
        self.server = server
        http = httpx.Client(timeout=TIMEOUT, follow_redirects=False, trust_env=server.name != LOCAL)
        with self._explained():
            # The SDK's retries would repeat an import that had in fact succeeded.
            self.sdk = LabelStudio(
                base_url=server.url, api_key=server.token, max_retries=0, httpx_client=http
            )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        at = f"Label Studio at {self.server.url}"
        try:
            yield
        except httpx.TimeoutException:
            raise PassingError(f"{at} did not answer in time. Run the command again.") from None
        except httpx.HTTPError as error:
            raise PassingError(
                f"{at} cannot be reached ({error}). Check that it is running at that address, "
                "then run the command again."
            ) from None
        except json.JSONDecodeError:
            raise PassingError(f"{at} sent an answer that was cut short. Run the command again.") from None
        except ApiError as error:
            # The error's own text starts with the response's headers.
            body = error.body if isinstance(error.body, dict) else {}
            detail = str(body.get("validation_errors") or body.get("detail") or "no reason given")
            detail = f"{error.status_code}: {detail.replace(self.server.token, '…')[:300]}"
            if error.status_code in (401, 403):
                raise AlloopError(
                    f"{at} refused the token ({detail}). Copy one from its Account & Settings page into "
                    "LABEL_STUDIO_API_KEY."
                ) from None
            if error.status_code == 429 or (error.status_code or 0) >= 500:
                raise PassingError(f"{at} failed ({detail}). Run the command again.") from None
            if not body:
                raise AlloopError(
                    f"{self.server.url} does not answer like Label Studio (status {error.status_code}). "
                    "Set LABEL_STUDIO_URL to the server's address alone, with the right http or https."
                ) from None
            raise AlloopError(f"{at} refused the request ({detail}).") from None

    def check(self) -> None:
        with self._explained():
            self.sdk.users.whoami(request_options={"timeout_in_seconds": CHECK_SECONDS})

    def user_names(self) -> dict[int, str]:
        with self._explained():
            return {user.id: user.email or f"user {user.id}" for user in self.sdk.users.list()}

    # Projects

    def _link(self, project: Any) -> StudioLink:
        return StudioLink(
            server=self.server.name, project_id=project.id, created_at=project.created_at.isoformat()
        )

    def _find(self, project_id: int) -> Any:
        with self._explained():
            try:
                return self.sdk.projects.get(project_id)
            except ApiError as error:
                if error.status_code != 404:
                    raise
        self.check()  # so that a 404 is Label Studio's word on the project, and not a proxy's on the address
        return None

    def answer_count(self, link: StudioLink) -> int | None:
        """How many annotations and skips the project holds, or None if it is gone."""
        project = self._find(link.project_id)
        if project is None or project.created_at != datetime.fromisoformat(link.created_at):
            return None
        return int((project.total_annotations_number or 0) + (project.skipped_annotations_number or 0))

    def exists(self, link: StudioLink) -> bool:
        return self.answer_count(link) is not None

    def project(self, project_id: int) -> StudioLink:
        if (project := self._find(project_id)) is None:
            raise AlloopError(
                f"Label Studio at {self.server.url} has no project {project_id}. "
                "A project's number follows /projects/ in its address."
            )
        return self._link(project)

    def find_project(self, description: str) -> StudioLink | None:
        with self._explained():
            pages: Any = self.sdk.projects.list(include="id,description,created_at", page_size=100)
            projects = pages if pages.response.next else pages.items or []  # or it would ask for a page more
            return next((self._link(p) for p in projects if description in (p.description or "")), None)

    def create_project(self, title: str, description: str, form: str, instructions: str) -> StudioLink:
        with self._explained():
            project: Any = self.sdk.projects.create(
                title=title,
                description=description,
                enable_empty_annotation=False,
                **_shown(form, instructions),
            )
            return self._link(project)

    def update_form(self, link: StudioLink, form: str, instructions: str) -> None:
        with self._explained():
            self.sdk.projects.update(link.project_id, **_shown(form, instructions))

    def show_predictions(self, link: StudioLink, version: str) -> None:
        with self._explained():
            self.sdk.projects.update(link.project_id, model_version=version)

    def project_url(self, link: StudioLink) -> str:
        return f"{self.server.url}/projects/{link.project_id}/data"

    # Tasks

    def task_count(self, link: StudioLink) -> int:
        with self._explained():
            return self.sdk.projects.get(link.project_id).task_number or 0

    def import_tasks(self, link: StudioLink, tasks: list[Record]) -> None:
        with self._explained():
            answer = self.sdk.projects.import_tasks(link.project_id, request=cast(Any, tasks))
            # Editions other than Community import in the background.
            while answer.import_ is not None:
                status = self.sdk.tasks.create_many_status(link.project_id, answer.import_)
                if status.status == "failed":
                    raise AlloopError(f"Label Studio could not import the tasks ({status.error}).")
                if status.status == "completed":
                    break
                time.sleep(1)

    def tasks(self, link: StudioLink, round_number: int | None = None) -> list[Record]:
        """With their annotations. An export would do too, but leaves a copy of every text on the server."""
        tasks: list[Record] = []
        while True:
            # By id and not by page, so that a deletion meanwhile hides no other task.
            wanted = [("id", "greater", tasks[-1]["id"] if tasks else 0)]
            wanted += [] if round_number is None else [("data.round", "equal", round_number)]
            page = self._page(link, {"filters": _filters(wanted), "ordering": ["tasks:id"]}, FIELDS, PAGE)
            tasks += page["tasks"]
            if len(page["tasks"]) >= page["total"] or not page["tasks"]:
                return tasks

    def activity(self, link: StudioLink) -> str:
        """Cheap, and different after any task or annotation was added, edited or deleted."""
        page = self._page(link, {"ordering": ["-tasks:updated_at"]}, "id,updated_at", 1)
        return json.dumps([page["total"], page["tasks"]], default=str)

    def _page(self, link: StudioLink, query: Record, fields: str, size: int) -> Record:
        with self._explained():
            pages: Any = self.sdk.tasks.list(
                project=link.project_id,
                query=json.dumps(query),
                include=f"{fields},{ANNOTATION_FIELDS}",
                page_size=size,
                resolve_uri=False,
            )
        tasks = [{name: getattr(task, name) for name in fields.split(",")} for task in pages.items or []]
        return {"tasks": tasks, "total": pages.response.total}

    def delete_tasks(self, link: StudioLink, ids: list[int], *, unless_answered: bool = False) -> None:
        """The server checks for an answer itself, so one that has just come in is not lost."""
        counts = ("total_annotations", "cancelled_annotations")
        unanswered = _filters([(name, "equal", 0) for name in counts if unless_answered])
        for start in range(0, len(ids), PAGE):
            chosen = {"all": False, "included": ids[start : start + PAGE]}
            with self._explained():
                self.sdk.actions.create(
                    id="delete_tasks",
                    project=link.project_id,
                    selected_items=cast(Any, chosen),
                    filters=cast(Any, unanswered),
                )

    def set_overlap(self, task_id: int, annotators: int) -> None:
        with self._explained():
            self.sdk.tasks.update(str(task_id), overlap=annotators, is_labeled=False)

    def predictions(self, link: StudioLink) -> list[Record]:
        with self._explained():
            return [
                {"id": p.id, "result": p.result} for p in self.sdk.predictions.list(project=link.project_id)
            ]

    def update_prediction(self, prediction_id: int, result: list[Record]) -> None:
        with self._explained():
            self.sdk.predictions.update(prediction_id, result=result)

    def annotate(self, task_id: int, result: list[Record]) -> None:
        with self._explained():
            self.sdk.annotations.create(task_id, result=result)


def _shown(form: str, instructions: str) -> Record:
    page = f'<div style="white-space: pre-wrap">{escape(instructions)}</div>' if instructions else ""
    return {"label_config": form, "expert_instruction": page, "show_instruction": bool(page)}


def _filters(conditions: list[tuple[str, str, int]]) -> Record:
    """The Data Manager's way to ask for tasks by their numbers."""
    items = [
        {"filter": f"filter:tasks:{name}", "operator": operator, "type": "Number", "value": value}
        for name, operator, value in conditions
    ]
    return {"conjunction": "and", "items": items}
