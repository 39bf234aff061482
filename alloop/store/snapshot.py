"""A project at one moment, and the state of each of its items."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from enum import StrEnum
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from alloop.errors import AlloopError
from alloop.frames import Batch, Content, Curve, Items, Keyed, Log, Suggestions, among, places
from alloop.hashing import digest
from alloop.progress import progress
from alloop.store.folder import Change, View
from alloop.store.log import (
    NO_CLASS,
    PASSED_OVER,
    Event,
    Vote,
    excluding,
    former_labels,
    latest_entries,
    latest_rows,
    resolve,
    unknown_classes,
)
from alloop.store.names import Arm, Lane, PickedBy
from alloop.store.pool import Pool
from alloop.store.schema import (
    BATCH_SCHEMA,
    CHANCES,
    CHANCES_SCHEMA,
    CURVE,
    CURVE_SCHEMA,
    FORMAT_VERSION,
    LOG,
    LOG_SCHEMA,
    POOL,
    ROUTING,
    ROUTING_SCHEMA,
    STATE,
    SUGGESTIONS,
    SUGGESTIONS_SCHEMA,
    Mark,
    State,
    round_file,
)
from alloop.store.tables import damaged, path_of, read_frame


class ItemState(StrEnum):
    UNLABELED = "unlabeled"
    OUT = "out"  # sent, and not answered yet
    LABELED = "labeled"
    SKIPPED = "skipped"
    NO_CLASS = "no class"  # answered, and none of the classes fits
    TIED = "tied"  # its labels disagree with no majority, so it is held back


LEAST_ANSWERED = 0.8  # of a weighted draw, for it to count
_PLACING = ("own_group", "tie")  # columns that only serve to keep groups on one side of the test split


class Rules(NamedTuple):
    """All that the store needs to know of a task."""

    content_columns: Sequence[str]
    vote: Vote
    merge: Callable[[str, Mapping[str, str]], str]
    is_set: bool


class Snapshot:
    """Its files are read when needed, and as they were when it was taken."""

    def __init__(self, view: View, rules_of: Callable[[str], Rules]) -> None:
        self.root, self.state = view.root, _read_state(view.path(STATE))
        self.stored_classes = set(self.state.classes)
        self.stored_excluded = self.state.excluded
        self.rules = rules_of(self.state.task)
        self.pool = Pool(view)
        self._curve_files = [view.keep(path) for path in [view.path(CURVE)] if path.exists()]
        self._routing_file = view.keep(view.path(ROUTING))
        self._suggestion_files = [view.keep(view.path(SUGGESTIONS))] if self.state.suggested else []
        self.model_files = (
            list(map(view.keep, view.files(self.state.model.folder))) if self.state.model else []
        )
        self._log_parts = list(map(view.keep, view.parts(LOG)))
        self._batch_files = [
            view.keep(view.path(round_file(round_.number, "batch.parquet"))) for round_ in self.state.rounds
        ]
        self._chance_files = [
            view.keep(view.path(round_file(r.number, CHANCES))) for r in self.state.rounds if r.weighted
        ]
        self._review_rounds = [round_.number for round_ in self.state.rounds if round_.review]
        for table in (POOL, LOG):
            first = 0 if table == POOL else 1
            numbers = range(first, first + self.state.parts.get(table, 1))
            if lost := {f"part-{n:06d}.parquet" for n in numbers} - {part.name for part in view.parts(table)}:
                raise damaged(view.root / table / min(lost), "it is not there")

    def take_over(self, twin: "Snapshot") -> None:
        """Spares reading again what another snapshot of the very same project has read."""
        self.pool.rows, self.log = twin.pool.rows, twin.log
        self.batches, self.items = twin.batches, twin.items

    def forget_items(self) -> None:
        """After a change to `state` that moves them."""
        for name, member in vars(Snapshot).items():
            if isinstance(member, cached_property) and name not in ("log", "batches"):
                vars(self).pop(name, None)

    @cached_property
    def log(self) -> Log:
        """With `excluded`, the value as it was stored (`unmerged`), and for sets its `unknown` classes."""
        log = excluding(read_frame(self._log_parts, LOG_SCHEMA), self.state.excluded)
        log = self.with_merges(log.assign(unmerged=log["value"]), "value", "suggestion")
        if not self.rules.is_set:
            return log
        state = self.state  # whose settings may have brought classes that no change has marked yet
        new = [each for each in state.classes if each not in self.stored_classes]
        marks = [
            *state.marks,
            Mark(labels=0, at=datetime.now(UTC), rounds=len(state.rounds), words="", added=new),
        ]
        return log.assign(unknown=unknown_classes(log, marks, state.class_history.merged))

    @cached_property
    def _stored_curve(self) -> Curve | None:
        try:
            return read_frame(self._curve_files, CURVE_SCHEMA)
        except AlloopError:
            return None

    @property
    def curve_is_damaged(self) -> bool:
        return self._stored_curve is None

    @property
    def curve(self) -> Curve:
        """It is derived from the labels, so a damaged one is an empty one and holds nothing up."""
        return read_frame([], CURVE_SCHEMA) if self._stored_curve is None else self._stored_curve

    @cached_property
    def routing(self) -> Keyed:
        try:
            return self.with_merges(read_frame([self._routing_file], ROUTING_SCHEMA), "value")
        except AlloopError:
            raise AlloopError(
                f"{path_of(self._routing_file)} is damaged or missing. Run `alloop route` again."
            ) from None

    @cached_property
    def suggestions(self) -> Suggestions:
        """The answers of models and rules. They are kept apart from the log, and so are never labels."""
        return self.with_merges(read_frame(self._suggestion_files, SUGGESTIONS_SCHEMA), "value")

    @cached_property
    def batches(self) -> Batch:
        return self.with_merges(read_frame(self._batch_files, BATCH_SCHEMA), "suggestion")

    def with_merges(self, frame: pd.DataFrame, *columns: str) -> pd.DataFrame:
        """Stored values as they read today: a merged class as the one that took it in."""
        if not (merged := self.state.class_history.merged):
            return frame
        today = {
            value: self.rules.merge(value, merged) for c in columns for value in frame[c].dropna().unique()
        }
        return frame.assign(**{name: frame[name].map(today).astype("str") for name in columns})

    @cached_property
    def items(self) -> Items:
        """One row for each distinct item, indexed by the position of its first copy in the pool.

        To the pool's own columns it adds `state`, `value`, `disputed`, and the `round` that picked the item
        and why (`picked_by`).

        An item that only excluded annotators have answered is `OUT`, so that it keeps its place in every
        random draw. It is marked `again` until it is sent again, in the round `asked_in`.
        """
        log, batches, rows = self.log, self.batches, self.pool.rows
        # Every command needs this, and in a small project a join costs far more than arrays do. They have
        # a slot for each key with a history. The last slot, -1, stands for all other items.
        history = pd.concat([log["key"], batches["key"]], ignore_index=True)
        log_slots, batch_slots = np.split(places(history, history), [len(log)])

        def highest(slots: NDArray[np.int32], numbers: NDArray[np.integer[Any]]) -> NDArray[np.int64]:
            found = np.full(len(history) + 1, -1, np.int64)
            np.maximum.at(found, slots, numbers)
            return found

        log_rounds, entries, events = log["round"].to_numpy(), latest_rows(log), log["event"]
        entries = entries[~np.isin(log_rounds[entries], self._review_rounds)]

        def latest_round(kinds: list[Event], *, excluded: bool = False) -> NDArray[np.int64]:
            chosen = entries[(among(events, kinds) & (log["excluded"].to_numpy() == excluded))[entries]]
            return highest(log_slots[chosen], log_rounds[chosen])

        batch_rounds = batches["round"].to_numpy()
        sendings = np.flatnonzero(~np.isin(batch_rounds, self._review_rounds))
        picks = sendings[~among(batches["arm"], [Arm.AGAIN])[sendings]]
        sending, picking = (highest(batch_slots[each], each) for each in (sendings, picks))
        sent_in, picked_in = (np.append(batch_rounds, -1)[each] for each in (sending, picking))
        withdrawn, void = latest_round([Event.WITHDRAW]), latest_round(list(Event), excluded=True)
        again = (void >= sent_in) & (void > withdrawn)
        labels = resolve(log, self.rules.vote)
        if self.rules.is_set:  # in the one spelling, whichever unknown classes were put after it
            labels["value"] = (
                labels["value"].map(lambda value: self.rules.merge(value, {}), "ignore").astype("str")
            )
        label, values = np.append(places(history, labels.index), -1), labels["value"].array
        fits_none = np.append(np.asarray(values == NO_CLASS), False)[label]
        states = {
            ItemState.NO_CLASS: fits_none,
            ItemState.LABELED: np.append(~pd.isna(values), False)[label],
            ItemState.TIED: label >= 0,
            ItemState.SKIPPED: latest_round(PASSED_OVER) > np.maximum(withdrawn, void),
            ItemState.OUT: (sent_in > withdrawn) | again,
        }
        codes = np.select(list(states.values()), range(len(states)), len(states))

        firsts = np.flatnonzero(~rows["key"].duplicated().to_numpy())
        every = rows if len(firsts) == len(rows) else rows.take(firsts)
        slots = places(every["key"], history)
        columns = {name: every[name].array for name in every.columns.tolist() if name not in _PLACING} | {
            "round": picked_in.clip(0).astype(np.int32)[slots],
            "asked_in": sent_in.clip(0).astype(np.int32)[slots],
            "again": (again & (codes == list(states).index(ItemState.OUT)))[slots],
            "picked_by": batches["picked_by"].array.take(
                picking[slots], allow_fill=True, fill_value=PickedBy.IMPORT
            ),
            "value": values.take(np.where(fits_none, -1, label)[slots], allow_fill=True),
            "disputed": np.append(labels["disputed"].to_numpy(), False)[label][slots],
            "state": pd.Categorical.from_codes(
                codes[slots], pd.Index([*map(str, [*states, ItemState.UNLABELED])])
            ),
        }
        items = pd.DataFrame(columns, every.index, copy=False)
        if self.state.spares_labels:
            imported = (items["picked_by"] == PickedBy.IMPORT) & (items["state"] == ItemState.LABELED)
            alone = (items["lane"] == Lane.TEST) & ~items["group"].duplicated(keep=False)
            items["lane"] = items["lane"].mask(imported & alone, Lane.TRAIN)
        if self.state.screening:
            items["lane"] = items["lane"].mask(items["lane"] == Lane.TEST, Lane.TRAIN)
        if (related := self._related_to_tests(items)).any():
            items["lane"] = items["lane"].mask(related, Lane.HELD_OUT)
        # No model may train on what audits it, unless that was withdrawn.
        audited = (
            (items["picked_by"] == PickedBy.AUDIT)
            & (codes[slots] < len(states))
            & (items["lane"] == Lane.TRAIN)
        )
        return items.assign(lane=items["lane"].mask(audited, Lane.AUDIT)) if audited.any() else items

    def _related_to_tests(self, items: Items) -> NDArray[np.bool_]:
        """The training items that share a group or a context with a test item or a held-out one."""
        rows = self.pool.rows
        grouped = rows[(rows["own_group"] != rows["key"]) | (rows["tie"] != rows["key"])]
        if grouped.empty:
            return np.zeros(len(items), bool)
        apart = among(grouped["key"], items["key"][among(items["lane"], [Lane.TEST, Lane.HELD_OUT])])
        related = np.any([among(grouped[name], grouped[name][apart]) for name in _PLACING], axis=0)
        return among(items["key"], grouped["key"][related]) & among(items["lane"], [Lane.TRAIN])

    @cached_property
    def waiting(self) -> Items:
        """The rows of `items` that wait for an answer, a first or a review's, with the `round` that asked."""
        out = self.having(ItemState.OUT).loc[lambda items: ~items["again"]]
        out = out.assign(round=out["asked_in"])
        asked = self.batches.loc[self.batches["round"].isin(self._review_rounds), ["key", "round"]]
        if asked.empty:
            return out
        entries = latest_entries(self.log).loc[lambda log: log["event"] != Event.DELETE]
        asked = asked[~key_and_round(asked).isin(key_and_round(entries))]
        under_review = self.items[among(self.items["key"], asked["key"])].drop(columns="round")
        under_review = under_review.join(asked.set_index("key"), on="key", how="inner")
        return pd.concat([out, under_review])

    @cached_property
    def to_send_again(self) -> Items:
        """The items that only excluded annotators have answered. Test items lead, as scores wait for them."""
        items = self.items[self.items["again"]]
        return items.iloc[np.lexsort((items["order"], items["lane"] == Lane.TRAIN))]

    @cached_property
    def test_lane(self) -> Items:
        """The lane, less the hard items that `route` sent ahead of their turn in the random order."""
        lane = self.items[self.items["lane"] == Lane.TEST]
        reached = lane["segment"].map(
            lane[lane["picked_by"] == PickedBy.TEST].groupby("segment")["order"].max()
        )
        ahead = (lane["picked_by"] == PickedBy.ROUTE) & (lane["state"] != ItemState.UNLABELED)
        return lane[~ahead | (lane["order"] < reached)]

    @cached_property
    def draws(self) -> list["pd.Series[float]"]:
        """After each weighted draw, the chance that each item drawn so far had of being drawn by then."""
        order = self.items.loc[self.items["lane"] == Lane.TEST, "order"]
        stored = (read_frame([file], CHANCES_SCHEMA).drop_duplicates("order") for file in self._chance_files)
        return [order.map(each.set_index("order")["chance"]).dropna() for each in stored]

    @cached_property
    def chances(self) -> "pd.Series[float] | None":
        """Of the last draw that is mostly answered. None while the test set is a plain random one."""
        waiting = self.items["state"].isin([ItemState.UNLABELED, ItemState.OUT])
        if not self.draws:
            return None
        # A draw lowers the weights of the earlier items, which is right only with its own beside them.
        for number in reversed(range(len(self.draws))):
            own = self.draws[number].index.difference(self.draws[number - 1].index if number else [])
            if all(
                (~waiting[part]).sum() >= LEAST_ANSWERED * len(part)
                for part in (own, self.draws[number].index)
            ):
                return self.draws[number]
        return self.draws[0][:0]

    @cached_property
    def pooled(self) -> Items:
        """The items that are there to be labelled: no test file's, and none that a file's audit brought."""
        lanes = self.pool.rows["lane"][self.items.index]
        return self.items[(lanes != Lane.AUDIT) & ~((lanes == Lane.TEST) & self.state.own_test)]

    @cached_property
    def test_items(self) -> Items:
        """The labeled ones. A hard item with no answer yet holds back the easier ones sent after it."""
        lane = self.items[self.items["lane"] == Lane.TEST]
        if self.chances is not None:
            return lane[(lane["state"] == ItemState.LABELED) & lane.index.isin(self.chances.index)]
        hard = lane[
            (lane["picked_by"] == PickedBy.ROUTE) & lane["state"].isin([ItemState.OUT, ItemState.UNLABELED])
        ]
        test = self.test_lane[self.test_lane["state"] == ItemState.LABELED]
        behind = test["order"] > test["segment"].map(hard.groupby("segment")["order"].min())
        return test.drop(test.index[behind & (test["round"] >= hard["round"].min())])

    def earlier_values(self, keys: "pd.Series[str]") -> dict[str, list[str]]:
        """By key, every value that alloop may have written in a file. The label that stands is first."""
        values: dict[str, list[str]] = defaultdict(list)
        if keys.empty:
            return values
        items, log, sent = (each[among(each["key"], keys)] for each in (self.items, self.log, self.batches))
        standing, offered = items.dropna(subset="value"), sent.dropna(subset="suggestion")
        for key, value in chain(
            zip(standing["key"], standing["value"], strict=True),
            sorted(former_labels(log, self.rules.vote)) if len(log) else [],
            zip(offered["key"], offered["suggestion"], strict=True),
        ):
            values[key].append(value)
        return values

    def having(self, state: ItemState, lane: Lane | None = None) -> Items:
        chosen = self.items["state"] == state
        return self.items[chosen if lane is None else chosen & (self.items["lane"] == lane)]

    @cached_property
    def training_items(self) -> Items:
        return self.having(ItemState.LABELED, Lane.TRAIN)

    @property
    def model_is_stale(self) -> bool:
        """Whether the training labels or the suggestions differ from those that the model saw."""
        model, training = self.state.model, self.training_items
        if model is None:
            return not training.empty
        return (model.labels_digest, model.suggested) != (labels_digest(training), self.state.suggested)

    def has_excluded_since(self, earlier: Sequence[str]) -> bool:
        """Whether some answer is excluded whose author was not among the `earlier` names."""
        return bool(excluding(self.log, {*self.state.excluded} - {*earlier})["excluded"].any())

    def with_content(self, items: Keyed) -> Content:
        """These rows, which are indexed by their position in the pool, with the content beside them."""
        content = self.pool.take(items.index, self.rules.content_columns).to_pandas().set_axis(items.index)
        return pd.concat([items, content], axis=1)

    def pool_sample(self, size: int) -> Content:
        """The start of the training lane's random order."""
        order = self.items.loc[self.items["lane"] == Lane.TRAIN, "order"]
        return self.with_content(self.items.loc[order.nsmallest(size).index])

    def suggested_sample(self, size: int) -> Content:
        """The same, of the items that have a suggestion."""
        chosen = (self.items["lane"] == Lane.TRAIN) & among(self.items["key"], self.suggestions["key"])
        return self.with_content(self.items[chosen].nsmallest(size, "order"))

    def chunks(self, rows: ArrayLike, size: int, description: str) -> Iterator[Content]:
        """`key` and the content at these positions of the pool, streamed behind a progress bar."""
        positions, done = np.sort(np.asarray(rows)), 0
        with progress(description, len(positions)) as advance:
            for table in self.pool.scan(positions, ["key", *self.rules.content_columns]):
                for start in range(0, len(table), size):
                    chunk = table.slice(start, size).to_pandas()
                    yield chunk.set_axis(positions[done : done + len(chunk)])
                    done += len(chunk)
                    advance(len(chunk))


def key_and_round(frame: Keyed) -> pd.MultiIndex:
    """What identifies a task: an item can be sent in several rounds."""
    return pd.MultiIndex.from_frame(frame[["key", "round"]])


def labels_digest(items: Keyed) -> str:
    return digest(*sorted((items["key"] + items["value"]).tolist()))


def write_state(change: Change, state: State) -> None:
    state.parts = {table: len(change.parts(table)) for table in (POOL, LOG)}
    change.stage(STATE).write_text(state.model_dump_json(indent=2) + "\n", encoding="utf-8")


def _read_state(path: Path) -> State:
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] > FORMAT_VERSION:
            raise AlloopError(
                f"This project has format {stored['format']}, and this alloop reads up to "
                f"{FORMAT_VERSION}. Upgrade alloop."
            )
        return State.model_validate(stored)
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(path, str(error).splitlines()[0]) from None
