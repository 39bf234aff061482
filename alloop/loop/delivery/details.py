"""What the report shows beyond the curve, gathered from a project and its model."""

import numpy as np
import pandas as pd

from alloop.evaluation.routing.deferral import deferral
from alloop.frames import Log
from alloop.hashing import derive_seed
from alloop.loop.delivery.class_table import class_table
from alloop.loop.delivery.misfits import misfit_groups
from alloop.loop.scoring import beside, scorer
from alloop.loop.trials import Trials
from alloop.models.base import Learner, Model
from alloop.progress import progress
from alloop.report.content import Details
from alloop.store.log import Event, latest_entries
from alloop.store.names import Lane, PickedBy
from alloop.store.snapshot import ItemState, Snapshot
from alloop.tasks.listing import Cell, Listing
from alloop.wording import duration

SCORED_ITEMS = 20_000
MAPPED_ITEMS = 1200
MAPPED_PICKS = 400
SHOWN_ITEMS = 15
FEWEST_TIMED = 10
_STATES = {
    ItemState.TIED: "held back on a tie",
    ItemState.NO_CLASS: "fit no class",
    ItemState.SKIPPED: "skipped",
    ItemState.OUT: "with annotators",
    ItemState.UNLABELED: "not sent yet",
}
_MAP_KINDS: dict[str, str] = {
    PickedBy.IMPORT: "labelled at the start",
    PickedBy.COLD_START: "cold start",
    PickedBy.SEARCH: "searched for",
}
_MAP_KINDS |= dict.fromkeys([PickedBy.CONTROL, PickedBy.RANDOM], "random")


def gather(trials: Trials, model: Model | None) -> Details:
    snapshot, task, items = trials.snapshot, trials.task, trials.snapshot.items
    details = Details(effort=_effort(snapshot.log), map=_map(snapshot, trials.learner, trials.seed))
    details.misfits, details.states = misfit_groups(snapshot, trials.learner), _states(snapshot)
    details.seconds, details.unnamed = (
        _seconds(_answers(snapshot.log)),
        int(_answers(snapshot.log)["annotator"].isna().sum()),
    )
    if model is None:
        return details
    if trials.can_score:
        test = beside(trials.test, scorer(model, task, task.settings.route.score)(trials.test))
        said, details.metric = test["predicted"].tolist(), task.metric.name
        details.metrics = task.metric.scores(said, test, trials.weights)
        scores = task.metric.counts(said, test).contributions(trials.weights)
        details.interval = trials.resampler(model, test).score_interval(scores)[1:]
        details.breakdown = task.metric.breakdown(said, test.assign(weight=trials.weights))
        details.deferral = deferral(task.metric, test, trials.weights)
        details.meaning_of_right = task.metric.meaning_of_right
    if task.has_classes and not snapshot.state.screening:  # where people read, and the model only ranks
        details.classes, details.classes_from = class_table(trials, model)
    waiting = items[
        ~items["state"].isin([ItemState.LABELED, ItemState.NO_CLASS]) & (items["lane"] == Lane.TRAIN)
    ]
    if len(waiting):
        sample = snapshot.with_content(waiting.nsmallest(SCORED_ITEMS, "order"))
        predicted = model.predict_all(sample)
        details.uncertainties = predicted["uncertainty"].tolist()
        doubtful = predicted.nlargest(SHOWN_ITEMS, "uncertainty")
        rows: list[list[Cell]] = [
            [item["id"], item[task.content_columns[0]], task.labels.display(value, item), confidence]
            for item, value, confidence in zip(
                sample.loc[doubtful.index].to_dict("records"),
                doubtful["value"],
                doubtful["confidence"],
                strict=True,
            )
        ]
        quoting = {task.content_columns[0]} | ({"model's guess"} if task.labels.quotes_text else set())
        columns = ["id", task.content_columns[0], "model's guess", "confidence"]
        details.doubtful = Listing("The most uncertain items", columns, rows, quoting)
    return details


def _states(snapshot: Snapshot) -> dict[str, int]:
    sizes, train, test = (
        snapshot.items["state"].value_counts(),
        len(snapshot.training_items),
        len(snapshot.test_items),
    )
    again = len(snapshot.to_send_again)
    sizes[ItemState.OUT] -= again
    return {
        "labelled for training": train,
        "labelled for testing": test,
        "labelled, and in neither": int(sizes.get(ItemState.LABELED, 0)) - train - test,
        "answered only by excluded annotators": again,
    } | {words: int(sizes.get(state, 0)) for state, words in _STATES.items()}


def _answers(log: Log) -> Log:
    entries = latest_entries(log)
    return entries[entries["event"].isin([Event.LABEL, Event.SKIP])]


def _seconds(answers: Log) -> float | None:
    """A task that was left open over lunch must not set the pace."""
    times = answers["seconds"].dropna()
    return float(times.clip(upper=10 * times.median()).mean()) if len(times) >= FEWEST_TIMED else None


def _effort(log: Log) -> Listing | None:
    if (answers := _answers(log)).empty:
        return None
    groups = [(str(number or "from files"), part) for number, part in answers.groupby("round")] + [
        ("all", answers)
    ]
    rows: list[list[Cell]] = [
        [
            name,
            int((part["event"] == Event.LABEL).sum()),
            int((part["event"] == Event.SKIP).sum()),
            int(part["seconds"].count()),
            _duration(part["seconds"].sum(min_count=1)),
            _duration(float(part["seconds"].dropna().quantile(0.5))),
        ]
        for name, part in groups
    ]
    return Listing(
        "Annotation time",
        ["round", "answers", "skips", "timed", "time spent", "median for one"],
        rows,
        caption="An item can have several answers.",
    )


def _duration(seconds: float) -> str:
    return "not recorded" if np.isnan(seconds) else duration(seconds)


def _map(snapshot: Snapshot, learner: Learner, seed: int) -> pd.DataFrame | None:
    """A random sample of the pool and of the picks."""
    from sklearn.manifold import TSNE

    items = snapshot.items[snapshot.items["lane"] == Lane.TRAIN]
    picked = items["round"] > 0
    shown = pd.concat(
        [
            items[~picked].nsmallest(MAPPED_ITEMS, "order"),
            items[picked].sample(min(MAPPED_PICKS, picked.sum()), random_state=0),
        ]
    )
    if len(shown) < 10:
        return None
    points = learner.embed(snapshot.with_content(shown)).numpy()
    if np.ptp(points, axis=0).max() < 1e-4:
        return None
    with progress("Drawing the map"):
        seed = derive_seed(seed, "map")
        places = TSNE(perplexity=min(30, len(shown) / 4), max_iter=500, random_state=seed).fit_transform(
            points
        )
    kinds = shown["picked_by"].map(_MAP_KINDS).fillna("picked by the model")
    unlabeled = (shown["round"] == 0) & (shown["state"] != ItemState.LABELED)
    return pd.DataFrame({"x": places[:, 0], "y": places[:, 1], "kind": kinds.mask(unlabeled, "not picked")})
