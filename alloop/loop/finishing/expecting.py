"""Estimates where the mistakes are that are left, from the latest model's doubts and from the audits."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from alloop.evaluation.finishing.bound import likely_bound
from alloop.evaluation.finishing.costs import LUCK, Doubts, labels_to_certify
from alloop.frames import Items, Keyed
from alloop.loop.finishing.standing import Audited, Standing


def doubts_about(labels: "pd.Series[str]", guesses: Keyed) -> "pd.Series[float]":
    """Return the probability that each label is wrong, going by a later model's `guesses` for its item."""
    sure, is_same = guesses["confidence"], guesses["value"] == labels.loc[guesses.index]
    return (1 - sure).where(is_same, np.maximum(sure, 1 - sure))


@dataclass(frozen=True)
class Expectation:
    """Rests on the latest model's `guesses` for a sample of the items. Without a model there are none.

    With `at_random`, the model's doubts choose no item, which is what its picks are compared with.
    """

    standing: Standing
    guesses: Keyed
    at_random: bool = False

    def model_doubts(self, items: Items) -> Doubts:
        """Return the doubts about the latest model's labels, or none if it has not seen the items."""
        sure = self.guesses.loc[self.guesses.index.isin(items.index), "confidence"]
        return self._binned(1 - sure, len(items))

    def _draft_doubts(self, rows: pd.Index) -> Doubts:
        labels, guesses = self.standing.automatic.loc[rows], self.guesses[self.guesses.index.isin(rows)]
        doubts = doubts_about(labels["value"], guesses) if len(guesses) else 1 - labels["confidence"]
        return self._binned(doubts, len(rows))

    def _binned(self, doubts: "pd.Series[float]", items: int) -> Doubts:
        values = np.asarray(doubts, np.float64)
        return Doubts.of(values.mean(keepdims=True) if self.at_random and len(values) else values, items)

    @cached_property
    def _audited(self) -> tuple[float, float]:
        """The bound on the drafts' mistakes once their audits are answered, and the likely number of them."""
        figures = [_once_answered(audit, len(own)) for audit, own in self.standing.shares]
        return sum(bound for bound, _ in figures), sum(likely for _, likely in figures)

    @property
    def _spread(self) -> float:
        """The standard error of the audits' estimate. Their bound lies about two of those above it."""
        return (self._audited[0] - self._audited[1]) / 2

    @cached_property
    def power(self) -> float:
        """The power of the model's doubts at which they agree with the audits."""
        rows = self.standing.unaudited.index
        return self._draft_doubts(rows).power_for(self._audited[1]) if len(rows) else 1

    @cached_property
    def to_check(self) -> tuple[Doubts, float]:
        """The drafts' labels that can be handed over, and the bound once all that is out is answered."""
        rows = self.standing.unaudited.index
        is_free = rows.isin(self.standing.free.index)
        free, out = (self._draft_doubts(rows[each]) ** self.power for each in (is_free, ~is_free))
        return free, self._audited[0] - out.mistakes

    @cached_property
    def checks_left(self) -> float:
        """The labels that people have to check under the audits so far, which may have been unlucky."""
        doubts, bound = self.to_check
        truths = (doubts ** doubts.power_for(each) for each in doubts.mistakes + self._spread * LUCK)
        return float(
            np.mean([labels_to_certify(each, bound, self.standing.allowed_in_all) for each in truths])
        )

    def checks_for_a_batch(self) -> float:
        """Return how many of the drafts' labels to hand over now."""
        (doubts, bound), allowed = self.to_check, self.standing.allowed_in_all
        if len(self.standing.pending):
            # The audit may turn out better than expected, so only what is surely needed goes out beside it.
            return labels_to_certify(doubts, bound - self._spread - doubts.mistakes / 4, allowed)
        # Which labels are wrong is a matter of chance, and a few too many cost less than a further round.
        return labels_to_certify(doubts, bound + 0.8 * max(0.0, bound - allowed) ** 0.5, allowed)

    @cached_property
    def mistakes(self) -> float | None:
        """The likely number of wrong labels, if the model labelled every unanswered item now."""
        standing = self.standing
        if round((undrafted := self.model_doubts(standing.undrafted)).size) < len(standing.undrafted):
            return None
        pending = 1 - standing.automatic.loc[standing.pending.index, "confidence"]
        return min(undrafted.mistakes + self._audited[1] + float(pending.sum()), len(standing.unanswered))


def _once_answered(audit: Audited, items: int) -> tuple[float, float]:
    """Return the audit's bound and its estimate, if its pending items are wrong as often as it was thought.

    `items` is the number of automatic items that the audit answers for.
    """
    drawn, unconfirmed, least = audit.drawn, audit.unconfirmed, audit.draft.least_chance
    doubts = 1 - audit.labels.loc[audit.pending.index, "confidence"]
    bound: float = audit.unfound
    if len(doubts):
        found = np.asarray(unconfirmed.index.map(lambda row: doubts.get(row, 1.0)), np.float64)
        bound = (
            likely_bound(found, np.asarray(unconfirmed, np.float64), least, audit.draft.risk) - audit.found
        )
    # Half a mistake is added, so that an audit which found none is not taken for proof that there are none.
    weights = 1 / drawn["chance"] - 1
    likely = weights[drawn["wrong"]].sum() + (doubts * weights[doubts.index]).sum() + (1 / least - 1) / 2
    bound = min(max(bound, 0.0), items)
    return bound, min(max(likely - audit.found, bound / 5), bound)
