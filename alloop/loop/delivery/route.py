"""`route`: the model labels what it is sure of, and people do the rest."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from alloop.annotation.base import Channel
from alloop.errors import AlloopError
from alloop.evaluation.rare_classes import routing_notes
from alloop.evaluation.routing.decision import Decision, Goal, decide, without_promise
from alloop.evaluation.routing.deferral import surest_first
from alloop.evaluation.routing.evidence import Basis, Evidence
from alloop.evaluation.routing.guarantee import NOTHING
from alloop.evaluation.routing.recall import audit_size, decide_recall
from alloop.files.read import Input
from alloop.frames import Items, Output, Scored, among
from alloop.hashing import derive_seed
from alloop.loop.audit_findings import audit_findings, stage_predictions
from alloop.loop.delivery.audit import Audits
from alloop.loop.delivery.grounds import Grounds, find_grounds
from alloop.loop.delivery.outputs import answer_items, for_every_id, model_notes
from alloop.loop.delivery.recall import positive_scorer, shown_positives
from alloop.loop.holdout import can_grow, due_and_reserve, is_paced
from alloop.loop.intake.user_files import UserFile, open_file
from alloop.loop.rounds import sending
from alloop.loop.rounds.acquire import acquired, finish_cut_off
from alloop.loop.rounds.batch import disguised
from alloop.loop.scoring import scorer
from alloop.loop.store import Store
from alloop.loop.workspace import Workspace
from alloop.results import Acquired, Routed
from alloop.serving.rule import POSITIVE, UNCERTAINTY, rule_of
from alloop.settings import Settings
from alloop.store.names import Arm, Lane, PickedBy, Route
from alloop.store.schema import ROUTING, ROUTING_SCHEMA
from alloop.store.snapshot import ItemState, Snapshot
from alloop.store.tables import to_arrow, write_parquet
from alloop.tasks.base import Task
from alloop.tasks.metric import Metric
from alloop.wording import count

HOW_TO_AUDIT = "add `--audit`, with `--to FILE` or `--send`"


def route(
    workspace: Workspace,
    settings: Settings,
    goal: Goal,
    named: Input | None,
    channel: Channel | None,
    *,
    audit: bool,
) -> tuple[Output, Routed]:
    """A row for each id, and what they promise. The pool's routing is stored, for `export` to finish.

    With `audit`, the channel takes a random draw instead of the human share, and nothing is routed yet.
    """
    snapshot, task = workspace.snapshot, workspace.task
    sending.check(snapshot, channel)
    file = open_file(named, task) if named else None
    model, audits = workspace.model_to_deliver(), Audits(workspace, file)
    score = positive_scorer(model, task) if goal.recall else scorer(model, task, settings.route.score)
    grounds = None if audit else find_grounds(snapshot, task, file, audits.evidence(), score, goal.trust)
    if (
        grounds
        and goal.target
        and not snapshot.state.screening
        and (goal.trust or not file)
        and grounds.evidence.asked.empty
        and snapshot.test_items.empty
    ):
        raise AlloopError(
            "No test item has a label, and a guarantee rests on those or on an audit. `alloop acquire` sends "
            f"test items with each batch. For an audit, {HOW_TO_AUDIT}. `--human-share` needs neither."
        )
    rows, answers = answer_items(snapshot, task, file, score, model.chunk_size)
    notes = model_notes(snapshot, workspace.learner, file)
    answers["route"], batch, offer = Route.HUMAN, None, None
    size_for = goal.audit_size
    if goal.recall:
        found = 0 if file else int((snapshot.pooled["value"] == task.positive).sum())
        # The model's own count of those that are left runs high, and would make the audit too small.
        expected = found + int((answers["predicted"] == task.positive).sum())
        size_for = partial(audit_size, positives=expected, target=goal.recall, finite=not file)

    if grounds:
        candidates = _candidates(snapshot.items, file, grounds, answers, notes)
        if goal.recall:
            grounds, decision = _decide_recall(snapshot, task, candidates, grounds, goal, file)
        else:
            decision = _decide(candidates, grounds, goal, file)
        answers.loc[candidates.index[decision.auto], "route"] = Route.AUTO
        if grounds.evidence.basis == Basis.AUDIT and file:
            _spare_known_mistakes(snapshot, task.metric, grounds.evidence, answers, notes)
        decision, offer = _with_advice(
            snapshot, settings.data.test_size, decision, grounds, goal, audits, size_for
        )
        if decision.auto.any() and not (goal.recall or grounds.obstacle):
            automatic = answers.loc[answers["route"] == Route.AUTO, "predicted"]
            notes += routing_notes(
                task, grounds.answered, decision.threshold, automatic, grounds.evidence.noun
            )
        if not grounds.obstacle:
            notes += _counted_against(grounds.evidence, of_recall=bool(goal.recall))
        if number := audits.open_round:
            notes.append(f"The audit of round {number} is still open. Pull its answers, and route again.")
        if grounds.older and not grounds.obstacle:
            notes.append(
                f"Counted {count(grounds.older, grounds.evidence.noun)} from before a new class as wrong. "
                "`alloop review --test` asks about test items again."
            )
    else:
        assert channel is not None
        batch = audits.send(settings, channel, size_for)
        with workspace.change() as change:
            stage_predictions(change, workspace.snapshot, model)
        step = (
            "Once the audit is answered and pulled"
            if batch
            else "All that the audit drew had been asked before, so"
        )
        sentences = [f"Nothing is routed yet. {step}{',' if batch else ''} route again without `--audit`."]
        decision = Decision(
            np.zeros(0, bool), NOTHING, sentences, met=False if goal.human_share is None else None
        )

    meaning = [task.metric.meaning_of_right] if grounds and decision.sentences else []
    assumed = bool(grounds and grounds.evidence.basis == Basis.WORD and decision.promises)
    word = f"Assumed, on your word that {'the file' if file else 'the pool'} is drawn like the test set."
    statement = " ".join(filter(None, [word * assumed, *decision.sentences, *meaning]))
    if grounds and not file:
        notes += _keep(workspace, answers, statement, failed=decision.met is False)
        if channel:
            batch = _send(workspace, settings, channel, answers[answers["route"] == Route.HUMAN], notes)
        if batch and decision.met is False:
            notes.append(
                f"To keep those for a later try, take them back with `alloop withdraw {batch.round}`."
            )

    table = for_every_id(
        rows, answers, ["route", *(["score"] if settings.route.score and not goal.recall else [])]
    )
    ranked_by = POSITIVE if goal.recall else settings.route.score or UNCERTAINTY
    findings = audit_findings(workspace.snapshot, task, model)
    return table, Routed(
        auto=int((table["route"] == Route.AUTO).sum()),
        human=int((table["route"] == Route.HUMAN).sum()),
        target=goal.target,
        confidence=goal.confidence,
        certified=decision.met and not assumed,
        threshold=decision.threshold if math.isfinite(decision.threshold) and not goal.recall else None,
        test_items=len(grounds.calibration) if grounds and not grounds.obstacle else 0,
        most_errors=decision.most_errors,
        certifiable=decision.certifiable,
        more_test_labels=decision.more_test_labels,
        statement=statement,
        batch=batch,
        basis=str(grounds.evidence.basis) if grounds and decision.promises else None,
        audit_items=offer,
        target_recall=goal.recall,
        assumed=assumed,
        rule=rule_of(
            "file" if file else "pool", ranked_by, decision.threshold, snapshot.state.model_identity
        ),
        audits=[finding for finding in findings if finding.round in audits.rounds],
        notes=notes,
    )


def _candidates(
    items: Items, file: UserFile | None, grounds: Grounds, answers: Scored, notes: list[str]
) -> Scored:
    """The items that may be automatic."""
    evidence = grounds.evidence
    if file:
        reserved = {"blank item": file.rows.loc[file.blank, "key"]}
    else:
        reserved = {
            "skipped or tied item": items.loc[
                items["state"].isin([ItemState.SKIPPED, ItemState.TIED]), "key"
            ],
        }
    if not file and not grounds.obstacle:
        # The bound is about the items outside the draw.
        reserved[f"unanswered {evidence.noun}"] = evidence.unanswered["key"]
        untested = items.loc[evidence.unspoken_for]
        reserved["untested item"] = untested["key"]
        if unsent := int((untested["state"] == ItemState.UNLABELED).sum()):
            way = "`alloop acquire` sends their test items. " if evidence.basis == Basis.DRAW else ""
            notes.append(
                f"No test label speaks for the {count(unsent, 'item')} that had no chance to be drawn, "
                f"such as later additions. {way}A new `--audit` draws from them too."
            )
    candidates = answers[["key", "score"]]
    for kind, keys in reserved.items():
        if (held := among(candidates["key"], keys)).any():
            notes.append(f"{count(int(held.sum()), kind)} went to people, whatever the model made of them.")
        candidates = candidates[~held]
    return candidates


def _decide(candidates: Scored, grounds: Grounds, goal: Goal, file: UserFile | None) -> Decision:
    if grounds.obstacle:
        return without_promise(candidates, goal, grounds.obstacle)
    evidence = grounds.evidence
    pool = None if file else evidence.population
    return decide(
        candidates, grounds.calibration, len(evidence.asked), goal, pool, evidence.noun, evidence.verb
    )


def _decide_recall(
    snapshot: Snapshot, task: Task, candidates: Scored, grounds: Grounds, goal: Goal, file: UserFile | None
) -> tuple[Grounds, Decision]:
    evidence, positive = grounds.evidence, task.positive or ""
    if not (file or evidence.basis == Basis.AUDIT or snapshot.items["group"].is_unique or grounds.obstacle):
        grounds = replace(grounds, obstacle="Recall counts items, and the test set was drawn group by group.")
    if grounds.obstacle:
        return grounds, without_promise(candidates, goal, grounds.obstacle)
    positives = shown_positives(snapshot, grounds, positive, of_pool=not file)
    name = task.classes.names[positive]
    return grounds, decide_recall(candidates, positives, goal, name, evidence.noun, evidence.verb)


def _spare_known_mistakes(
    snapshot: Snapshot, metric: Metric, audit: Evidence, answers: Scored, notes: list[str]
) -> None:
    """An item of a file is not left to the model once a person has answered otherwise, or has skipped it."""
    auto = answers.loc[answers["route"] == Route.AUTO].set_index("key")["predicted"]
    asked = snapshot.with_content(audit.asked[among(audit.asked["key"], auto.index)])
    answered = asked[asked["value"].notna()]
    right = metric.right(auto[answered["key"]].tolist(), answered)
    if len(wrong := asked["key"].drop(answered.index[right])):
        answers.loc[among(answers["key"], wrong), "route"] = Route.HUMAN
        notes.append(
            f"{count(len(wrong), 'audit item')} that counted as wrong went to people. `alloop export` has "
            "the audit's labels."
        )


def _with_advice(
    snapshot: Snapshot,
    test_size: int | None,
    decision: Decision,
    grounds: Grounds,
    goal: Goal,
    audits: Audits,
    size_for: Callable[[int], int],
) -> tuple[Decision, int | None]:
    """With the promise's conditions or else the way to one, and the size of the audit if that is offered."""
    evidence, sentences, offer = grounds.evidence, list(decision.sentences), None
    if decision.promises:
        return replace(decision, sentences=[*sentences, grounds.conditions]), None
    if decision.more_test_labels and evidence.basis != Basis.AUDIT:
        sentences.append(_way_to_more(snapshot, test_size, len(evidence.asked), decision.more_test_labels))
    # Where the model is simply not good enough, an audit would only say so again.
    missing = evidence.unanswered
    if evidence.basis == Basis.AUDIT:  # people would skip as many of a further one
        missing = missing[missing["state"] == ItemState.UNLABELED]
    in_doubt = (
        goal.recall or grounds.obstacle or decision.more_test_labels or len(missing) or evidence.removed
    )
    if sentences and in_doubt and audits.drawable and not audits.open_round:
        offer = size_for(audits.drawable)
        audit = f"A random audit of about {count(offer, 'item')}"
        if audits.of_pool and not (goal.recall or grounds.obstacle):
            # Only an audit gives an exact bound on the mistakes that are left, which lets those be spent.
            audit = f"People's labels count towards the finished data set, so {audit.lower()} of the rest"
            sentences.append(f"{audit} may still let the model label a part: {HOW_TO_AUDIT}.")
        else:
            sentences.append(f"{audit} may certify it: {HOW_TO_AUDIT}.")
    if sentences and evidence.basis == Basis.WORD and not goal.trust and len(evidence.sample):
        sentences.append("If you know that the items are drawn like the test set, `--trust` assumes so.")
    return replace(decision, sentences=sentences), offer


def _counted_against(evidence: Evidence, *, of_recall: bool) -> list[str]:
    notes, states = [], evidence.unanswered["state"]
    if (misfits := states == ItemState.NO_CLASS).any() and not of_recall:
        notes.append(f"Counted {count(int(misfits.sum()), evidence.noun)} that no class fits as wrong.")
    states = states[~misfits]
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


def _keep(store: Store, answers: Scored, statement: str, *, failed: bool) -> list[str]:
    earlier = store.state.routing is not None
    if failed:
        return ["The earlier routing stays in place for `export --finished`."] if earlier else []
    with store.change() as change:
        store.state.routing = statement
        store.state.routing_classes = store.state.model.known_classes if store.state.model else None
        store.state.routing_excluded = store.state.excluded
        write_parquet(
            to_arrow(answers.assign(value=answers["predicted"]), ROUTING_SCHEMA), change.stage(ROUTING)
        )
    return ["This replaces the earlier routing for `export --finished`."] if earlier else []


def _send(
    store: Store, settings: Settings, channel: Channel, human: Scored, notes: list[str]
) -> Acquired | None:
    if round_ := sending.cut_off_round(store.snapshot):
        notes.append(sending.cut_off_note(round_))
        return finish_cut_off(store, round_, channel)
    free = store.snapshot.having(ItemState.UNLABELED)
    items = free[free.index.isin(human.index)][["key", "id", "lane"]].join(human[["predicted", "score"]])
    if items.empty:
        notes.append("Nothing was sent, as no item of the human share is still unsent.")
        return None
    number = len(store.state.rounds) + 1
    items = store.snapshot.with_content(items.iloc[surest_first(items)[::-1]]).assign(
        arm=Arm.ROUTE,
        picked_by=PickedBy.ROUTE,
        rank=np.arange(1, len(items) + 1),
        round=number,
        prediction=lambda items: items["predicted"].where(items["lane"] == Lane.TRAIN),
    )
    items = disguised(items, settings, derive_seed(settings.seed, "round", number))
    return acquired(
        store.task, items, None, sending.send_new(store, channel, items, settings.model_dump()), []
    )
