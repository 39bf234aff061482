"""The goal of finding the one class that the setting `positive` names. See docs/rare-classes.md."""

from dataclasses import replace

import pandas as pd

from alloop.errors import AlloopError
from alloop.evaluation.lanes import DEFAULT_TEST_SHARE, draw_test_lane
from alloop.evaluation.weighted_tests import unseen_misses
from alloop.frames import Items, Scored
from alloop.loop.goals.base import TOO_FEW_POSITIVES, Goal, LoadModel
from alloop.loop.goals.found import found_so_far
from alloop.loop.rounds.draws import DueTests, weighted_draw
from alloop.models.base import Model
from alloop.notes.training import TrainingNote
from alloop.report.answers import Answer
from alloop.report.content import Details
from alloop.report.screening import screening_answers
from alloop.results import Measurements, Status
from alloop.store.schema import State, TrainedModel
from alloop.store.snapshot import Snapshot
from alloop.tasks.metric import Scores

FEWEST_TESTED = 20  # positive test labels, for the class's score to show a trend
WIDEST_LANE = 10_000
FEW_LABELS = 100  # If fewer labels than this come with a pool, none of them can be spared for testing.


class RareClass(Goal):
    @property
    def positive(self) -> str:
        """The id of the class. It is looked up on each use, since a file that is being read may bring it."""
        return self.task.classes.positive(self.settings.positive or "")

    def check_classes(self) -> None:
        self.task.classes.positive(self.settings.positive or "")

    def check_model(self, model: Model) -> None:
        if model.positive != self.positive:
            raise AlloopError(
                f"The model was not trained to find {self.settings.positive!r}. Run `alloop retrain`."
            )

    def set_aside_tests(
        self, free: pd.DataFrame, added: int, quota: int, state: State
    ) -> tuple["pd.Series[bool]", int]:
        # The weighted draw needs a wide lane, to have positives to choose from.
        size = quota and max(quota, min(WIDEST_LANE, int(DEFAULT_TEST_SHARE * added)))
        drawn, labels = draw_test_lane(free, size, self.settings.seed), int(free["labeled"].sum())
        if labels >= FEW_LABELS:
            return drawn, quota
        state.spares_labels |= not state.segments
        drawn &= ~free["group"].isin(free.loc[free["labeled"], "group"])
        return drawn, min(quota, max(int(drawn.sum()), quota - labels))

    def _draw_tests(self, snapshot: Snapshot, k: int, free: int, load_model: LoadModel) -> DueTests:
        if snapshot.state.own_test:
            return super()._draw_tests(snapshot, k, free, load_model)
        return weighted_draw(snapshot, self.settings.data.test_size, k, free, load_model())

    def count_positives(self, test: Items) -> int:
        return self.task.metric.support(test)

    def unseen_variance(self, model: Model, test: Scored, weights: Scores) -> float:
        probabilities = model.class_probabilities(test, self.positive)
        said, gold = ((test[column] == self.positive).to_numpy() for column in ("predicted", "value"))
        return 0.0 if probabilities is None else unseen_misses(weights, probabilities, said, gold)

    def yes_or_no_classes(self) -> list[str]:
        return [self.positive]

    def obstacle_to_gain(self, snapshot: Snapshot) -> str:
        return TOO_FEW_POSITIVES

    def tell_about_scores(self, snapshot: Snapshot) -> None:
        if (test := snapshot.test_items).empty:
            super().tell_about_scores(snapshot)
        elif not (positives := self.count_positives(test)):
            TrainingNote.NO_POSITIVE_TESTS.tell(n=len(test))
        elif positives < FEWEST_TESTED:
            TrainingNote.FEW_POSITIVE_TESTS.tell(n=positives)

    def _classes_that_matter(self) -> list[str]:
        return [self.positive]

    def _score_hides(self, model: TrainedModel) -> str | None:
        if (model.positives or 0) >= FEWEST_TESTED:
            return None
        return (
            f"But under {FEWEST_TESTED} test labels are positive, too few to show a trend, and a small "
            "pool may have no more. Go by how many positives each batch still finds."
        )

    def reached(self, snapshot: Snapshot, target: float | None) -> str | None:
        model = snapshot.state.model
        return None if model and self._score_hides(model) else super().reached(snapshot, target)

    def with_progress(self, snapshot: Snapshot, measured: Measurements) -> Measurements:
        return replace(measured, screening=found_so_far(snapshot, self.positive))

    def progress_lines(self, snapshot: Snapshot) -> list[str]:
        return [found_so_far(snapshot, self.positive, brief=True).statement]

    def next_step(self, snapshot: Snapshot, measured: Measurements, unlabeled: int) -> str:
        acquire = f"alloop acquire --k {min(50, unlabeled)}"
        if (found := measured.screening) and not found.found:
            return f"Find a first {found.positive!r}: `alloop search 'what they say' --send`, or `--to FILE`."
        if any(round_.screened for round_ in snapshot.state.rounds[-1:]):
            return f"Read on: `{acquire} --strategy relevance`."
        return f"Pick a batch: `{acquire}`. To read only the likeliest positives, add `--strategy relevance`."

    def report_answers(self, status: Status, details: Details, named: bool) -> list[Answer]:
        return screening_answers(status, details, named=named)
