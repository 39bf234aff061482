"""`route`: the model labels what it is sure of, and people do the rest."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from alloop.annotation.base import Channel
from alloop.errors import UsageError
from alloop.evaluation.routing.decision import Decision
from alloop.evaluation.routing.evidence import Basis, Evidence
from alloop.files.read import FilePath, Input
from alloop.frames import Keyed, Scored, among
from alloop.loop.audit_findings import audit_findings, stage_predictions
from alloop.loop.delivery.audit import Audits
from alloop.loop.delivery.grounds import Grounds, find_grounds
from alloop.loop.delivery.outputs import answer_items, for_every_id
from alloop.loop.delivery.recall import Recall
from alloop.loop.delivery.route_advice import tell_about_evidence, with_advice
from alloop.loop.delivery.routed_pool import keep_routing, send_human_share
from alloop.loop.delivery.targets import Accuracy, HumanShare, Routing, Target
from alloop.loop.intake.user_files import open_file
from alloop.loop.rounds import sending
from alloop.loop.workspace import Workspace
from alloop.notes import noted
from alloop.notes.delivery import DeliveryNote
from alloop.results import Acquired, Routed
from alloop.serving.rule import rule_of
from alloop.settings import Settings
from alloop.store.names import Route
from alloop.store.snapshot import ItemState


def target_of(
    accuracy: float | None,
    recall: float | None,
    human_share: float | None,
    confidence: float,
    score: str | None,
    *,
    trust: bool,
) -> Target:
    """The one target that the arguments of `route` name."""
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
    return next(kind(value, confidence, trust) for kind, value in given.items() if value is not None)


def check_destinations(
    named: Input | None, out: FilePath | None, to: FilePath | None, *, send: bool, audit: bool, trust: bool
) -> None:
    """Refuse the arguments of `route` that contradict each other about what is sent, and where."""
    if audit and trust:
        raise UsageError("`--audit` checks what `--trust` assumes. Choose one of them.")
    if audit and not (send or to):
        raise UsageError("Say where the audit goes: `--to FILE`, or `--send` for Label Studio.")
    if named and (send or to) and not audit:
        raise UsageError(
            "Of a file, only an `--audit` can be sent. To send its human share, `alloop add` the file, "
            "then route the pool."
        )
    if out and to and Path(out).resolve() == Path(to).resolve():
        raise UsageError("`--out` and `--to` name the same file. Give the batch a file of its own.")


class Router:
    """One call of `route`, for the `named` file or else the pool. Both ways return a row for each id."""

    def __init__(
        self,
        workspace: Workspace,
        settings: Settings,
        target: Target,
        named: Input | None,
        channel: Channel | None,
    ) -> None:
        sending.check(workspace.snapshot, channel)
        self._workspace, self._settings, self._target, self._channel = workspace, settings, target, channel
        self._file = open_file(named, workspace.task) if named else None
        self._model, self._audits = workspace.model_to_deliver(), Audits(workspace, self._file)
        self._ranking = target.ranking(self._model, workspace.task, settings.route.score)

    def route(self) -> tuple[pd.DataFrame, Routed]:
        """The pool's routing is stored for `export` to finish, and any channel takes its human share."""
        workspace, target, file, audits = self._workspace, self._target, self._file, self._audits
        snapshot, task = workspace.snapshot, workspace.task
        grounds = find_grounds(snapshot, task, file, audits.evidence(), self._ranking.score, target.trust)
        grounds = target.vetted(grounds, snapshot, file)
        rows, routing = self._predict()
        decision = _mark_automatic(routing, target, grounds)
        decision, offer = with_advice(routing, target, decision, grounds, audits)
        if not grounds.obstacle:
            target.tell_caveats(routing, decision, grounds)
        tell_about_evidence(grounds, audits)

        assumed = grounds.evidence.basis == Basis.WORD and decision.promises
        word = f"Assumed, on your word that {'the file' if file else 'the pool'} is drawn like the test set."
        meaning = task.metric.meaning_of_right if decision.sentences else ""
        statement, batch = " ".join(filter(None, [word * assumed, *decision.sentences, meaning])), None
        if not file:
            keep_routing(workspace, routing.answers, statement, failed=decision.met is False)
            if self._channel:
                batch = noted(send_human_share)(workspace, self._settings, self._channel, routing.answers)
        if batch and decision.met is False:
            DeliveryNote.SENT_AFTER_FAILURE.tell(round=batch.round)
        table, routed = self._result(rows, routing, decision, statement, batch)
        return table, replace(
            routed,
            certified=decision.met and not assumed,
            assumed=assumed,
            test_items=0 if grounds.obstacle else len(grounds.calibration),
            basis=str(grounds.evidence.basis) if decision.promises else None,
            audit_items=offer,
        )

    def send_audit(self) -> tuple[pd.DataFrame, Routed]:
        """The channel takes a random draw instead of the human share, and nothing is routed yet."""
        assert self._channel is not None
        rows, routing = self._predict()
        batch = self._audits.send(self._settings, self._channel, partial(self._target.audit_size, routing))
        with self._workspace.change() as change:
            stage_predictions(change, self._workspace.snapshot, self._model)
        step = (
            "Once the audit is answered and pulled,"
            if batch
            else "All that the audit drew had been asked before, so"
        )
        statement = f"Nothing is routed yet. {step} route again without `--audit`."
        return self._result(
            rows, routing, Decision.all_to_people(0, [], self._target.unmet), statement, batch
        )

    def _predict(self) -> tuple[Keyed, Routing]:
        """The rows, and the model's answers with every item still left to people."""
        snapshot, task, file = self._workspace.snapshot, self._workspace.task, self._file
        rows, answers = answer_items(snapshot, task, file, self._ranking.score, self._model.chunk_size)
        return rows, Routing(snapshot, task, file, answers.assign(route=Route.HUMAN))

    def _result(
        self, rows: Keyed, routing: Routing, decision: Decision, statement: str, batch: Acquired | None
    ) -> tuple[pd.DataFrame, Routed]:
        snapshot, what = self._workspace.snapshot, "file" if self._file else "pool"
        table = for_every_id(rows, routing.answers, ["route", *self._ranking.columns])
        findings = audit_findings(snapshot, routing.task, self._model)
        routed = Routed(
            auto=int((table["route"] == Route.AUTO).sum()),
            human=int((table["route"] == Route.HUMAN).sum()),
            confidence=self._target.confidence,
            certified=decision.met,
            threshold=decision.threshold if math.isfinite(decision.threshold) else None,
            most_errors=decision.most_errors,
            certifiable=decision.certifiable,
            more_test_labels=decision.more_test_labels,
            statement=statement,
            batch=batch,
            rule=rule_of(what, self._ranking.name, decision.threshold, snapshot.state.model_identity),
            audits=[finding for finding in findings if finding.round in self._audits.rounds],
        )
        return table, self._target.stated_in(routed)


def _mark_automatic(routing: Routing, target: Target, grounds: Grounds) -> Decision:
    """Sets the `route` of the items that the target lets the model label."""
    if (candidates := _candidates(routing, grounds)).empty:
        return Decision.all_to_people(0, [], None)
    if grounds.obstacle:
        decision = target.without_promise(candidates, grounds.obstacle)
    else:
        decision = target.decide(routing, candidates, grounds)
    routing.answers.loc[candidates.index[decision.auto], "route"] = Route.AUTO
    if grounds.evidence.basis == Basis.AUDIT and routing.file:
        _spare_known_mistakes(routing, grounds.evidence)
    return decision


def _candidates(routing: Routing, grounds: Grounds) -> Scored:
    """The items that may be automatic."""
    items, file, evidence = routing.snapshot.items, routing.file, grounds.evidence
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
        unsent = (untested["state"] == ItemState.UNLABELED).sum()
        DeliveryNote.NEVER_DRAWABLE.tell_if_any(unsent, can_acquire=evidence.basis == Basis.DRAW)
    candidates = routing.answers[["key", "score"]]
    for kind, keys in reserved.items():
        held = among(candidates["key"], keys)
        DeliveryNote.ALWAYS_TO_PEOPLE.tell_if_any(held.sum(), what=kind)
        candidates = candidates[~held]
    return candidates


def _spare_known_mistakes(routing: Routing, audit: Evidence) -> None:
    """An item of a file is not left to the model once a person has answered otherwise, or has skipped it."""
    snapshot, metric, answers = routing.snapshot, routing.task.metric, routing.answers
    auto = answers.loc[answers["route"] == Route.AUTO].set_index("key")["predicted"]
    asked = snapshot.with_content(audit.asked[among(audit.asked["key"], auto.index)])
    answered = asked[asked["value"].notna()]
    right = metric.right(auto[answered["key"]].tolist(), answered)
    if len(wrong := asked["key"].drop(answered.index[right])):
        answers.loc[among(answers["key"], wrong), "route"] = Route.HUMAN
        DeliveryNote.KNOWN_MISTAKES.tell(n=len(wrong))
