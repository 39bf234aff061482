"""Scores entities by exact span and class, as seqeval's strict mode does, and lists mistakes."""

from collections.abc import Sequence

import numpy as np

from alloop.frames import Examples
from alloop.results import MistakeKind
from alloop.tasks.listing import Cell, Listing, marked
from alloop.tasks.metric import Counts, Mistake
from alloop.tasks.ner.entities import entities_of
from alloop.tasks.set_values import joined
from alloop.tasks.sets import SetF1

SHOWN_MISTAKES = 12


class EntityF1(SetF1):
    name, noun = "f1", "entities"

    def all_counts(self, predicted: Sequence[str], items: Examples) -> dict[str, Counts]:
        hits, said, gold = self.tallies(predicted, items).sum(2)
        # With nothing predicted, precision is 0 by convention. Totals of 0 would make it 1.
        precision = Counts.of(hits, said if said.any() else gold)
        return {"f1": Counts.f1(hits, said, gold), "precision": precision, "recall": Counts.of(hits, gold)}

    def breakdown(self, predicted: Sequence[str], items: Examples) -> list[Listing]:
        scores, rows = self.counts(predicted, items).each(), list[list[Cell]]()
        for row in np.flatnonzero(scores < 1)[:SHOWN_MISTAKES]:
            text, right = items["text"].iloc[row], set(entities_of(items["value"].iloc[row]))
            said = set(entities_of(predicted[row]))
            missed, extra = (
                "; ".join(
                    f"{text[start:end]} = {self.classes.names[own]}" for start, end, own in sorted(entities)
                )
                for entities in (right - said, said - right)
            )
            rows.append(
                [marked(text, [each[:2] for each in right], [each[:2] for each in said]), missed, extra]
            )
        columns = ["text", "missed", "wrongly found"]
        caption = "The right spans and the model's spans are marked in each text."
        return [Listing("Some mistakes", columns, rows, columns, caption)]

    def _mistakes_among(self, missed: list[str], added: list[str]) -> list[Mistake]:
        """Take a missed entity and the added ones that overlap it as one mistake of class or boundaries."""
        extra = dict(zip(added, entities_of(" ".join(added)), strict=True))
        mistakes, paired = [], set()
        for part, right in zip(missed, entities_of(" ".join(missed)), strict=True):
            near = [
                other for other, said in extra.items() if said.start < right.end and right.start < said.end
            ]
            paired.update(near)
            if not near:
                mistakes.append(Mistake(MistakeKind.MISSED, right.class_id, values=(part, "")))
                continue
            classes = [extra[other].class_id for other in near]
            said = right.class_id if right.class_id in classes else classes[0]
            kind = MistakeKind.WRONG_BOUNDARIES if said == right.class_id else MistakeKind.WRONG_CLASS
            mistakes.append(Mistake(kind, right.class_id, said, (part, joined(near))))
        return mistakes + [
            Mistake(MistakeKind.ADDED, said=entity.class_id, values=("", part))
            for part, entity in extra.items()
            if part not in paired
        ]
