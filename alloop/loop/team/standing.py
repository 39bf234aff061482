"""Gives the team's figures from the log and from the last `retrain`'s comparison. It needs no model."""

from alloop.evaluation.team.figures import team
from alloop.frames import among
from alloop.notes.training import TrainingNote
from alloop.results import Agreement, Annotator
from alloop.store.log import Event, latest_entries, votes
from alloop.store.snapshot import Snapshot, key_and_round
from alloop.tasks.base import Task
from alloop.wording import fold, nearest


def annotators_of(snapshot: Snapshot, task: Task) -> tuple[list[Annotator], Agreement | None]:
    classes = task.has_classes and not task.labels.is_set
    return team(snapshot.log, task.labels.likeness, snapshot.state.judged, classes=classes)


def missing_second_answers(snapshot: Snapshot) -> int:
    """Count the items that went to several people, have one answer, and still wait for another."""
    asked = snapshot.batches[snapshot.batches["annotators"] > 1]
    if asked.empty:
        return 0
    answers = latest_entries(snapshot.log).loc[lambda log: log["event"] == Event.LABEL]
    cast = votes(snapshot.log)
    is_open = among(asked["key"], cast["key"]) & ~among(asked["key"], cast.loc[cast["final"], "key"])
    asked = asked[is_open & key_and_round(asked).isin(key_and_round(answers))]
    # An excluded person's answer counts here, since Label Studio has closed their task.
    given = answers.groupby("key")["annotator"].nunique(dropna=False).reindex(asked["key"])
    return asked.loc[given.to_numpy() < asked["annotators"].to_numpy(), "key"].nunique()


def tell_unknown_exclusions(snapshot: Snapshot, task: Task) -> None:
    """Tell about excluded names that no answer has.

    Such a name is no error, since someone may be excluded before any answer of theirs is pulled.
    """
    if names := task.settings.annotation.excluded:
        known = snapshot.log["annotator"].dropna().unique().tolist()
        if unknown := [name for name in names if fold(name) not in map(fold, known)]:
            TrainingNote.UNKNOWN_EXCLUSIONS.tell(names=unknown, nearest=nearest(unknown[0], known))
