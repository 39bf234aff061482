"""Presents a project as it was at one moment: its tables, and the commonly needed selections of items."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from alloop.errors import AlloopError
from alloop.frames import Batch, Content, Items, Keyed, Log, among, places
from alloop.hashing import digest
from alloop.progress import progress
from alloop.store.blind import beside_suggestion, set_aside
from alloop.store.draws import Draws, drawn_in_order
from alloop.store.folder import View
from alloop.store.holdout import Holdout
from alloop.store.items import in_present_lanes, item_table
from alloop.store.log import (
    UNKNOWN,
    Event,
    Vote,
    deciding_votes,
    excluding,
    former_labels,
    latest_entries,
    resolve,
    unknown_classes,
)
from alloop.store.names import DrawKind, ItemState, Lane
from alloop.store.pool import Pool
from alloop.store.schema import (
    BATCH_SCHEMA,
    CURVE,
    CURVE_SCHEMA,
    DRAFTS,
    DRAFTS_SCHEMA,
    DRAWS,
    DRAWS_SCHEMA,
    LOG,
    LOG_SCHEMA,
    ROUTING,
    ROUTING_SCHEMA,
    SUGGESTIONS,
    SUGGESTIONS_SCHEMA,
    UNUSABLE,
    UNUSABLE_SCHEMA,
    Draw,
    Mark,
    round_file,
)
from alloop.store.state import read_state
from alloop.store.tables import Stored, path_of, read_frame


class Rules(NamedTuple):
    """Everything that the store needs to know about a task."""

    content_columns: Sequence[str]
    vote: Vote
    merge: Callable[[str, Mapping[str, str]], str]
    is_set: bool


class Snapshot:
    """A project at one moment. Its files are read when first needed, but as they were when it was taken.

    A project of an earlier format is presented in the current format. `upgraded` then holds the tables that
    differ from those on disk.
    """

    def __init__(self, view: View, rules_of: Callable[[str], Rules]) -> None:
        self.root = view.root
        self.state, self.upgraded = read_state(view)

        def keep(name: str) -> Stored | pa.Table:
            return self.upgraded[name] if name in self.upgraded else view.keep(view.path(name))

        self.stored_classes = set(self.state.classes)
        self.stored_excluded, self.stored_questions = self.state.excluded, self.state.questions
        self.rules = rules_of(self.state.task)
        self.pool = Pool(view)
        self._curve_files = [keep(CURVE)] if view.path(CURVE).exists() else []
        self._routing_file = view.keep(view.path(ROUTING))
        self._suggestion_files = [keep(SUGGESTIONS)] if self.state.suggested else []
        self._unusable_files = [keep(UNUSABLE)] if view.path(UNUSABLE).exists() else []
        self.model_files = (
            list(map(view.keep, view.files(self.state.model.folder, "**/*.*"))) if self.state.model else []
        )
        self._log_parts = list(map(keep, view.parts(LOG)))
        self._batch_files = [keep(round_file(round_.number, "batch.parquet")) for round_ in self.state.rounds]
        self._draw_files, self._made = [keep(DRAWS)] if self.state.draws else [], list(self.state.draws)
        self._draft_files = [keep(DRAFTS)] if any(draw.draft for draw in self._made) else []
        self._has_audit = any(draw.kind in (DrawKind.AUDIT, DrawKind.DRAFT_AUDIT) for draw in self._made)
        self._review_rounds = [round_.number for round_ in self.state.rounds if round_.review]

    def reuse_tables(self, other: "Snapshot") -> None:
        """Reuse the tables that another snapshot of the same files has already read."""
        self.pool.rows, self.log = other.pool.rows, other.log
        self.batches, self.items = other.batches, other.items

    def forget_items(self) -> None:
        """Drop the cached tables of items, after a change to `state` that moves items between lanes."""
        for name, member in vars(Snapshot).items():
            if isinstance(member, cached_property) and name not in ("log", "batches"):
                vars(self).pop(name, None)

    @cached_property
    def log(self) -> Log:
        """The log, with merged classes replaced in `value` and `suggestion`.

        It has the extra columns `excluded`, `unmerged` (the value as stored) and, for sets, `unknown` (the
        classes that the answer says nothing about). Once there is an audit, it also has `set_aside`.
        """
        log = excluding(read_frame(self._log_parts, LOG_SCHEMA), self.state.excluded)
        log = self.with_merges(log.assign(unmerged=log["value"]), "value", "suggestion")
        if self._has_audit:
            log = log.assign(set_aside=set_aside(log, self.batches))
        if not self.rules.is_set:
            return log
        state = self.state
        # The settings may have added classes for which no change has committed a mark yet.
        new = [each for each in state.classes if each not in self.stored_classes]
        marks = [
            *state.marks,
            Mark(labels=0, at=datetime.now(UTC), rounds=len(state.rounds), words="", added=new),
        ]
        return log.assign(unknown=unknown_classes(log, marks, state.class_history.merged))

    @cached_property
    def _stored_curve(self) -> pd.DataFrame | None:
        try:
            return read_frame(self._curve_files, CURVE_SCHEMA)
        except (AlloopError, KeyError):  # An upgraded table that lacks a column raises `KeyError`.
            return None

    @property
    def curve_is_damaged(self) -> bool:
        return self._stored_curve is None

    @property
    def curve(self) -> pd.DataFrame:
        """The stored curve. A damaged curve reads as empty, since `retrain` can make it again."""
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
    def suggestions(self) -> pd.DataFrame:
        """The answers of models and rules. They are kept apart from the log, and so are never labels."""
        table = read_frame(self._suggestion_files, SUGGESTIONS_SCHEMA)
        values = self.silent_after(table["value"], self.state.suggested_class)
        return self.with_merges(table.assign(value=values), "value")

    def silent_after(self, values: "pd.Series[str]", last_class: int | None) -> "pd.Series[str]":
        """Make sets that were suggested when this class was the last say nothing about the later classes."""
        later = [str(each) for each in self.state.class_numbers if each > (last_class or each)]
        if not (later and self.rules.is_set):
            return values
        suffix = UNKNOWN + " ".join(later)
        return values.map({each: self.rules.merge(each + suffix, {}) for each in values.unique()}).astype(
            "str"
        )

    @cached_property
    def unusable(self) -> pd.DataFrame:
        """The items that a source gave no valid answer for. Those that may be retried have a `cause`."""
        return read_frame(self._unusable_files, UNUSABLE_SCHEMA)

    @cached_property
    def batches(self) -> Batch:
        batches = read_frame(self._batch_files, BATCH_SCHEMA, "passage_offsets", "settled")
        return self.with_merges(batches, "suggestion")

    @cached_property
    def _draw_rows(self) -> pd.DataFrame:
        return read_frame(self._draw_files, DRAWS_SCHEMA)

    @cached_property
    def drafts(self) -> pd.DataFrame:
        """The labels of all drafts, each with the number of the `draw` that audits it."""
        return self.with_merges(read_frame(self._draft_files, DRAFTS_SCHEMA), "value")

    def draft(self, draw: Draw) -> Keyed:
        """Return the `key`, `value` and `confidence` of the draw's draft, indexed like the items."""
        rows = self.drafts[self.drafts["draw"] == draw.number].drop(columns="draw")
        return rows.set_axis(self.items.index[places(rows["key"], self.items["key"])])

    def with_merges(self, frame: pd.DataFrame, *columns: str) -> pd.DataFrame:
        """Replace each merged class in these columns with the class that it was merged into."""
        if not (merged := self.state.class_history.merged):
            return frame
        today = {
            value: self.rules.merge(value, merged) for c in columns for value in frame[c].dropna().unique()
        }
        return frame.assign(**{name: frame[name].map(today).astype("str") for name in columns})

    @cached_property
    def items(self) -> Items:
        """One row for each distinct item, indexed by the position of its first copy in the pool.

        Besides the pool's own columns it has `state`, `value`, `disputed`, the `round` that picked the item,
        and the reason for the pick (`picked_by`). `drawn` marks the items that their round drew by their
        place in the random order. `asked_in` is the last round that sent the item, reviews aside.

        An item that only excluded annotators have answered is `OUT`, so that it keeps its place in every
        random draw. It is marked `again` until it has been sent again.
        """
        labels = resolve(self.log, self.rules.vote)
        if self.rules.is_set:  # Merging nothing normalises the spelling of a value and its `?` suffix.
            labels["value"] = (
                labels["value"].map(lambda value: self.rules.merge(value, {}), "ignore").astype("str")
            )
        drawn = drawn_in_order(self._made, self._draw_rows)
        items = item_table(self.pool.rows, self.log, labels, self.batches, drawn, self._review_rounds)
        return in_present_lanes(items, self.pool.rows, self.state, self.not_blind if self._has_audit else [])

    @cached_property
    def not_blind(self) -> list[str]:
        """The keys of the items whose label or tie rests on an answer that was given beside a suggestion."""
        cast = deciding_votes(self.log)
        return cast.loc[beside_suggestion(cast, self.batches), "key"].tolist()

    @cached_property
    def draws(self) -> Draws:
        return Draws(self._made, self._draw_rows, self.items, self.pool)

    @cached_property
    def holdout(self) -> Holdout:
        return Holdout.of(self.items, self.draws)

    @property
    def test_items(self) -> Items:
        """The labeled items that a model is scored on."""
        return self.holdout.scored

    @cached_property
    def waiting(self) -> Items:
        """The items that wait for a first answer or for a review, with the `round` that sent them."""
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
        """The items that only excluded annotators have answered. Test items lead, as scores need them."""
        items = self.items[self.items["again"]]
        return items.iloc[np.lexsort((items["order"], items["lane"] == Lane.TRAIN))]

    @cached_property
    def pooled(self) -> Items:
        """The items that the user wants labelled, without a test file's and those sent from other files."""
        lanes = self.pool.rows["lane"][self.items.index]
        return self.items[(lanes != Lane.AUDIT) & ~((lanes == Lane.TEST) & self.state.own_test)]

    def earlier_values(self, keys: "pd.Series[str]") -> dict[str, list[str]]:
        """Return, by key, every value that alloop may have written to a file. The current label is first."""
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
        """Return the items in this state, and in this lane if one is given."""
        chosen = self.items["state"] == state
        return self.items[chosen if lane is None else chosen & (self.items["lane"] == lane)]

    @cached_property
    def training_items(self) -> Items:
        return self.having(ItemState.LABELED, Lane.TRAIN)

    @property
    def model_is_stale(self) -> bool:
        """Whether the training labels, suggestions or questions differ from those that the model saw."""
        model, training = self.state.model, self.training_items
        if model is None:
            return not training.empty
        return bool(self.newer_than_model)

    @property
    def questions_have_changed(self) -> bool:
        """Whether a table's question was added or reworded since the model was trained."""
        return bool(self.state.model and self.state.model.questions != self.state.questions)

    @property
    def newer_than_model(self) -> str:
        """Name what has changed since a stale model was trained, for a message."""
        model = self.state.model
        changes = {
            "the labels": not model or model.labels_digest != labels_digest(self.training_items),
            "the suggestions": (model.suggested if model else "") != self.state.suggested,
            "the questions": self.questions_have_changed,
        }
        return " and ".join(name for name, has_changed in changes.items() if has_changed)

    def has_excluded_since(self, earlier: Sequence[str]) -> bool:
        """Say whether the log has answers of an excluded annotator who is not among the `earlier` names."""
        return bool(excluding(self.log, {*self.state.excluded} - {*earlier})["excluded"].any())

    def with_content(self, items: Keyed) -> Content:
        """Add the content columns to rows that are indexed by their position in the pool."""
        content = self.pool.take(items.index, self.rules.content_columns).to_pandas().set_axis(items.index)
        return pd.concat([items, content], axis=1)

    def pool_sample(self, size: int) -> Content:
        """Return the first `size` items of the training lane in the random order."""
        order = self.items.loc[self.items["lane"] == Lane.TRAIN, "order"]
        return self.with_content(self.items.loc[order.nsmallest(size).index])

    def chunks(self, rows: ArrayLike, size: int, description: str) -> Iterator[Content]:
        """Yield the `key` and the content at these positions of the pool, and show a progress bar."""
        positions, done = np.sort(np.asarray(rows)), 0
        with progress(description, len(positions)) as advance:
            for table in self.pool.scan(positions, ["key", *self.rules.content_columns]):
                for start in range(0, len(table), size):
                    chunk = table.slice(start, size).to_pandas()
                    yield chunk.set_axis(positions[done : done + len(chunk)])
                    done += len(chunk)
                    advance(len(chunk))


def key_and_round(frame: Keyed) -> pd.MultiIndex:
    """Return each row's key and round. Only both identify a task, since several rounds can send an item."""
    return pd.MultiIndex.from_frame(frame[["key", "round"]])


def labels_digest(items: Keyed) -> str:
    """Return a digest of these items' labels that does not depend on their order."""
    return digest(*sorted((items["key"] + items["value"]).tolist()))
