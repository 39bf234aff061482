"""Sends the requests about some items, and writes each reply to the journal as it comes."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass

from alloop.frames import Items
from alloop.language_model.allowance import Allowance
from alloop.language_model.exchange import Request
from alloop.language_model.prompts import Prompter
from alloop.language_model.server import Server
from alloop.loop.suggesting.journal import Entry, Journal
from alloop.loop.suggesting.removals import Removals
from alloop.loop.suggesting.requests import requests_while_items_stay
from alloop.loop.suggesting.tally import Tally
from alloop.loop.workspace import Workspace
from alloop.progress import progress
from alloop.tasks.part import Item


@dataclass(frozen=True)
class Sender:
    workspace: Workspace
    removals: Removals
    prompter: Prompter
    journal: Journal
    tally: Tally
    server: Server
    allowance: Allowance
    should_stop: Callable[[], bool]

    def send(self, items: Items, released_by: Callable[[str], list[str]] = lambda key: []) -> None:
        """Ask about the items in order. `released_by` gives the answers that an item's request releases."""
        if items.empty:
            return
        tally, under_way = self.tally, dict[str, Item]()

        def requests() -> Iterator[Request]:
            for request, item in requests_while_items_stay(
                self.prompter, self.workspace, items, self.removals
            ):
                if request is None:
                    self.release(released_by(item["key"]))
                else:
                    under_way[request.key] = item
                    yield request

        def should_stop() -> bool:
            return tally.is_hopeless or self.should_stop()

        at_once = self.workspace.settings.suggest.at_once
        replies = self.server.ask(self.journal.model, requests(), at_once, self.allowance, should_stop)
        with progress("Asking", len(items)) as advance, closing(replies):
            for reply in replies:
                self._record(tally.read(reply, under_way.pop(reply.key), released_by(reply.key)))
                advance(1)
        if tally.is_hopeless:
            raise tally.hopeless_error()

    def release(self, keys: list[str]) -> None:
        """Record that the answers for these items have stopped being `for_checking`."""
        if keys:
            self._record(Entry(model=self.journal.model, prompt=self.journal.prompt, released=keys))

    def _record(self, entry: Entry) -> None:
        with self.removals.held_still() as removed:
            self.journal.append(entry.without(removed))
