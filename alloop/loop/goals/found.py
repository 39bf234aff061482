"""Counts the positives that have been found, and bounds how many may have been missed."""

from collections import defaultdict

import numpy as np

from alloop.defaults import USUAL_BATCH, USUAL_CONFIDENCE
from alloop.evaluation.recall import most_missed, percent_down
from alloop.frames import Items, among
from alloop.results import Found, Screening
from alloop.store.names import ItemState, PickedBy
from alloop.store.schema import State
from alloop.store.snapshot import Snapshot
from alloop.wording import count, percent

PLOTTED_POINTS = 60
RANKING_CAVEAT = (
    "This assumes that the model ranks the missed ones no worse than chance. That can fail for a kind that "
    "is unlike all found so far, so use `alloop search` for any kind that you expect."
)
_UNREAD = [ItemState.UNLABELED, ItemState.OUT]
_UNDECIDED = [ItemState.SKIPPED, ItemState.TIED]


def screening_batch(pool: int) -> int:
    """Return a good batch size for screening a pool of so many items.

    The model learns nothing until a batch is back, so a batch should be a small part of the pool. Batches of
    a fiftieth cost little more reading than smaller ones: see docs/results-rare.md.
    """
    return min(max(pool // 50, 10), USUAL_BATCH)


def found_so_far(snapshot: Snapshot, positive: str, *, brief: bool = False) -> Screening:
    """Summarise the search for the `positive` class. A `brief` statement leaves out the assumption."""
    items, ranks = snapshot.pooled, snapshot.batches.set_index(["key", "round"])["rank"]
    unread = items["state"].isin(_UNREAD)
    sent = items[~unread | (items["round"] > 0)]
    sent = sent.join(ranks, on=["key", "round"]).sort_values(["round", "rank", "order"])
    hits = (sent.loc[~sent["state"].isin(_UNREAD), "value"] == positive).to_numpy().cumsum()
    found, undecided = int(hits[-1]) if len(hits) else 0, int(items["state"].isin(_UNDECIDED).sum())
    places = np.unique(np.linspace(1, len(hits), min(len(hits), PLOTTED_POINTS)).round().astype(int))
    name, recall = snapshot.state.classes[positive], None
    words = [
        f"Found {found:,} {name!r} in {count(len(hits), 'item')} read, with {int(unread.sum()):,} unread."
    ]
    ids = positive_ids(snapshot.state, positive)
    rounds = [r.number for r in snapshot.state.rounds if r.screened and r.screened.classes == ids]
    picks = sent[(sent["picked_by"] == PickedBy.RELEVANCE) & sent["round"].isin(rounds)]
    if found and len(picks):
        missed = _most_missed(snapshot, picks, items[unread], positive, found)
        recall = found / (found + missed + undecided)
        words.append(
            f"With {percent(USUAL_CONFIDENCE)} confidence, that is at least {percent_down(recall)} of them: "
            f"at most {missed + undecided:,} missed."
        )
        if undecided:
            words.append(
                f"That counts {count(undecided, 'skipped or tied item')} as missed. "
                "`alloop withdraw --skipped` and `alloop review` ask again."
            )
        if passed := len(items[(items["state"] == ItemState.OUT) & (items["round"] < picks["round"].max())]):
            words.append(
                f"The {count(passed, 'open item')} of earlier rounds may keep that bound low until they "
                "are answered."
            )
        if missed < unread.sum() and not brief:
            words.append(RANKING_CAVEAT)
    points = [Found(int(read), int(hits[read - 1])) for read in places]
    return Screening(
        name, found, len(hits), int(unread.sum()), recall, USUAL_CONFIDENCE, points, " ".join(words)
    )


def _most_missed(snapshot: Snapshot, picks: Items, unread: Items, positive: str, found: int) -> int:
    """Bound the positives among the `unread` items, when so many have been `found` in all.

    A batch is evidence only about the items that it could have picked and did not. Batches that had the same
    items to pick from are taken together, and every other unread item counts as a missed positive.
    """
    whole = picks.loc[~picks["state"].isin(_UNREAD).groupby(picks["round"]).transform("any"), "round"]
    picks, most = picks[picks["round"] <= whole.max()], len(unread)
    stuck = snapshot.batches[among(snapshot.batches["key"], unread["key"])]
    frames: dict[tuple[int, frozenset[str]], list[int]] = defaultdict(list)
    for round_ in snapshot.state.rounds:
        if round_.screened and (picks["round"] == round_.number).any():
            away = stuck.loc[stuck["round"].isin([*round_.screened.open_rounds, round_.number]), "key"]
            frames[round_.screened.parts, frozenset(away)].append(round_.number)
    for (parts, keys), rounds in frames.items():
        read = picks[picks["round"].isin(rounds)]
        # An item with no answer counts as a hit, since it may be a positive that is hard to judge.
        hits = read["state"].isin([*_UNREAD, *_UNDECIDED]) | (read["value"] == positive)
        covered = int(((unread.index < snapshot.pool.rows_in(parts)) & ~unread["key"].isin(keys)).sum())
        found_otherwise = found - int((read["value"] == positive).sum())
        missed = most_missed(hits.to_numpy(), covered, USUAL_CONFIDENCE, found_otherwise)
        most = min(most, missed + len(unread) - covered)
    return most


def positive_ids(state: State, positive: str) -> list[str]:
    """Return the id of the positive class, and those of the classes that were merged into it."""
    return sorted([positive, *(old for old, new in state.class_history.merged.items() if new == positive)])
