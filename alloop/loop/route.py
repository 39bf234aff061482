"""`route`: the model labels what it is sure of, and people do the rest."""

import math
from pathlib import Path

import numpy as np
import pandas as pd

from alloop.annotation.base import Channel
from alloop.errors import AlloopError
from alloop.evaluation.deferral import surest_first
from alloop.evaluation.guarantee import Calibration
from alloop.evaluation.intervals import Scores
from alloop.evaluation.routing import Goal, Population, decide, independent
from alloop.frames import among
from alloop.hashing import derive_seed
from alloop.loop import sending
from alloop.loop.acquire import acquired, finish_cut_off
from alloop.loop.batch import disguised
from alloop.loop.holdout import can_grow, due_and_reserve, is_paced
from alloop.loop.outputs import answer_items, for_every_id, model_notes
from alloop.loop.scoring import beside, scorer
from alloop.loop.sources import open_source
from alloop.loop.trials import Trials
from alloop.loop.workspace import Workspace
from alloop.results import Acquired, Routed
from alloop.settings import Settings
from alloop.store.schema import AUTO, HUMAN, ROUTE, ROUTING, ROUTING_SCHEMA, TEST
from alloop.store.snapshot import ItemState
from alloop.store.tables import to_arrow, write_parquet
from alloop.wording import count

CONDITIONS = (
    "This holds for items drawn like the test set{groups}, and for one look: trying several targets, "
    "scores or models and keeping the best weakens it."
)


def route(
    workspace: Workspace,
    settings: Settings,
    goal: Goal,
    file: Path | None,
    encoding: str | None,
    channel: Channel | None,
) -> tuple[pd.DataFrame, Routed]:
    """A row for each id, and what they promise. The pool's routing is stored, for `export` to finish."""
    task, snapshot = workspace.task, workspace.snapshot
    sending.check(workspace, channel)
    source = open_source(file, task, encoding) if file else None
    model, trials = workspace.require_model(), Trials(workspace)
    if goal.target and trials.test.empty:
        raise AlloopError(
            "No test item has a label, and a guarantee rests on those. `alloop acquire` sends test items "
            "with each batch. `--human-share` needs none."
        )
    score, test, weights = scorer(model, settings), trials.test, _weights(workspace, trials.test)
    used = beside(test, score(test))[independent(test, weights, settings.seed)]
    calibration = Calibration.of(used["score"].to_numpy(), task.right(used["predicted"].tolist(), used))

    rows, answers = answer_items(workspace, source, score, model.chunk_size)
    notes = model_notes(workspace, source) + _test_notes(workspace)
    untested = _untested(workspace, test)
    if source:
        pool, reserved = None, {"blank item": rows.loc[source.blank, "key"]}
    else:
        pool = _population(snapshot.items["group"], test.index.union(untested.index))
        unsettled = snapshot.items[snapshot.items["state"].isin([ItemState.SKIPPED, ItemState.TIED])]
        reserved = {"skipped or tied item": unsettled["key"], "untested item": untested["key"]}
    if len(untested):
        notes.append(
            f"No test label speaks for the {count(len(untested), 'item')} added later, or for any like them. "
            "`alloop acquire` sends their test items."
        )
    candidates = answers[["key", "score"]]
    for kind, keys in reserved.items():
        if (held := among(candidates["key"], keys)).any():
            notes.append(f"{count(int(held.sum()), kind)} went to people, whatever the model made of them.")
        candidates = candidates[~held]
    decision = decide(candidates, calibration, len(test), goal, pool)
    answers["route"] = np.where(answers.index.isin(candidates.index[decision.auto]), AUTO, HUMAN)

    sentences = list(decision.sentences)
    if decision.more_test_labels:
        sentences.append(_way_to_more(workspace, len(test), decision.more_test_labels))
    if decision.promises:
        groups = ", group by group (one item of each counts)" if test["group"].duplicated().any() else ""
        sentences.append(CONDITIONS.format(groups=groups))
    statement = " ".join(filter(None, [*sentences, task.meaning_of_right] if sentences else []))
    batch = None
    if pool:
        notes += _store(workspace, answers, statement, failed=decision.certified is False)
        batch = (
            _send(workspace, settings, channel, answers[answers["route"] == HUMAN], notes)
            if channel
            else None
        )

    if batch and decision.certified is False:
        notes.append(f"To keep those for a later try, take them back with `alloop withdraw {batch.round}`.")
    table = for_every_id(rows, answers, ["route", *(["score"] if settings.route.score else [])])
    return table, Routed(
        auto=int((table["route"] == AUTO).sum()),
        human=int((table["route"] == HUMAN).sum()),
        target=goal.target,
        confidence=goal.confidence,
        certified=decision.certified,
        threshold=decision.threshold if math.isfinite(decision.threshold) else None,
        test_items=len(calibration),
        most_errors=decision.most_errors,
        certifiable=decision.certifiable,
        more_test_labels=decision.more_test_labels,
        statement=statement,
        batch=batch,
        notes=notes,
    )


def _weights(workspace: Workspace, test: pd.DataFrame) -> Scores:
    """How much of the pool each test item stands for, in full however few of its segment are answered."""
    if workspace.state.own_test:
        return np.ones(len(test))
    sizes = workspace.snapshot.items["segment"].value_counts() / test["segment"].value_counts()
    return np.asarray(test["segment"].map(sizes), np.float64)


def _untested(workspace: Workspace, test: pd.DataFrame) -> pd.DataFrame:
    """The items of large additions whose own test share has no label yet."""
    items = workspace.snapshot.items
    return (
        items[:0]
        if workspace.state.own_test or test.empty
        else items[~items["segment"].isin(test["segment"])]
    )


def _population(groups: "pd.Series[str]", not_spoken_for: pd.Index) -> Population:
    sizes, spoken_for = groups.value_counts(), groups.drop(not_spoken_for)
    return Population(len(sizes), spoken_for.nunique(), len(groups) if sizes.nunique() == 1 else None)


def _test_notes(workspace: Workspace) -> list[str]:
    lane = workspace.snapshot.test_lane
    missing = int(lane["state"].isin([ItemState.OUT, ItemState.SKIPPED, ItemState.TIED]).sum())
    note = (
        f"Left out {count(missing, 'unanswered, skipped or tied test item')}. "
        "If those are the hard ones, the others flatter the model."
    )
    return [note] if missing else []


def _way_to_more(workspace: Workspace, have: int, wanted: int) -> str:
    due, reserve = map(len, due_and_reserve(workspace))
    if due >= wanted and is_paced(workspace) and can_grow(workspace):
        return (
            "`alloop acquire` sends them with its batches, and sooner if you set "
            f"`test_size = {workspace.state.segments[0].test_quota}` in alloop.toml."
        )
    if due >= wanted:
        return "`alloop acquire` sends them with its batches."
    if can_grow(workspace) and reserve:
        more = min(wanted, due + reserve)
        return f"For {more:,} more, set `test_size = {have + more}` in alloop.toml, and run `alloop acquire`."
    left = f"only {due:,}" if due else "no"
    return f"This project has {left} more set aside, so that takes a new one with a larger test set."


def _store(workspace: Workspace, answers: pd.DataFrame, statement: str, *, failed: bool) -> list[str]:
    earlier = workspace.state.routing is not None
    if failed:
        return ["The earlier routing stays in place for `export --finished`."] if earlier else []
    with workspace.change() as change:
        workspace.state.routing = statement
        write_parquet(
            to_arrow(answers.assign(value=answers["predicted"]), ROUTING_SCHEMA), change.stage(ROUTING)
        )
    return ["This replaces the earlier routing for `export --finished`."] if earlier else []


def _send(
    workspace: Workspace, settings: Settings, channel: Channel, human: pd.DataFrame, notes: list[str]
) -> Acquired | None:
    if round_ := sending.cut_off_round(workspace):
        notes.append(sending.cut_off_note(round_))
        return finish_cut_off(workspace, round_, channel)
    free = workspace.snapshot.having(ItemState.UNLABELED)
    items = free[free.index.isin(human.index)][["key", "id", "lane"]].join(human[["predicted", "score"]])
    if items.empty:
        notes.append("Nothing was sent, as no item of the human share is still unsent.")
        return None
    number = len(workspace.state.rounds) + 1
    items = workspace.with_content(items.iloc[surest_first(items)[::-1]]).assign(
        arm=ROUTE,
        picked_by=ROUTE,
        rank=np.arange(1, len(items) + 1),
        round=number,
        prediction=lambda items: items["predicted"].where(items["lane"] != TEST),
    )
    items = disguised(items, settings, derive_seed(settings.seed, "round", number))
    return acquired(
        workspace, items, None, sending.send_new(workspace, channel, items, settings.model_dump()), []
    )
