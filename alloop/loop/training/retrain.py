"""The command `retrain`, which trains a model from fresh weights and measures its scores, curve and gain."""

import json
from collections.abc import Callable
from dataclasses import asdict
from datetime import UTC, datetime

import pandas as pd

from alloop.acquisition.registry import strategy_for
from alloop.errors import AlloopError
from alloop.evaluation.by_question import question_scores
from alloop.evaluation.gain.arms import Arms
from alloop.evaluation.gain.curve import measure_curve
from alloop.evaluation.gain.near_ties import Outcomes
from alloop.evaluation.intervals import Resampler
from alloop.evaluation.rare_classes import baseline, unpredicted
from alloop.evaluation.routing.deferral import deferral
from alloop.evaluation.stopping import SETTLED, last_batch_size
from alloop.frames import Items
from alloop.loop.audit_findings import stage_predictions
from alloop.loop.goals import goal_of
from alloop.loop.late_classes import known_classes
from alloop.loop.scoring import scorer, with_scores
from alloop.loop.sources.assessing import assess_sources
from alloop.loop.sources.coverage import can_train
from alloop.loop.sources.together import Together
from alloop.loop.status import measurements, status
from alloop.loop.team.judging import judge_annotators
from alloop.loop.team.standing import tell_unknown_exclusions
from alloop.loop.training.calibrate import calibrate
from alloop.loop.training.gain import live_gain, while_comparable
from alloop.loop.trials import Trials
from alloop.loop.workspace import Workspace
from alloop.models.base import Model
from alloop.models.confidence import ConfidenceMap
from alloop.models.text.ngrams import count_words
from alloop.notes.training import TrainingNote
from alloop.nouns import worded
from alloop.progress import progress
from alloop.results import Pulled, Retrained
from alloop.store.names import Arm, ItemState, Lane
from alloop.store.schema import CURVE, CURVE_SCHEMA, TrainedModel, round_file
from alloop.store.snapshot import Snapshot, labels_digest
from alloop.store.tables import to_arrow, write_parquet
from alloop.wording import count

# A class that is never predicted in the test set is looked for among this many items of the pool.
SOUGHT_AMONG = 2000


def retrain(
    workspace: Workspace,
    pulled: Pulled | None = None,
    *,
    arms: bool = True,
    fitted: Model | None = None,
    before_fit: Callable[[], None] = lambda: None,
) -> Retrained:
    """Train, score and commit a new model. `pulled` is the result of any pull before it.

    Without `arms`, the model is only fitted and scored, and the curve is left as it is. To add the rest
    later, call this again with that model as `fitted`. `before_fit` is called before each fit, and may raise
    an error to break off. That commits nothing, but the finished trials stay cached for the next call.
    """
    state, training = workspace.state, workspace.snapshot.training_items
    if not can_train(workspace.snapshot):
        step = f"Pick a first batch with `alloop acquire --k {workspace.task.usual_batch}`."
        if len(workspace.snapshot.having(ItemState.OUT)):
            step = status(workspace).next_step
        raise AlloopError(worded(f"There are no training labels yet. {step}"))

    trials, task, score = workspace.trials(), workspace.task, workspace.settings.route.score
    trials.before_fit = before_fit
    if score and len(trials.test):
        strategy_for(task, score)
    with progress(f"Training on {count(len(training), 'label') if len(training) else 'the suggestions'}"):
        whole = fitted or trials.fit(training)
        model, _ = trials.as_scored(whole), whole.alone  # The model alone may take a further fit.
    # A retrain without `arms` must be quick, so it keeps the last model's confidence maps if it can.
    maps = [state.model.confidence_map, state.model.together_map] if state.model else [{}, {}]
    at_once = goal_of(task).needs_calibration(workspace.snapshot)
    if (at_once and not fitted) or (arms and not at_once):
        maps = [each._asdict() for each in calibrate(trials, whole)]
    if arms:
        judge_annotators(trials)
    metrics, curve, changed, deferred, gain = {}, workspace.snapshot.curve, None, None, None
    unfound = list[str]()
    if trials.can_score:
        test = with_scores(trials.test, scorer(model, task, score))
        metrics = task.metric.scores(test["predicted"].tolist(), test, trials.weights)
    if trials.can_score and arms:
        deferred = deferral(task.metric, test, trials.weights)
        trials.remember(training, model, test["predicted"].tolist())
        both = Arms.of(workspace.snapshot.items, state.segments[-1].first_round, workspace.settings.seed)
        curve = _curve(trials, while_comparable(task, both), trials.resampler(model, test))
        gain = live_gain(trials, both, Outcomes.of(task.metric, trials.test, model.likeliest(trials.test)))
        changed = _changed(trials) if model.can_pick else None
        if changed is not None and changed < SETTLED and unpredicted(task, test, []):
            sample = workspace.snapshot.pool_sample(SOUGHT_AMONG)
            unfound = unpredicted(task, test, model.predict_all(sample)["value"])
        _tell_blocked_arm(workspace.snapshot)
    if not trials.can_score and len(trials.test):
        curve = curve[curve["segment"] < len(state.segments)]

    previous = state.model
    # No number is used twice, since a command that is running may still be reading the earlier model.
    version, state.erased_model = (previous.version if previous else state.erased_model or 0) + 1, None
    state.model = TrainedModel(
        version=version,
        round=len(state.rounds),
        labels=len(training),
        labels_digest=labels_digest(training),
        trained_at=datetime.now(UTC),
        known_classes=known_classes(state, task, training),
        passage_classes=[*whole.passage_classes],
        questions=state.questions,
        metrics=metrics,
        test_items=len(trials.test),
        changed=changed,
        gain=gain,
        baseline=baseline(task, trials.test, trials.weights) if metrics else None,
        suggested=state.suggested,
        excluded=state.excluded,
        sources=[*whole.weighed.weights.sources] if isinstance(whole, Together) else [],
        confidence_map=maps[0],
        together_map=maps[1],
        unpredicted=unfound,
        words=int(_words(workspace.snapshot, training).sum()) if task.paid_by_word else None,
    )
    if state.suggested:
        assess_sources(trials, whole, state.model)
    if len(training) or trials.can_score:
        goal_of(task).assess_test_set(workspace.snapshot, state.model)
    if len(training):
        workspace.learner.tell_about_labels(training)
    tell_unknown_exclusions(workspace.snapshot, task)
    if workspace.snapshot.curve_is_damaged:
        TrainingNote.CURVE_REMADE.tell(name=CURVE, lost=len(state.segments) > 1)
    whole.confidence_map = ConfidenceMap(**maps[1])
    whole.alone.confidence_map = ConfidenceMap(**maps[0])
    if metrics and task.questions:  # The test set is predicted again, for the calibrated confidence.
        test = with_scores(trials.test, scorer(trials.as_scored(whole), task, None))
        state.model.by_question = question_scores(task, test, trials.weights)
    stage_outlook = goal_of(task).look_ahead(trials, whole, previous)

    with workspace.change(labels=True) as change:
        whole.save(change.stage(state.model.folder))
        stage_outlook(change)
        stage_predictions(change, workspace.snapshot, model)
        write_parquet(to_arrow(curve, CURVE_SCHEMA), change.stage(CURVE))
        record = state.model.model_dump(mode="json") | {
            "deferral": asdict(deferred) if deferred else None,
            "settings": workspace.settings.model_dump(),
        }
        path = change.stage(round_file(len(state.rounds), "metrics.json"))
        path.write_text(json.dumps(record, indent=2) + "\n")
        if previous:
            change.removals.append(previous.folder)
    return Retrained(
        **vars(measurements(workspace.snapshot, task)),
        pulled=pulled,
        labels=len(training),
        test_items=len(trials.test),
        deferral=deferred,
    )


def _curve(trials: Trials, arms: Arms, resampler: Resampler) -> pd.DataFrame:
    """Measure the present segment of the curve again, and keep the earlier segments as they were."""
    state, seed, stored = trials.snapshot.state, trials.seed, trials.snapshot.curve
    pretrained = len(state.segments) == 1 and trials.learner.starting_model() is not None
    segment = measure_curve(arms, trials.scores, resampler, seed, from_zero=pretrained).assign(
        segment=len(state.segments), metric=trials.task.metric.name, test_items=len(trials.test)
    )
    if trials.task.paid_by_word:
        words = _words(trials.snapshot, trials.snapshot.training_items)
        at = {Arm.ACTIVE: arms.active_at, Arm.RANDOM: arms.random_at}
        points = zip(segment["arm"], segment["labels"], strict=True)
        segment["words"] = pd.array(
            [words[at[arm](labels).index].sum() if arm in at else None for arm, labels in points], "Int64"
        )
    return pd.concat([stored[stored["segment"] < len(state.segments)], segment])


def _words(snapshot: Snapshot, items: Items) -> "pd.Series[int]":
    return snapshot.with_content(items)[snapshot.rules.content_columns[-1]].map(count_words).astype(int)


def _tell_blocked_arm(snapshot: Snapshot) -> None:
    """Tell about an unanswered item at which the random arm stops, although later items have labels."""
    items, out = snapshot.training_items, snapshot.having(ItemState.OUT, Lane.TRAIN)
    first = out.nsmallest(1, "order").to_dict("records")
    if first and first[0]["again"]:
        TrainingNote.ARM_STOPS_AT_EXCLUDED.tell()
    elif first and (behind := (items["drawn"] & (items["order"] > first[0]["order"])).sum()):
        TrainingNote.ARM_STOPS_AT_OPEN_ITEM.tell(id=first[0]["id"], round=first[0]["asked_in"], n=int(behind))


def _changed(trials: Trials) -> float | None:
    """Return the share of test predictions that the latest round's labels changed."""
    training = trials.snapshot.training_items
    earlier = training[training["round"] < training["round"].max()]
    # A round that has only begun changes little, whether or not the model has settled.
    if earlier.empty or len(training) - len(earlier) < last_batch_size(trials.snapshot) / 2:
        return None
    return trials.task.metric.changed(
        trials.predictions(earlier), trials.predictions(training), trials.weights
    )
