"""Decides which items a language model is asked about, in which order, and which answers are `for_checking`.

The **checks** come first. They are the items that show how far to trust the source: those with a training
label, and the test and audit items that are labelled or out. The rest of the pool follows, with the items
that the model is least sure of first.

A test item that has an answer only because it is a check is unlike the pool's items, so scores and promises
must not use that answer. It is stored as `for_checking`. The test and audit items are also ranked among the
rest, as if they were ordinary items. Once the requests have passed such an item's place in that ranking, it
would have been asked about anyway, and its answer is **released**: it stops being `for_checking`.
"""

from collections.abc import Callable
from enum import StrEnum

import numpy as np
import pandas as pd

from alloop.frames import Items, among
from alloop.hashing import uniform
from alloop.loop.forecast import forecast
from alloop.loop.workspace import Workspace
from alloop.models.base import Model
from alloop.notes.suggesting import SuggestNote
from alloop.store.names import ItemState, Lane
from alloop.store.snapshot import Snapshot

# A large pool is not scored whole for a few requests. The sample has at least this many items, and this many
# for each answer that the source will then have, so that it never runs short of uncertain items.
FEWEST_SCORED, SCORED_FOR_AN_ANSWER = 10_000, 20

Ranker = Callable[[], Model | None]


class Kind(StrEnum):
    """Why an item is asked about. All but the last are checks."""

    TRAINING = "training"
    TEST = "test"
    AUDIT = "audit"
    POOL = "pool"


class Agenda:
    """The items that one run asks about, in order, and the answers that each request releases."""

    def __init__(
        self,
        workspace: Workspace,
        answers: pd.DataFrame,
        unusable: pd.DataFrame,
        k: int,
        most_of_pool: int,
        ranker: Ranker,
    ) -> None:
        """Plan up to `k` requests, with at most `most_of_pool` that are not checks.

        `answers` and `unusable` are the rows that the source already has. `ranker` gives the model whose
        uncertainty orders the pool, and is called only if more than the checks are asked about.
        """
        items = _worth_asking(workspace.snapshot)
        # The pool's own random order will not do here. Test items are drawn from its start, so they would all
        # be released long before most of the pool had been asked about.
        items["luck"] = uniform(workspace.settings.seed, "suggest", items["key"])
        items["missing"] = ~among(items["key"], pd.concat([answers["key"], unusable["key"]]))
        is_check = items["kind"] != Kind.POOL
        held = among(items["key"], answers.loc[answers["for_checking"], "key"])
        items["held"] = held | (is_check & items["missing"])
        items = items.sort_values("luck")

        checks = _in_turns(items[is_check[items.index] & items["missing"]])
        items["to_ask"] = (items["kind"] == Kind.POOL) & items["missing"]
        missing = len(checks) + int(items["to_ask"].sum())
        size = min(k, missing, len(checks) + most_of_pool)
        ranked = items[(items["kind"] != Kind.TRAINING) & ~items["of_file"]]
        if size > len(checks):
            ranked = _least_sure_first(workspace, ranker(), ranked, size - len(checks))

        self.items: Items = pd.concat([checks, ranked[ranked["to_ask"]]]).head(size)[["key", "group", "kind"]]

        # For each answer that is held back, count the requests that must have been made before its release.
        # The count includes at least one ordinary item, so a run that makes only checks releases nothing.
        above = ranked["to_ask"].cumsum().clip(lower=1)
        needed = (len(checks) + above[ranked["held"]]).clip(upper=missing)
        training = items.index[items["held"] & (items["kind"] == Kind.TRAINING)]
        needed = pd.concat([needed, pd.Series(missing, training, "int64")])
        self._releases: dict[int, list[str]] = {}
        for key, number in zip(items["key"][needed.index], needed, strict=True):
            self._releases.setdefault(number, []).append(key)
        self._keys, self._early, self._done = self.items["key"].tolist(), set[str](), 0

    def released_at_once(self) -> list[str]:
        """Return the keys of the answers that are released with no request, because nothing is missing."""
        return self._releases.get(0, [])

    def released_by(self, key: str) -> list[str]:
        """Mark an item's request as made, however it ended, and return the keys of the answers it releases.

        Replies come in any order, so a request counts only once all those before it have been made.
        """
        self._early.add(key)
        released = []
        while self._done < len(self._keys) and self._keys[self._done] in self._early:
            self._early.remove(self._keys[self._done])
            self._done += 1
            released += self._releases.get(self._done, [])
        return released


def unanswered(snapshot: Snapshot, answers: pd.DataFrame, unusable: pd.DataFrame) -> Items:
    """Return the items that a source may yet answer. Those that are set aside have their `cause`."""
    items, is_final = _worth_asking(snapshot), unusable["cause"].isna()
    items = items[~among(items["key"], pd.concat([answers["key"], unusable.loc[is_final, "key"]]))]
    return items.join(unusable.set_index("key")["cause"], on="key")


def _worth_asking(snapshot: Snapshot) -> Items:
    """Return the checks and the items that the model is to predict, each with its `kind`.

    `of_file` marks the items that a file's audit added. They are not part of the pool.
    """
    items = snapshot.items
    lane, labeled = items["lane"], items["state"] == ItemState.LABELED
    sent = labeled | (items["state"] == ItemState.OUT)
    of_file = snapshot.pool.rows["lane"][items.index] == Lane.AUDIT
    kinds = {
        Kind.TRAINING: labeled & (lane == Lane.TRAIN),
        Kind.TEST: sent & (lane == Lane.TEST),
        Kind.AUDIT: sent & (lane == Lane.AUDIT),
        Kind.POOL: ~labeled & (items["state"] != ItemState.NO_CLASS) & ~of_file,
    }
    codes = np.select(list(kinds.values()), range(len(kinds)), -1)
    kind = pd.Categorical.from_codes(codes, pd.Index([*map(str, kinds)]))
    return items[["key", "group"]].assign(kind=kind, of_file=of_file)[codes >= 0]


def _in_turns(checks: Items) -> Items:
    """Alternate between training items and the other checks, so that a short run has some of both."""
    turn = checks.groupby(checks["kind"] == Kind.TRAINING).cumcount()
    return checks.iloc[np.argsort(turn, kind="stable")]


def _least_sure_first(workspace: Workspace, whole: Model | None, items: Items, wanted: int) -> Items:
    """Sort items that are in random order by the model's uncertainty, if there is a model that can pick.

    In a large pool, or with the setting `sample`, only the first items are scored, and the others follow them
    in random order.
    """
    if whole is None or not (model := whole.alone).can_pick:
        return items
    snapshot, asked = workspace.snapshot, int((~items["missing"]).sum())
    sample = workspace.settings.acquire.sample or max(FEWEST_SCORED, SCORED_FOR_AN_ANSWER * (asked + wanted))
    # The sample includes the last run's, which is encoded, and has enough items left to ask.
    scored = items[items["to_ask"].cumsum() <= max(sample, wanted)]
    if len(scored) < len(items):
        SuggestNote.FROM_SAMPLE.tell(n=int(scored["to_ask"].sum()), missing=int(items["to_ask"].sum()))
    scored = scored[scored["to_ask"] | scored["held"]]
    forecast(snapshot, scored, model.predict_all, can_sample=True)
    chunks = snapshot.chunks(scored.index, model.chunk_size, "Scoring")
    uncertainty = pd.concat(model.predict_all(chunk)["uncertainty"] for chunk in chunks)
    return items.iloc[np.argsort(-uncertainty.reindex(items.index).to_numpy(float), kind="stable")]
