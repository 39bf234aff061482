"""Uses the sources' suggestions in a batch: to choose items, and to offer answers to annotators."""

import pandas as pd

from alloop.frames import Content, Keyed
from alloop.loop.sources.together import Together
from alloop.loop.workspace import Workspace
from alloop.models.base import Model
from alloop.store.snapshot import Snapshot

# At most this share of the picks is chosen where the model and the sources together are least sure.
DOUBTED_SHARE = 0.5
CHOICES_PER_PICK = 3  # The strategy chooses each such pick among so many items.
MOST_COMPARED = 50_000


def doubted(snapshot: Snapshot, model: Model, candidates: Keyed, picks: int) -> tuple[Keyed, int]:
    """Return the candidates whose suggestions leave the most doubt, and how many of the `picks` they get."""
    if not isinstance(model, Together):
        return candidates[:0], 0
    items = candidates[model.weighed.suggestions.cover(candidates)].head(MOST_COMPARED)
    if not (share := min(int(DOUBTED_SHARE * picks), len(items) // (2 * CHOICES_PER_PICK))):
        return items[:0], 0
    uncertainty = model.predict_all(snapshot.with_content(items))["uncertainty"]
    return candidates.loc[uncertainty.nlargest(CHOICES_PER_PICK * share).index], share


def to_offer(workspace: Workspace, items: Content, model: Model | None) -> "pd.Series[str]":
    """Return the answer to offer for each item. Until a model can pick, the sources' answers come first."""
    snapshot = workspace.snapshot
    offers = model.predict_all(items)["value"] if model else pd.Series(None, items.index, "str")
    if snapshot.state.suggested and not (model and snapshot.state.model):
        sources = workspace.trials().teacher().without_model(snapshot.with_content(snapshot.training_items))
        said = sources.predict_all(items[sources.suggestions.cover(items)])["value"]
        if model:  # It answers the cells of a table that the sources leave open.
            said[:] = [*map(workspace.task.labels.completed, said, offers[said.index])]
        return said.combine_first(offers)
    return offers
