"""Works out how many of the model's labels can still be wrong, from the drafts and people's answers.

An audit gives one bound, on all the mistakes of its draft. Everything after that is counting: each mistake
that people find is one fewer. So the bound holds at every later moment and for every target, whichever items
people go on to label. Nothing here needs a model.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from alloop.evaluation.finishing.bound import most_unseen
from alloop.frames import Items, Keyed, among
from alloop.loop.open_cells import incomplete, is_passed_over
from alloop.store.log import NO_CLASS, as_said, resolve
from alloop.store.names import UNANSWERED, DrawKind, ItemState, Source
from alloop.store.schema import Draft, Draw
from alloop.store.snapshot import Snapshot
from alloop.tasks.base import Task

_ANSWERED = [ItemState.LABELED, ItemState.NO_CLASS]


@dataclass(frozen=True)
class Audited:
    """A draft, and what people's answers have shown about it."""

    draft: Draft
    labels: Keyed  # the draft's `value` and `confidence` for each of its items
    # The audit's items, with their `chance`. Each is `wrong`, or `confirmed` by a blind answer, or neither.
    drawn: Items
    erased: int  # the audit's items that were removed since, without being confirmed
    found: int  # the mistakes that people have found among the other items
    wrong: pd.Index  # all the items whose label in the draft is known to be wrong

    @classmethod
    def of(cls, snapshot: Snapshot, task: Task, draw: Draw) -> "Audited":
        assert draw.draft
        labels, sample = snapshot.draft(draw), snapshot.draws.sample(draw)
        items = snapshot.items.loc[labels.index].loc[lambda each: each["state"].isin(_ANSWERED)]
        # A review seeks out the labels that the model disputes. If it could clear the audit's mistakes while
        # the same slips counted as found elsewhere, the bound would be too low. So both readings must agree.
        readings = [_verdicts(snapshot, task, labels, each) for each in (items, _unreviewed(snapshot, items))]
        verdicts = readings[0].where(readings[0] == readings[1]).mask(among(items["key"], snapshot.not_blind))
        rows, wrong = sample.items.index, verdicts.index[verdicts == 0]
        drawn = sample.items.assign(
            wrong=rows.isin(wrong), confirmed=rows.isin(verdicts.index[verdicts == 1])
        )
        erased, found = sample.erased - draw.draft.erased_right, len(wrong.difference(rows))
        return cls(draw.draft, labels, drawn, erased, found + draw.draft.erased_found, wrong)

    def after_erasing(self, keys: list[str]) -> Draft:
        """Return the draft with counts of what is known about these items, which are about to be erased."""
        gone = self.labels.index[among(self.labels["key"], keys)]
        right = self.draft.erased_right + int(self.drawn["confirmed"][self.drawn.index.isin(gone)].sum())
        found = self.draft.erased_found + len(self.wrong.intersection(gone).difference(self.drawn.index))
        return self.draft.model_copy(update={"erased_right": right, "erased_found": found})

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
    # A table's texts that people have answered only in part. No draft covers them, so they count as wrong.
    incomplete: int = 0
    passed_over: int = 0  # those of them whose review was skipped. A plan expects the others to be completed

    @classmethod
    def of(cls, snapshot: Snapshot, task: Task, target: float) -> "Standing":
        draws = [draw for draw in snapshot.draws.of(DrawKind.DRAFT_AUDIT) if _is_in_force(snapshot, draw)]
        audits = [Audited.of(snapshot, task, draw) for draw in draws]
        # If people have found more mistakes than an audit allowed for, it was one of the unlucky ones.
        audits = [audit for audit in audits if audit.unfound >= 0]
        texts = incomplete(task, snapshot.pooled)
        passed_over = int(is_passed_over(snapshot, texts).sum()) if len(texts) else 0
        return cls(target, snapshot.pooled, audits, len(texts), passed_over)

    @cached_property
    def unanswered(self) -> Items:
        return self.pool[self.pool["state"].isin(UNANSWERED)]

    @cached_property
    def free(self) -> Items:
        """The unanswered items that are not out."""
        return self.unanswered[self.unanswered["state"] == ItemState.UNLABELED]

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
    def pending(self) -> Items:
        """The automatic items that their audit has drawn, and that are out or still to be sent."""
        rows = [row for audit, own in self.shares for row in audit.pending.index.intersection(own)]
        return self.pool.loc[rows]

    @cached_property
    def unaudited(self) -> Items:
        """The other automatic items."""
        return self.pool.loc[self.automatic.index.difference(self.pending.index)]

    @property
    def most_errors(self) -> int:
        """A bound on the wrong labels in the finished data set."""
        return self.model_errors + self.incomplete

    @cached_property
    def model_errors(self) -> int:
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
    def allowed_in_all(self) -> int:
        """How many wrong labels the target allows the model, once every item has a label."""
        return self.allowed(self.finished + len(self.undrafted)) - self.passed_over

    @property
    def needs_review(self) -> bool:
        """Whether open cells keep the set from being certified, and no new batch could change that."""
        is_rest_done = self.undrafted.empty and self.model_errors <= self.allowed_in_all
        return bool(self.incomplete) and not self.certified and (is_rest_done or self.allowed_in_all < 0)

    @property
    def holds(self) -> bool:
        """Whether the target is met among the items that have a label."""
        return self.finished > 0 and self.most_errors <= self.allowed(self.finished)

    @property
    def certified(self) -> bool:
        return self.undrafted.empty and self.holds

    def last_certified(self) -> "Standing | None":
        """Return the standing that can be exported, if there is one.

        While a later addition is being finished, the earlier audits still certify the earlier items.
        """
        if self.certified:
            return self
        earlier = (replace(self, audits=self.audits[:n]) for n in range(len(self.audits), 0, -1))
        return next((each for each in earlier if each.holds), None)


def _verdicts(snapshot: Snapshot, task: Task, labels: Keyed, items: Items) -> "pd.Series[float]":
    """Return 1 where an answered item's `value` confirms the draft's label, and 0 where it refutes it.

    An answer from before a class says nothing about that class, so it does neither.
    """
    verdicts = pd.Series(np.nan, items.index).mask(items["value"].isna() | (items["value"] == NO_CLASS), 0)
    judged = snapshot.with_content(items[verdicts.isna() & (as_said(items["value"]) == items["value"])])
    verdicts[judged.index] = task.metric.right(labels.loc[judged.index, "value"].tolist(), judged).astype(
        float
    )
    return verdicts


def _unreviewed(snapshot: Snapshot, items: Items) -> Items:
    """Return the items with the labels that they had before any review or correction, if they had one."""
    log = snapshot.log[among(snapshot.log["key"], items["key"])]
    is_decision = (log["source"] == Source.CORRECTION) | log["review"].eq(True)
    earlier = resolve(log[~is_decision & among(log["key"], log.loc[is_decision, "key"])], snapshot.rules.vote)
    return items.assign(value=items["key"].map(earlier["value"]).astype("str").fillna(items["value"]))


def _is_in_force(snapshot: Snapshot, draw: Draw) -> bool:
    """Say whether the draft may still be used.

    Its audit says nothing about a class that the user has added since, and an excluded annotator's answers
    must leave no trace in the finished data set.
    """
    assert draw.draft
    declared = {each for mark in snapshot.state.marks if mark.declared for each in mark.added}
    # The settings may have added classes for which no change has committed a mark yet.
    has_new_class = (declared | ({*snapshot.state.classes} - snapshot.stored_classes)) - {*draw.draft.classes}
    return not (has_new_class or snapshot.has_excluded_since(draw.draft.excluded))
