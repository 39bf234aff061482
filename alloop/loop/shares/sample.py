"""Gathers the random draws that speak for the pool or a file, and finds the items that they speak for.

A series is a set of draws that make one sample: a segment's test items, the control items, or one audit. A
cell is a set of items that the same series could have reached, such as a later addition to the pool.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alloop.evaluation.lanes import DEFAULT_TEST_SHARE
from alloop.frames import Items, among, places
from alloop.loop.routing.audit import Audits
from alloop.loop.shares.population import Population
from alloop.store.draws import Sample
from alloop.store.holdout import LEAST_ANSWERED
from alloop.store.log import Event
from alloop.store.names import SETTLED, DrawKind, ItemState, Lane, PickedBy
from alloop.store.schema import Draw
from alloop.store.snapshot import Snapshot
from alloop.tasks.metric import Scores

USUAL_WIDTH = 1.4  # With a typical model, an interval from n items is this wide, over the square root of n.
_ANSWERED = [ItemState.LABELED, ItemState.NO_CLASS]
_TESTS = (DrawKind.TEST, DrawKind.WEIGHTED_TEST)
_AUDITS = (DrawKind.AUDIT, DrawKind.DRAFT_AUDIT)
# Labels that can fall in either lane. All others are in the training lane, which test items always mirror.
_IN_ANY_LANE = [
    PickedBy.IMPORT,
    PickedBy.AUDIT,
    PickedBy.DRAFT_AUDIT,
    PickedBy.TEST,
    PickedBy.WEIGHTED_TEST,
    PickedBy.ROUTE,
]
# A model picks by the text alone. Outside the sample, these labels may have been chosen for their class.
_CHOSEN = [*({*_IN_ANY_LANE} - {PickedBy.ROUTE}), PickedBy.CONTROL, PickedBy.SEARCH, PickedBy.UNLIKE]


@dataclass(frozen=True)
class _Part:
    """The items that one draw added to its series."""

    draw: Draw
    sample: Sample

    @cached_property
    def answered(self) -> float:
        """The share of the items that people have answered or skipped."""
        return float(self.sample.items["state"].isin(SETTLED).mean())


@dataclass(frozen=True)
class Drawn:
    """The random sample of a population, and the items that it speaks for."""

    population: Population
    # Indexed like the population's items: the `chance`, `series` and `kind` of each, the `round` that drew
    # it, and how many of the pool's rows that draw `reached`.
    items: pd.DataFrame
    in_frame_N: NDArray[np.bool_]  # the items that one of the audits was drawn from
    lost: float  # as in `Study`
    open_rounds: list[int]  # the rounds whose draws are left out until more of their items are answered

    @classmethod
    def of(cls, population: Population, audits: Audits) -> "Drawn":
        """Use the file's own audit if it has one, and otherwise every draw from the pool."""
        snapshot, keys = population.snapshot, population.items["key"]
        own = list(_parts([(draw, audits.sample(draw)) for draw in audits.draws])) if population.file else []
        parts = own if any(part.answered for part in own) else list(_pool_parts(snapshot))
        used = _worth_using([part for part in parts if part.answered])
        waiting = {each.draw.round or 0 for each in [*parts, *own]} - {each.draw.round for each in used}
        open_rounds = sorted(waiting & {*snapshot.waiting["round"].unique().tolist()})

        frames, in_frame = [_described(snapshot, part, used) for part in used], np.zeros(len(keys), bool)
        for draw in (part.draw for part in used if part.draw.kind in _AUDITS):
            if draw.draft:
                in_frame |= among(keys, snapshot.draft(draw)["key"])
            else:
                in_frame |= draw.file is not None or among(keys, _frame_keys(snapshot, draw))
        columns = ["key", "chance", "series", "kind", "round", "reached"]
        drawn = pd.concat(frames)[columns] if frames else pd.DataFrame(columns=columns)
        found = places(drawn["key"], keys)
        drawn = drawn.set_axis(found)[found >= 0].drop_duplicates("key")
        lost = sum(part.sample.erased for part in used) / max(1, sum(part.sample.size for part in used))
        return cls(population, drawn, in_frame, lost, open_rounds)

    def without(self, items: pd.Index) -> "Drawn":
        """Return the sample in which these items only count as labels."""
        chances = self.items["chance"].mask(self.items.index.isin(items), 1)
        return replace(self, items=self.items.assign(chance=chances))

    @property
    def standing_in(self) -> pd.DataFrame:
        """The drawn items that stand for others. An item that was certain to be drawn stands for none."""
        return self.items[self.items["chance"] < 1]

    def cells(self) -> NDArray[np.intp]:
        """Number each item's cell."""
        items = self.population.items
        if self.population.file and (self.items["series"] == "file").any():
            return np.zeros(len(items), np.intp)
        ends = np.sort(self.items.groupby("series")["reached"].max().to_numpy(np.int64))
        sizes = items.groupby("segment", dropna=False)["key"].transform("size")
        # A held-out item, or one of a very large group, never joins the test lane.
        is_huge = items.groupby("group")["key"].transform("size") > np.maximum(
            2 * DEFAULT_TEST_SHARE * sizes, 1
        )
        traits = [
            items["segment"].where(items["position"] >= 0, 0),
            ends.searchsorted(items["position"], "right"),
            items["lane"] == Lane.HELD_OUT,
            is_huge & (items["lane"] == Lane.TRAIN),
        ]
        return np.asarray(items.groupby(traits).ngroup(), np.intp)

    def estimated(self, cells_N: NDArray[np.intp], *, has_model: bool) -> Scores:
        """Return `Study.estimated_N`. Without a model, picks count as chosen, since none has a doubt."""
        items, drawn = self.population.items, self.standing_in
        answered = drawn[items["state"][drawn.index].isin(_ANSWERED)]
        from_lanes = answered.index[~answered["kind"].isin(_AUDITS)]
        covered_N = np.isin(cells_N, cells_N[from_lanes])
        covered_N |= self.in_frame_N & np.isin(cells_N, cells_N[answered.index])
        is_other = ~items.index.isin(self.items.index)
        unlabeled_N = covered_N & is_other & ~items["state"].isin(SETTLED).to_numpy()
        # What is handed to people after an audit is chosen by models that know the audit's labels.
        is_handed_over = (items["picked_by"] == PickedBy.ROUTE) & self.in_frame_N
        is_chosen = items["picked_by"].isin(_CHOSEN) | is_handed_over | (not has_model)
        chosen = items["state"].isin(_ANSWERED) & is_chosen
        chosen_N, estimated_N = chosen.to_numpy() & is_other, unlabeled_N.astype(np.float64)
        for cell in np.intersect1d(cells_N[chosen_N], cells_N[unlabeled_N]):
            own = items[chosen_N & (cells_N == cell)]
            left = int((unlabeled_N & (cells_N == cell)).sum())
            estimated_N[own.index] = self._drawn_before(own, drawn[cells_N[drawn.index] == cell], left)
        return estimated_N

    def _drawn_before(self, chosen: Items, drawn: pd.DataFrame, unlabeled: int) -> Scores:
        """Return, for each chosen item, the share of the sample that was drawn while it had no label.

        That share of the sample speaks for the item too. If the item's label counted in full as well, then
        labelling all the complaints that a search finds would count those complaints twice.
        """
        when = _round_of_label(self.population.snapshot, chosen)
        in_training_lane = ~chosen["picked_by"].isin(_IN_ANY_LANE).to_numpy()
        before, total = np.zeros(len(chosen)), 0.0
        for draw in drawn.groupby(["kind", "round", "reached"], as_index=False).size().to_dict("records"):
            is_earlier = (draw["round"] < when) | (in_training_lane & (draw["kind"] in _TESTS))
            could_take = is_earlier & (chosen["position"].to_numpy() < draw["reached"])
            rate = draw["size"] / (unlabeled + could_take.sum())
            before, total = before + rate * could_take, total + rate
        return before / total


def _worth_using(begun: list[_Part]) -> list[_Part]:
    """Leave out the draws whose unanswered items would widen the intervals more than the others narrow them.

    The choice depends only on how many items are answered, and never on the answers.
    """

    def width(least: float) -> float:
        kept = [part for part in begun if part.answered >= least]
        size = sum(len(part.sample.items) for part in kept)
        answered = sum(part.answered * len(part.sample.items) for part in kept)
        return float(1 - answered / size + USUAL_WIDTH / answered**0.5)

    least = min({part.answered for part in begun}, key=width, default=1)
    reached = max((part.draw.parts for part in begun if part.answered >= least), default=0)
    # A weighted draw's chances hold only for all its parts, and nothing can replace the draw of an addition.
    return [
        part
        for part in begun
        if part.answered >= least
        or part.draw.kind == DrawKind.WEIGHTED_TEST
        or (part.draw.parts > reached and part.answered >= LEAST_ANSWERED)
    ]


def _pool_parts(snapshot: Snapshot) -> Iterator[_Part]:
    """Yield every draw from the pool, with the pool's items that it added to its series."""
    draws, weighted, series = snapshot.draws, snapshot.draws.of(DrawKind.WEIGHTED_TEST), defaultdict(list)
    # A weighted draw lists all the test items so far with their chances, so it replaces the plain draws.
    scored = [
        n for n, each in enumerate(snapshot.holdout.weighted, 1) if each is snapshot.holdout.scored_chances
    ]
    tests = weighted[: scored[0]] if scored else draws.of(DrawKind.TEST)
    others = [draw for kind in (DrawKind.CONTROL, *_AUDITS) for draw in draws.of(kind) if not draw.file]
    for draw in [*([] if snapshot.state.own_test else tests), *others]:
        series[_series_of(draw)].append((draw, draws.sample(draw)))
    for samples in series.values():
        yield from _parts(samples)


def _series_of(draw: Draw) -> str:
    number = draw.number if draw.kind == DrawKind.DRAFT_AUDIT else draw.seed
    return "file" if draw.file else f"{draw.kind} {number}"


def _parts(samples: list[tuple[Draw, Sample]]) -> Iterator[_Part]:
    """Split a series into what each draw added. Most kinds of draw list the earlier items again."""
    earlier, erased = pd.Index(np.zeros(0, np.int64)), 0
    for draw, sample in samples:
        items = sample.items.drop(earlier, errors="ignore")
        earlier, lost = earlier.append(items.index), sample.erased
        if draw.kind in (DrawKind.AUDIT, DrawKind.WEIGHTED_TEST):
            lost, erased = max(0, lost - erased), lost
            # Such a draw can take an item that has a label already. That item is unlike those that are left.
            is_older = items["picked_by"] == PickedBy.IMPORT
            if draw.file:
                is_older = (items["picked_by"] != PickedBy.AUDIT) | (items["round"] < (draw.round or np.inf))
            items = items[~(is_older & items["state"].isin(SETTLED))]
        if len(items):
            yield _Part(draw, Sample(items, lost))


def _described(snapshot: Snapshot, part: _Part, used: list[_Part]) -> pd.DataFrame:
    """Give a part's items the columns of `Drawn.items`."""
    draw, items, series = part.draw, part.sample.items, _series_of(part.draw)
    whole = [each for each in used if _series_of(each.draw) == series]
    chance = items["chance"]
    if draw.kind in (DrawKind.TEST, DrawKind.CONTROL):
        chance = _furthest(snapshot, items, whole, by_segment=draw.kind == DrawKind.TEST)
    elif draw.kind != DrawKind.DRAFT_AUDIT:  # The latest draw has raised the chances of the earlier items.
        chance = snapshot.draws.chances(whole[-1].draw).reindex(items.index).fillna(chance)
    names = pd.Series(series, items.index)
    if draw.kind in _TESTS:
        segments = snapshot.pooled["segment"]
        lane_rate = snapshot.holdout.lane["segment"].value_counts() / segments.value_counts()
        chance, names = chance * items["segment"].map(lane_rate), names + items["segment"].astype("str")
    reached = len(snapshot.pool.rows) if draw.file else snapshot.pool.rows_in(draw.parts)
    return items.assign(chance=chance, series=names, kind=draw.kind, round=draw.round or 0, reached=reached)


def _furthest(
    snapshot: Snapshot, items: Items, series: list[_Part], *, by_segment: bool
) -> "pd.Series[float]":
    """Return how far along the random order the draws have come since each item joined the pool.

    Places in that order are uniform from 0 to 1, so this is the item's chance of having been drawn.
    """
    furthest = pd.Series(0.0, items.index)
    for part in series:
        drawn = part.sample.items
        ends = (
            items["segment"].map(drawn.groupby("segment")["order"].max())
            if by_segment
            else drawn["order"].max()
        )
        was_there = items.index < snapshot.pool.rows_in(part.draw.parts)
        furthest = furthest.mask(was_there & (furthest < ends), ends)
    return furthest


def _frame_keys(snapshot: Snapshot, draw: Draw) -> "pd.Series[str]":
    return snapshot.items["key"][snapshot.draws.frame(draw)]


def _round_of_label(snapshot: Snapshot, items: Items) -> Scores:
    """Return the round of each item's label. A file's label lies between two rounds, as the log shows."""
    log = snapshot.log
    is_label = (log["event"] == Event.LABEL).to_numpy()
    so_far = np.append(log["round"].cummax().to_numpy()[is_label], 0)
    from_file = so_far[places(items["key"], log["key"][is_label])] + 0.5
    return np.where(items["picked_by"] == PickedBy.IMPORT, from_file, items["round"])
