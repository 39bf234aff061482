"""The usual goal, a better model, which also defines all that another goal can do differently."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from alloop.evaluation.lanes import draw_test_lane
from alloop.evaluation.rare_classes import reason_to_go_on, score_hides
from alloop.evaluation.stopping import FEW_TEST_ITEMS, last_batch_size, outlook
from alloop.frames import Items, Scored
from alloop.loop.rounds.draws import DueTests, plain_draw, weighted_draw
from alloop.models.base import Model
from alloop.notes.training import TrainingNote
from alloop.report.answers import Answer, answers
from alloop.report.content import Details
from alloop.results import Measurements, Outlook, Status
from alloop.settings import Settings
from alloop.store.folder import Change
from alloop.store.names import Lane, PickedBy
from alloop.store.schema import State, TrainedModel
from alloop.store.snapshot import ItemState, Snapshot
from alloop.tasks.base import Task
from alloop.tasks.metric import Scores

LoadModel = Callable[[], Model | None]
# Extrapolated from a handful of positives, the estimated gain was wrong by 30 points of F1 on average.
TOO_FEW_POSITIVES = "a few random labels hold too few of one class to show where its curve goes."


@dataclass(frozen=True)
class BatchPlan:
    """What a goal decides about a batch, before the strategy picks."""

    candidates: Items  # the items that the strategy may pick, and the control share is drawn from
    tests: DueTests
    control: float  # the share of the other items that is drawn at random
    # Whether the picks favour items with disputed suggestions, and avoid the like of those that fit no class.
    steered: bool
    stage: Callable[[Change], None] = lambda change: None  # adds what must be committed with the batch


@dataclass(frozen=True)
class Goal:
    """A better model on all classes alike. Every other goal extends this class."""

    task: Task
    settings: Settings

    # Planning a batch

    @property
    def strategy(self) -> str:
        return self.settings.acquire.strategy or self.task.default_strategy

    def check_classes(self) -> None:
        """Refuse to make a project whose classes do not suit this goal."""

    def check_control(self, control: float | None) -> None:
        """Refuse a `control` share that the user has asked for, if this goal would ignore it."""

    def check_model(self, model: Model) -> None:
        """Refuse a model that was trained for another goal."""

    def set_aside_tests(
        self, free: pd.DataFrame, added: int, quota: int, state: State
    ) -> tuple["pd.Series[bool]", int]:
        """Which `free` ones of a new segment's `added` items join the test lane, and how many to label."""
        return draw_test_lane(free, quota, self.settings.seed), quota

    def candidates(self, snapshot: Snapshot) -> Items:
        """The items that are worth sending, apart from test items."""
        return snapshot.having(ItemState.UNLABELED, Lane.TRAIN)

    def plan_batch(self, snapshot: Snapshot, k: int, load_model: LoadModel) -> BatchPlan:
        free = self.candidates(snapshot)
        tests = self._draw_tests(snapshot, k, len(free), load_model)
        return BatchPlan(free, tests, self.settings.acquire.control, self.strategy != PickedBy.RANDOM)

    def _draw_tests(self, snapshot: Snapshot, k: int, free: int, load_model: LoadModel) -> DueTests:
        if snapshot.holdout.weighted:  # An earlier goal drew with unequal chances, and that has to go on.
            return weighted_draw(snapshot, self.settings.data.test_size, k, free, load_model())
        return plain_draw(snapshot, self.settings.data.test_size, k, free)

    def tests_after_picks(self, snapshot: Snapshot, tests: DueTests, picks: Scored, model: Model) -> DueTests:
        """The batch's draw of `tests`, with any change that the `picks` make to the test items' chances."""
        return tests

    def random_batch_settings(self) -> Settings | None:
        """The settings for a batch that there is no time to pick. None if the goal cannot use such a one."""
        return self.settings.changed({"acquire.control": 1.0})

    # Scoring the model

    def count_positives(self, test: Items) -> int | None:
        """The number of positive test labels, to store with a model. None if no class is positive."""
        return None

    def unseen_variance(self, model: Model, test: Scored, weights: Scores) -> float:
        """The variance of the test score that resampling the `test` items cannot show."""
        return 0.0

    def yes_or_no_classes(self) -> list[str]:
        """The classes whose probabilities are checked one by one. With none, the likeliest class's is."""
        return list(self.task.classes.names) if self.task.labels.is_set else []

    def obstacle_to_gain(self, snapshot: Snapshot) -> str | None:
        """Why the gain over random picks cannot be estimated, however many labels there are."""
        return TOO_FEW_POSITIVES if snapshot.holdout.weighted else None

    def tell_about_scores(self, snapshot: Snapshot) -> None:
        """Tell the user if the test labels are too few for a score, or for an exact one."""
        if 0 < (tested := len(snapshot.test_items)) < FEW_TEST_ITEMS:
            TrainingNote.FEW_TEST_LABELS.tell(n=tested)
        elif not tested and not snapshot.state.screening:  # Screening will never have test labels.
            TrainingNote.NO_TEST_LABELS.tell()

    # When to stop

    def outlook(self, snapshot: Snapshot) -> Outlook | None:
        """What another batch would bring, and whether it is worth sending."""
        model = snapshot.state.model
        left = sum(len(snapshot.having(state, Lane.TRAIN)) for state in (ItemState.UNLABELED, ItemState.OUT))
        batch = min(left, last_batch_size(snapshot, model.round if model else math.inf))
        objection = reason_to_go_on(
            self.task,
            self._classes_that_matter(),
            snapshot.training_items,
            model.unpredicted if model else [],
        ) or (self._score_hides(model) if model else None)
        return outlook(snapshot.curve, batch, model.changed if model else None, objection)

    def _classes_that_matter(self) -> list[str]:
        return list(self.task.classes.names)

    def _score_hides(self, model: TrainedModel) -> str | None:
        """Why a flat curve may be no reason to stop."""
        return score_hides(self.task, model)

    def reached(self, snapshot: Snapshot, target: float | None) -> str | None:
        """The `reason` for `watch` to stop, if the goal is reached. The `target` is a test score."""
        metrics = snapshot.state.model.metrics if snapshot.state.model else {}
        return "target" if target and metrics.get(self.task.metric.name, 0) >= target else None

    def advises_stopping(self, snapshot: Snapshot) -> bool:
        advice = self.outlook(snapshot)
        return bool(advice and advice.stop)

    # Telling the user

    def with_progress(self, snapshot: Snapshot, measured: Measurements) -> Measurements:
        """Adds the goal's own part to what `status` and `retrain` return."""
        return measured

    def progress_lines(self, snapshot: Snapshot) -> list[str]:
        """The same part in brief, for `watch` to say after each training."""
        return []

    def next_step(self, snapshot: Snapshot, measured: Measurements, unlabeled: int) -> str:
        """What to do when no batch is open, the model is up to date and some items are `unlabeled`."""
        return f"Pick a batch: `alloop acquire --k {min(250, unlabeled)}`."

    def report_answers(self, status: Status, details: Details, named: bool) -> list[Answer]:
        """The report's first screen."""
        return answers(status, details, named=named)
