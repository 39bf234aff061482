"""A `.json` file: an array of objects, SQuAD's nested layout, or JSON Lines under the wrong name."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from alloop.errors import AlloopError
from alloop.ingest.records import read_json_lines, table_of_records
from alloop.ingest.table import Table


def read_json(path: Path, text: str) -> Table:
    try:
        document = json.loads(text, strict=False) if text.strip() else []
    except json.JSONDecodeError as error:
        # Hugging Face's `to_json` writes an object on each line, whatever the file is called.
        if error.msg == "Extra data" and "\n" not in text[: error.pos].strip():
            return read_json_lines(path, text)
        raise AlloopError(
            f"{path}, line {error.lineno}, column {error.colno} is not valid JSON ({error.msg}). "
            "Mend it, or write the file again."
        ) from None
    except (ValueError, RecursionError):
        raise AlloopError(f"{path} holds too deep or too long a value. Write the file again.") from None

    records = document.get("data", [document]) if isinstance(document, dict) else document
    if isinstance(records, dict) and isinstance(records.get("dialogues"), list):  # Molweni's variant
        records = [{"paragraphs": records["dialogues"]}]
    if not isinstance(records, list):
        raise AlloopError(f"{path} should hold an array of objects, alone or under `data`.")
    row_word = "item"
    if any(isinstance(record, dict) and isinstance(record.get("paragraphs"), list) for record in records):
        records, row_word = list(_questions(path, records)), "question"
    return table_of_records(path, records, range(1, len(records) + 1), row_word)


def _questions(path: Path, articles: list[Any]) -> Iterator[dict[str, Any]]:
    """SQuAD's questions, each with the fields of its paragraph and its article."""
    for number, article in enumerate(articles, 1):
        where = f"{path}, article {number}"
        for index, paragraph in enumerate(_children(article, "paragraphs", where), 1):
            for question in _children(paragraph, "qas", f"{where}, paragraph {index}"):
                # An article's or a paragraph's id is not the question's.
                row = _fields(article, "paragraphs", "article_id") | _fields(paragraph, "qas", "paragraph_id")
                # Here only `is_impossible` makes a question unanswerable. With no answers, it is unlabeled.
                yield row | question | {"answers": question.get("answers") or None}


def _children(parent: Any, name: str, where: str) -> list[dict[str, Any]]:
    children = parent.get(name) if isinstance(parent, dict) else None
    if not isinstance(children, list) or not all(isinstance(child, dict) for child in children):
        raise AlloopError(f"{where} should have `{name}`, an array of objects, as SQuAD's files do.")
    return children


def _fields(parent: dict[str, Any], children: str, id_name: str) -> dict[str, Any]:
    return {id_name if name == "id" else name: value for name, value in parent.items() if name != children}
