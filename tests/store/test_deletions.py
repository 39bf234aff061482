"""The rule for annotations that are deleted in Label Studio, on logs made by hand."""

from dataclasses import replace
from datetime import timedelta

import pytest

from alloop.notes import collecting, told
from alloop.store.deletions import guard_labels, tell_unsettled
from alloop.store.log import Deletion, Entry, Event, resolve, unrecorded, with_entries
from alloop.store.names import Source
from alloop.store.schema import LOG_SCHEMA
from alloop.store.tables import read_frame


def label(item, value="1", annotator="kim", name="", **details):
    ref = f"{item}/{annotator}{name}"
    return Entry(
        f"x{item}", str(item), 1, Event.LABEL, Source.LABEL_STUDIO, ref, value, value, annotator, **details
    )


def deleted(entries):
    return [Entry(e.key, e.id, e.round, Event.DELETE, e.source, e.ref) for e in entries]


def pull(log, entries=(), decision=None):
    return with_entries(log, guard_labels(unrecorded(entries, log), log, decision))


def unsettled_notes(log):
    with collecting():
        tell_unsettled(log)
        return told()


def standing(log):
    return resolve(log)["value"].to_dict()


def days_later(log, days=2):
    return log.assign(recorded_at=log["recorded_at"] - timedelta(days=days))


def campaign(size):
    answers = [label(item) for item in range(size)]
    return pull(read_frame([], LOG_SCHEMA), answers), answers


@pytest.mark.parametrize(
    ("size", "gone", "left"), [(1, 1, 0), (2, 2, 2), (20, 5, 15), (20, 6, 20), (500, 10, 490), (500, 11, 500)]
)
def test_a_few_deletions_are_corrections_and_many_are_held(size, gone, left):
    log, answers = campaign(size)
    log = pull(log, deleted(answers[:gone]))
    assert len(standing(log)) == left
    assert bool(unsettled_notes(log)) == (left == size)
    assert len(standing(pull(log, deleted(answers[:gone]), Deletion.ACCEPTED))) == size - gone
    assert len(standing(pull(log, deleted(answers[:gone]), Deletion.KEPT))) == size


def test_corrections_do_not_add_up_over_days_or_once_they_are_answered_again():
    log, answers = campaign(100)
    log = days_later(pull(log, deleted(answers[:8])))
    log = pull(log, deleted(answers[8:16]))
    log = pull(log, [label(item, "2", "lee") for item in range(8, 16)])
    log = pull(log, deleted(answers[16:24]))
    assert len(standing(log)) == 84 and not unsettled_notes(log)


def test_held_labels_stay_held_and_a_later_correction_is_one():
    log, answers = campaign(100)
    log = days_later(pull(log, deleted(answers[:50])))
    log = pull(log, deleted(answers[:51]))
    assert len(standing(log)) == 99 and "Kept 50 labels" in unsettled_notes(log)[0]


def test_a_held_review_still_wins_and_deleted_skips_and_rejections_are_not_held():
    log, answers = campaign(20)
    reviews = [label(item, "2", "lee", review=True) for item in range(12)]
    skips = [replace(label(item), event=Event.SKIP, value=None) for item in range(20, 40)]
    log = pull(pull(log, reviews + skips), deleted(reviews + skips))
    assert [*standing(log).values()].count("2") == 12 and "Kept 12 labels" in unsettled_notes(log)[0]
    rejected = [replace(e, event=Event.REJECT, value=None) for e in answers]
    assert len(standing(pull(log, rejected))) == 12


def test_one_new_answer_replaces_only_its_authors_of_several_held_votes():
    log, answers = campaign(12)
    others = [label(0, "2", name) for name in ("lee", "sam")]
    log = pull(pull(log, others), deleted(answers + others))
    log = pull(log, [label(0, "1", name="again")])
    assert standing(log)["x0"] == "2" and "Kept 13 labels" in unsettled_notes(log)[0]


def test_labels_that_were_dropped_with_no_verdict_can_come_back():
    log, answers = campaign(40)
    log = days_later(with_entries(log, deleted(answers[:2])))  # corrections, which stay dropped
    log = days_later(with_entries(log, deleted(answers[2:])))
    log = pull(log, [label(2, "2", "lee")])
    assert len(standing(log)) == 1 and "dropped 37 labels" in unsettled_notes(log)[0]
    kept, accepted = pull(log, decision=Deletion.KEPT), pull(log, decision=Deletion.ACCEPTED)
    assert standing(kept) == {"x2": "2"} | {f"x{item}": "1" for item in range(3, 40)}
    assert standing(accepted) == {"x2": "2"}
    assert unsettled_notes(kept) == unsettled_notes(accepted) == []
