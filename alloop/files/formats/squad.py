"""Converts SQuAD's nested layout to a row for each question, and back."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from alloop.errors import AlloopError
from alloop.files.table import as_text
from alloop.files.values import rows_of


def is_article(record: Any) -> bool:
    paragraphs = record.get("paragraphs") if isinstance(record, dict) else None
    # A user's own row may have a list of that name too.
    return isinstance(paragraphs, list) and not {"text", "question"} & set(record)


def questions(path: Path, articles: list[Any]) -> Iterator[dict[str, Any]]:
    """Yield a row for each question, with the fields of its paragraph and its article."""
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


def fits_squad(table: pa.Table) -> bool:
    """Return whether a table has the columns that SQuAD's layout needs."""
    if not {"question", "context", "answers"} <= set(table.column_names):
        return False
    answers = table.schema.field("answers").type
    return pa.types.is_struct(answers) and set(answers.names) == {"text", "answer_start"}


def squad_document(table: pa.Table) -> dict[str, Any]:
    """Build a SQuAD 2.0 document with an article for each `title`. Other columns stay with their question."""
    articles: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for row in rows_of(table.drop_columns(list({"answer", "answer_start"} & set(table.column_names)))):
        title, context, given = as_text(row.pop("title", None)), row.pop("context"), row["answers"]
        pairs = zip(given["text"], given["answer_start"], strict=True) if given else []
        row["answers"] = [{"text": text, "answer_start": start} for text, start in pairs]
        articles[title][context].append(row | {"is_impossible": given is not None and not row["answers"]})
    data = [
        {"title": title, "paragraphs": [{"context": context, "qas": qas} for context, qas in groups.items()]}
        for title, groups in articles.items()
    ]
    return {"version": "v2.0", "data": data}
