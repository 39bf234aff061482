"""Works out how many of the model's labels can still be wrong, from the drafts and people's answers.

An audit gives one bound, on all the mistakes of its draft. Everything after that is counting: each mistake
that people find is one fewer. So the bound holds at every later moment and for every target, whichever items
people go on to label. Nothing here needs a model.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from alloop.evaluation.finishing.bound import most_unseen
from alloop.frames import Items, Keyed, among
from alloop.store.log import as_said
from alloop.store.names import UNANSWERED, DrawKind, ItemState
from alloop.store.schema import Draft, Draw
from alloop.store.snapshot import Snapshot
from alloop.tasks.base import Task


@dataclass(frozen=True)
class Audited:
    """A draft, and what people's answers have shown about it."""

    draft: Draft
    labels: Keyed  # the draft's `value` and `confidence` for each of its items
    # The audit's items, with their `chance`. Each is `wrong`, or `confirmed` by a blind answer, or neither.
    drawn: Items
    erased: int  # the audit's items that were removed since
    found: int  # the mistakes that people have found among the other items

    @classmethod
    def of(cls, snapshot: Snapshot, task: Task, draw: Draw) -> "Audited":
        assert draw.draft
        labels, sample = snapshot.draft(draw), snapshot.draws.sample(draw)
        items = snapshot.items.loc[labels.index]
        # An answer from before a class says nothing about that class, so it neither confirms nor refutes.
        answered = items[items["state"] == ItemState.LABELED]
        answered = snapshot.with_content(answered[as_said(answered["value"]) == answered["value"]])
        right = task.metric.right(labels.loc[answered.index, "value"].tolist(), answered)
        wrong = answered.index[~right].union(items.index[items["state"] == ItemState.NO_CLASS])
        confirmed = answered.index[right & ~among(answered["key"], snapshot.not_blind)]
        rows = sample.items.index
        drawn = sample.items.assign(wrong=rows.isin(wrong), confirmed=rows.isin(confirmed))
        return cls(draw.draft, labels, drawn, sample.erased, len(wrong.difference(rows)))

    @property
    def pending(self) -> Items:
        """The audit's items that are out or still to be sent."""
        return self.drawn[self.drawn["state"].isin(UNANSWERED)]

    @property
    def unconfirmed(self) -> "pd.Series[float]":
        """The chances of the audit's items that count as wrong. An erased item has the worst chance."""
        chances: pd.Series[float] = self.drawn["chance"][~self.drawn["confirmed"]]
        return chances.reindex([*chances.index, *[-1] * self.erased], fill_value=self.draft.least_chance)

    @cached_property
    def unfound(self) -> int:
        """A bound on the mistakes that the audit did not draw, and that nobody has found since."""
        chances = np.asarray(self.unconfirmed, np.float64)
        return most_unseen(chances, self.draft.least_chance, self.draft.risk) - self.found


@dataclass(frozen=True)
class Standing:
    """How far the pool is from the `target`, going by some `audits`."""

    target: float
    pool: Items
    audits: Sequence[Audited]  # oldest first

    @classmethod
    def of(cls, snapshot: Snapshot, task: Task, target: float) -> "Standing":
        draws = [draw for draw in snapshot.draws.of(DrawKind.DRAFT_AUDIT) if _is_in_force(snapshot, draw)]
        audits = [Audited.of(snapshot, task, draw) for draw in draws]
        # If people have found more mistakes than an audit allowed for, it was one of the unlucky ones.
        return cls(target, snapshot.pooled, [audit for audit in audits if audit.unfound >= 0])

    @cached_property
    def unanswered(self) -> Items:
        return self.pool[self.pool["state"].isin(UNANSWERED)]

    @cached_property
    def automatic(self) -> Keyed:
        """The unanswered items that have a draft's label. `audit` is the place of the latest such draft."""
        drafts = [audit.labels.assign(audit=place) for place, audit in enumerate(self.audits)]
        labels = pd.concat(drafts or [self.pool[["key", "value"]][:0].assign(confidence=0.0, audit=0)])
        return labels[~labels.index.duplicated(keep="last") & labels.index.isin(self.unanswered.index)]

    @cached_property
    def undrafted(self) -> Items:
        """The unanswered items that are in no draft, such as later additions."""
        return self.unanswered[~self.unanswered.index.isin(self.automatic.index)]

    @cached_property
    def shares(self) -> list[tuple[Audited, pd.Index]]:
        """Each audit that still matters, with the automatic items that it answers for."""
        return [(self.audits[int(str(n))], own.index) for n, own in self.automatic.groupby("audit")]

    @cached_property
    def most_errors(self) -> int:
        """A bound on the wrong labels among the automatic items."""
        return sum(
            min(len(own), audit.unfound + int(audit.drawn.index.isin(own).sum()))
            for audit, own in self.shares
        )

    @cached_property
    def finished(self) -> int:
        """The number of items that have a label from people or from a draft."""
        return int((self.pool["state"] == ItemState.LABELED).sum()) + len(self.automatic)

    def allowed(self, items: int) -> int:
        """Return how many wrong labels the target allows among so many."""
        return math.floor((1 - self.target) * items + 1e-9)

    @property
    def holds(self) -> bool:
        """Whether the target is met among the items that have a label."""
        return self.most_errors <= self.allowed(self.finished)

    @property
    def certified(self) -> bool:
        return self.undrafted.empty and self.holds

    def last_certified(self) -> "Standing | None":
        """Return the standing that can be exported, if there is one.

        While a later addition is being finished, the earlier audits still certify the earlier items.
        """
        if self.certified:
            return self
        earlier = (Standing(self.target, self.pool, self.audits[:n]) for n in range(len(self.audits), 0, -1))
        return next((each for each in earlier if each.holds), None)


def _is_in_force(snapshot: Snapshot, draw: Draw) -> bool:
    """Say whether the draft may still be used.

    Its audit says nothing about a class that the user has added since, and an excluded annotator's answers
    must leave no trace in the finished data set.
    """
    assert draw.draft and draw.round
    marks = [mark for mark in snapshot.state.marks if mark.declared and mark.rounds >= draw.round]
    has_new_class = any(mark.added for mark in marks) or {*snapshot.state.classes} - snapshot.stored_classes
    return not (has_new_class or snapshot.has_excluded_since(draw.draft.excluded))
