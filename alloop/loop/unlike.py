"""Shows the groups of a file's items that are unlike anything labelled, and sends a batch of them.

A random sample of the file is compared with the pool, and with the labelled items that no model picked. What
a permutation test sets apart is clustered, and a cluster is shown if hardly any training label lies in it.
See docs/new-items.md.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alloop.annotation.base import Channel
from alloop.errors import AlloopError
from alloop.evaluation.routing.likeness import to_compare
from alloop.evaluation.sources import DRAWN
from alloop.frames import Content, Keyed, among, places
from alloop.loop.intake.outside import add_outside_pool
from alloop.loop.intake.user_files import UserFile, with_labels
from alloop.loop.rounds import sending
from alloop.loop.rounds.similarity import joined_texts
from alloop.loop.workspace import Workspace
from alloop.models.base import Model
from alloop.models.text.keywords import distinctive_words
from alloop.notes import collecting
from alloop.progress import progress
from alloop.results import Acquired, Pick, UnlikeGroup
from alloop.store.names import Arm, DrawKind, ItemState, Lane, PickedBy
from alloop.store.snapshot import Snapshot
from alloop.tasks.base import Task

KEYWORDS, EXAMPLES, CALLED = 5, 3, 3  # how many of each describe a group
MOST_PREDICTED = 100  # of each group's items
MOST_PICKS, BATCH_SIZE = 30, 120  # the most items that are sent of one group, and of all groups together
LATEST_PICKS = 500
_UNPICKED = [*DRAWN, PickedBy.IMPORT]


def unlike_groups(workspace: Workspace, file: UserFile | None) -> list[UnlikeGroup]:
    """Return the groups of the `file`, or else of the pool's unlabeled items, with the largest first.

    The time is bounded, since up to 2,000 items each of the file, the pool and the labels are compared. A
    project without training labels has no groups. Nothing is changed.
    """
    snapshot, task, seed = workspace.snapshot, workspace.task, workspace.settings.seed
    # No test item is looked at, so that what the model goes on to learn does not depend on the test set.
    training, lane = snapshot.training_items, snapshot.pooled[snapshot.pooled["lane"] == Lane.TRAIN]
    every = _rows_of(file, task) if file else lane[lane["state"] == ItemState.UNLABELED]
    unknown = every[~among(every["key"], training["key"])]
    if training.empty or unknown.empty:
        return []
    # One item stands for its whole group, and for its copies, since the test needs independent items.
    items = to_compare(unknown, seed)
    weights = items["group"].map(unknown["group"].value_counts()).to_numpy()
    shares = weights / weights.sum() * len(unknown) / len(every)
    items = items if file else snapshot.with_content(items)
    # Earlier batches of such groups must not be lost in the sample, or their groups would be shown again.
    earlier = training[training["picked_by"] == PickedBy.UNLIKE].nlargest(LATEST_PICKS, "round")
    labeled = snapshot.with_content(pd.concat([earlier, to_compare(training.drop(earlier.index), seed)]))
    pool = snapshot.with_content(
        to_compare(lane[~among(lane["key"], every["key"])] if file else lane[:0], seed)
    )

    from alloop.acquisition.selectors import spread  # These load torch, which the quick commands do not need.
    from alloop.evaluation.unlike import new_kinds

    total = len(every) if file else int((snapshot.pooled["state"] == ItemState.UNLABELED).sum())
    with collecting(), progress("Looking for new kinds of item"):  # The encoder's notes belong to training.
        parts = [part[["key", *task.content_columns]] for part in (items, labeled, pool)]
        embedded = workspace.learner.embed(pd.concat(parts, ignore_index=True))
        points, labeled_points, pool_points = np.split(
            embedded.numpy(), np.cumsum([len(items), len(labeled)])
        )
        unpicked_points = labeled_points[among(labeled["picked_by"], _UNPICKED)]
        if not (kinds := new_kinds(points, labeled_points, [pool_points, unpicked_points], seed)):
            return []
        model, can_send = workspace.model(), _can_send(snapshot, items)
        texts, labeled_texts = (joined_texts(snapshot, part).to_pylist() for part in (items, labeled))
        groups = []
        for rows in kinds:
            share, free = float(shares[rows].sum()), rows[can_send[rows]]
            picks = free[spread(embedded[free], min(MOST_PICKS, BATCH_SIZE // len(kinds)), seed)]
            groups.append(
                UnlikeGroup(
                    items=round(share * total),
                    share=share,
                    keywords=distinctive_words([texts[row] for row in rows], labeled_texts, KEYWORDS),
                    examples=[Pick(items["id"].iloc[row], texts[row], None, None) for row in rows[:EXAMPLES]],
                    # The rows of `items` are in a random order, so the lowest are a random sample.
                    called=_called(task, model, items.iloc[np.sort(rows)[:MOST_PREDICTED]]) if model else {},
                    to_send=items["key"].iloc[picks].tolist(),
                )
            )
    return sorted(groups, key=lambda group: -group.share)


def send_unlike(
    workspace: Workspace, file: UserFile | None, groups: Sequence[UnlikeGroup], channel: Channel
) -> Acquired:
    """Send a batch of up to 30 items that are spread over each of the `groups`, and up to 120 in all.

    A file's items join the project, and their labels train the model. They do not join the pool, so its
    shares, its random draws and its promises stay as they were. Raises `AlloopError` if no group has anything
    `to_send`.
    """
    sending.check(workspace.snapshot, channel)
    if round_ := sending.cut_off_round(workspace.snapshot):
        return sending.summary(workspace.task, *sending.finish(workspace, channel, round_))
    keys = pd.Series([key for group in groups for key in group.to_send], dtype="str")
    if keys.empty:
        raise AlloopError(
            "Nothing was sent. The items of these groups were sent before, or are set aside for testing."
            if groups
            else "Nothing was sent, since no group of items is unlike the labelled ones."
        )
    if file:
        rows = _rows_of(file, workspace.task)
        add_outside_pool(workspace, file, rows[among(rows["key"], keys)].drop_duplicates("key"))
    snapshot, settings = workspace.snapshot, workspace.settings
    items = snapshot.items.iloc[places(keys, snapshot.items["key"])]
    # The items get no suggestion, since the model knows nothing like them.
    batch = sending.new_batch(snapshot, items[["key", "id"]], Arm.SEARCH, PickedBy.UNLIKE)
    batch = sending.shuffled(batch, sending.round_seed(snapshot, settings))
    sent_to = sending.send_new(workspace, channel, batch, settings.model_dump())
    return sending.summary(workspace.task, batch, sent_to)


def _rows_of(file: UserFile, task: Task) -> Content:
    """Return the file's rows that have text, with their groups and the lanes that they are `marked` for."""
    with collecting():  # The command that opened the file tells about its blank rows.
        rows = with_labels(file, task, labeled=False)
    return rows.assign(group=rows.groupby("key")["own_group"].transform("first"))


def _can_send(snapshot: Snapshot, items: Keyed) -> NDArray[np.bool_]:
    """Mark the items that nobody has been asked about, and whose labels a model would be allowed to learn."""
    known, rows = snapshot.items, snapshot.pool.rows
    apart = known["key"][known["lane"].isin([Lane.TEST, Lane.HELD_OUT])]
    audited = [snapshot.draws.sample(draw).items["key"] for draw in snapshot.draws.of(DrawKind.AUDIT)]
    taken = among(
        items["key"], pd.concat([known["key"][known["state"] != ItemState.UNLABELED], apart, *audited])
    )
    if "marked" in items:  # For the pool's own items, the lane has taken all this into account.
        taken |= items["marked"].notna().to_numpy()
        for name in ("own_group", "tie"):
            taken |= among(items[name], rows[name][among(rows["key"], apart)])
    return ~taken


def _called(task: Task, model: Model, items: Content) -> dict[str, float]:
    """Return the model's commonest answers for the items, each with the share of the items that get it."""
    labels, counts = task.labels, Counter[str]()
    for value in model.predict_all(items[["key", *task.content_columns]])["value"]:
        if task.has_classes:
            names = sorted({task.classes.names[each] for each in labels.classes_of(value)})
        else:
            names = ["Some answer"] if labels.spans_of(value) else []
        counts.update(names or [labels.typed_nothing])
    return {name: times / len(items) for name, times in counts.most_common(CALLED)}
