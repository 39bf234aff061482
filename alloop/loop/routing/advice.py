"""Tells the user what the evidence for a routing lacked, and how to get a promise where there is none."""

from collections import Counter

from alloop.evaluation.routing.decision import Decision
from alloop.evaluation.routing.evidence import Basis
from alloop.frames import among
from alloop.loop.holdout import can_grow, due_and_reserve, is_paced
from alloop.loop.routing.basis import Routing
from alloop.loop.routing.targets import Target, may_certify
from alloop.loop.routing.tries import Tries, audit_growth
from alloop.loop.sources.coverage import ordinary_suggestions
from alloop.notes.delivery import DeliveryNote
from alloop.store.names import ItemState
from alloop.store.snapshot import Snapshot


def ways_to_a_promise(routing: Routing, target: Target, decision: Decision) -> tuple[list[str], int | None]:
    """Return sentences on how to get a promise, and the size of the audit that they offer, if any."""
    if target.is_left_to_goal(routing):
        return target.with_goal(routing, []), None
    evidence, audits, sentences, offered = routing.evidence, routing.audits, [], None
    if (more := decision.more_test_labels) and evidence.basis != Basis.AUDIT:
        test_size = routing.task.settings.data.test_size
        sentences.append(_way_to_more(routing.snapshot, test_size, len(evidence.asked), more))
    if audits.drawable and not audits.open_round:
        growth = audit_growth(routing.snapshot.state, routing.subject, target.confidence)
        size = target.audit_size(routing, growth, audits.drawable)
        if offer := may_certify(size) if routing.obstacle else target.audit_offer(routing, decision, size):
            sentences, offered = [*sentences, offer], size
    if evidence.basis == Basis.WORD and not routing.trust and len(evidence.sample):
        sentences.append(
            "If you know that the items come from the same distribution as the test set, `--trust` takes "
            "your word for it."
        )
    return target.with_goal(routing, sentences), offered


def tell_if_audit_pays(routing: Routing, target: Target, tries: Tries, promise: Decision) -> None:
    """Tell about an audit that would save more labels than it costs, although the target is met."""
    if routing.audits.open_round or target.is_left_to_goal(routing):
        return
    if audit := tries.paying_audit(target, promise, routing.audits.drawable):
        DeliveryNote.AUDIT_PAYS.tell(size=audit[0], saved=audit[1])


def tell_about_evidence(routing: Routing) -> None:
    """Tell about an open audit, and about drawn items that counted as wrong for lack of a usable label."""
    if number := routing.audits.open_round:
        DeliveryNote.AUDIT_OPEN.tell(round=number)
    if routing.obstacle:
        return
    evidence = routing.evidence
    if routing.file and evidence.basis == Basis.AUDIT and routing.snapshot.state.asked:
        table, usable = routing.snapshot.suggestions, ordinary_suggestions(routing.snapshot)
        unused = table.drop(usable.index)["key"]
        DeliveryNote.AUDIT_ANSWERS_UNUSED.tell_if_any(among(evidence.asked["key"], unused).sum())
    states, excluded = Counter(evidence.unanswered["state"]), bool(evidence.unanswered["again"].any())
    unsent = evidence.unanswered.loc[lambda items: items["state"] == ItemState.UNLABELED, "key"]
    not_blind = int(among(unsent, routing.snapshot.not_blind).sum()) if len(unsent) else 0
    states[ItemState.UNLABELED] -= not_blind
    DeliveryNote.NOT_BLIND_AS_WRONG.tell_if_any(not_blind)
    DeliveryNote.UNANSWERED_AS_WRONG.tell_if_any(
        states.total() - states[ItemState.NO_CLASS],
        noun=evidence.noun,
        excluded=excluded and states[ItemState.OUT],
        out=not excluded and states[ItemState.OUT],
        unsent=states[ItemState.UNLABELED],
        sender="--audit" if evidence.basis == Basis.AUDIT else "alloop acquire",
        tied=states[ItemState.TIED],
    )
    DeliveryNote.REMOVED_AS_WRONG.tell_if_any(evidence.removed, noun=evidence.noun)
    if not routing.task.questions:  # A table's statement counts its open cells.
        DeliveryNote.OLDER_AS_WRONG.tell_if_any(routing.predate_a_class.sum(), noun=evidence.noun)


def _way_to_more(snapshot: Snapshot, test_size: int | None, have: int, wanted: int) -> str:
    """Say how a project that has `have` test labels can get `wanted` more."""
    due, reserve = map(len, due_and_reserve(snapshot, test_size))
    if due >= wanted and is_paced(snapshot.state, test_size) and can_grow(snapshot.state):
        return (
            "`alloop acquire` sends test items with each batch, and sends them sooner if you set "
            f"`test_size = {snapshot.state.segments[0].test_quota}` in alloop.toml."
        )
    if due >= wanted:
        return "`alloop acquire` sends test items with each batch."
    if can_grow(snapshot.state) and reserve:
        more = min(wanted, due + reserve)
        return f"For {more:,} more, set `test_size = {have + more}` in alloop.toml, and run `alloop acquire`."
    left = f"only {due:,}" if due else "no"
    return f"This project has {left} more set aside for testing."
