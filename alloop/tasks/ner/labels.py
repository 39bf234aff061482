"""Reads and writes labels that are sets of entities, with exact character offsets."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar

import pyarrow as pa

from alloop.errors import InvalidAnswerError
from alloop.files.copies import RETURNED, Copy, copy_in
from alloop.files.entities.tags import underscored
from alloop.files.entities.token_table import from_tokens, with_tokens
from alloop.files.exports import layouts
from alloop.files.kinds import AnswerKind, OtherKindError
from alloop.files.nested import unpacked
from alloop.files.offsets import Span, covers, meant_by, places_of, trimmed, without_overlaps
from alloop.files.stamps import is_export
from alloop.files.table import Table, as_text
from alloop.frames import Content
from alloop.notes.files import FileNote
from alloop.tasks.labels import Rearrange
from alloop.tasks.ner.entities import Entity, as_typed, entities_of, typed_spans, value_of, with_untagged
from alloop.tasks.part import Item
from alloop.tasks.sets import NONE, SetLabels
from alloop.wording import count, fold

ENTITY = pa.struct({"start": pa.int32(), "end": pa.int32(), "label": pa.string()})


class MarkedLabels(SetLabels):
    """Labels that are sets of spans, each with a class."""

    part_type = ENTITY

    def parts(self, cell: str, item: Item) -> list[tuple[str, str]]:
        listed, text, copy = unpacked(cell), item["text"], copy_in(item)
        if isinstance(listed, list):
            spans = [span for each in listed for span in _spans(each, text, copy)]
        else:
            spans = [] if fold(cell) == NONE else typed_spans(cell, text, copy)
        for start, end, _ in spans:
            if not (0 <= start < end <= len(text) and text[start:end].strip()):
                raise InvalidAnswerError(
                    f"The entity at {start}:{end} is blank, or lies outside its text of "
                    f"{count(len(text), 'character')}. Count characters from 0, with the end excluded."
                )
        return [(f"{start}:{end}:", name) for start, end, name in spans]

    def parse(self, typed: str, item: Item) -> str:
        value = super().parse(typed, item)
        # A typed `@17:22` is not trimmed, because alloop writes it to show exactly what is stored.
        return self.trimmed(value, item["text"]) if isinstance(unpacked(typed), list) else value

    @staticmethod
    def trimmed(value: str, text: str, kept: Collection[Span] = ()) -> str:
        entities = [
            each if each[:2] in kept else Entity(*trimmed(each[:2], text), each.class_id)
            for each in entities_of(value)
        ]
        return value_of(entities, value)

    @classmethod
    def cropped(cls, value: str, text: str, window: Span) -> str | None:
        first, last = window
        seen = [each for each in entities_of(value) if each.start < last and each.end > first]
        if any(each.start < first or each.end > last for each in seen):
            return None
        return value_of((Entity(start - first, end - first, own) for start, end, own in seen), value)

    def as_stored(self, value: str, text: str, earlier: Sequence[str]) -> str:
        """Trim the spaces around spans, except where an `earlier` value has the untrimmed span."""
        return self.trimmed(value, text, {span for each in earlier for span in self.spans_of(each)})

    def shaped_part(self, part: str) -> dict[str, Any]:
        [(start, end, class_id)] = entities_of(part)
        return {"start": start, "end": end, "label": self.classes.names[class_id]}

    @staticmethod
    def spans_of(value: str) -> list[Span]:
        return [(start, end) for start, end, _ in entities_of(value)]


class EntityLabels(MarkedLabels):
    column, other_columns = "entities", ("spans", "ents", "label", "labels")
    kind = AnswerKind.ENTITIES
    unusable_names = r".*[;=].*"
    layouts: ClassVar[Mapping[str, Rearrange]] = {
        "tokens": with_tokens,
        "label-studio": layouts.for_label_studio,
        "doccano": layouts.for_doccano,
        "prodigy": layouts.for_prodigy,
    }
    prompt_task = "Find every entity in the text that belongs to one of the classes."
    prompt_format = (
        "Reply with the entities and nothing else, in the form `words = class; words = class`. Copy each "
        f"entity's words exactly from the text. If there is no entity, reply {NONE}."
    )

    def prepare(self, table: Table) -> None:
        # An export's columns have alloop's names, whatever the settings say.
        from_tokens(table, None if is_export(table) else self.settings.data.label_column, self._named_as)

    def _named_as(self, tag: str) -> str:
        """Return the class name for a tag, in which the name's spaces are written as underscores."""
        if "_" not in tag or self.classes.find(tag):
            return tag
        names = [*self.classes.names.values(), *self.classes.history.former]
        return next((name for name in names if underscored(name) == tag), tag)

    def read(self, table: Table, content: Content) -> list[str | None]:
        values = super().read(table, content)
        if table.tags and RETURNED in content:
            values = [
                with_untagged(value, copy) if value is not None and isinstance(copy, Copy) else value
                for value, copy in zip(values, content[RETURNED], strict=True)
            ]
        every = [entities_of(value or "") for value in values]
        rows = [row for row, entities in enumerate(every) if len(without_overlaps(entities)) < len(entities)]
        if rows and not table.tags:
            FileNote.ENTITIES_OVERLAP.tell(n=len(rows), first=table.where(rows[0]))
        return values

    def display(self, value: str, item: Item) -> str:
        named = [(start, end, self.classes.names[class_id]) for start, end, class_id in entities_of(value)]
        return as_typed(named, item["text"]) or NONE

    def as_reply(self, value: str, item: Item) -> str:
        """Write the entities without offsets, because a language model cannot count characters."""
        entities = [
            f"{' '.join(item['text'][start:end].split())} = {self.classes.names[class_id]}"
            for start, end, class_id in entities_of(value)
        ]
        return "; ".join(dict.fromkeys(entities)) or NONE

    def longest_reply(self, item: Item) -> str:
        """Allow for every second word being an entity of the class with the longest name."""
        name = max(self.classes.names.values(), key=len)
        return super().longest_reply(item) + f" = {name}; " * (1 + len(item["text"].encode()) // 12)

    def choices(self) -> list[str]:
        return [NONE]


def _spans(entity: Any, text: str, copy: Copy | None) -> list[tuple[int, int, str]]:
    """Read one entity in the format of alloop, spaCy, doccano, Prodigy or Label Studio.

    Return its start, end and class name, once for each class that it has.
    """
    if isinstance(entity, str):
        raise OtherKindError("The labels are lists of classes, not entities.", AnswerKind.LABELS)
    if isinstance(entity, list) and len(entity) == 3:
        entity = dict(zip(("start", "end", "label"), entity, strict=True))
    fields = (
        {name: value for name, value in entity.items() if value is not None}
        if isinstance(entity, dict)
        else {}
    )
    start, end = (as_text(fields.get(edge, fields.get(f"{edge}_offset"))) for edge in ("start", "end"))
    names = fields.get("labels") or [fields.get("label", fields.get("type", fields.get("entity_group")))]
    if not (
        start.isdecimal()
        and end.isdecimal()
        and isinstance(names, list)
        and all(as_text(name).strip() for name in names)
    ):
        raise InvalidAnswerError(
            f'{entity!r} is not an entity. Write {{"start": 0, "end": 5, "label": "PLACE"}}.'
        )
    span, quoted = (int(start), int(end)), fields.get("text")
    quoted = quoted if isinstance(quoted, str) and quoted.strip() else ""
    if copy and (meant := copy.meant(span, quoted)):
        span = meant
    elif quoted and not covers(span, quoted, text):
        if (meant := meant_by(span[0], places_of(quoted, text), text)) is None:
            raise InvalidAnswerError(
                f"The entity {quoted!r} is not at {start}:{end} in its text. Correct its offsets."
            )
        span = meant
    return [(*span, as_text(name)) for name in names]
