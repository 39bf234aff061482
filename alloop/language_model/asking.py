"""Gets the reply to one request, and learns from it what this server and model accept."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from alloop.errors import AlloopError
from alloop.language_model.allowance import Allowance
from alloop.language_model.complaints import Complaint
from alloop.language_model.completions import Completion
from alloop.language_model.connection import Connection, StoppedError
from alloop.language_model.cut_prompts import lengthened, may_have_been_cut, was_cut
from alloop.language_model.exchange import Failure, Message, Reply, Request

# A reply may have this many tokens besides its answer. Only those that are used cost anything, so the caps
# are there to stop a model that rambles.
ROOM_FOR_A_REASON = 512
ROOM_FOR_REASONING = 8192


@dataclass(frozen=True)
class Outcome:
    reply: Reply | None  # There is none if the run ended before this request had cost anything.
    quote: str = ""  # This is what the server said about a failure, in a form that is safe to print.
    fault: Exception | None = None  # No other request would escape it, so it ends the run.


@dataclass
class Quirks:
    """What the replies have shown about a model. Later runs reuse it, since learning it costs requests."""

    refused: set[str] = field(default_factory=set)
    room: int = ROOM_FOR_A_REASON


class _Turns:
    """Lets requests go side by side until `one_at_a_time` is set, and from then on only in turn."""

    def __init__(self) -> None:
        self.one_at_a_time = False
        self._under_way = 0
        self._changed = threading.Condition()

    @contextmanager
    def taken(self) -> Iterator[bool]:
        """Wait for a turn, and yield whether this request has the server to itself."""
        with self._changed:
            self._changed.wait_for(lambda: not (self.one_at_a_time and self._under_way))
            self._under_way += 1
            alone = self.one_at_a_time
        try:
            yield alone
        finally:
            with self._changed:
                self._under_way -= 1
                self._changed.notify()


class Asker:
    """Asks one model. The threads of a run share it, so what one request has taught serves all later ones."""

    def __init__(self, connection: Connection, model: str, quirks: Quirks, allowance: Allowance) -> None:
        self._connection, self._model, self._quirks, self._allowance = connection, model, quirks, allowance
        if allowance.most == 1:  # No second attempt can follow if the model turns out to reason.
            quirks.room = ROOM_FOR_REASONING
        self._turns = _Turns()

    def ask(self, request: Request) -> Outcome:
        paid: list[Completion] = []

        def reply(failure: Failure | None, text: str | None = None, confidence: float | None = None) -> Reply:
            tokens = sum(each.tokens_in for each in paid), sum(each.tokens_out for each in paid)
            return Reply(request.key, text, confidence, *tokens, failure, max(1, len(paid)))

        def unfinished(fault: Exception | None) -> Outcome:
            return Outcome(reply(Failure.UNFINISHED) if paid else None, fault=fault)

        try:
            response: Completion | Complaint | None = self._with_enough_room(request, paid)
            if isinstance(response, Completion):
                response = self._unless_cut(request, response, paid)
        except StoppedError:
            return unfinished(None)
        except AlloopError as error:
            return unfinished(error)

        if response is None:
            return Outcome(reply(Failure.PROMPT_CUT))
        if isinstance(response, Complaint):
            quote = self._connection.quote(response)
            fault = response.fault(self._connection.name, self._model, quote)
            return unfinished(fault) if fault else Outcome(reply(response.failure), quote)
        if response.failure:
            return Outcome(reply(response.failure))
        return Outcome(
            reply(None, self._connection.endpoint.without_keys(response.text), response.confidence)
        )

    def _with_enough_room(self, request: Request, paid: list[Completion]) -> Completion | Complaint:
        """Send a request, and send it once more if its cap was too tight for a model that reasons."""
        while True:
            room = self._quirks.room
            response = self._send(request.messages, request.longest_answer + room, paid)
            if isinstance(response, Complaint) and response.blames_the_cap:
                # vLLM refuses a cap that exceeds what the prompt leaves of the context. Without a cap, the
                # reply is bounded by that remainder, which is less.
                return self._send(request.messages, None, paid)
            if response.shows_reasoning:
                self._quirks.room = ROOM_FOR_REASONING
            if response.failure is not Failure.CUT_OFF or room == self._quirks.room:
                return response

    def _unless_cut(
        self, request: Request, completion: Completion, paid: list[Completion]
    ) -> Completion | Complaint | None:
        """Return the completion if the model has read the whole prompt, and None if it has not.

        A complaint is returned if the server failed just when a second request had to settle the matter.
        """
        if was_cut(request.messages, completion.tokens_in, completion.tokens_cached):
            return None
        if not may_have_been_cut(request.messages, completion.tokens_in):
            return completion
        longer = self._send(lengthened(request.messages), 1, paid)
        if isinstance(longer, Complaint):
            return completion if longer.failure.lasting else longer
        return None if longer.tokens_in == completion.tokens_in else completion

    def _send(
        self, messages: list[Message], cap: int | None, paid: list[Completion]
    ) -> Completion | Complaint:
        """Send a prompt, and again if the server refuses a part of the request or needs it to come alone."""
        # The run has taken an item's first request from the allowance.
        if paid and not self._allowance.take():
            raise StoppedError
        while True:
            with self._turns.taken() as alone:
                left_out = self._quirks.refused.copy()
                response = self._connection.send(model=self._model, **_body(messages, cap, left_out))
            if isinstance(response, Completion):
                paid.append(response)
                return response
            if response.may_be_crowded and not alone:
                self._turns.one_at_a_time = True
            elif response.refused - left_out:
                self._quirks.refused.update(response.refused)
            else:
                return response


def _body(messages: list[Message], cap: int | None, refused: set[str]) -> dict[str, Any]:
    # Ollama ignores `max_completion_tokens`, so the older name is used until a server refuses it.
    cap_name = "max_completion_tokens" if "max_tokens" in refused else "max_tokens"
    options = {"temperature": 0, "logprobs": True, cap_name: cap}
    return {
        "messages": _without_system_role(messages) if "system" in refused else messages,
        **{name: value for name, value in options.items() if name not in refused and value is not None},
    }


def _without_system_role(messages: list[Message]) -> list[Message]:
    """Move the system message to the start of the first other one, for a model that has no such role."""
    system = [message["content"] for message in messages if message["role"] == "system"]
    first, *rest = [m for m in messages if m["role"] != "system"] or [{"role": "user", "content": ""}]
    return [first | {"content": "\n\n".join([*system, first["content"]])}, *rest]
