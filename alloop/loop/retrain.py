"""`retrain`: a model from fresh weights, its test scores, the curve, and the gain over random."""

import json
from dataclasses import asdict

import pandas as pd

from alloop.errors import AlloopError
from alloop.evaluation.arms import Arms
from alloop.evaluation.curve import measure_curve
from alloop.evaluation.deferral import deferral
from alloop.evaluation.intervals import Resampler
from alloop.evaluation.stopping import FEW_TEST_ITEMS
from alloop.evaluation.verdict import verdict
from alloop.hashing import derive_seed
from alloop.loop.gain import live_gain
from alloop.loop.scoring import beside, scorer
from alloop.loop.status import current_outlook, curve_marks, curve_points, last_batch_size, status
from alloop.loop.trials import Trials
from alloop.loop.workspace import Workspace, labels_digest
from alloop.progress import progress
from alloop.results import Pulled, Retrained
from alloop.store.schema import CONTROL, CURVE, CURVE_SCHEMA, TRAIN, TrainedModel, round_file
from alloop.store.snapshot import ItemState
from alloop.store.tables import to_arrow, write_parquet
from alloop.wording import count


def retrain(workspace: Workspace, pulled: Pulled | None, notes: list[str], *, arms: bool = True) -> Retrained:
    """Without `arms`, only the model itself is fitted and scored, and the curve is left as it is."""
    state, training = workspace.state, workspace.training_items()
    if training.empty:
        step = "Pick a first batch with `alloop acquire --k 250`."
        if len(workspace.snapshot.having(ItemState.OUT)):
            step = status(workspace).next_step
        raise AlloopError(f"There are no training labels yet. {step}")

    trials = Trials(workspace)
    with progress(f"Training on {count(len(training), 'label')}"):
        model = trials.fit(training)
    metrics, curve, changed, deferred, gain = {}, workspace.snapshot.curve, None, None, None
    if len(trials.test):
        test = beside(trials.test, scorer(model, workspace.settings)(trials.test))
        metrics = workspace.task.metrics(test["predicted"].tolist(), test, trials.weights())
    if len(trials.test) and arms:
        deferred = deferral(workspace.task, test, trials.weights())
        trials.remember(training, model, test["predicted"].tolist())
        both = Arms.of(workspace.snapshot.items, state.segments[-1].first_round, workspace.settings.seed)
        curve = _curve(workspace, trials, both)
        outcomes = trials.outcomes_of(model, trials.test, test.assign(value=test["predicted"]))
        gain = live_gain(workspace, trials, both, outcomes)
        changed = _changed(workspace, trials) if model.can_pick else None
        notes = notes + _blocked_arm(workspace)
    notes = notes + _test_notes(len(trials.test)) + workspace.task.training_notes(training)

    previous = state.model
    state.model = TrainedModel(
        version=previous.version + 1 if previous else 1,
        round=len(state.rounds),
        labels=len(training),
        labels_digest=labels_digest(training),
        metrics=metrics,
        test_items=len(trials.test),
        changed=changed,
        gain=gain,
    )
    with workspace.change(labels=True) as change:
        model.save(change.stage(state.model.folder))
        write_parquet(to_arrow(curve, CURVE_SCHEMA), change.stage(CURVE))
        record = state.model.model_dump() | {
            "deferral": asdict(deferred) if deferred else None,
            "settings": workspace.settings.model_dump(),
        }
        change.stage(round_file(len(state.rounds), "metrics.json")).write_text(
            json.dumps(record, indent=2) + "\n"
        )
        if previous:
            change.removals.append(previous.folder)
    return Retrained(
        pulled=pulled,
        labels=len(training),
        test_items=len(trials.test),
        metrics=metrics,
        curve=curve_points(curve),
        marks=curve_marks(workspace),
        deferral=deferred,
        verdict=verdict(curve, gain) if state.rounds else None,
        outlook=current_outlook(workspace),
        estimate=gain.estimate if gain else None,
        notes=notes + workspace.learner.notes(),
    )


def _curve(workspace: Workspace, trials: Trials, arms: Arms) -> pd.DataFrame:
    """The present segment measured afresh, after the earlier ones as they were left."""
    state, seed, stored = workspace.state, workspace.settings.seed, workspace.snapshot.curve
    resampler = Resampler(trials.test["group"], trials.weights(), derive_seed(seed, "resample"))
    pretrained = len(state.segments) == 1 and workspace.learner.starting_model() is not None
    segment = measure_curve(arms, trials.scores, resampler, seed, from_zero=pretrained).assign(
        segment=len(state.segments), metric=workspace.task.metric, test_items=len(trials.test)
    )
    return pd.concat([stored[stored["segment"] < len(state.segments)], segment])


def _blocked_arm(workspace: Workspace) -> list[str]:
    """Name an unanswered item that keeps labels already paid for out of the random arm."""
    items, out = workspace.training_items(), workspace.snapshot.having(ItemState.OUT, TRAIN)
    first = out.nsmallest(1, "order").to_dict("records")
    if first and (behind := ((items["picked_by"] == CONTROL) & (items["order"] > first[0]["order"])).sum()):
        return [
            f"The random arm stops at id {first[0]['id']!r} of round {first[0]['round']}, which is "
            f"unanswered. Answer or skip such items, and it can use {count(int(behind), 'more label')}."
        ]
    return []


def _changed(workspace: Workspace, trials: Trials) -> float | None:
    """The share of test predictions that the latest round's labels changed."""
    training = workspace.training_items()
    earlier = training[training["round"] < training["round"].max()]
    # A round that has only begun changes little, whether or not the model has settled.
    if earlier.empty or len(training) - len(earlier) < last_batch_size(workspace) / 2:
        return None
    pairs = zip(trials.predictions(earlier), trials.predictions(training), strict=True)
    return sum(before != after for before, after in pairs) / len(trials.test)


def _test_notes(test_items: int) -> list[str]:
    if not test_items:
        return ["No test item has a label yet, so the model has no score."]
    if test_items < FEW_TEST_ITEMS:
        return [f"With only {count(test_items, 'test label')}, the scores are rough."]
    return []
