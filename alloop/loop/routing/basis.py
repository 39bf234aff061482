"""Chooses the sample that a routing's promise is based on, and checks that it can support a promise."""

from collections.abc import Callable
from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alloop.evaluation.routing.decision import Population
from alloop.evaluation.routing.evidence import Basis, Evidence
from alloop.evaluation.routing.guarantee import Calibration
from alloop.evaluation.routing.likeness import differences, to_compare
from alloop.frames import Content, Scored
from alloop.hashing import digest
from alloop.loop.delivery.outputs import predict_items
from alloop.loop.intake.user_files import UserFile
from alloop.loop.routing.audit import Audits
from alloop.loop.scoring import Scorer, with_passages, with_scores
from alloop.loop.sources.coverage import uneven_sources
from alloop.loop.sources.together import Together, without
from alloop.loop.store import Store
from alloop.models.base import Model
from alloop.notes.delivery import DeliveryNote
from alloop.store.log import as_said
from alloop.store.names import ItemState, Lane, Route
from alloop.wording import count

FEWEST_FOR_DIGEST = 10  # A digest of fewer items would be a trace of each, which `remove` could not erase.

Ranking = Callable[[Model], tuple[str, Scorer]]  # as `Target.ranking`


class Routing:
    """The items that one call of `route` divides, and the evidence that there is about them.

    The items are those of the `file`, or else the pool's. With `trust`, the user has given their word that
    the items come from the same distribution as the test set. Nothing is predicted until it is needed.
    """

    def __init__(
        self, store: Store, file: UserFile | None, model: Model, ranking: Ranking, trust: bool
    ) -> None:
        self.snapshot, self.task, self.file, self.trust = store.snapshot, store.task, file, trust
        self.audits = Audits(store, file)
        self.what = "the file" if file else "the pool"
        self._chunk_size, self._seed = model.chunk_size, store.settings.seed
        self.uses_suggestions, self._is_memorised = False, False
        self.model = self._even(model) if isinstance(model, Together) else model
        self.score_name, self._score = ranking(self.model)

    def _even(self, model: Together) -> Model:
        """Leave out the sources that cover the evidence much more or less than the items to route."""
        rows = self.file.rows.drop_duplicates("key") if self.file else None
        found = uneven_sources(self.snapshot, self.evidence.asked, file=rows)
        uneven = [name for name in found if name in model.weighed.weights.sources]
        even, base = cast("Together", without(model, uneven)), model.weighed.base
        self.uses_suggestions = rows is None or bool(even.weighed.suggestions.cover(rows).any())
        if not uneven:
            return model
        if rows is None or model.weighed.suggestions.only(uneven).cover(rows).any():
            DeliveryNote.UNEVEN_SOURCES.tell(names=uneven, noun=self.evidence.noun, what=self.what)
        if self.evidence.basis != Basis.DRAW:
            return even
        # A model that was taught the pool's suggestions is surer of those items than of the test items.
        self._is_memorised = base is None
        return Together(even.weighed, lambda: base or model.alone)

    @cached_property
    def subject(self) -> str | None:
        """What the promise is about, as `Try.of` names it. All the smallest files count as one."""
        if self.file is None:
            return None
        keys = sorted({*self.file.rows.loc[~self.file.blank, "key"].tolist()})
        return digest(*keys) if len(keys) >= FEWEST_FOR_DIGEST else "small files"

    @cached_property
    def predictions(self) -> Scored:
        """The model's prediction for each distinct item. Its `route` is `human` until that is changed."""
        score = with_passages(self._score, self.model)
        predictions = predict_items(self.snapshot, self.task, self.file, score, self._chunk_size)
        return predictions.assign(route=Route.HUMAN)

    @cached_property
    def evidence(self) -> Evidence:
        """The latest audit if it covers enough of the items, and otherwise the test set.

        The choice never depends on which predictions were right, since the best of several bounds is not a
        valid bound.
        """
        snapshot, own = self.snapshot, self.snapshot.state.own_test
        if audit := self.audits.evidence():
            free = snapshot.having(ItemState.UNLABELED).index
            if self.file or 2 * free.isin(audit.uncovered).sum() <= len(free):
                return audit
        if self.file or own:
            return Evidence.of_test_set(snapshot.items, snapshot.holdout.trusted_sample, self._seed, own=own)
        return Evidence.of_lane(snapshot.items, snapshot.holdout.plain_sample, self._seed)

    @property
    def population(self) -> Population | None:
        """The finished data set that the promise is about. A file has none, since its promise is a rate."""
        return None if self.file else self.evidence.population

    @cached_property
    def sample(self) -> Scored:
        """The independently drawn items of the evidence, with the model's predictions and scores."""
        sample = self.snapshot.with_content(self.evidence.sample)
        return with_scores(sample, self._score) if len(sample) else sample.assign(predicted="", score=0.0)

    @property
    def labeled(self) -> Scored:
        """The items of the `sample` that have a label."""
        return self.sample[self.sample["value"].notna()]

    @property
    def predate_a_class(self) -> NDArray[np.bool_]:
        """Which `labeled` items were answered before a class was added, so that they confirm nothing."""
        return (as_said(self.labeled["value"]) != self.labeled["value"]).to_numpy()

    @cached_property
    def calibration(self) -> Calibration:
        right = self.task.metric.right(self.labeled["predicted"].tolist(), self.labeled)
        return self.evidence.calibration(self.sample["score"].to_numpy(), right & ~self.predate_a_class)

    @cached_property
    def obstacle(self) -> str | None:
        """The reason why nothing can be promised, however accurate the model is on the evidence."""
        if self.evidence.basis == Basis.WORD and not self.trust:
            why = "it was not drawn from this file" if self.file else "it came from a file of yours"
            return f"A promise about {self.what} needs an audit. The test set is no evidence, since {why}."
        if self._is_memorised:
            return "The test items are unlike the pool in having suggestions, so a promise needs an audit."
        if len(self.sample):
            return self._difference() if self.evidence.basis == Basis.WORD else None
        if self.snapshot.holdout.weighted:
            return (
                "A promise needs test items that were drawn with equal chances, but all so far were drawn "
                "with a preference for likely positives."
            )
        if len(self.snapshot.test_items):
            return (
                "The test labels came from your files, and may have been picked by hand. A promise about the "
                "pool needs items that alloop drew from it at random."
            )
        return "No test item has a label."

    def conditions(self) -> list[str]:
        """Return the sentences that follow a promise: where its evidence is from, and what it depends on."""
        evidence, file = self.evidence, self.file
        grouped = evidence.basis != Basis.AUDIT and not evidence.asked["group"].is_unique
        if evidence.basis == Basis.WORD:
            grouped = grouped or bool(file and self._groups_of(file).duplicated().any())
            sentences = [
                f"Comparing {count(len(self._compared[self.what]), 'item')} with the test set showed no "
                "difference. That check can miss one, such as a tenth of the items being of a new kind, "
                "which `--audit` would find."
            ]
        else:
            source = "the items to route" if evidence.basis == Basis.AUDIT and not file else self.what
            sentences = [f"alloop drew the {evidence.noun}s at random from {source}."]
        if grouped:
            sentences.append(
                "Only one item of each group counts, so the promise is about an item from a random group."
            )
        if file and file.rows["key"].duplicated().any():
            sentences.append("Copies of a text count once.")
        return sentences

    @cached_property
    def _compared(self) -> dict[str, Content]:
        """Samples of the items that are trusted to resemble the test set, by their name in a message.

        Later additions are also compared by themselves, since a large pool would hide how they differ.
        """
        if self.file:
            groups = self._groups_of(self.file)
            return {self.what: to_compare(self.file.rows.loc[groups.index].assign(group=groups), self._seed)}
        items, first = self.snapshot.items, self.snapshot.state.segments[0].pool_size
        return {
            name: self.snapshot.with_content(to_compare(part[part["lane"] != Lane.TEST], self._seed))
            for name, part in {self.what: items, "what was added to the pool": items.iloc[first:]}.items()
        }

    def _difference(self) -> str | None:
        """Say how the items differ from the test set, if a two-sample test finds that they do."""

        def with_words(items: Content) -> Content:
            return items.assign(words=items[list(self.task.content_columns)].agg(" ".join, axis=1))

        test = with_words(to_compare(self.sample, self._seed))
        for name, items in self._compared.items():
            if items.empty:
                continue
            routed = with_words(with_scores(items, self._score))
            if found := differences(test, routed, self._seed, classes=self.task.has_classes):
                return f"The test set does not represent {name}: they differ in {' and in '.join(found)}."
        return None

    def _groups_of(self, file: UserFile) -> "pd.Series[str]":
        """Return the group of each distinct item of the file that has text."""
        rows, named = file.rows, self.task.settings.data.group_column
        groups = pd.Series(self.task.groups(rows) or rows["key"], rows.index, dtype="str")
        if named and (column := file.table.find(named)):
            names = file.table.texts(column).str.strip()
            groups = names.where(names != "", groups)
        return groups[~file.blank & ~rows["key"].duplicated()]
