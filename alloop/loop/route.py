"""`route`: the model labels what it is sure of, and people do the rest."""

import math
from pathlib import Path

import numpy as np
import pandas as pd

from alloop.annotation.base import Channel
from alloop.errors import AlloopError
from alloop.evaluation.deferral import surest_first
from alloop.evaluation.guarantee import Calibration
from alloop.evaluation.routing import Goal, Population, decide, independent
from alloop.hashing import derive_seed
from alloop.loop import sending
from alloop.loop.acquire import acquired, finish_cut_off
from alloop.loop.batch import disguised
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
    score = scorer(model, settings)
    test = beside(trials.test, score(trials.test))[independent(trials.test, trials.weights(), settings.seed)]
    calibration = Calibration.of(test["score"].to_numpy(), task.right(test["predicted"].tolist(), test))

    rows, answers = answer_items(workspace, source, score, model.chunk_size)
    untested = snapshot.items.drop(trials.test.index)
    pool = None if source else Population(len(snapshot.items), len(untested), untested["group"].nunique())
    # Whatever the model says, it is for people to settle what people skipped or could not agree on.
    held = snapshot.items.loc[snapshot.items["state"].isin([ItemState.SKIPPED, ItemState.TIED]), "key"]
    hopeless = answers["key"].isin(held if pool else rows.loc[source.blank, "key"] if source else [])
    decision = decide(answers[~hopeless], calibration, len(trials.test), goal, pool)
    answers["route"] = np.where(answers.index.isin(answers.index[~hopeless][decision.auto]), AUTO, HUMAN)

    sentences = list(decision.sentences)
    if decision.auto.any() and len(calibration):
        grouped = trials.test["group"].duplicated().any()
        sentences.append(
            CONDITIONS.format(groups=", group by group (one item of each counts)" if grouped else "")
        )
    statement = " ".join(filter(None, [*sentences, task.meaning_of_right]))
    notes = model_notes(workspace)
    if hopeless.any():
        kind = "skipped or tied item" if pool else "blank item"
        notes.append(f"{count(int(hopeless.sum()), kind)} went to people, whatever the model made of them.")
    batch = None
    if pool:
        with workspace.change() as change:
            workspace.state.routing = statement
            write_parquet(
                to_arrow(answers.assign(value=answers["predicted"]), ROUTING_SCHEMA), change.stage(ROUTING)
            )
        batch = (
            _send(workspace, settings, channel, answers[answers["route"] == HUMAN], notes)
            if channel
            else None
        )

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
