"""Reads the output of OpenAI's Batch API, which has a line for each request, in any order."""

from collections import Counter
from collections.abc import Iterable
from enum import Enum
from pathlib import Path
from typing import Any

from alloop.errors import AlloopError, UsageError
from alloop.files.records import table_of_records
from alloop.files.table import Table, as_text
from alloop.notes.files import FileNote

_FIELDS = {"id", "custom_id", "response", "error"}


class _NoReply(Enum):
    """Why a request has no reply that can be used, in the words of the note that counts them."""

    FAILED = "failed"
    REFUSED = "refused"
    CUT_OFF = "cut off by the limit on tokens"
    EMPTY = "with no text"


class BatchOutput(Table):
    """The requests that were answered, with the columns `id` (the `custom_id`) and `reply`."""

    def as_suggestions(self, column: str, *, wanted: bool) -> None:
        """Put the replies in the task's `column`, or refuse them if suggestions are not `wanted`."""
        if not wanted:
            raise UsageError(
                f"{self.path} is the output of a language model's batch, which has replies and no texts. Put "
                f"the texts in a project, and then run `alloop add {self.path} --suggestions NAME`."
            )
        self.columns = self.columns.rename_columns(["id", column])


def is_batch_output(record: Any) -> bool:
    """Return whether a record is a line of batch output. With any further field, it is a plain row."""
    match record:
        case {"custom_id": _, "response": dict()} | {"custom_id": _, "error": dict() | str()}:
            return bool(record.keys() <= _FIELDS)
    return False


def read_batch_output(path: Path, numbered: Iterable[tuple[int, Any]], row_word: str) -> BatchOutput:
    """Read the replies. A request without one is left out, so that it withdraws no earlier suggestion."""
    rows, missing = [], Counter[_NoReply]()
    for number, record in numbered:
        if not isinstance(record, dict) or not (name := as_text(record.get("custom_id"))):
            raise AlloopError(
                f"{path}, {row_word} {number} has no `custom_id`, so it names no item. Delete it."
            )
        if isinstance(reply := _reply(record), _NoReply):
            missing[reply] += 1
        else:
            rows.append((number, {"id": name, "reply": reply}))
    causes = ", ".join(f"{missing[cause]:,} {cause.value}" for cause in _NoReply if missing[cause])
    if not rows:
        raise AlloopError(
            f"{path} is the output of a batch in which no request has a reply: {causes}. Send them again."
        )
    FileNote.BATCH_WITHOUT_REPLY.tell_if_any(missing.total(), path=path, causes=causes)
    table = table_of_records(path, rows, row_word)
    return BatchOutput(path, table.columns, table.row_numbers, row_word)


def _reply(record: dict[str, Any]) -> str | _NoReply:
    """Return the text of a chat completion, of a plain completion, or of a response of the Responses API."""
    response = record.get("response")
    if record.get("error") or not isinstance(response, dict):
        return _NoReply.FAILED
    # The status code is not needed, since the body of a failed request has none of these shapes.
    match response.get("body"):
        case {"choices": [{"finish_reason": "content_filter"}, *_]} | {
            "incomplete_details": {"reason": "content_filter"}
        }:
            return _NoReply.REFUSED
        case {"choices": [{"finish_reason": "length"}, *_]} | {"status": "incomplete"}:
            return _NoReply.CUT_OFF
        case {"choices": [{"message": {"refusal": str(refusal)}}, *_]} if refusal:
            return _NoReply.REFUSED
        case {"choices": [{"message": {"content": content}} | {"text": content}, *_]}:
            return _text(content)
        case {"output": list(output), "status": "completed"}:
            # The answer is the last message. Before it come the model's reasoning and its commentary.
            messages = [each for each in output if isinstance(each, dict) and each.get("type") == "message"]
            return _text(messages[-1].get("content") if messages else None)
    return _NoReply.FAILED


def _text(content: Any) -> str | _NoReply:
    """Return the text of a message's content, which is a string or a list of parts."""
    text = ""
    for part in content if isinstance(content, list) else [content]:
        match part:
            case {"type": "refusal"}:
                return _NoReply.REFUSED
            case str(words) | {"type": "text" | "output_text", "text": str(words)}:
                text += words
    return text if text.strip() else _NoReply.EMPTY
