"""The goal of a finished data set that is at least `target_accuracy` right. See docs/finishing.md."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from alloop import results
from alloop.errors import AlloopError
from alloop.frames import Batch, Items, Keyed
from alloop.loop.finishing import guesses, summary
from alloop.loop.finishing.choosing import choose
from alloop.loop.finishing.expecting import Expectation
from alloop.loop.finishing.planning import Planner
from alloop.loop.finishing.standing import Standing
from alloop.loop.goals.base import BatchPlan, Finished, Goal, LoadModel
from alloop.loop.rounds.draws import plain_draw, record_draws
from alloop.models.base import Model
from alloop.notes.batches import BatchNote
from alloop.nouns import worded
from alloop.store.folder import Change
from alloop.store.names import PickedBy
from alloop.store.schema import State, TrainedModel
from alloop.store.snapshot import Snapshot
from alloop.wording import percent

if TYPE_CHECKING:
    from alloop.loop.trials import Trials


class Finishing(Goal):
    no_control = "With a `target_accuracy`, only the first labels and the audit are drawn at random."

    def standing(self, snapshot: Snapshot) -> Standing:
        assert self.settings.target_accuracy
        return Standing.of(snapshot, self.task, self.settings.target_accuracy)

    def _planner(self, snapshot: Snapshot, model: Model | None = None) -> Planner:
        """Plan with the guesses that the last `retrain` stored. Its `model` makes any that are missing."""
        standing, found = self.standing(snapshot), guesses.stored_guesses(snapshot)
        if model and not guesses.covers(found, standing.undrafted.nsmallest(guesses.SAMPLE, "order")):
            found = guesses.guesses_for(snapshot, model, guesses.sample_to_guess(standing))
        return Planner(snapshot, Expectation(standing, found, at_random=self.strategy == PickedBy.RANDOM))

    # Planning a batch

    def set_aside_tests(
        self, free: pd.DataFrame, added: int, quota: int, state: State
    ) -> tuple["pd.Series[bool]", int]:
        """Set no item aside unless the user asks for a test set, since the audit measures the result."""
        return super().set_aside_tests(free, added, quota if self.settings.data.test_size else 0, state)

    def plan_batch(self, snapshot: Snapshot, k: int, load_model: LoadModel) -> BatchPlan:
        model = load_model() if snapshot.state.model else None
        planner = self._planner(snapshot, model)
        plan, free = planner.plan(), self.candidates(snapshot)
        tests = self._tests(snapshot, 0 if planner.standing.needs_review else min(k, plan.size))
        record = partial(record_draws, snapshot, None)
        if plan.step in (None, results.FinishStep.REVIEW):
            return BatchPlan(free[:0], tests, 0, steered=False, record=record)
        if plan.step == results.FinishStep.TEACH:
            size = min(k - len(tests), plan.size)
            BatchNote.SMALLER_BATCH.tell_if_any(size + len(tests) if size + len(tests) < k else 0, k=k)
            is_random = self.strategy == PickedBy.RANDOM
            control = 1 if is_random else min(1, plan.at_random / size)
            free = free if plan.among is None else free[free.index.isin(plan.among.index)]
            return BatchPlan(free, tests, control, not is_random, record, most_picks=size)
        chosen, stage = choose(planner, plan, model, k - len(tests), self.settings.seed)
        chosen = chosen[~chosen.index.isin(tests.index)]
        BatchNote.SMALLER_BATCH.tell_if_any(n if (n := len(chosen) + len(tests)) < k else 0, k=k)

        def record_all(batch: Batch, change: Change) -> None:
            record(batch, change)
            stage(change)

        # People who are shown a draft's likeliest mistakes as suggestions would accept many of them.
        return BatchPlan(free, tests, 0, False, record_all, chosen, most_picks=0, blind=plan.by_draft)

    def _tests(self, snapshot: Snapshot, k: int) -> Items:
        """Draw the test items that are due, if the user has asked for a test set."""
        size = self.settings.data.test_size
        is_wanted = (size or snapshot.state.own_test) and not snapshot.holdout.weighted
        return plain_draw(snapshot, size, k if is_wanted else 0, k)

    def items_to_send(self, snapshot: Snapshot) -> int:
        planner = self._planner(snapshot)
        has_batch = planner.plan().step not in (None, results.FinishStep.REVIEW)
        return len(planner.standing.unanswered) if has_batch else 0

    def nothing_to_send(self, snapshot: Snapshot) -> str:
        standing = self.standing(snapshot)
        if standing.needs_review or (standing.unanswered.empty and not standing.certified):
            return self.finish(snapshot).statement
        if standing.certified:
            return (
                f"Nothing more is needed: the data set is certified at {percent(standing.target)}. Write it "
                "with `alloop export --finished --out all.csv`, or raise `target_accuracy` in alloop.toml."
            )
        return worded(
            "The items that are out may be all that is needed. Pull their answers and run `alloop retrain`, "
            "or take them back with `alloop withdraw`."
        )

    # Scoring the model

    def assess_test_set(self, snapshot: Snapshot, model: TrainedModel) -> None:
        if model.test_items:
            super().assess_test_set(snapshot, model)

    def needs_calibration(self, snapshot: Snapshot) -> bool:
        # Once every item is in a draft, the audit shows how far the model misjudges.
        return not self.standing(snapshot).undrafted.empty

    def look_ahead(
        self, trials: "Trials", model: Model, earlier: TrainedModel | None
    ) -> Callable[[Change], None]:
        snapshot, trained = trials.snapshot, trials.snapshot.state.model
        assert trained
        if not model.can_pick:
            return lambda change: None
        planner = self._planner(snapshot)
        found = guesses.guesses_for(snapshot, model, guesses.sample_to_guess(planner.standing))
        # The rate takes a further fit, and matters only for items that are in no draft yet.
        undrafted = found[found.index.isin(planner.standing.undrafted.index)]
        keeps = undrafted.empty or (
            earlier and earlier.labels_digest == trained.labels_digest and earlier.learning
        )
        trained.learning = earlier.learning if earlier and keeps else guesses.learning_rate(trials, undrafted)
        if earlier and earlier.labels and trained.labels:
            learnt = (earlier.labels / trained.labels) ** trained.learning
            found = guesses.steadied(found, planner.expected.guesses, learnt)
        point = summary.point_of(replace(planner.expected, guesses=found))
        snapshot.state.progress = summary.with_point(snapshot.state.progress, point)
        return lambda change: guesses.stage_guesses(change, trained.folder, found)

    def finish(self, snapshot: Snapshot) -> results.Finish:
        return summary.finish_of(self._planner(snapshot), self.task)

    def finished(self, snapshot: Snapshot) -> Finished:
        if certified := self.standing(snapshot).last_certified():
            labels: Keyed = certified.automatic.set_index("key")[["value"]]
            return Finished(labels, summary.promise(snapshot, self.task, certified))
        ways = "Go on with `alloop acquire`, or leave out `--finished` to export people's labels alone."
        if snapshot.state.routing is not None:
            ways += " To export the last routing instead, remove `target_accuracy` from alloop.toml."
        raise AlloopError(f"{self.finish(snapshot).statement} {worded(ways)}")

    # When to stop

    def outlook(self, snapshot: Snapshot) -> None:
        """Give no advice on stopping, since the target says when to stop."""

    def reason_to_stop(self, snapshot: Snapshot, target: float | None, *, advice: bool) -> str | None:
        if (standing := self.standing(snapshot)).certified:
            return "certified"
        if standing.needs_review:
            return "review"
        return super().reason_to_stop(snapshot, target, advice=False)
