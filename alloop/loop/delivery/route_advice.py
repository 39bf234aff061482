"""What `route` says about its evidence, and about how to get a promise where it has none."""

from dataclasses import replace

from alloop.evaluation.routing.decision import Decision
from alloop.evaluation.routing.evidence import Basis, Evidence
from alloop.loop.delivery.audit import Audits
from alloop.loop.delivery.grounds import Grounds
from alloop.loop.delivery.targets import Routing, Target, may_certify
from alloop.loop.holdout import can_grow, due_and_reserve, is_paced
from alloop.store.snapshot import ItemState, Snapshot
from alloop.wording import count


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


def evidence_notes(grounds: Grounds, audits: Audits) -> list[str]:
    """Says which drawn items were counted as wrong for want of a usable answer."""
    notes = [] if grounds.obstacle else _counted_against(grounds.evidence)
    if number := audits.open_round:
        notes.append(f"The audit of round {number} is still open. Pull its answers, and route again.")
    if grounds.older and not grounds.obstacle:
        notes.append(
            f"Counted {count(grounds.older, grounds.evidence.noun)} from before a new class as wrong. "
            "`alloop review --test` asks about test items again."
        )
    return notes


def _counted_against(evidence: Evidence) -> list[str]:
    notes, states = [], evidence.unanswered["state"].loc[lambda states: states != ItemState.NO_CLASS]
    if len(states):
        again = " `alloop acquire` sends those of excluded annotators." * bool(
            evidence.unanswered["again"].any()
        )
        ways = {
            ItemState.OUT: again or " Pull the answers to those that are out.",
            ItemState.UNLABELED: f" {'`--audit`' if evidence.basis == Basis.AUDIT else '`alloop acquire`'} "
            "sends those that were withdrawn or added later.",
            ItemState.TIED: " `alloop review` settles ties.",
        }
        notes.append(
            f"Counted {count(len(states), f'unanswered, skipped or tied {evidence.noun}')} as wrong, since "
            "those may be the hard ones."
            + "".join(way for state, way in ways.items() if (states == state).any())
        )
    if evidence.removed:
        notes.append(f"Counted {count(evidence.removed, f'removed {evidence.noun}')} as wrong.")
    return notes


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
