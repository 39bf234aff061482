"""Routes a file or the pool: the model labels the items that it is sure of, and people label the rest."""

import math
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

from alloop.annotation.base import Channel
from alloop.errors import UsageError
from alloop.evaluation.routing.decision import Decision
from alloop.evaluation.routing.deferral import surest_first
from alloop.evaluation.routing.evidence import Basis
from alloop.files.read import FilePath, Input
from alloop.frames import Scored, among
from alloop.loop.audit_findings import audit_findings, stage_predictions
from alloop.loop.delivery.alone import tell_predicted_alone
from alloop.loop.delivery.outputs import Output, for_every_id
from alloop.loop.intake.user_files import open_file
from alloop.loop.late_classes import require_every_question
from alloop.loop.rounds import sending
from alloop.loop.routing.advice import tell_about_evidence, tell_if_audit_pays, ways_to_a_promise
from alloop.loop.routing.basis import Routing
from alloop.loop.routing.cells import about_open_cells, by_question, tell_if_texts_are_strict
from alloop.loop.routing.recall import Recall
from alloop.loop.routing.targets import Accuracy, HumanShare, Target
from alloop.loop.routing.tries import Tries, audit_growth, recording
from alloop.loop.store import Store
from alloop.loop.workspace import Workspace
from alloop.notes import noted
from alloop.notes.delivery import DeliveryNote
from alloop.nouns import worded
from alloop.results import Acquired, Routed
from alloop.serving.rule import rule_of
from alloop.settings import Settings
from alloop.store.names import Arm, ItemState, Lane, PickedBy, Route
from alloop.store.schema import ROUTING, ROUTING_SCHEMA
from alloop.store.tables import to_arrow, write_parquet


def target_of(
    accuracy: float | None,
    recall: float | None,
    human_share: float | None,
    confidence: float,
    score: str | None,
) -> Target:
    """Return the one target that the arguments of `route` name."""
    given: dict[type[Target], float | None] = {Accuracy: accuracy, Recall: recall, HumanShare: human_share}
    if list(given.values()).count(None) != len(given) - 1:
        raise UsageError(
            "Give either `--target-accuracy` or `--target-recall`, such as 0.95, or `--human-share`, "
            "such as 0.3."
        )
    if not 0.5 <= confidence < 1:
        raise UsageError("`--confidence` is a share from 0.5 to below 1, such as 0.95 for 95%.")
    if recall and score:
        raise UsageError("`--target-recall` ranks by the positive class's probability. Leave out `--score`.")
    return next(kind(value, confidence) for kind, value in given.items() if value is not None)


def check_destinations(
    named: Input | None, out: FilePath | None, to: FilePath | None, *, send: bool, audit: bool, trust: bool
) -> None:
    """Refuse arguments of `route` that contradict each other about what is sent, and where."""
    if audit and trust:
        raise UsageError("`--audit` checks what `--trust` assumes. Choose one of them.")
    if audit and not (send or to):
        raise UsageError("Say where the audit goes: `--to FILE`, or `--send` for Label Studio.")
    if named and (send or to) and not audit:
        raise UsageError(
            "When a file is routed, only an `--audit` can be sent. To send the items that go to people, "
            "`alloop add` the file, and then route the pool."
        )
    if out and to and Path(out).resolve() == Path(to).resolve():
        raise UsageError("`--out` and `--to` name the same file. Give the batch a file of its own.")


def route(
    workspace: Workspace,
    settings: Settings,
    target: Target,
    named: Input | None,
    channel: Channel | None,
    *,
    audit: bool,
    trust: bool,
) -> tuple[Output, Routed]:
    """Route the `named` file, or else the pool. Return a row for each id, and the summary.

    A routing of the pool is stored for `export --finished`, and the items for people go to any `channel`.
    With `audit`, the channel gets a random sample instead, and nothing is routed yet.
    """
    sending.check(workspace.snapshot, channel)
    require_every_question(workspace.state)
    file, model = open_file(named, workspace.task) if named else None, workspace.model_to_deliver()
    ranking = partial(target.ranking, task=workspace.task, strategy=settings.route.score)
    routing = Routing(workspace, file, model, ranking, trust)
    rows, batch, audit_items = file.rows if file else workspace.snapshot.pool.rows, None, None
    if audit and channel:
        predictions = routing.predictions
        growth = audit_growth(workspace.state, routing.subject, target.confidence)
        batch = routing.audits.send(settings, channel, partial(target.audit_size, routing, growth))
        with workspace.change() as change:
            stage_predictions(change, workspace.snapshot, model)
        step = "Once the audit is answered and pulled," if batch else "All drawn items were sent before, so"
        sentences = ["Nothing is routed yet.", f"{step} route again without `--audit`."]
        decision, open_cells = Decision.all_to_people(0, sentences, target.unmet), list[str]()
    else:
        earlier_tries = len(workspace.state.tries)
        decision, audit_items = _decide(workspace, routing, target)
        # These sentences are not stored with the promise, since people go on to fill the cells in.
        predictions, open_cells = routing.predictions, about_open_cells(routing, decision)
        tell_predicted_alone(workspace.state.model, routing.model, predictions, file)
        if not file:
            _store_routing(
                workspace, predictions, decision, has_tried=len(workspace.state.tries) > earlier_tries
            )
            batch = _send_human_share(workspace, settings, channel, routing) if channel else None
        if batch and decision.met is False:
            DeliveryNote.SENT_AFTER_FAILURE.tell(round=batch.round)

    shows_score = routing.score_name == settings.route.score
    table = for_every_id(rows, predictions, ["route", "score"] if shows_score else ["route"])
    basis = routing.evidence.basis if decision.promises else None
    findings = audit_findings(workspace.snapshot, workspace.task, routing.model)
    rule = rule_of(
        "file" if file else "pool", routing.score_name, decision.threshold, workspace.state.model_identity
    )
    auto, human = (int((table["route"] == each).sum()) for each in (Route.AUTO, Route.HUMAN))
    questions = len(workspace.task.questions)
    routed = Routed(
        auto=auto,
        human=human,
        auto_cells=auto * questions if questions else None,
        human_cells=human * questions if questions else None,
        questions=[] if audit else by_question(routing, decision.threshold),
        confidence=target.confidence,
        certified=decision.met and basis != Basis.WORD,
        assumed=basis == Basis.WORD,
        basis=str(basis) if basis else None,
        threshold=decision.threshold if math.isfinite(decision.threshold) else None,
        test_items=0 if audit or routing.obstacle else len(routing.calibration),
        most_errors=decision.most_errors,
        certifiable=decision.certifiable,
        more_test_labels=decision.more_test_labels,
        audit_items=audit_items,
        statement=worded(" ".join([*decision.sentences, *open_cells])),
        batch=batch,
        rule=rule and replace(rule, with_suggestions=routing.uses_suggestions),
        audits=[finding for finding in findings if finding.round in routing.audits.rounds],
    )
    return Output.of(table, workspace, file), target.recorded_in(routed)


def _decide(store: Store, routing: Routing, target: Target) -> tuple[Decision, int | None]:
    """Mark the automatic items. Return the decision with its statement, and any offered audit's size."""
    obstacle = routing.obstacle = target.obstacle(routing)
    if (candidates := _candidates(routing)).empty:
        decision = Decision.all_to_people(0, [], None)
    elif obstacle:
        decision = target.decide_without_evidence(candidates, obstacle)
    else:
        tries = Tries(routing, candidates, store.state)
        # The pool is routed under the lock, and its try is committed together with its routing.
        with recording(store) if routing.file and tries.is_new(target) else nullcontext():
            decision = tries.make(target)
        if decision.met is False:
            decision = tries.with_forecasts(target, decision)
        elif decision.met:
            tell_if_audit_pays(routing, target, tries, decision)
    routing.predictions.loc[candidates.index[decision.auto], "route"] = Route.AUTO
    if routing.file and routing.evidence.basis == Basis.AUDIT and len(candidates):
        _send_known_mistakes_to_people(routing)
    if not obstacle:
        target.tell_caveats(routing, decision)
    tell_about_evidence(routing)
    tell_if_texts_are_strict(routing, decision)

    if not (sentences := decision.sentences):
        return decision, None
    more, audit_items = (
        (routing.conditions(), None) if decision.promises else ways_to_a_promise(routing, target, decision)
    )
    if decision.promises and routing.evidence.basis == Basis.WORD:
        word = f"Assumed, on your word that {routing.what} comes from the same distribution as the test set."
        sentences = [word, *sentences]
    sentences = [*sentences, *more, routing.task.metric.meaning_of_right]
    return replace(decision, sentences=[*filter(None, sentences)]), audit_items


def _candidates(routing: Routing) -> Scored:
    """Return the items that may be automatic, and tell how many others go to people whatever their score."""
    items, file, evidence = routing.snapshot.items, routing.file, routing.evidence
    if file:
        reserved = {"blank item": file.rows[file.blank]}
    else:
        reserved = {"skipped or tied item": items[items["state"].isin([ItemState.SKIPPED, ItemState.TIED])]}
    if not file and not routing.obstacle:
        # The bound covers only the items that could have been drawn, and were not.
        untested = items.loc[evidence.uncovered]
        reserved |= {f"unanswered {evidence.noun}": evidence.unanswered, "untested item": untested}
        unsent = (untested["state"] == ItemState.UNLABELED).sum()
        DeliveryNote.NEVER_DRAWABLE.tell_if_any(unsent, can_acquire=evidence.basis == Basis.DRAW)
    candidates = routing.predictions[["key", "score"]]
    for what, theirs in reserved.items():
        held = among(candidates["key"], theirs["key"])
        DeliveryNote.ALWAYS_TO_PEOPLE.tell_if_any(held.sum(), what=what)
        candidates = candidates[~held]
    return candidates


def _send_known_mistakes_to_people(routing: Routing) -> None:
    """Take an audited item of a file away from the model, unless a person's label confirms its prediction."""
    predictions, audited = routing.predictions, routing.evidence.asked
    auto = predictions.loc[predictions["route"] == Route.AUTO].set_index("key")["predicted"]
    asked = routing.snapshot.with_content(audited[among(audited["key"], auto.index)])
    labeled = asked[asked["value"].notna()]
    right = routing.task.metric.right(auto[labeled["key"]].tolist(), labeled)
    wrong = asked["key"].drop(labeled.index[right])
    predictions.loc[among(predictions["key"], wrong), "route"] = Route.HUMAN
    DeliveryNote.KNOWN_MISTAKES.tell_if_any(len(wrong))


def _store_routing(store: Store, predictions: Scored, decision: Decision, *, has_tried: bool) -> None:
    """Store the pool's routing for `export --finished`. If it has missed its target, store only its try."""
    state, failed = store.state, decision.met is False
    if state.routing is not None:
        (DeliveryNote.ROUTING_KEPT if failed else DeliveryNote.ROUTING_REPLACED).tell()
    if failed and not has_tried:
        return
    with store.change() as change:
        if not failed:
            state.routing = worded(" ".join(decision.sentences))
            # A table's model answers even a question that has no training label, from its wording.
            state.routing_classes = [*state.questions] or (state.model.known_classes if state.model else [])
            state.routing_excluded = state.excluded
            table = to_arrow(predictions.assign(value=predictions["predicted"]), ROUTING_SCHEMA)
            write_parquet(table, change.stage(ROUTING))


@noted
def _send_human_share(
    store: Store, settings: Settings, channel: Channel, routing: Routing
) -> Acquired | None:
    """Send the items that go to people and have not been sent yet, as one batch."""
    if round_ := sending.cut_off_round(store.snapshot):
        return sending.summary(store.task, *sending.finish(store, channel, round_))
    snapshot, human = store.snapshot, routing.predictions[routing.predictions["route"] == Route.HUMAN]
    free = snapshot.having(ItemState.UNLABELED)
    items = free[free.index.isin(human.index)][["key", "id", "lane"]].join(human[["predicted", "score"]])
    if items.empty:
        DeliveryNote.NOTHING_TO_SEND.tell()
        return None
    items = sending.new_batch(snapshot, items.iloc[surest_first(items)[::-1]], Arm.ROUTE, PickedBy.ROUTE)
    offers = items["predicted"].where(items["lane"] == Lane.TRAIN)
    items = sending.with_suggestions(items, offers, settings, routing.model)
    items = sending.shuffled(items, sending.round_seed(snapshot, settings))
    return sending.summary(store.task, items, sending.send_new(store, channel, items, settings.model_dump()))
