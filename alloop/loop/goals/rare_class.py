"""The goal of finding the one class that the setting `positive` names. See docs/rare-classes.md."""

import pandas as pd

from alloop import results
from alloop.errors import AlloopError
from alloop.evaluation.lanes import DEFAULT_TEST_SHARE, draw_test_lane
from alloop.evaluation.weighted_tests import unseen_misses
from alloop.frames import Scored
from alloop.loop.goals.base import Goal
from alloop.loop.goals.found import found_so_far, screening_batch
from alloop.models.base import Model
from alloop.notes.training import TrainingNote
from alloop.store.schema import State, TrainedModel
from alloop.store.snapshot import Snapshot
from alloop.tasks.metric import Scores

FEWEST_TESTED = 20  # The class's score shows a trend only with this many positive test labels.
WIDEST_LANE = 10_000
FEW_LABELS = 100  # If a pool comes with fewer labels than this, all of them are needed for training.


class RareClass(Goal):
    # Extrapolated from a handful of positives, the estimated gain was wrong by 30 points of F1 on average.
    estimates_gain = False

    @property
    def positive(self) -> str:
        """The id of the class. It is looked up on each use, since a file that is being read may add it."""
        return self.task.classes.positive(self.settings.positive or "")

    @property
    def classes(self) -> list[str]:
        return [self.positive]

    def check_classes(self, model: Model | None = None) -> None:
        positive = self.positive  # This raises an error if the project has no such class.
        if model and model.positive != positive:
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

    def _weights_tests(self, snapshot: Snapshot) -> bool:
        return not snapshot.state.own_test

    def unseen_variance(self, model: Model, test: Scored, weights: Scores) -> float:
        probabilities = model.class_probabilities(test, self.positive)
        said, gold = ((test[column] == self.positive).to_numpy() for column in ("predicted", "value"))
        return 0.0 if probabilities is None else unseen_misses(weights, probabilities, said, gold)

    def assess_test_set(self, snapshot: Snapshot, model: TrainedModel) -> None:
        model.positives = self.task.metric.support(snapshot.test_items)
        if not model.test_items:
            super().assess_test_set(snapshot, model)
        elif not model.positives:
            TrainingNote.NO_POSITIVE_TESTS.tell(n=model.test_items)
        elif model.positives < FEWEST_TESTED:
            TrainingNote.FEW_POSITIVE_TESTS.tell(n=model.positives)

    def progress(self, snapshot: Snapshot, *, brief: bool = False) -> results.Screening:
        return found_so_far(snapshot, self.positive, brief=brief)

    def _score_caveat(self, model: TrainedModel) -> str | None:
        if (model.positives or 0) >= FEWEST_TESTED:
            return None
        return (
            f"Under {FEWEST_TESTED} test labels are positive, which is too few to show a trend, and a "
            "small pool may have no more. Decide by how many positives each batch still finds."
        )

    def reason_to_stop(self, snapshot: Snapshot, target: float | None, *, advice: bool) -> str | None:
        is_rough = snapshot.state.model and self._score_caveat(snapshot.state.model)
        return super().reason_to_stop(snapshot, None if is_rough else target, advice=advice)

    def next_step(self, snapshot: Snapshot, unlabeled: int) -> str:
        acquire, name = f"alloop acquire --k {min(50, unlabeled)}", snapshot.state.classes[self.positive]
        if not (snapshot.pooled["value"] == self.positive).any():
            model = snapshot.state.model
            # A model that was made from suggested positives can find the first one without a search.
            if model and not model.labels and (snapshot.suggestions["value"] == self.positive).any():
                return f"Pick a first batch: `{acquire}`."
            return f"Find a first {name!r}: `alloop search 'what they say' --send`, or `--to FILE`."
        k = min(screening_batch(len(snapshot.pooled)), unlabeled)
        screen = f"alloop acquire --k {k} --strategy relevance"
        if any(round_.screened for round_ in snapshot.state.rounds[-1:]):
            return f"Read on: `{screen}`."
        return f"Pick a batch: `{acquire}`. To read only the likeliest positives: `{screen}`."
