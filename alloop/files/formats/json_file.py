"""Reads JSON and JSON Lines: plain objects, and what spaCy, SQuAD, Label Studio and OpenAI write."""

import json
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from alloop.errors import AlloopError
from alloop.files.exports.openai_batch import is_batch_output, read_batch_output
from alloop.files.exports.studio_export import is_task, read_tasks
from alloop.files.exports.studio_storage import as_tasks, is_stored_annotation
from alloop.files.formats.squad import is_article, questions
from alloop.files.limits import too_deep
from alloop.files.raw import read_lines, read_text
from alloop.files.records import table_of_records
from alloop.files.table import Table

OPENING_RECORDS = 1000  # the number of records from which the layout is recognised


def read_json(path: Path, encoding: str, *, by_line: bool) -> Table:
    """Read one document, or a record from each line. `by_line` says that the file's name promises the latter.

    The name can mislead: Hugging Face's `to_json` writes a record on each line, whatever the file is called.
    """
    first, second = islice(chain(filter(None, map(str.strip, read_lines(path, encoding))), ["", ""]), 2)
    has_whole_line = bool(second) and first[0] + first[-1] in ("{}", "[]")
    if has_whole_line or not first or (by_line and not first.startswith("[")):
        lines = ((number, line) for number, line in enumerate(read_lines(path, encoding), 1) if line.strip())
        return _table(path, ((number, _parse(line, path, number)) for number, line in lines), "line")

    document = _parse(read_text(path, encoding), path)
    records = document.get("data", [document]) if isinstance(document, dict) else document
    if isinstance(records, dict) and isinstance(records.get("dialogues"), list):  # Molweni's variant
        records = [{"paragraphs": records["dialogues"]}]
    # A spaCy annotation tool.
    elif isinstance(document, dict) and {"classes", "annotations"} <= set(document):
        records = document["annotations"]
        records = [*filter(None, records)] if isinstance(records, list) else records  # null means skipped
    elif is_task(document):
        records = [document]
    if not isinstance(records, list):
        raise AlloopError(f"{path} should hold an array of objects, alone or under `data`.")
    return _table(path, enumerate(records, 1), "item")


def _parse(text: str, path: Path, line: int = 0) -> Any:
    """Parse a whole file's text, or else the `line` of that number."""
    where = f"{path}, line {line}" if line else str(path)
    try:
        # Joined files each bring a byte-order mark.
        return json.loads(text.removeprefix("\ufeff"), strict=False)
    except json.JSONDecodeError as error:
        where = where if line else f"{path}, line {error.lineno}, column {error.colno}"
        way_out = "Each line should hold one whole object." if line else "Correct it, or write it again."
        raise AlloopError(f"{where} is not valid JSON ({error.msg}). {way_out}") from None
    except RecursionError:
        raise too_deep(where) from None
    except ValueError:
        raise AlloopError(f"{where} holds too long a number. Put it in quotation marks.") from None


def _table(path: Path, numbered: Iterator[tuple[int, Any]], row_word: str) -> Table:
    opening = list(islice(numbered, OPENING_RECORDS))
    every = chain(opening, numbered)
    if opening and (is_task(opening[0][1]) or is_stored_annotation(opening[0][1])):
        return read_tasks(path, as_tasks(record for _, record in every))
    if opening and is_batch_output(opening[0][1]):
        return read_batch_output(path, every, row_word)
    if any(is_article(record) for _, record in opening):
        return table_of_records(
            path, enumerate(questions(path, [record for _, record in every]), 1), "question"
        )
    return table_of_records(path, ((number, _as_object(record)) for number, record in every), row_word)


def _as_object(record: Any) -> Any:
    """Convert spaCy's pair of a text and its annotations to an object. Any other record is left as it is."""
    match record:
        case [str(text), dict(annotations)]:
            return annotations | {"text": text}
    return record
