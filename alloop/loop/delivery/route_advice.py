"""What `route` says about its evidence, and about how to get a promise where it has none."""

from collections import Counter
from dataclasses import replace

from alloop.evaluation.routing.decision import Decision
from alloop.evaluation.routing.evidence import Basis
from alloop.loop.delivery.audit import Audits
from alloop.loop.delivery.grounds import Grounds
from alloop.loop.delivery.targets import Routing, Target, may_certify
from alloop.loop.holdout import can_grow, due_and_reserve, is_paced
from alloop.notes.delivery import DeliveryNote
from alloop.store.snapshot import ItemState, Snapshot


def with_advice(
    routing: Routing, target: Target, decision: Decision, grounds: Grounds, audits: Audits
) -> tuple[Decision, int | None]:
    """Adds the promise's conditions, or else the way to one. Also returns the size of any audit on offer."""
    evidence, sentences, offer = grounds.evidence, list(decision.sentences), None
    if decision.promises:
        return replace(decision, sentences=[*sentences, grounds.conditions]), None
    if not sentences:
        return decision, None
    if (more := decision.more_test_labels) and evidence.basis != Basis.AUDIT:
        test_size = routing.task.settings.data.test_size
        sentences.append(_way_to_more(routing.snapshot, test_size, len(evidence.asked), more))
    if audits.drawable and not audits.open_round:
        size = target.audit_size(routing, audits.drawable)
        if (
            words := may_certify(size)
            if grounds.obstacle
            else target.audit_offer(routing, decision, evidence, size)
        ):
            sentences, offer = [*sentences, words], size
    if evidence.basis == Basis.WORD and not target.trust and len(evidence.sample):
        sentences.append("If you know that the items are drawn like the test set, `--trust` assumes so.")
    return replace(decision, sentences=sentences), offer


def tell_about_evidence(grounds: Grounds, audits: Audits) -> None:
    """Tell which drawn items were counted as wrong for want of a usable answer."""
    if number := audits.open_round:
        DeliveryNote.AUDIT_OPEN.tell(round=number)
    if grounds.obstacle:
        return
    evidence = grounds.evidence
    states, excluded = Counter(evidence.unanswered["state"]), bool(evidence.unanswered["again"].any())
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
    DeliveryNote.OLDER_AS_WRONG.tell_if_any(grounds.older, noun=evidence.noun)


def _way_to_more(snapshot: Snapshot, test_size: int | None, have: int, wanted: int) -> str:
    due, reserve = map(len, due_and_reserve(snapshot, test_size))
    if due >= wanted and is_paced(snapshot.state, test_size) and can_grow(snapshot.state):
        return (
            "`alloop acquire` sends them with its batches, and sooner if you set "
            f"`test_size = {snapshot.state.segments[0].test_quota}` in alloop.toml."
        )
    if due >= wanted:
        return "`alloop acquire` sends them with its batches."
    if can_grow(snapshot.state) and reserve:
        more = min(wanted, due + reserve)
        return f"For {more:,} more, set `test_size = {have + more}` in alloop.toml, and run `alloop acquire`."
    left = f"only {due:,}" if due else "no"
    return f"This project has {left} more set aside."
