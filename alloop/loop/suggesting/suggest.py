"""Implements `suggest`, which asks a language model about the items. See docs/language-models.md."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from typing import Any

import numpy as np

from alloop.defaults import USUAL_REQUESTS
from alloop.errors import AlloopError, InvalidAnswerError, PassingError, UsageError, explaining_os_errors
from alloop.frames import Items, among, places
from alloop.language_model.prompts import Prompter, estimated_tokens
from alloop.language_model.server import Failure, Reply, Request, Server
from alloop.loop.intake.replies import read_reply, stated_confidence
from alloop.loop.leftovers import clearing_afterwards
from alloop.loop.store import require_project
from alloop.loop.suggesting.examples import examples_for
from alloop.loop.suggesting.journal import Entry, Journal, Outcome, add_up, store_left_answers
from alloop.loop.suggesting.order import Agenda, Kind
from alloop.loop.suggesting.removals import Removals
from alloop.loop.workspace import Workspace
from alloop.notes.suggesting import SuggestNote
from alloop.progress import progress
from alloop.results import Suggested
from alloop.store.folder import Folder
from alloop.store.log import NO_CLASS
from alloop.store.schema import AskedSource
from alloop.tasks.part import Item
from alloop.wording import count, listing, tidied

CHUNK = 1000  # The examples are chosen for this many items at a time.
ESTIMATED_FROM = 200  # A dry run estimates the tokens from this many of the prompts.
# A run stops once it has had at least this many replies, and at least this share of them is unusable.
FEWEST_REPLIES, NEARLY_ALL = 30, 0.9
SHOWN_REPLIES, SHOWN_CHARACTERS = 3, 80


def suggest(
    folder: Folder, model: str, k: int | None, say: Callable[[str], None], *, dry_run: bool
) -> Suggested:
    """Ask the `model` about up to `k` items, and store its answers."""
    if k is not None and k < 1:
        raise UsageError(f"k is {k}, and must be at least 1, as in `alloop suggest --model NAME --k 100`.")
    run, k = Run(folder, model), k or USUAL_REQUESTS
    if dry_run:
        return run.rehearse(k)
    server = Server.from_environment()
    try:
        return run.ask(server, k, say)
    except KeyboardInterrupt:
        if run.totals.requests:
            say(run.account)
        raise


def examples_sent(workspace: Workspace) -> str:
    """Say what a prompt holds of the project's data, besides the item that it asks about."""
    if not (most := workspace.settings.suggest.examples):
        return "No label is sent."
    return f"Each prompt has up to {count(most, 'training label')} as examples, with their texts."


class Run:
    """One run of requests. It holds the project's lock only at its end, to store the answers."""

    def __init__(self, folder: Folder, model: str) -> None:
        if not model.strip():
            raise UsageError("Name the language model as its server does, such as `qwen3:8b`.")
        require_project(folder)
        self._folder, self._workspace = folder, Workspace(folder)
        # The task and its prompt stay as they are now, so that all answers belong to the same source.
        self._task = self._workspace.task
        self._prompter = Prompter(self._task, folder.root)
        self._journal = Journal(folder, model.strip(), self._prompter.digest)
        self.totals = AskedSource(model=model.strip(), prompt=self._prompter.digest)
        self.sent = 0  # the requests that were started, whether or not a reply came
        self._under_way: dict[str, Item] = {}
        self._kinds, self._unreadable, self._failures = Counter[str](), Counter[str](), Counter[Failure]()
        self._is_hopeless, self._removed = False, 0

    @property
    def answers(self) -> int:
        return self.totals.requests - self.totals.unusable - self.totals.failed

    @property
    def kept(self) -> str:
        """What the run has got and used so far, in words."""
        totals = self.totals
        tokens = f", which used {totals.tokens_in:,} tokens in and {totals.tokens_out:,} out"
        got = f"Kept {count(self.answers, 'answer')} from {count(totals.requests, 'request')}"
        return f"{got}{tokens if totals.tokens_in or totals.tokens_out else ''}."

    @property
    def account(self) -> str:
        """What to say about a run that ends early, since that returns no result and no notes."""
        if self._is_hopeless or not self._unreadable:
            return self.kept
        replies = count(self._unreadable.total(), "reply", "replies")
        return f"{self.kept} {replies} cannot be read, such as {listing(self._unreadable_examples)}."

    def rehearse(self, k: int) -> Suggested:
        """Return what `ask` would do, and send and store nothing."""
        with clearing_afterwards(self._workspace):
            items = (agenda := self._agenda(k, k)).items
            spread = np.linspace(0, len(items) - 1, min(len(items), ESTIMATED_FROM)).astype(int)
            prompts = [request.messages for request, _ in self._prompts(items.iloc[spread])]
        tokens = sum(map(estimated_tokens, prompts)) * len(items) // max(1, len(prompts))
        return Suggested(
            source=self._journal.source_in(self._workspace.snapshot),
            requests=len(items),
            asked_about=_in_order(Counter(items["kind"])),
            left=agenda.missing - len(items),
            estimated_tokens=tokens,
            prompt=prompts[0] if prompts else [],
        )

    def ask(
        self,
        server: Server,
        k: int,
        say: Callable[[str], None],
        *,
        most_of_pool: int | None = None,
        should_stop: Callable[[], bool] = lambda: False,
    ) -> Suggested:
        """Make up to `k` requests, with at most `most_of_pool` that are not checks, and store the answers.

        `should_stop` is called before each request. Whatever ends the run, the answers so far are kept.
        """
        store_left_answers(self._folder)
        with self._journal.owned():
            # Another run may have stored answers since this one was made.
            self._workspace = workspace = Workspace(self._folder)
            try:
                with explaining_os_errors(), clearing_afterwards(workspace):
                    agenda = self._agenda(k, k if most_of_pool is None else most_of_pool)
                    if len(agenda.items):
                        what = f"{count(len(agenda.items), 'text')} to {self.totals.model!r}"
                        say(f"Sending {what} at {server.address}. {examples_sent(workspace)}")
                    self._work_through(agenda, server, should_stop)
            except AlloopError as error:
                raise (error.with_context(after=self.account) if self.totals.requests else error) from None
            finally:
                source = self._store()
        self._tell_failures()
        return Suggested(
            source=source or self._journal.source_in(workspace.snapshot),
            requests=self.totals.requests,
            asked_about=_in_order(self._kinds),
            left=agenda.missing - self.answers - self.totals.unusable - self._removed,
            sent_to=server.address,
            answers=self.answers,
            unusable=self.totals.unusable,
            failed=self.totals.failed,
            tokens_in=self.totals.tokens_in,
            tokens_out=self.totals.tokens_out,
        )

    def _agenda(self, k: int, most_of_pool: int) -> Agenda:
        snapshot, model = self._workspace.snapshot, self.totals.model
        name, asked = self._journal.source_in(snapshot), snapshot.state.asked
        if name not in asked:
            if earlier := [old for old, source in asked.items() if source.model == model]:
                SuggestNote.NEW_PROMPT.tell(old=earlier[-1], name=name)
            elif name != tidied(model):
                SuggestNote.NAME_TAKEN.tell(model=model, name=name)
        return Agenda(self._workspace, *self._journal.applied_to(snapshot), k, most_of_pool)

    def _store(self) -> str | None:
        """Store the journal. If the project is busy, that is left to the next command, and nothing waits."""
        try:
            return self._journal.store()
        except PassingError:
            SuggestNote.NOT_STORED_YET.tell()
            return None
        except AlloopError as error:
            raise error.with_context(after=f"{self.kept} They are stored once that is fixed.") from None

    # Sending

    def _work_through(self, agenda: Agenda, server: Server, should_stop: Callable[[], bool]) -> None:
        removals, totals = Removals(self._folder, self._workspace.snapshot), self.totals

        def record(entry: Entry) -> None:
            with removals.held_still() as removed:
                self._journal.append(entry.without(removed))
            add_up(totals, [entry])

        def release(keys: list[str]) -> None:
            if keys:
                record(Entry(model=totals.model, prompt=totals.prompt, released=keys))

        def requests() -> Iterator[Request]:
            for request, item in self._prompts_while_items_stay(agenda.items, removals):
                if self._is_hopeless or should_stop():
                    return
                if request is None:
                    self._removed += 1
                    release(agenda.released_by(item["key"]))
                    continue
                self._under_way[request.key] = item
                self.sent += 1
                yield request

        release(agenda.released_at_once())
        if agenda.items.empty:
            return
        replies = server.ask(totals.model, requests(), self._task.settings.suggest.at_once)
        with progress("Asking", len(agenda.items)) as advance, closing(replies):
            for reply in replies:
                record(self._entry(reply, agenda.released_by(reply.key)))
                judged = self.answers + totals.unusable
                self._is_hopeless |= judged >= FEWEST_REPLIES and totals.unusable >= NEARLY_ALL * judged
                advance(1)
        if self._is_hopeless:
            raise self._hopeless_error()

    def _prompts(self, items: Items) -> Iterator[tuple[Request, Item]]:
        """Yield the request for each item, and the item with its content."""
        content = self._workspace.snapshot.with_content(items)
        records: list[Any] = content.to_dict("records")
        for item, examples in zip(records, examples_for(self._workspace, content), strict=True):
            yield self._prompter.request(item, examples), item

    def _prompts_while_items_stay(
        self, items: Items, removals: Removals
    ) -> Iterator[tuple[Request | None, Item]]:
        """Do what `_prompts` does, but never show an item that has been removed, even as an example.

        A removed item is yielded without a request.
        """
        done = 0
        while done < len(items):
            chunk, present = items.iloc[done : done + CHUNK], self._workspace.snapshot.items
            stays = among(chunk["key"], present["key"])
            # A removal changes the positions in the pool, by which the items are indexed.
            positions = present.index[places(chunk["key"][stays], present["key"])]
            prompts = self._prompts(chunk[stays].set_axis(positions))
            for key, is_there in zip(chunk["key"], stays, strict=True):
                prompt = next(prompts) if is_there else (None, {"key": key})
                if removals.since(self._workspace.snapshot):
                    self._workspace = Workspace(self._folder)
                    break
                done += 1
                yield prompt

    # Reading the replies

    def _entry(self, reply: Reply, released: list[str]) -> Entry:
        item, value = self._under_way.pop(reply.key), None
        self._kinds[item["kind"]] += 1
        if reply.failure:
            self._failures[reply.failure] += 1
            outcome = Outcome.UNUSABLE if reply.failure.lasting else Outcome.FAILED
        else:
            value = self._value(reply.text or "", item)
            outcome = Outcome.UNUSABLE if value is None else Outcome.ANSWERED
        return Entry(
            model=self.totals.model,
            prompt=self.totals.prompt,
            outcome=outcome,
            key=reply.key,
            value=value,
            confidence=stated_confidence(reply.text or "") if reply.confidence is None else reply.confidence,
            for_checking=item["kind"] != Kind.POOL,
            tokens_in=reply.tokens_in,
            tokens_out=reply.tokens_out,
            released=released,
        )

    def _value(self, text: str, item: Item) -> str | None:
        """Return the answer in a reply, or None if it has none that is valid."""
        with suppress(InvalidAnswerError):
            if (value := read_reply(self._task.labels, text, item)) != NO_CLASS:
                return value
        # A model that thinks aloud answers last, so a long reply is shown by both of its ends.
        text, half = tidied(text), SHOWN_CHARACTERS // 2
        self._unreadable[text if len(text) <= SHOWN_CHARACTERS else f"{text[:half]} … {text[-half:]}"] += 1
        return None

    @property
    def _unreadable_examples(self) -> list[str]:
        return [text for text, _ in self._unreadable.most_common(SHOWN_REPLIES)]

    def _tell_failures(self) -> None:
        SuggestNote.UNREADABLE.tell_if_any(self._unreadable.total(), examples=self._unreadable_examples)
        for failure, number in self._failures.items():
            SuggestNote.NO_REPLY.tell(n=number, reason=failure.value, passing=not failure.lasting)

    def _hopeless_error(self) -> AlloopError:
        causes = [f"for {n:,}, {failure.value}" for failure, n in self._failures.items() if failure.lasting]
        if unreadable := self._unreadable.total():
            causes.insert(0, f"{unreadable:,} cannot be read, such as {listing(self._unreadable_examples)}")
        return AlloopError(
            f"Stopped, because {self.totals.unusable:,} of {self.totals.requests:,} replies gave no valid "
            f"answer: {'; '.join(causes)}. Look at the prompt with `alloop suggest --dry-run`, and change it "
            "or the model."
        )


def _in_order(kinds: Counter[str]) -> dict[str, int]:
    return {str(kind): kinds[kind] for kind in Kind if kinds[kind]}
