"""Brings a population's labels, sample and predictions together, and estimates its shares from them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alloop import results
from alloop.evaluation.shares.estimate import UNKNOWN, Estimated, Study, Z, estimate_shares
from alloop.evaluation.shares.weights import stand_in_weights
from alloop.loop.routing.audit import Audits
from alloop.loop.shares.groups import sort_key
from alloop.loop.shares.population import Population
from alloop.loop.shares.predictions import predict_classes, seen_by_model
from alloop.loop.shares.sample import Drawn
from alloop.loop.workspace import Workspace
from alloop.models.base import Model
from alloop.store.names import UNANSWERED, DrawKind, ItemState
from alloop.tasks.metric import Scores

GLANCED_AT = 20_000  # For a glance at a large pool, only so many of its unlabeled items are predicted.
NEARLY_ALL = 0.9  # With this share of the rows labelled, the others cannot change the shares much.


@dataclass(frozen=True)
class Survey:
    """All that is known about the classes of a population."""

    population: Population
    drawn: Drawn
    names: list[str]
    study: Study
    rows_N: Scores  # how many rows each item counts for. In a glance, one item can count for others
    has_model: bool

    @classmethod
    def of(
        cls, workspace: Workspace, population: Population, model: Model | None, *, glance: bool = False
    ) -> "Survey":
        """A `glance` is quick on any pool: it predicts a sample of it, and trains no slow model."""
        task, items = workspace.task, population.items
        names, known_NC = population.labels(task)
        drawn, is_large = Drawn.of(population, Audits(workspace, population.file)), len(items) > GLANCED_AT
        can_fit = workspace.learner.fits_in_seconds and not (glance and is_large)
        if model and not can_fit:
            drawn = _without_trained(workspace, drawn)
        cells_N = drawn.cells()
        estimated_N = drawn.estimated(cells_N, has_model=model is not None)
        is_drawn_N = items.index.isin(drawn.standing_in.index) & np.isin(cells_N, cells_N[estimated_N > 0])
        cross_fit = bool(model and seen_by_model(workspace, items[is_drawn_N | (estimated_N > 0)]).any())
        if cross_fit and glance and not workspace.learner.fits_in_seconds:
            return cls.of(workspace, population, None, glance=True)

        rows_N, is_unknown_N = population.rows_N, (known_NC == UNKNOWN).any(1)
        if glance:
            rows_N = _thinned(population, is_unknown_N & ~is_drawn_N, estimated_N > 0)
        needed_N = (is_drawn_N | is_unknown_N | (estimated_N > 0)) & (rows_N > 0)
        predicted_NC, doubt_N = np.zeros(known_NC.shape, np.float32), np.zeros(len(items))
        if model and needed_N.any():
            probs, doubts = predict_classes(
                workspace, model, population, items[needed_N], cross_fit=cross_fit, sample=items[is_drawn_N]
            )
            predicted_NC[needed_N, : probs.shape[1]] = np.nan_to_num(probs, copy=False)
            doubt_N[needed_N] = np.nan_to_num(doubts)

        sample, rest_N = drawn.standing_in, estimated_N * rows_N / population.rows_N
        weights_N, chances = np.zeros(len(items)), sample["chance"].to_numpy(np.float64)
        series = pd.factorize(sample["series"])[0]
        for cell in np.unique(cells_N[is_drawn_N]):
            own, inside_N = cells_N[sample.index] == cell, cells_N == cell
            weights_N[sample.index[own]] = stand_in_weights(
                doubt_N[sample.index[own]], chances[own], series[own], doubt_N[inside_N], rest_N[inside_N]
            )
        # Test items join their lane as whole groups. Every other draw takes single items.
        tests = sample.index[sample["kind"].isin([DrawKind.TEST, DrawKind.WEIGHTED_TEST])]
        units_N = pd.factorize(items["group"].where(items.index.isin(tests), "item " + items["key"]))[0]
        has_one_class = task.has_classes and not task.labels.is_set
        # Without a model the sample speaks for the later picks too, so the difference is their number.
        picked = 1 - estimated_N.sum() / max(1, drawn.estimated(cells_N, has_model=False).sum())
        study = Study(
            known_NC, predicted_NC, estimated_N, weights_N, units_N, has_one_class, drawn.lost, picked
        )
        return cls(population, drawn, names, study, rows_N, model is not None)

    def overall(self) -> Estimated:
        counted = np.flatnonzero(self.rows_N)
        found = estimate_shares(self.study, counted, self.rows_N[counted])
        if len(counted) == len(self.rows_N):
            return found
        # A glance predicts a random sample of the items, which adds that sample's own error.
        share, margin = found.share_C, Z * np.sqrt(found.share_C * (1 - found.share_C) / GLANCED_AT)
        low = share - np.hypot(share - found.low_C, margin)
        high = share + np.hypot(found.high_C - share, margin)
        return found._replace(low_C=low.clip(0), high_C=high.clip(max=1))

    def by_group(self) -> Iterator[tuple[dict[str, str], int, Estimated]]:
        """Yield each group's values, its number of rows and its shares, in the order of the values."""
        groups = self.population.groups
        numbers = groups.groupby(list(groups.columns), sort=False).ngroup().to_numpy()
        rows = pd.Series(self.population.item_of_row).groupby(numbers)
        values = groups.set_axis(numbers).loc[lambda frame: ~frame.index.duplicated()]
        for number, own in values.sort_values(list(groups.columns), key=sort_key).iterrows():
            items, copies = np.unique(rows.get_group(number), return_counts=True)
            found = estimate_shares(self.study, items, copies.astype(np.float64))
            yield {str(name): value for name, value in own.items()}, int(copies.sum()), found

    def listed(self, shares: Estimated) -> list[results.ClassShare]:
        figures = zip(self.names, *(each.tolist() for each in shares[:3]), strict=True)
        return [results.ClassShare(*each) for each in figures]

    def basis(self, shares: Estimated) -> results.ShareBasis:
        if (shares.low_C == shares.high_C).all() and not shares.drawn:
            return results.ShareBasis.LABELS
        return results.ShareBasis.DRAW if shares.drawn else results.ShareBasis.MODEL

    @property
    def is_exact(self) -> bool:
        """Whether the labels leave nothing to estimate."""
        return not (self.study.known_NC == UNKNOWN).any()

    @property
    def labeled(self) -> int:
        """How many rows people have labelled. A row with open cells is not among them."""
        return self.rows_with(ItemState.LABELED, ItemState.NO_CLASS) - self.incomplete

    @property
    def incomplete(self) -> int:
        """How many rows of a table of questions people have answered only in part."""
        if not self.population.snapshot.state.questions:
            return 0
        is_labeled_N = self.population.items["state"] == ItemState.LABELED
        return int(self.population.rows_N[is_labeled_N & (self.study.known_NC == UNKNOWN).any(1)].sum())

    def has_grounds(self, overall: Estimated) -> bool:
        """Say whether there is a model, a draw or enough labels to give any share at all."""
        return (
            self.has_model or overall.drawn > 0 or self.labeled >= NEARLY_ALL * self.population.rows_N.sum()
        )

    def rows_with(self, *states: ItemState) -> int:
        return int(self.population.rows_N[self.population.items["state"].isin(states)].sum())

    @property
    def uncovered(self) -> int:
        """How many unlabeled rows no draw speaks for."""
        items = self.population.items
        waits = items["state"].isin(UNANSWERED) & ~items.index.isin(self.drawn.items.index)
        return int(self.population.rows_N[waits & (self.study.estimated_N == 0)].sum())


def _without_trained(workspace: Workspace, drawn: Drawn) -> Drawn:
    """Save the fits, by leaving out the draws that the model trained on if they are the smaller part."""
    sample = drawn.standing_in
    seen = seen_by_model(workspace, drawn.population.items.loc[sample.index])
    can_train = sample["kind"].isin([DrawKind.CONTROL, DrawKind.DRAFT_AUDIT])
    trained = can_train & sample["series"].isin(sample["series"][seen])
    return drawn.without(sample.index[trained]) if trained.mean() <= 0.5 else drawn


def _thinned(population: Population, free_N: NDArray[np.bool_], covered_N: NDArray[np.bool_]) -> Scores:
    """Keep a random `GLANCED_AT` of the `free` items, and let them count for the rows of the others."""
    rows_N = population.rows_N
    if free_N.sum() <= GLANCED_AT:
        return rows_N
    # An item with many copies is the likelier to be kept, and those kept then count about alike.
    chance_N = np.where(free_N, (rows_N * GLANCED_AT / rows_N[free_N].sum()).clip(max=1), 1)
    # They are the first in the random order, which the rest of the report predicts too.
    turn_N = population.items["order"].where(free_N).rank(pct=True).fillna(0).to_numpy()
    kept_N = rows_N / chance_N * (turn_N <= chance_N)
    for part_N in (free_N & covered_N, free_N & ~covered_N):
        total = kept_N[part_N].sum()
        kept_N[part_N] = kept_N[part_N] * rows_N[part_N].sum() / total if total else rows_N[part_N]
    return np.asarray(kept_N)
