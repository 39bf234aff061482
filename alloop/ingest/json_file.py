"""JSON and JSON Lines: objects, SQuAD's nested layout, or Label Studio's tasks."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from alloop.errors import AlloopError
from alloop.ingest.limits import too_deep
from alloop.ingest.records import table_of_records
from alloop.ingest.squad import is_article, questions
from alloop.ingest.studio_export import is_task, read_tasks
from alloop.ingest.table import Table


def read_json(path: Path, text: str) -> Table:
    try:
        document = json.loads(text, strict=False) if text.strip() else []
    except json.JSONDecodeError as error:
        # Hugging Face's `to_json` writes an object on each line, whatever the file is called.
        if error.msg == "Extra data" and "\n" not in text[: error.pos].strip():
            return _read_lines(path, text)
        raise AlloopError(
            f"{path}, line {error.lineno}, column {error.colno} is not valid JSON ({error.msg}). "
            "Mend it, or write the file again."
        ) from None
    except RecursionError:
        raise too_deep(str(path)) from None
    except ValueError:
        raise AlloopError(f"{path} holds too long a number. Put it in quotation marks.") from None

    records = document.get("data", [document]) if isinstance(document, dict) else document
    if isinstance(records, dict) and isinstance(records.get("dialogues"), list):  # Molweni's variant
        records = [{"paragraphs": records["dialogues"]}]
    elif is_task(document):
        records = [document]
    if not isinstance(records, list):
        raise AlloopError(f"{path} should hold an array of objects, alone or under `data`.")
    return _table(path, records, range(1, len(records) + 1), "item")


def read_json_lines(path: Path, text: str) -> Table:
    # No line can be an array, so a file that starts with one is plain JSON under the wrong name.
    return read_json(path, text) if re.match(r"\s*\[", text) else _read_lines(path, text)


def _read_lines(path: Path, text: str) -> Table:
    lines = {number: line for number, line in enumerate(re.split("\r\n?|\n", text), 1) if line.strip()}
    records = [_parse_line(line, f"{path}, line {number}") for number, line in lines.items()]
    return _table(path, records, list(lines), "line")


def _parse_line(line: str, where: str) -> Any:
    try:
        return json.loads(line.removeprefix("\ufeff"), strict=False)  # joined files each bring their mark
    except RecursionError:
        raise too_deep(where) from None
    except ValueError as error:
        reason = error.msg if isinstance(error, json.JSONDecodeError) else "too long a number"
        raise AlloopError(
            f"{where} is not valid JSON ({reason}). Each line should hold one whole object."
        ) from None


def _table(path: Path, records: list[Any], numbers: Sequence[int], row_word: str) -> Table:
    if records and is_task(records[0]):
        return read_tasks(path, records)
    if any(map(is_article, records)):
        records = list(questions(path, records))
        numbers, row_word = range(1, len(records) + 1), "question"
    return table_of_records(path, records, numbers, row_word)
