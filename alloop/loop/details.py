"""What the report shows beyond the curve, gathered from a project and its model."""

import numpy as np
import pandas as pd

from alloop.evaluation.deferral import deferral
from alloop.hashing import derive_seed
from alloop.loop.scoring import beside, scorer
from alloop.loop.trials import Trials
from alloop.loop.workspace import Workspace
from alloop.progress import progress
from alloop.report.content import Details
from alloop.store.log import Event, standing
from alloop.store.schema import COLD_START, CONTROL, GIVEN, RANDOM, TRAIN
from alloop.store.snapshot import ItemState
from alloop.tasks.listing import Cell, Listing

SCORED_ITEMS = 20_000
MAPPED_ITEMS = 1200
MAPPED_PICKS = 400
SHOWN_ITEMS = 15
_MAP_KINDS = {GIVEN: "labelled at the start", COLD_START: "cold start", CONTROL: "random", RANDOM: "random"}


def gather(workspace: Workspace) -> Details:
    task, items = workspace.task, workspace.snapshot.items
    details = Details(effort=_effort(workspace), map=_map(workspace))
    model = workspace.model()
    if model is None:
        return details
    trials = Trials(workspace)
    if len(trials.test):
        test = beside(trials.test, scorer(model, workspace.settings)(trials.test))
        details.breakdown = task.breakdown(test["predicted"].tolist(), test)
        details.deferral, details.meaning_of_right = (
            deferral(task, test, trials.weights()),
            task.meaning_of_right,
        )
    waiting = items[(items["state"] != ItemState.LABELED) & (items["lane"] == TRAIN)]
    if len(waiting):
        sample = workspace.with_content(waiting.nsmallest(SCORED_ITEMS, "order"))
        predicted = model.predict_all(sample)
        details.uncertainties = predicted["uncertainty"].tolist()
        doubtful = predicted.nlargest(SHOWN_ITEMS, "uncertainty")
        rows: list[list[Cell]] = [
            [item["id"], item[task.content_columns[0]], task.display(value, item), confidence]
            for item, value, confidence in zip(
                sample.loc[doubtful.index].to_dict("records"),
                doubtful["value"],
                doubtful["confidence"],
                strict=True,
            )
        ]
        quoting = {task.content_columns[0]} | (set() if task.classes else {"model's guess"})
        columns = ["id", task.content_columns[0], "model's guess", "confidence"]
        details.doubtful = Listing("The most uncertain items", columns, rows, quoting)
    return details


def _effort(workspace: Workspace) -> Listing | None:
    entries = standing(workspace.snapshot.log)
    answers = entries[entries["event"].isin([Event.LABEL, Event.SKIP]) & (entries["round"] > 0)]
    if answers.empty:
        return None
    groups = [(str(number), part) for number, part in answers.groupby("round")] + [("all", answers)]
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
        "Annotation time", ["round", "labels", "skipped", "timed", "time spent", "median for one"], rows
    )


def _duration(seconds: float) -> str:
    if np.isnan(seconds):
        return "not recorded"
    unit, size = ("h", 3600) if seconds >= 5400 else ("min", 60) if seconds >= 90 else ("s", 1)
    return f"{seconds / size:.1f} {unit}"


def _map(workspace: Workspace) -> pd.DataFrame | None:
    """`x`, `y` and `kind` for a random sample of the pool and of the picks."""
    from sklearn.manifold import TSNE

    items = workspace.snapshot.items[workspace.snapshot.items["lane"] == TRAIN]
    picked = items["round"] > 0
    shown = pd.concat(
        [
            items[~picked].nsmallest(MAPPED_ITEMS, "order"),
            items[picked].sample(min(MAPPED_PICKS, picked.sum()), random_state=0),
        ]
    )
    if len(shown) < 10:
        return None
    points = workspace.learner.embed(workspace.with_content(shown)).numpy()
    if np.ptp(points, axis=0).max() < 1e-4:
        return None
    with progress("Drawing the map"):
        seed = derive_seed(workspace.settings.seed, "map")
        places = TSNE(perplexity=min(30, len(shown) / 4), max_iter=500, random_state=seed).fit_transform(
            points
        )
    kinds = shown["picked_by"].map(_MAP_KINDS).fillna("picked by the model")
    unlabeled = (shown["round"] == 0) & (shown["state"] != ItemState.LABELED)
    return pd.DataFrame({"x": places[:, 0], "y": places[:, 1], "kind": kinds.mask(unlabeled, "not picked")})
