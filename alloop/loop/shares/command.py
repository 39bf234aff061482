"""Carries out `shares`: estimates the shares, says what they rest on, and sends any batch."""

from pathlib import Path

import numpy as np
import pandas as pd

from alloop import results
from alloop.annotation.base import Channel
from alloop.errors import AlloopError
from alloop.evaluation.routing.decision import audit_size
from alloop.evaluation.shares.estimate import UNKNOWN, Estimated
from alloop.files.read import FilePath, Input
from alloop.files.write import write_table
from alloop.loop.audit_findings import audit_findings, stage_predictions
from alloop.loop.goals import goal_of
from alloop.loop.intake.user_files import open_file
from alloop.loop.late_classes import late_questions, require_every_question
from alloop.loop.rounds import sending
from alloop.loop.routing import route
from alloop.loop.routing.audit import Audits
from alloop.loop.routing.targets import HOW_TO_AUDIT, USUAL_TARGET
from alloop.loop.shares.population import Population
from alloop.loop.shares.survey import Survey
from alloop.loop.unlike import send_unlike, unlike_groups
from alloop.loop.workspace import Workspace
from alloop.models.base import Model
from alloop.notes import collecting
from alloop.notes.shares import ShareNote
from alloop.nouns import row_noun, worded
from alloop.store.names import ItemState
from alloop.store.tables import to_arrow
from alloop.wording import count

# An audit is offered if an interval is wider than this, and rests on fewer drawn items than this.
WIDE, ENOUGH_DRAWN = 0.1, 400
WIDE_IN_GROUP, ENOUGH_IN_GROUP = 0.2, 30
NOTICED = 0.02  # A smaller share of the rows, such as one small group, is not worth an audit.
LARGEST_AUDIT = 2000

Group = tuple[dict[str, str], int, Estimated]  # a group's values, its number of rows and its shares


def check_destinations(out: FilePath | None, to: FilePath | None, *, send: bool, audit: bool) -> None:
    """Refuse what `route` refuses for the pool. Here a file too can send a batch that is no audit."""
    route.check_destinations(None, out, to, send=send, audit=audit, trust=False)


def shares(
    workspace: Workspace,
    named: Input | None,
    by: list[str],
    channel: Channel | None,
    out: Path | None,
    *,
    audit: bool,
) -> tuple[pd.DataFrame, results.Shares]:
    """Return a row for each class and group of the `named` file or else the pool, and the summary.

    With `audit`, the `channel` gets a random sample. Otherwise it gets items unlike anything labelled.
    """
    sending.check(workspace.snapshot, channel)
    require_every_question(workspace.state)
    file = open_file(named, workspace.task) if named else None
    population = Population.of(workspace.snapshot, file, by)
    model = workspace.model_to_deliver() if workspace.state.model else workspace.model()
    survey, audits = Survey.of(workspace, population, model), Audits(workspace, file)
    overall = survey.overall()
    if not survey.has_grounds(overall):
        why = f"Shares need a model, or answers to a random draw from the {population.what}."
        raise AlloopError(worded(f"{why} Once there are labels, run `alloop retrain`."))
    groups = list(survey.by_group()) if by else [({}, len(population.item_of_row), overall)]
    _tell_caveats(survey, overall)

    def size_for(frame: int) -> int:
        # The audit is at least as large as that of `route`, so that it can serve there too.
        return max(audit_size(frame, USUAL_TARGET), min(ENOUGH_IN_GROUP * len(groups), LARGEST_AUDIT, frame))

    lack = _lack(survey, overall, groups if by else [])
    # A project that is still being finished draws an audit of its own, whose labels serve both purposes.
    finish = None if file else goal_of(workspace.task).finish(workspace.snapshot)
    is_finishing = finish is not None and not finish.certified
    can_audit = audits.drawable and not (audit or audits.open_round or is_finishing)
    offered = size_for(audits.drawable) if lack and can_audit else None
    sentences = [*basis_in_words(survey, overall), lack]
    if offered:
        sentences.append(f"A random audit of about {count(offered, 'item')} would help: {HOW_TO_AUDIT}.")
    elif is_finishing and (lack or audit):
        sentences.append(
            "`alloop acquire` will narrow the intervals, on its way to the target accuracy. A separate audit "
            "neither trains the model nor replaces the project's own."
        )
    unlike = unlike_groups(workspace, file) if (file or channel) and not audit else None
    pool, batch = pool_shares(workspace, model) if file else None, None
    findings = [
        each
        for each in audit_findings(workspace.snapshot, workspace.task, model)
        if each.round in audits.rounds
    ]
    if channel and audit:
        batch = audits.send(workspace.settings, channel, size_for)
        if model:
            with workspace.change() as change:
                stage_predictions(change, workspace.snapshot, model)
    elif channel and (
        any(each.to_send for each in unlike or []) or sending.cut_off_round(workspace.snapshot)
    ):
        batch = send_unlike(workspace, file, unlike or [], channel)
    elif channel:
        ShareNote.NOTHING_UNLIKE.tell()
    summary = results.Shares(
        of=population.what,
        rows=len(population.item_of_row),
        labeled=survey.labeled,
        drawn=overall.drawn,
        uncovered=survey.uncovered,
        basis=survey.basis(overall),
        classes=survey.listed(overall),
        groups=[
            results.ShareGroup(values, rows, each.drawn, survey.basis(each))
            for values, rows, each in groups
            if by
        ],
        pool=pool,
        audits=findings,
        unlike=unlike,
        statement=worded(" ".join(filter(None, sentences))),
        audit_items=offered,
        batch=batch,
    )
    table = _table(survey.names, groups)
    if out:
        write_table(to_arrow(table), out)
    return table, summary


def pool_shares(workspace: Workspace, model: Model | None) -> results.PoolShares | None:
    """Return the pool's shares from a quick glance, or None if there is neither a model nor a draw."""
    if workspace.snapshot.pooled.empty or late_questions(workspace.state):
        return None
    with collecting():  # `shares` without a file tells the notes about the pool.
        survey = Survey.of(workspace, Population.of(workspace.snapshot, None), model, glance=True)
    overall = survey.overall()
    if not survey.has_grounds(overall):
        return None
    statement = worded(" ".join(basis_in_words(survey, overall)))
    return results.PoolShares(survey.basis(overall), survey.listed(overall), statement)


def basis_in_words(survey: Survey, overall: Estimated) -> list[str]:
    """Say what the shares rest on, and for a table of questions what they are shares of."""
    if not survey.population.snapshot.state.questions:
        return _grounds(survey, overall)
    meaning = 'Each share is that of the texts whose cell has an answer, rather than "No answer".'
    has_others = survey.labeled + survey.incomplete < len(survey.population.item_of_row)
    sentences = [meaning, *(_grounds(survey, overall) if has_others or not survey.incomplete else [])]
    if survey.incomplete:
        guess = " by the model's guess" if survey.has_model else " like the drawn ones"
        sentences.append(
            f"People have answered {count(survey.incomplete, 'text')} only in part. Their open cells "
            f"count{guess}, and may each have an answer or none, since a blank is seldom left by chance. "
            "`alloop review` asks about them."
        )
    return sentences


def _grounds(survey: Survey, overall: Estimated) -> list[str]:
    what, rows = survey.population.what, len(survey.population.item_of_row)
    if survey.is_exact:
        return [f"Every {row_noun()} of the {what} has a label, so the shares are exact."]
    some = f"{survey.labeled:,}" if survey.labeled else "none"
    wholly = " wholly" * bool(survey.incomplete)
    known = f"People have{wholly} labelled {some} of the {what}'s {count(rows, row_noun())}."
    if not overall.drawn:
        rest = "The others" if survey.labeled else "They"
        guess = f"{rest} count by the model's guess, which no random draw corrects and which can be far off."
        ranges = "Each range allows an unlabeled row to have any class."
        return [known, guess, ranges] if survey.has_model else [known, ranges]
    drawn = count(overall.drawn, "item")
    rest = f"The rest is estimated from {drawn} that alloop drew at random"
    sentences = [known, f"{rest}, together with the model." if survey.has_model else f"{rest}."]
    if uncovered := survey.uncovered:
        guess = " They count by the model's guess." if survey.has_model else ""
        sentences.append(
            f"No draw covers {count(uncovered, row_noun())}, such as later additions, so the intervals "
            f"allow them to have any class.{guess}"
        )
    return sentences


def _lack(survey: Survey, overall: Estimated, groups: list[Group]) -> str | None:
    """Say in what way the draws fall short, if an audit would mend that."""
    rows = len(survey.population.item_of_row)

    def is_rough(found: Estimated, width: float, enough: int) -> bool:
        return found.drawn < enough and bool((found.high_C - found.low_C).max() > width)

    if not survey.rows_with(ItemState.UNLABELED, ItemState.OUT):
        return None
    if not overall.drawn:
        elsewhere = survey.population.file and survey.population.snapshot.state.draws
        return "The project's draws are not from this file." if elsewhere else "No draw has been answered."
    if survey.uncovered > NOTICED * rows:
        return "A new draw would cover them."
    if is_rough(overall, WIDE, ENOUGH_DRAWN):
        return "The drawn items are too few for narrow intervals."
    thin = [size for _, size, found in groups if is_rough(found, WIDE_IN_GROUP, ENOUGH_IN_GROUP)]
    if sum(thin) > NOTICED * rows:
        where = f"{len(thin):,} of {count(len(groups), 'group')}"
        return f"The drawn items are too few for narrow intervals in {where}."
    return None


def _tell_caveats(survey: Survey, overall: Estimated) -> None:
    """Tell about all that has made the intervals wider than they need be."""
    drawn, items, known_NC = survey.drawn, survey.population.items, survey.study.known_NC
    for number in drawn.open_rounds[:1]:
        ShareNote.DRAW_IS_OPEN.tell(round=number)
    ShareNote.SKIPPED.tell_if_any(survey.rows_with(ItemState.SKIPPED, ItemState.TIED))
    if (older_NC := known_NC[items["state"] == ItemState.LABELED] == UNKNOWN).any() and not survey.incomplete:
        names = [name for name, is_late in zip(survey.names, older_NC.any(0), strict=True) if is_late]
        ShareNote.OLDER_LABELS.tell(names=names, n=int(older_NC.any(1).sum()))
    if not overall.drawn:
        return
    states = items["state"][survey.study.weights_N > 0]
    missing = ~states.isin([ItemState.LABELED, ItemState.NO_CLASS])
    ShareNote.UNANSWERED.tell_if_any(missing.sum(), out=(states == ItemState.OUT).any())
    if drawn.lost:
        ShareNote.REMOVED.tell(share=drawn.lost)
    if not survey.has_model:
        ShareNote.NO_MODEL.tell()


def _table(names: list[str], groups: list[Group]) -> pd.DataFrame:
    """Return the `--by` columns, in which a blank is null, and then `class`, `share`, `low` and `high`."""
    values = pd.DataFrame([values for values, _, _ in groups], range(len(groups)), dtype="str")
    table = values.mask(values == "").loc[values.index.repeat(len(names))].reset_index(drop=True)
    table["class"] = pd.array(names * len(groups), "str")
    for place, column in enumerate(["share", "low", "high"]):
        table[column] = np.concatenate([found[place] for _, _, found in groups])
    return table
