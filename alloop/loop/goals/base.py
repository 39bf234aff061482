"""The default goal, a better model. Its methods are the interface that every other goal overrides."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import pandas as pd

from alloop import results
from alloop.evaluation.lanes import draw_test_lane
from alloop.evaluation.rare_classes import reason_to_go_on, score_hides
from alloop.evaluation.stopping import FEW_TEST_ITEMS, last_batch_size, outlook
from alloop.frames import Batch, Items, Scored
from alloop.loop.open_cells import review_step, unscored_cells
from alloop.loop.rounds.draws import plain_draw, record_draws, weighted_draw
from alloop.models.base import Model
from alloop.notes.training import TrainingNote
from alloop.nouns import worded
from alloop.settings import Settings
from alloop.store.folder import Change
from alloop.store.names import ItemState, Lane, PickedBy
from alloop.store.schema import State, TrainedModel
from alloop.store.snapshot import Snapshot
from alloop.tasks.base import Task
from alloop.tasks.metric import Scores

if TYPE_CHECKING:
    from alloop.loop.trials import Trials

LoadModel = Callable[[], Model | None]


@dataclass(frozen=True)
class BatchPlan:
    """What a goal decides about a batch, before the strategy picks."""

    candidates: Items  # the items that the strategy may pick, and that the control share is drawn from
    tests: Items  # the test items to send, with their `picked_by`
    control: float  # the share of the other items that is drawn at random
    # Whether the picks favour items that suggestions leave in doubt, and avoid any like those of no class.
    steered: bool
    record: Callable[[Batch, Change], None]  # stages what must be committed together with the batch
    chosen: Batch | None = None  # items that the goal has chosen itself, with `arm`, `picked_by` and `rank`
    most_picks: int | None = None  # a limit on the picks and the control share together
    blind: bool = False  # whether the whole batch goes out without suggestions


class Finished(NamedTuple):
    """The model's part of a finished data set."""

    labels: pd.DataFrame  # the `value` of each item that the model labels, by key
    statement: str  # what is promised about the data set


@dataclass(frozen=True)
class Goal:
    """The goal of a model that does well on all classes."""

    task: Task
    settings: Settings
    no_control: ClassVar[str | None] = None  # why a batch cannot have a control share
    estimates_gain: ClassVar[bool] = True  # whether the gain over random picks can be estimated

    @property
    def classes(self) -> list[str]:
        """The ids of the classes that this goal is about."""
        return list(self.task.classes.names)

    def check_classes(self, model: Model | None = None) -> None:
        """Raise an error if the project's classes, or those of the `model`, do not suit this goal."""

    # Planning a batch

    @property
    def strategy(self) -> str:
        return self.settings.acquire.strategy or self.task.default_strategy

    def set_aside_tests(
        self, free: pd.DataFrame, added: int, quota: int, state: State
    ) -> tuple["pd.Series[bool]", int]:
        """Return which of the `free` items join the test lane, and how many test items are to be labelled.

        The `free` items are those of a new segment's `added` items that may go to either lane.
        """
        return draw_test_lane(free, quota, self.settings.seed), quota

    def candidates(self, snapshot: Snapshot) -> Items:
        """Return the items that a batch may pick."""
        return snapshot.having(ItemState.UNLABELED, Lane.TRAIN)

    def plan_batch(self, snapshot: Snapshot, k: int, load_model: LoadModel) -> BatchPlan:
        free, test_size = self.candidates(snapshot), self.settings.data.test_size
        if self._weights_tests(snapshot):
            tests, chances = weighted_draw(snapshot, test_size, k, len(free), load_model())
        else:
            tests, chances = plain_draw(snapshot, test_size, k, len(free)), None
        steered, record = self.strategy != PickedBy.RANDOM, partial(record_draws, snapshot, chances)
        return BatchPlan(free, tests, self.settings.acquire.control, steered, record)

    def items_to_send(self, snapshot: Snapshot) -> int:
        """Return how many items further batches could have, as things stand."""
        return len(self.candidates(snapshot))

    def nothing_to_send(self, snapshot: Snapshot) -> str:
        """Say why the plan for a batch has no item, and what to do."""
        step = review_step(snapshot, self.task, again=True) or "Add more with `alloop add FILE`."
        return f"{worded('No unlabeled item is left to send.')} {step}"

    def _weights_tests(self, snapshot: Snapshot) -> bool:
        """Once an earlier goal has drawn test items with unequal probabilities, that has to go on."""
        return bool(snapshot.holdout.weighted)

    # Scoring the model

    def unseen_variance(self, model: Model, test: Scored, weights: Scores) -> float:
        """Return the part of the test score's variance that resampling the `test` items cannot show."""
        return 0.0

    def assess_test_set(self, snapshot: Snapshot, model: TrainedModel) -> None:
        """Tell the user if the test labels are too few. A goal may add its own count to the `model`."""
        if 0 < model.test_items < FEW_TEST_ITEMS:
            TrainingNote.FEW_TEST_LABELS.tell(n=model.test_items)
        elif not model.test_items and not snapshot.state.screening:  # Screening never has test labels.
            TrainingNote.NO_TEST_LABELS.tell()
        if words := unscored_cells(snapshot, self.task):
            TrainingNote.UNSCORED_CELLS.tell(words=words)

    def progress(self, snapshot: Snapshot, *, brief: bool = False) -> results.Screening | None:
        """Return how far the campaign has come, for a goal that the test score alone does not measure."""
        return None

    def needs_calibration(self, snapshot: Snapshot) -> bool:
        """Say whether the next batch depends on the model's `confidence`, which must then be calibrated."""
        return False

    def look_ahead(
        self, trials: "Trials", model: Model, earlier: TrainedModel | None
    ) -> Callable[[Change], None]:
        """Work out what later commands need to know of a new `model`, and return what stages it."""
        return lambda change: None

    def finish(self, snapshot: Snapshot) -> results.Finish | None:
        """Return how far the finished data set is, if that is the goal."""
        return None

    def finished(self, snapshot: Snapshot) -> Finished | None:
        """Return the model's part of the finished data set, or None to leave that to `route`."""
        return None

    # When to stop

    def outlook(self, snapshot: Snapshot) -> results.Outlook | None:
        """Forecast what another batch would bring, and advise whether to send it."""
        return self._outlook(snapshot, unscored_cells(snapshot, self.task))

    def _outlook(self, snapshot: Snapshot, unscored: str | None) -> results.Outlook | None:
        model = snapshot.state.model
        left = sum(len(snapshot.having(state, Lane.TRAIN)) for state in (ItemState.UNLABELED, ItemState.OUT))
        batch = min(left, last_batch_size(snapshot, model.round if model else math.inf))
        unpredicted, changed = (model.unpredicted, model.changed) if model else ([], None)
        objection = reason_to_go_on(self.task, self.classes, snapshot.training_items, unpredicted)
        caveat = self._score_caveat(model) if model else None
        return outlook(snapshot.curve, batch, changed, unscored or objection or caveat)

    def _score_caveat(self, model: TrainedModel) -> str | None:
        """Say why a flat curve may be no reason to stop."""
        return score_hides(self.task, model)

    def reason_to_stop(self, snapshot: Snapshot, target: float | None, *, advice: bool) -> str | None:
        """Return the `reason` for `watch` to stop: the `target` score is reached, or the `advice` is to.

        A score that leaves out open cells shows neither. New texts would not mend that, so `watch` then stops
        for a review.
        """
        needs_review = unscored_cells(snapshot, self.task) is not None
        metrics = snapshot.state.model.metrics if snapshot.state.model else {}
        if target and metrics.get(self.task.metric.name, 0) >= target:
            return "review" if needs_review else "target"
        if not advice:
            return None
        forecast = self._outlook(snapshot, None) if needs_review else self.outlook(snapshot)
        return ("review" if needs_review else "advice") if forecast and forecast.stop else None

    def next_step(self, snapshot: Snapshot, unlabeled: int) -> str:
        """Say what to do when no batch is open, the model is up to date and some items are `unlabeled`."""
        return f"Pick a batch: `alloop acquire --k {min(self.task.usual_batch, unlabeled)}`."
