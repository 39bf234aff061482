"""The one rule for what an answer adds to the log, by whichever command it comes in.

The first case that fits decides:

    The answer                                                      It is
    is old, and equals the current answer                           a repeat, and adds nothing
    is old, and differs from the current answer                     an older copy: it adds only a note
    has no author, and gives another label to a known, labeled id   a correction, which outranks all votes
    is counted in the log already                                   a repeat, and adds nothing
    is anything else                                                a vote

The current answer is the author's latest answer or, if there is no author, the item's label. Whether an
answer is old depends on what is known about it:

    The answer                          Is old if                                           Found in
    comes from Label Studio's server    never, since the server has only the present        authored.py
    is in a returned batch              its author gave it in that round before             authored.py
    is a row that names an annotator    that person gave it for the item before             authored.py
    is an annotation in an export       the log has a later version of the annotation       authored.py
    is a row with no annotator          the item has had that label, and the file is an     unsigned.py
                                        export or a copy of one that was added before

A model's own label in a finished export is not an answer, and is left out as the file is read. `store/log.py`
derives each label from the logged votes and corrections. docs/team.md explains both steps to users.
`store/blind.py` says which logged answers an audit sets aside.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from alloop.frames import Log
from alloop.notes.intake import IntakeNote
from alloop.store.log import Entry, Event, excluded_entries, set_aside_entries, votes
from alloop.store.names import Source
from alloop.tasks.base import Task
from alloop.wording import fold


@dataclass(frozen=True, slots=True)
class Answer:
    """An answer as the log would hold it if it were a vote, and the facts that the rule asks about."""

    entry: Entry
    differs: bool  # whether it differs from the current answer
    is_old: bool = False
    can_correct: bool = False  # it has no author, and is the only new label for a known, labeled id
    is_counted: bool = False  # the log already counts it


class Verdict(Enum):
    REPEAT = auto()
    OLDER_COPY = auto()
    CORRECTION = auto()
    VOTE = auto()


def verdict(answer: Answer) -> Verdict:
    if answer.is_old:
        return Verdict.OLDER_COPY if answer.differs else Verdict.REPEAT
    if answer.can_correct and answer.differs:
        return Verdict.CORRECTION
    return Verdict.REPEAT if answer.is_counted else Verdict.VOTE


def admit(task: Task, answers: Iterable[Answer], log: Log) -> list[Entry]:
    """Return the entries that these answers add to the log, and note those that count for nothing."""
    found: dict[Verdict, list[Entry]] = defaultdict(list)
    for answer in answers:
        found[verdict(answer)].append(answer.entry)
    # Of several votes with one ref the last counts, and of several corrections of one item the first.
    last = {entry.ref: place for place, entry in enumerate(found[Verdict.VOTE])}
    cast = [found[Verdict.VOTE][place] for place in sorted(last.values())]
    corrections: dict[str, Entry] = {}
    for entry in found[Verdict.CORRECTION]:
        corrections.setdefault(entry.key, replace(entry, source=Source.CORRECTION, ref=entry.key))
    older = [entry for entry in found[Verdict.OLDER_COPY] if entry.key not in corrections]
    _tell_left_out(task, older, cast + found[Verdict.REPEAT], log)
    return [*cast, *corrections.values()]


def _tell_left_out(task: Task, older: list[Entry], others: list[Entry], log: Log) -> None:
    names = set(task.settings.annotation.excluded_names)
    # An export has no names, so an excluded person's answer is recognised there by its value.
    theirs = set(map(tuple, excluded_entries(log)[["key", "value"]].to_numpy()))

    def is_signed_by_excluded(entry: Entry) -> bool:
        return bool(names) and entry.event == Event.LABEL and fold(entry.annotator or "") in names

    replaced = [
        entry
        for entry in older
        if not (is_signed_by_excluded(entry) if entry.annotator else (entry.key, entry.value) in theirs)
    ]
    IntakeNote.EXCLUDED_ANSWERS.tell_if_any(
        len(older) - len(replaced) + sum(map(is_signed_by_excluded, others))
    )
    first_ids = {entry.key: entry.id for entry in reversed(replaced)}  # Copies of a text are named once.
    if ids := [first_ids[key] for key in dict.fromkeys(entry.key for entry in replaced)]:
        IntakeNote.OLDER_COPY.tell(n=len(ids), ids=ids, column=task.labels.column_name)


def tell_set_aside(before: Log, after: Log) -> None:
    """Note the newly logged answers that do not count, because an audit of their items needs blind ones."""
    ids = set_aside_entries(after.iloc[len(before) :])["id"].unique()
    IntakeNote.SET_ASIDE.tell_if_any(len(ids), ids=ids)


def tell_overruled(task: Task, entries: Sequence[Entry], log: Log) -> None:
    """Note the new answers that change no label, because a correction or a review outranks them."""
    answers = [entry for entry in entries if entry.event == Event.LABEL and entry.source != Source.CORRECTION]
    decided = log.loc[(log["source"] == Source.CORRECTION) | log["review"].eq(True), "key"]
    if not answers or decided.empty:
        return
    cast = votes(log[log["key"].isin(decided)])
    decisions = dict(cast.loc[cast["final"], ["key", "value"]].to_numpy())
    overruled = (
        e for e in answers if e.key in decisions and not task.labels.agree(decisions[e.key], e.value or "")
    )
    ids = list(dict.fromkeys(entry.id for entry in overruled))
    IntakeNote.OVERRULED.tell_if_any(len(ids), ids=ids, column=task.labels.column_name)
