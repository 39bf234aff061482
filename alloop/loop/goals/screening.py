"""The goal of reading a pool's likeliest positives first, until enough of them are found."""

from dataclasses import dataclass

from alloop.errors import UsageError
from alloop.frames import Batch, Items
from alloop.loop.goals.base import BatchPlan, LoadModel
from alloop.loop.goals.found import positive_ids
from alloop.loop.goals.rare_class import RareClass
from alloop.loop.rounds.draws import record_draws, screened_chances
from alloop.notes.batches import BatchNote
from alloop.store.folder import Change
from alloop.store.names import Arm, ItemState, Lane
from alloop.store.schema import CURVE, CURVE_SCHEMA, POOL, Screened
from alloop.store.snapshot import Snapshot
from alloop.store.tables import write_parquet


@dataclass(frozen=True)
class Screening(RareClass):
    target_recall: float | None = None
    # Random picks would break the order that the bound on recall depends on.
    no_control = "Screening sends only the likeliest positives, and none at random."

    def candidates(self, snapshot: Snapshot) -> Items:
        """Include the test items, since a positive among them would otherwise never be found."""
        return snapshot.pooled[snapshot.pooled["state"] == ItemState.UNLABELED]

    def plan_batch(self, snapshot: Snapshot, k: int, load_model: LoadModel) -> BatchPlan:
        """Plan a batch of picks alone. If no test item has been drawn yet, the test lane joins training."""
        if self.settings.acquire.select not in (None, "top"):
            raise UsageError("Screening reads the likeliest positives first. Leave out `select`.")
        state = snapshot.state
        if takes_lane := len(snapshot.holdout.lane) > 0 and snapshot.holdout.is_unused and not state.own_test:
            state.screening = True
            snapshot.forget_items()
            BatchNote.SCREENING_HAS_NO_TESTS.tell()
        free = self.candidates(snapshot)
        if not (model := load_model()):  # Without a model there is no ranking, so the test items wait.
            free = free[free["lane"] != Lane.TEST]

        def record(batch: Batch, change: Change) -> None:
            # The bound on recall covers only the items that the batch could have picked.
            state.rounds[-1].screened = Screened(
                classes=positive_ids(state, self.positive),
                parts=len(change.parts(POOL)),
                open_rounds=sorted(snapshot.having(ItemState.OUT)["round"].unique().tolist()),
            )
            if takes_lane and state.model:  # The labels that it was scored on have become training labels.
                state.model = state.model.without_scores()
                write_parquet(CURVE_SCHEMA.empty_table(), change.stage(CURVE))
            if model and len(picks := batch[batch["arm"] == Arm.ACTIVE]):
                record_draws(snapshot, screened_chances(snapshot, picks, model), batch, change)

        return BatchPlan(free, snapshot.items[:0], control=0, steered=False, record=record)

    def reason_to_stop(self, snapshot: Snapshot, target: float | None, *, advice: bool) -> str | None:
        """Ignore the `advice`, which is about the model. Screening goes on until the positives are found."""
        enough = self.target_recall and (self.progress(snapshot).recall or 0) >= self.target_recall
        return super().reason_to_stop(snapshot, target, advice=False) or ("recall" if enough else None)
