"""Runs the tries of `route` on items whose scores are known already, which needs no project and no model."""

from types import SimpleNamespace

from alloop.loop.routing.recall import Recall
from alloop.loop.routing.tries import Tries, audit_growth
from alloop.store.schema import State


class Router:
    """Routes one pool or one file again and again, and notes whether any promise has been false.

    Each item has a `score`, the `predicted` class, its true `value`, and whether the model is `right`.
    """

    def __init__(self, of_file, positive=None):
        self.of_file, self.positive, self.is_broken = of_file, positive, False
        self._state, self._tries, self.last = State(uid="", task=""), None, None

    def route(self, target, evidence, items):
        sample = evidence.sample
        routing = SimpleNamespace(
            file=self.of_file,
            subject=None,
            what="",
            evidence=evidence,
            sample=sample,
            population=None if self.of_file else evidence.population,
            calibration=evidence.calibration(
                sample["score"].to_numpy(), sample["right"][sample["value"].notna()]
            ),
            snapshot=SimpleNamespace(items=range(evidence.population.groups), pooled=sample),
            task=SimpleNamespace(
                positive=self.positive,
                questions={},
                classes=SimpleNamespace(names={self.positive: self.positive}),
                metric=SimpleNamespace(meaning_of_right=""),
            ),
        )
        self._tries = Tries(routing, items, self._state)
        decision = self.last = self._tries.make(target)
        if decision.promises and decision.auto.any():
            self.is_broken |= bool(self._is_false(target, decision, items, sample))
        return decision

    def certifiable(self, target):
        return self._tries.with_forecasts(target, self.last).certifiable

    def is_audit_advised(self, target):
        if not (self.last and self.last.met):
            return True
        return bool(self._tries.paying_audit(target, self.last, len(self.last.auto)))

    def audit_size(self, target, items):
        growth = max(1, audit_growth(self._state, None, target.confidence))
        return target.audit_size(None, growth, len(items))

    def _is_false(self, target, decision, items, sample):
        if isinstance(target, Recall):
            positive = (items["value"] == self.positive).to_numpy()
            total = positive.sum() + (0 if self.of_file else (sample["value"] == self.positive).sum())
            return positive[decision.auto].sum() > (1 - decision.least) * total
        right = items["right"].to_numpy()[decision.auto]
        return right.mean() < decision.least if self.of_file else (~right).sum() > decision.most_errors
