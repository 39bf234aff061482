"""The goal of reading a pool's positives, the likeliest first, until enough of them are found."""

from dataclasses import dataclass, replace
from functools import partial

from alloop.errors import UsageError
from alloop.frames import Items, Scored
from alloop.loop.goals.base import BatchPlan, LoadModel
from alloop.loop.goals.found import found_so_far, sought
from alloop.loop.goals.rare_class import RareClass
from alloop.loop.rounds.draws import DueTests, screened_draw
from alloop.models.base import Model
from alloop.notes.batches import BatchNote
from alloop.store.folder import Change
from alloop.store.names import Lane
from alloop.store.schema import CURVE, CURVE_SCHEMA, POOL, Screened
from alloop.store.snapshot import ItemState, Snapshot
from alloop.store.tables import write_parquet


@dataclass(frozen=True)
class Screening(RareClass):
    target_recall: float | None = None

    def check_control(self, control: float | None) -> None:
        if control:
            raise UsageError("Screening spends no label on a random arm. Leave out `--control`.")

    def candidates(self, snapshot: Snapshot) -> Items:
        """A test item goes out by its rank like any other, or it would never be found."""
        return snapshot.pooled[snapshot.pooled["state"] == ItemState.UNLABELED]

    def plan_batch(self, snapshot: Snapshot, k: int, load_model: LoadModel) -> BatchPlan:
        if self.settings.acquire.select not in (None, "top"):
            raise UsageError("Screening reads the likeliest positives first. Leave out `select`.")
        if takes_lane := _lane_is_unused(snapshot):
            snapshot.state.screening = True
            snapshot.forget_items()
            BatchNote.SCREENING_HAS_NO_TESTS.tell()
        free = self.candidates(snapshot)
        if not load_model():  # Without a model there is no rank, so the test items wait.
            free = free[free["lane"] != Lane.TEST]
        stage = partial(self._stage, snapshot, takes_lane)
        return BatchPlan(free, DueTests(snapshot.items[:0]), control=0, steered=False, stage=stage)

    def _stage(self, snapshot: Snapshot, takes_lane: bool, change: Change) -> None:
        """Records which items the batch could pick, since the bound on recall speaks only for those."""
        state = snapshot.state
        state.rounds[-1].screened = Screened(
            classes=sought(state, self.positive),
            parts=len(change.parts(POOL)),
            open_rounds=sorted(snapshot.having(ItemState.OUT)["round"].unique().tolist()),
        )
        if takes_lane and state.model:  # The labels that it was scored on have become training labels.
            state.model = state.model.without_scores()
            write_parquet(CURVE_SCHEMA.empty_table(), change.stage(CURVE))

    def tests_after_picks(self, snapshot: Snapshot, tests: DueTests, picks: Scored, model: Model) -> DueTests:
        return replace(tests, chances=screened_draw(snapshot, picks, model))

    def random_batch_settings(self) -> None:
        """A random batch would break the order that the bound on recall rests on."""

    def reached(self, snapshot: Snapshot, target: float | None) -> str | None:
        recall = found_so_far(snapshot, self.positive).recall or 0
        enough = self.target_recall and recall >= self.target_recall
        return super().reached(snapshot, target) or ("recall" if enough else None)

    def advises_stopping(self, snapshot: Snapshot) -> bool:
        """The stopping advice is about the model, and screening goes on until the positives are found."""
        return False


def _lane_is_unused(snapshot: Snapshot) -> bool:
    return len(snapshot.holdout.lane) > 0 and snapshot.holdout.is_unused and not snapshot.state.own_test
