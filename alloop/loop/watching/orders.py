"""The options of `watch`, and what follows from them: how many items it may send, and when it stops."""

from dataclasses import dataclass

from alloop.acquisition.registry import strategy_for
from alloop.defaults import USUAL_BATCH, USUAL_REQUESTS
from alloop.errors import UsageError
from alloop.evaluation.stopping import FEW_TEST_ITEMS
from alloop.loop.goals import goal_of
from alloop.loop.goals.base import Goal
from alloop.loop.goals.found import screening_batch
from alloop.loop.holdout import due_and_reserve
from alloop.loop.open_cells import review_step
from alloop.loop.store import Store
from alloop.store.names import Arm, ItemState, Lane, PickedBy

_PAID_FOR = [ItemState.LABELED, ItemState.NO_CLASS, ItemState.TIED, ItemState.OUT]


@dataclass(frozen=True)
class Orders:
    k: int
    budget: int | None
    target: float | None
    heed_advice: bool
    ready: float
    interval: float
    recall: float | None = None
    suggest: str | None = None  # the language model to ask
    max_requests: int | None = None

    def __post_init__(self) -> None:
        if self.k < 1 or (self.budget is not None and self.budget < 1):
            raise UsageError("`--k` and `--budget` must each be at least 1.")
        if not (0 < self.ready <= 1 and (self.target is None or 0 < self.target <= 1)):
            raise UsageError(
                "`--ready` and `--target` are shares above 0 and at most 1, such as 0.9 for 90%."
            )
        if self.recall is not None and not 0 < self.recall <= 1:
            raise UsageError("`--target-recall` is a share above 0 and at most 1, such as 0.95 for 95%.")
        if self.max_requests is not None and (self.max_requests < 1 or self.suggest is None):
            raise UsageError("`--max-requests` must be at least 1, and goes with `--suggest MODEL`.")
        if not 0 < self.interval <= 86_400:
            raise UsageError(
                "`--interval` is a number of seconds, above 0 and at most 86400, which is a day."
            )

    @property
    def most_requests(self) -> int:
        return self.max_requests or USUAL_REQUESTS

    def goal(self, store: Store) -> Goal:
        """Choose the goal again on each call, since the user may change the settings while `watch` runs."""
        return goal_of(store.task, target_recall=self.recall)

    def check(self, store: Store) -> None:
        """Refuse orders that this project cannot carry out, before anything is sent."""
        if self.recall and store.settings.target_accuracy:
            raise UsageError("This project's goal is its `target_accuracy`. Leave out `--target-recall`.")
        strategy_for(store.task, self.goal(store).strategy)
        if self.target and not (len(store.snapshot.test_items) or _test_is_open(store)):
            raise UsageError("`--target` needs a test set, and this project has none. Use `--budget`.")

    def room(self, store: Store) -> int:
        """Return how many more items may be sent, given the budget and the pool."""
        spent = int(store.snapshot.items["state"].isin(_PAID_FOR).sum())
        # Excluded answers were paid for too.
        spent += int((store.snapshot.batches["arm"] == Arm.AGAIN).sum())
        left = self._left(store)
        return left if self.budget is None else max(0, min(left, self.budget - spent))

    def _left(self, store: Store) -> int:
        return len(store.snapshot.to_send_again) + self.goal(store).items_to_send(store.snapshot)

    def goal_reached(self, store: Store) -> str | None:
        """Return the goal's own reason to stop, if it has one."""
        model = store.state.model
        # A score on few test labels can reach a target by chance, so wait for those that are on their way.
        tested = model and model.test_items >= (FEW_TEST_ITEMS if _test_is_open(store) else 1)
        advice = self.heed_advice and self.room(store) > 0
        return self.goal(store).reason_to_stop(store.snapshot, self.target if tested else None, advice=advice)

    def reason_to_stop(self, store: Store) -> str | None:
        if (reason := self.goal_reached(store)) or self.room(store):
            return reason
        if self._left(store):
            return "budget"
        if len(self.goal(store).candidates(store.snapshot)):
            return "elsewhere"
        return "review" if review_step(store.snapshot, store.task) else "pool"


def usual_batch(store: Store, recall: float | None) -> int:
    """Return the batch size for a user who names none."""
    screens = recall is not None or store.settings.acquire.strategy == PickedBy.RELEVANCE
    return screening_batch(len(store.snapshot.pooled)) if screens else USUAL_BATCH


def _test_is_open(store: Store) -> bool:
    """Say whether more test labels are on their way."""
    due, _ = due_and_reserve(store.snapshot, store.settings.data.test_size)
    return bool(len(due) or len(store.snapshot.having(ItemState.OUT, Lane.TEST)))
