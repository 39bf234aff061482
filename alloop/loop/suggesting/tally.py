"""Reads a run's replies, counts what they gave and used, and says so in words."""

from collections import Counter
from contextlib import suppress

from alloop.errors import AlloopError, InvalidAnswerError
from alloop.language_model.exchange import Failure, Reply
from alloop.loop.intake.replies import read_reply, stated_confidence
from alloop.loop.intake.table_replies import OpenCells
from alloop.loop.suggesting.journal import Entry, Outcome, add_up
from alloop.loop.suggesting.order import Kind
from alloop.loop.suggesting.retries import CAUSES
from alloop.notes.suggesting import SuggestNote
from alloop.store.log import NO_CLASS
from alloop.store.schema import AskedSource
from alloop.tasks.labels import Labels
from alloop.tasks.part import Item
from alloop.wording import count, listing, tidied

# A run stops once it has had at least this many replies, and at least this share of them is unusable.
FEWEST_REPLIES, NEARLY_ALL = 30, 0.9
SHOWN_REPLIES, SHOWN_CHARACTERS = 3, 80


class Tally:
    def __init__(self, labels: Labels, model: str, prompt: str) -> None:
        self._labels = labels
        self.totals = AskedSource(model=model, prompt=prompt)
        self.kinds, self.answers, self.is_hopeless = Counter[str](), 0, False
        self._unreadable, self._failures = Counter[str](), Counter[Failure]()
        self._open_cells = OpenCells(labels)

    def read(self, reply: Reply, item: Item, released: list[str]) -> Entry:
        """Count a reply about an item, and return its line for the journal."""
        value, failure, totals = None, reply.failure, self.totals
        if failure:
            self._failures[failure] += 1
            outcome = Outcome.UNUSABLE if failure.lasting else Outcome.FAILED
        else:
            value = self._value(reply.text or "", item)
            outcome = Outcome.UNUSABLE if value is None else Outcome.ANSWERED
        entry = Entry(
            model=totals.model,
            prompt=totals.prompt,
            outcome=outcome,
            key=reply.key,
            value=value,
            last_class=self._labels.classes.last_id,
            confidence=stated_confidence(reply.text or "") if reply.confidence is None else reply.confidence,
            for_checking=item["kind"] != Kind.POOL,
            cause=CAUSES.get(failure) if failure else None,
            reopens=None if failure else item.get("cause"),
            requests=reply.requests,
            tokens_in=reply.tokens_in,
            tokens_out=reply.tokens_out,
            released=released,
        )
        add_up(totals, [entry])
        self.kinds[item["kind"]] += 1
        self.answers += value is not None
        self._open_cells.count(value)
        judged = self.answers + totals.unusable
        self.is_hopeless |= judged >= FEWEST_REPLIES and totals.unusable >= NEARLY_ALL * judged
        return entry

    def _value(self, text: str, item: Item) -> str | None:
        """Return the answer in a reply, or None if it has none that is valid."""
        with suppress(InvalidAnswerError):
            if (value := read_reply(self._labels, text, item)) != NO_CLASS:
                return value
        # A model that thinks aloud answers last, so a long reply is shown by both of its ends.
        text, half = tidied(text), SHOWN_CHARACTERS // 2
        self._unreadable[text if len(text) <= SHOWN_CHARACTERS else f"{text[:half]} … {text[-half:]}"] += 1
        return None

    @property
    def _unreadable_examples(self) -> list[str]:
        return [text for text, _ in self._unreadable.most_common(SHOWN_REPLIES)]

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
        if self.is_hopeless or not self._unreadable:
            return self.kept
        replies = count(self._unreadable.total(), "reply", "replies")
        return f"{self.kept} {replies} cannot be read, such as {listing(self._unreadable_examples)}."

    def tell_failures(self) -> None:
        SuggestNote.UNREADABLE.tell_if_any(self._unreadable.total(), examples=self._unreadable_examples)
        self._open_cells.tell()
        for failure, number in self._failures.items():
            SuggestNote.NO_REPLY.tell(n=number, reason=failure.value, passing=not failure.lasting)

    def hopeless_error(self) -> AlloopError:
        causes = [f"for {n:,}, {failure.value}" for failure, n in self._failures.items() if failure.lasting]
        if unreadable := self._unreadable.total():
            causes.insert(0, f"{unreadable:,} cannot be read, such as {listing(self._unreadable_examples)}")
        return AlloopError(
            f"Stopped, because {self.totals.unusable:,} of {self.kinds.total():,} replies gave no valid "
            f"answer: {'; '.join(causes)}. Look at the prompt with `alloop suggest --dry-run`, and change it "
            "or the model."
        )
