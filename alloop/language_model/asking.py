"""Gets the reply to one request, and learns from it what this server and model accept."""

from dataclasses import dataclass
from typing import Any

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
    reply: Reply
    quote: str = ""  # This is what the server said about a failure, in a form that is safe to print.


class Asker:
    """Asks one model. The threads of a run share it, so what one request has taught serves all later ones."""

    def __init__(self, connection: Connection, model: str) -> None:
        self._connection, self._model = connection, model
        self._refused: set[str] = set()
        self._room = ROOM_FOR_A_REASON

    def ask(self, request: Request) -> Outcome | None:
        """Return the outcome, or None if the run was stopped before this request had cost anything.

        A fault that no other request would escape is raised as an `AlloopError`.
        """
        paid: list[Completion] = []
        text, confidence, quote = None, None, ""
        try:
            response = self._with_enough_room(request, paid)
            if isinstance(response, Complaint):
                failure: Failure | None = response.failure
                quote = self._connection.quote(response)
                if fault := response.fault(self._connection.name, self._model, quote):
                    raise fault
            elif (failure := self._check_the_prompt(request, response, paid) or response.failure) is None:
                text, confidence = self._connection.endpoint.without_keys(response.text), response.confidence
        except StoppedError:
            if not paid:
                return None
            failure = Failure.UNFINISHED
        tokens_in, tokens_out = sum(each.tokens_in for each in paid), sum(each.tokens_out for each in paid)
        return Outcome(Reply(request.key, text, confidence, tokens_in, tokens_out, failure), quote)

    def _with_enough_room(self, request: Request, paid: list[Completion]) -> Completion | Complaint:
        """Send a request, and send it once more if its cap was too tight for a model that reasons."""
        while True:
            room = self._room
            response = self._send(request.messages, request.longest_answer + room, paid)
            if isinstance(response, Complaint) and response.blames_the_cap:
                # vLLM refuses a cap that exceeds what the prompt leaves of the context. Without a cap, the
                # reply is bounded by that remainder, which is less.
                return self._send(request.messages, None, paid)
            if response.shows_reasoning:
                self._room = ROOM_FOR_REASONING
            if response.failure is not Failure.CUT_OFF or room == self._room:
                return response

    def _check_the_prompt(
        self, request: Request, completion: Completion, paid: list[Completion]
    ) -> Failure | None:
        """Return a failure unless the model has read the whole prompt."""
        if was_cut(request.messages, completion.tokens_in, completion.tokens_cached):
            return Failure.PROMPT_CUT
        if may_have_been_cut(request.messages, completion.tokens_in):
            longer = self._send(lengthened(request.messages), 1, paid)
            if isinstance(longer, Completion) and longer.tokens_in == completion.tokens_in:
                return Failure.PROMPT_CUT
        return None

    def _send(
        self, messages: list[Message], cap: int | None, paid: list[Completion]
    ) -> Completion | Complaint:
        """Send a prompt, and send it again without any part of the request that the server refuses."""
        while True:
            left_out = self._refused.copy()
            response = self._connection.send(model=self._model, **_body(messages, cap, left_out))
            if isinstance(response, Completion):
                paid.append(response)
                return response
            if response.refused <= left_out:
                return response
            self._refused.update(response.refused)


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
