"""Carries out one run of requests, for `suggest` or for `watch`, outside the project's lock."""

from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

import numpy as np
import pandas as pd

from alloop.errors import AlloopError, PassingError, UsageError, explaining_os_errors
from alloop.frames import Items, among
from alloop.language_model.allowance import Allowance
from alloop.language_model.exchange import Failure
from alloop.language_model.prompts import Prompter, estimated_tokens
from alloop.language_model.server import Server
from alloop.loop.leftovers import clearing_afterwards
from alloop.loop.suggesting.journal import Journal, store_left_answers
from alloop.loop.suggesting.order import Agenda, Kind, unanswered
from alloop.loop.suggesting.removals import Removals
from alloop.loop.suggesting.requests import requests_for
from alloop.loop.suggesting.retries import LASTING, PASSING, to_retry
from alloop.loop.suggesting.sending import Sender
from alloop.loop.suggesting.stages import model_so_far, stage_sizes
from alloop.loop.suggesting.tally import Tally
from alloop.loop.workspace import Workspace
from alloop.notes import Note, collecting
from alloop.notes.suggesting import SuggestNote
from alloop.nouns import worded
from alloop.results import Suggested
from alloop.store.folder import Folder
from alloop.store.names import Lane
from alloop.store.snapshot import Snapshot
from alloop.wording import count, tidied

ESTIMATED_FROM = 200  # A dry run estimates the tokens from this many of the prompts.


class Run:
    """One run of requests. It holds the project's lock only at its end, to store the answers."""

    def __init__(self, folder: Folder, model: str) -> None:
        if not model.strip():
            raise UsageError("Name the language model as its server does, such as `qwen3:8b`.")
        self._folder, self._workspace, self._model = folder, Workspace(folder), model.strip()
        # The task and its prompt stay as they are now, so that all answers belong to the same source.
        self._task = self._workspace.task
        self._prompter = Prompter(self._task, folder.root)
        self.prompt = self._prompter.digest
        self._journal = Journal(folder, self._model, self.prompt)
        self.tally = Tally(self._task.labels, self._model, self.prompt)

    def notes_on_its_name(self) -> list[Note]:
        """Explain why the run starts a source that is not simply named after the model, if it does."""
        snapshot, model = self._workspace.snapshot, self._model
        if (name := self._journal.source_in(snapshot)) in snapshot.state.asked or name == tidied(model):
            return []
        if earlier := [old for old, source in snapshot.state.asked.items() if source.model == model]:
            kind = SuggestNote.NEW_QUESTIONS if self._task.questions else SuggestNote.NEW_PROMPT
            return [Note(kind, {"old": earlier[-1], "name": name})]
        return [Note(SuggestNote.NAME_TAKEN, {"model": model, "name": name})]

    def announcement(self, most: int, server: Server) -> str:
        """Say what will go where. The user must read this before anything is paid for."""
        examples = self._task.settings.suggest.examples
        labels = f"Each prompt has up to {count(examples, 'training label')} as examples, with their texts."
        if self._workspace.snapshot.training_items.empty:  # `watch` says this once, and labels come later.
            labels = (
                f"There are no training labels yet. Once there are, each prompt has up to {examples:,} of "
                "them as examples, with their texts."
            )
        sending = f"Sending up to {count(most, 'text')} to {self._model!r} at {server.address}."
        return " ".join(
            [
                sending,
                worded(labels if examples else "No label is sent."),
                *map(str, self.notes_on_its_name()),
            ]
        )

    def rehearse(self, k: int) -> Suggested:
        """Return what `ask` would do if temporary errors have passed, and send and store nothing."""
        workspace = self._workspace
        with clearing_afterwards(workspace):
            answers, unusable = self._journal.applied_to(workspace.snapshot)
            unusable = unusable[~unusable["cause"].isin(PASSING.values())]
            waiting = unanswered(workspace.snapshot, answers, unusable)
            retried = self._to_retry(waiting, LASTING, k)
            planned = Agenda(workspace, answers, unusable, k - len(retried), k, workspace.model).items
            items = pd.concat([retried[planned.columns], planned])
            spread = np.linspace(0, len(items) - 1, min(len(items), ESTIMATED_FROM)).astype(int)
            prompts = [
                each.messages for each, _ in requests_for(self._prompter, workspace, items.iloc[spread])
            ]
        _tell_file_audits(workspace.snapshot, items.index)
        return Suggested(
            source=self._journal.source_in(workspace.snapshot),
            requests=len(items),
            asked_about=_in_order(Counter(items["kind"])),
            left=_left(waiting) - len(planned),
            estimated_tokens=sum(map(estimated_tokens, prompts)) * len(items) // max(1, len(prompts)),
            prompt=prompts[0] if prompts else [],
        )

    def ask(
        self,
        server: Server,
        allowance: Allowance,
        *,
        most_of_pool: int,
        causes: dict[Failure, str],
        announce: Callable[[int], None] = lambda most: None,
        should_stop: Callable[[], bool] = lambda: False,
    ) -> Suggested:
        """Ask within the `allowance`, and store the answers. Whatever ends the run, those so far are kept.

        At most `most_of_pool` of the planned items are not checks. Items that were set aside for one of the
        `causes` are tried first. `announce` is told the most items that will be sent, before the first is.
        """
        tally = self.tally
        store_left_answers(self._folder)
        with self._journal.owned():
            # Another run may have stored answers since this one was made.
            self._workspace = workspace = Workspace(self._folder)
            removals = Removals(self._folder, workspace.snapshot)
            sender = Sender(
                workspace, removals, self._prompter, self._journal, tally, server, allowance, should_stop
            )
            try:
                with explaining_os_errors(), clearing_afterwards(workspace):
                    if len(waiting := self._unanswered()):
                        announce(min(allowance.left, len(waiting)))
                    missing = waiting.index
                    self._work(sender, self._to_retry(waiting, causes, allowance.left), most_of_pool)
                    with removals.held_still() as removed:
                        waiting = self._unanswered()
                    _tell_file_audits(workspace.snapshot, missing.difference(waiting.index))
                    left = _left(waiting[~among(waiting["key"], list(removed))])
            except AlloopError as error:
                raise (error.with_context(after=tally.account) if tally.totals.requests else error) from None
            finally:
                source = self._store()
        tally.tell_failures()
        return Suggested(
            source=source or self._journal.source_in(workspace.snapshot),
            asked_about=_in_order(tally.kinds),
            left=left,
            sent_to=server.address,
            answers=tally.answers,
            **tally.totals.model_dump(exclude={"model", "prompt"}),
        )

    def _work(self, sender: Sender, retried: Items, most_of_pool: int) -> None:
        """Try the items that were set aside, and then plan the rest by what has become of them."""
        failure = None
        try:
            sender.send(retried[["key", "group", "kind", "cause"]])
        except AlloopError as error:
            # If each of them failed by itself, that says nothing about the other items.
            if self.tally.kinds.total() < len(retried):
                raise
            failure = error
        workspace, asked = self._workspace, retried[["key"]]  # No item is asked about twice in one run.
        sizes = stage_sizes(workspace, self._unanswered(), sender.allowance.left, most_of_pool)
        for stage, size in enumerate(sizes):
            answers, unusable = self._journal.applied_to(workspace.snapshot)
            is_untrained = workspace.state.model is None and workspace.learner.fits_in_seconds
            ranker = partial(model_so_far, workspace, answers) if stage or is_untrained else workspace.model
            with collecting() if stage else nullcontext():  # The first stage's notes speak for all.
                agenda = Agenda(
                    workspace, answers, pd.concat([unusable, asked]), sender.allowance.left, size, ranker
                )
            sender.release(agenda.released_at_once())
            # With no answer from this source and nothing else to ask, the user needs the server's own words.
            if failure and answers.empty and agenda.items.empty:
                raise failure
            sender.send(agenda.items, agenda.released_by)
            asked = pd.concat([asked, agenda.items[["key"]]])
            if not sender.allowance.left or sender.should_stop():
                return

    def _unanswered(self) -> Items:
        snapshot = self._workspace.snapshot
        return unanswered(snapshot, *self._journal.applied_to(snapshot))

    def _to_retry(self, waiting: Items, causes: dict[Failure, str], k: int) -> Items:
        snapshot = self._workspace.snapshot
        # Each run adds to the requests, so each tries other items.
        seed = sum(source.requests for source in snapshot.state.asked.values())
        return to_retry(snapshot, waiting, causes, k, seed)

    def _store(self) -> str | None:
        """Store the journal. If the project is busy, that is left to the next command, and nothing waits."""
        try:
            return self._journal.store()
        except PassingError:
            SuggestNote.NOT_STORED_YET.tell()
            return None
        except AlloopError as error:
            raise error.with_context(after=f"{self.tally.kept} They are stored once that is fixed.") from None


def _left(waiting: Items) -> int:
    """Count the items that a further run would ask about, and tell of those that it would only sample."""
    aside = int(waiting["cause"].isin(LASTING.values()).sum())
    SuggestNote.SET_ASIDE.tell_if_any(aside)
    return len(waiting) - aside


def _tell_file_audits(snapshot: Snapshot, asked: pd.Index) -> None:
    """Tell about the `asked` items that a file's audit added, since their answers are never released."""
    SuggestNote.AUDIT_OF_FILE.tell_if_any((snapshot.pool.rows["lane"][asked] == Lane.AUDIT).sum())


def _in_order(kinds: Counter[str]) -> dict[str, int]:
    return {str(kind): kinds[kind] for kind in Kind if kinds[kind]}
