"""Gathers what the report shows besides the curve, from a project and its model."""

import numpy as np
import pandas as pd

from alloop.evaluation.by_question import question_scores
from alloop.evaluation.routing.deferral import deferral
from alloop.frames import Content, Log
from alloop.hashing import derive_seed
from alloop.loop.delivery.class_table import class_table, unlabeled_training_items
from alloop.loop.delivery.no_class_groups import no_class_groups
from alloop.loop.scoring import scorer, with_scores
from alloop.loop.trials import Trials
from alloop.models.base import Learner, Model
from alloop.nouns import worded
from alloop.progress import progress
from alloop.report.content import Details
from alloop.store.log import Event, latest_entries
from alloop.store.names import ItemState, Lane, PickedBy
from alloop.store.snapshot import Snapshot
from alloop.tasks.base import Task
from alloop.tasks.listing import Cell, Listing
from alloop.wording import duration

SCORED_ITEMS = 20_000
MAPPED_ITEMS = 1200
MAPPED_PICKS = 400
SHOWN_ITEMS = 15
FEWEST_TIMED = 10
_MAP_KINDS: dict[str, str] = {
    PickedBy.IMPORT: "labelled at the start",
    PickedBy.COLD_START: "cold start",
    PickedBy.SEARCH: "searched for",
    PickedBy.UNLIKE: "searched for",
    PickedBy.DRAFT_AUDIT: "audited",
}
_MAP_KINDS |= dict.fromkeys([PickedBy.CONTROL, PickedBy.RANDOM], "random")


def gather(trials: Trials, model: Model | None) -> Details:
    snapshot, task = trials.snapshot, trials.task
    answers = latest_entries(snapshot.log).loc[lambda log: log["event"].isin([Event.LABEL, Event.SKIP])]
    details = Details(effort=_effort(answers, task), map=_map(snapshot, trials.learner, trials.seed))
    details.no_class = no_class_groups(snapshot, trials.learner)
    details.seconds, details.unnamed = _seconds(answers), int(answers["annotator"].isna().sum())
    if model is None:
        return details
    if trials.can_score:
        test = with_scores(trials.test, scorer(model, task, task.settings.route.score))
        said, details.metric = test["predicted"].tolist(), task.metric.name
        details.metrics = task.metric.scores(said, test, trials.weights)
        details.tested = len(test)
        scores = task.metric.counts(said, test).contributions(trials.weights)
        details.interval = trials.resampler(model, test).score_interval(scores)[1:]
        details.breakdown = task.metric.breakdown(said, test.assign(weight=trials.weights))
        details.questions = [*question_scores(task, test, trials.weights).values()]
        details.deferral = deferral(task.metric, test, trials.weights)
        details.meaning_of_right = task.metric.meaning_of_right
    has_labels = len(snapshot.training_items) or len(trials.test)
    # In screening, the model only ranks the items. A table's cells are compared by words, and not by places.
    if task.has_classes and has_labels and not (snapshot.state.screening or task.questions):
        details.classes, details.classes_from = class_table(trials, model)
        # Without test labels most classes cannot be judged, and rows that only say so would be of no use.
        judged = [each for each in details.classes if each.is_known or each.is_unpredicted]
        if trials.test.empty and len(judged) < len(details.classes):
            details.classes = judged
            details.classes_from += " Classes with too little evidence are left out."
    if len(waiting := unlabeled_training_items(snapshot)):
        sample = snapshot.with_content(waiting.nsmallest(SCORED_ITEMS, "order"))
        sample = sample.drop(columns="value").join(model.predict_all(sample))
        details.uncertainties = sample["uncertainty"].tolist()
        details.most_uncertain = _most_uncertain(task, sample)
    return details


def _most_uncertain(task: Task, predicted: Content) -> Listing:
    text, guess = task.content_columns[0], "model's guess"
    rows: list[list[Cell]] = [
        [item["id"], item[text], task.labels.display(item["value"], item), item["confidence"]]
        for item in predicted.nlargest(SHOWN_ITEMS, "uncertainty").to_dict("records")
    ]
    quoting = {text, guess} if task.labels.quotes_text else {text}
    return Listing(worded("The most uncertain items"), ["id", text, guess, "confidence"], rows, quoting)


def _seconds(answers: Log) -> float | None:
    """Return the mean time of an answer, capped so that a task left open over lunch cannot dominate it."""
    times = answers["seconds"].dropna()
    return float(times.clip(upper=10 * times.median()).mean()) if len(times) >= FEWEST_TIMED else None


def _effort(answers: Log, task: Task) -> Listing | None:
    if answers.empty:
        return None
    rounds = [(str(number or "from files"), part) for number, part in answers.groupby("round")]
    rows: list[list[Cell]] = [
        [
            name,
            int((part["event"] == Event.LABEL).sum()),
            int((part["event"] == Event.SKIP).sum()),
            int(part["seconds"].count()),
            _duration(part["seconds"].sum(min_count=1)),
            _duration(float(part["seconds"].dropna().quantile(0.5))),
        ]
        for name, part in [*rounds, ("all", answers)]
    ]
    return Listing(
        "Annotation time",
        ["round", "texts" if task.questions else "answers", "skips", "timed", "time spent", "median for one"],
        rows,
        caption="A text counts once for each person."
        if task.questions
        else "An item can have several answers.",
    )


def _duration(seconds: float) -> str:
    return "not recorded" if np.isnan(seconds) else duration(seconds)


def _map(snapshot: Snapshot, learner: Learner, seed: int) -> pd.DataFrame | None:
    """Place a random sample of the pool, and one of the picks, in two dimensions with t-SNE."""
    from sklearn.manifold import TSNE

    items = snapshot.items[snapshot.items["lane"] == Lane.TRAIN]
    picked = items["round"] > 0
    picks = items[picked].sample(min(MAPPED_PICKS, picked.sum()), random_state=0)
    shown = pd.concat([items[~picked].nsmallest(MAPPED_ITEMS, "order"), picks])
    if len(shown) < 10:
        return None
    points = learner.embed(snapshot.with_content(shown)).numpy()
    if np.ptp(points, axis=0).max() < 1e-4:
        return None
    with progress("Drawing the map"):
        tsne = TSNE(perplexity=min(30, len(shown) / 4), max_iter=500, random_state=derive_seed(seed, "map"))
        places = tsne.fit_transform(points)
    kinds = shown["picked_by"].map(_MAP_KINDS).fillna("picked by the model")
    unlabeled = (shown["round"] == 0) & (shown["state"] != ItemState.LABELED)
    return pd.DataFrame({"x": places[:, 0], "y": places[:, 1], "kind": kinds.mask(unlabeled, "not picked")})
