"""Scores a newly trained model with and without the suggestions, and says which sources count."""

from alloop.evaluation.sources import OWN_CHOICE, f1_by_question, misjudged_by_own_labels, scores_on, tested
from alloop.frames import among
from alloop.loop.sources.lookup import Suggestions
from alloop.loop.sources.together import using
from alloop.loop.sources.weights import FEWEST_CHECKED
from alloop.loop.trials import Trials
from alloop.models.base import Model
from alloop.notes.training import TrainingNote
from alloop.store.schema import TrainedModel


def assess_sources(trials: Trials, model: Model, record: TrainedModel) -> None:
    """Fill in the `record`'s scores for the model alone, and together with every suggestion."""
    snapshot, task, table = trials.snapshot, trials.task, trials.snapshot.suggestions
    checked = table.loc[among(table["key"], snapshot.training_items["key"]), "source"].value_counts()
    if not (record.labels or record.test_items):
        TrainingNote.NOTHING_CHECKED.tell()
    elif few := [name for name in record.sources if checked.get(name, 0) < FEWEST_CHECKED]:
        TrainingNote.SOURCES_UNWEIGHED.tell(names=few, fewest=FEWEST_CHECKED)
    if useless := sorted({*checked.index} - {*record.sources}):
        all_own = bool(snapshot.training_items["picked_by"].isin(OWN_CHOICE).all())
        TrainingNote.SOURCES_USELESS.tell(names=useless, all_own=all_own)
    if misjudged := misjudged_by_own_labels(task, table, snapshot.with_content(snapshot.training_items)):
        own_tests = 0 if snapshot.state.own_test else int(trials.test["picked_by"].isin(OWN_CHOICE).sum())
        TrainingNote.OWN_LABELS_UNLIKE.tell(names=misjudged, tested=own_tests)
    if not trials.can_score:
        return
    by_source = tested(task, table, trials.test, trials.weights)
    with_every = using(model, Suggestions.of(table[among(table["key"], trials.test["key"])]))
    alone, together = (each.predict_all(trials.test)["value"] for each in (model.alone, with_every))
    record.alone = task.metric.scores(alone.tolist(), trials.test, trials.weights)
    record.together = task.metric.scores(together.tolist(), trials.test, trials.weights)
    record.beside_sources = {name: scores_on(task, alone, items) for name, items in by_source.items()}
    record.with_sources = {name: scores_on(task, together, items) for name, items in by_source.items()}
    for name, items in by_source.items() if task.questions else []:
        own, joint = (f1_by_question(task, each, items) for each in (alone, together))
        record.source_cells[name] = {question: (own[question][1], joint[question][1]) for question in own}
