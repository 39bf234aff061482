"""Gives each item's probability of each class, from a model that has not seen the item's label.

A model is right about the labels that it was trained on, so its errors on them say nothing about other items.
If it has trained on part of the sample, the items are dealt into folds, and each fold is predicted by a model
that was trained without it. That is cross-fitting, as in Zrnic and Candès (2024).
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alloop.frames import Content, Items, among
from alloop.hashing import quick_uniform
from alloop.loop.forecast import forecast
from alloop.loop.shares.population import Population, classes_in
from alloop.loop.sources.coverage import uneven_sources
from alloop.loop.sources.lookup import Suggestions
from alloop.loop.sources.together import Together, using
from alloop.loop.workspace import Workspace
from alloop.models.base import Model
from alloop.notes import collecting
from alloop.notes.shares import ShareNote
from alloop.progress import progress
from alloop.tasks.base import Task
from alloop.tasks.metric import Scores

FOLDS = 3
FEWEST_TO_FIT = 10  # A fold that leaves fewer training labels than this is not predicted.
READ_AT_ONCE = 20_000


def seen_by_model(workspace: Workspace, items: Items) -> NDArray[np.bool_]:
    """Mark the items whose own label, or that of another item of their group, is a training label.

    A model knows a customer better for having seen one of their messages, and test items never have that
    advantage. That matters less than an item's own label, so it is not worth the fits of a slow model.
    """
    column = "group" if workspace.learner.fits_in_seconds else "key"
    # A starting model, which a project has before its first training, has seen none of the labels.
    return among(items[column], workspace.snapshot.training_items[column]) & bool(workspace.state.model)


def predict_classes(
    workspace: Workspace,
    model: Model,
    population: Population,
    items: Items,
    *,
    cross_fit: bool,
    sample: Items,
) -> tuple[NDArray[np.float32], Scores]:
    """Return the `items`' probabilities as (items, classes), and the model's doubt about each item.

    The `sample` holds the drawn ones among them. Both results have NaN for an item that was not predicted.
    """
    task, suggestions = workspace.task, _even_suggestions(workspace, items, sample)
    probs_NC = np.full((len(items), len(task.classes.names) if task.has_classes else 1), np.nan, np.float32)
    doubt_N = np.full(len(items), np.nan)
    rows = population.with_content(items) if population.file else items.set_index("row")[["key"]]
    forecast(workspace.snapshot, rows, partial(_probabilities, task, model), can_sample=False)
    folds = _fold_models(workspace, model, items) if cross_fit else [(model, np.arange(len(items)))]
    with progress("Estimating the shares", len(items)) as advance:
        for own, places in folds:
            own = _as_on_new_items(own, suggestions)
            for start in range(0, len(places), READ_AT_ONCE):
                chunk = places[start : start + READ_AT_ONCE]
                content = population.with_content(items.iloc[chunk])
                probs_NC[chunk], doubt_N[chunk] = _probabilities(task, own, content)
                advance(len(chunk))
    return probs_NC, doubt_N


def _fold_models(
    workspace: Workspace, model: Model, items: Items
) -> Iterator[tuple[Model, NDArray[np.intp]]]:
    """Yield each fold's model, with the places of the fold's items. Picks stay in every fold's training."""
    trials, snapshot = workspace.trials(), workspace.snapshot
    # Where one group holds much of the pool, leaving it out whole would leave little to train on.
    has_small_groups = items["group"].value_counts(normalize=True).max() < 1 / FOLDS
    column = "group" if workspace.learner.fits_in_seconds and has_small_groups else "key"
    folds = (quick_uniform(trials.seed, "shares", items[column]) * FOLDS).astype(int)
    for fold in np.unique(folds):
        places = np.flatnonzero(folds == fold)
        withheld = snapshot.items[among(snapshot.items[column], items[column].iloc[places])]
        training = snapshot.training_items.drop(withheld.index, errors="ignore")
        if len(training) >= FEWEST_TO_FIT:
            with collecting():
                fitted = trials.fit(training, withheld)
            fitted.alone.confidence_map = model.alone.confidence_map
            if fitted is not fitted.alone:
                fitted.confidence_map = model.confidence_map
            yield fitted, places


def _even_suggestions(workspace: Workspace, items: Items, sample: Items) -> Suggestions | None:
    """Return the suggestions that the drawn items are no likelier to have than the others."""
    snapshot = workspace.snapshot
    if not snapshot.state.suggested:
        return None
    table, rest = snapshot.suggestions, items.drop(sample.index)
    ordinary = ~table["for_checking"].to_numpy()
    # `suggest` asks about every training item. Drawn ones keep such an answer as often as the rest has one.
    checked = ~ordinary & among(table["key"], snapshot.training_items["key"])
    covered = table["source"][ordinary & among(table["key"], rest["key"])].value_counts() / max(1, len(rest))
    kept = quick_uniform(workspace.settings.seed, "checked", table["key"]) < table["source"].map(covered)
    compared = sample[~among(sample["key"], table["key"][checked])]
    table = table[ordinary | (checked & kept)]
    if uneven := uneven_sources(snapshot, compared, file=rest):
        ShareNote.UNEVEN_SOURCES.tell(names=uneven)
    return Suggestions.of(table[~table["source"].isin(list(uneven))])


def _as_on_new_items(model: Model, suggestions: Suggestions | None) -> Model:
    """Use only these suggestions. A model that was taught some items' suggestions gives way to its base."""
    if not (isinstance(model, Together) and suggestions):
        return model
    base = model.weighed.base or model.alone
    return using(Together(model.weighed, lambda: base), suggestions)


def _probabilities(task: Task, model: Model, items: Content) -> tuple[Scores, Scores]:
    """Return the probabilities and the doubts. Those for spans come from the model's likeliest answers."""
    classes = list(task.classes.names)
    found = model.calibrated_probabilities(items, classes) if task.has_classes else None
    if found is not None:
        found = np.nan_to_num(found)  # A class that was added after training has no probability.
        # With a positive class, batches take the likely positives away, as well as the doubtful items.
        if task.positive:
            return found, found[:, classes.index(task.positive)]
        return found, (found * (1 - found)).sum(1)
    values_NK, probs_NK = model.likeliest(items)
    has_NKC = classes_in(task, pd.Series(values_NK.ravel(), dtype="str")).reshape(*values_NK.shape, -1)
    weights_NK = probs_NK + 1e-12
    found = np.einsum("nk,nkc->nc", weights_NK / weights_NK.sum(1, keepdims=True), np.nan_to_num(has_NKC))
    return found, 1 - probs_NK[:, 0]
