"""What comes of one request, on servers that differ in the ways that real ones do."""

import threading

import pytest

from alloop.errors import AlloopError
from alloop.language_model.asking import ROOM_FOR_A_REASON, ROOM_FOR_REASONING
from alloop.language_model.exchange import Failure, Reply
from tests.support.asking import ask, ask_until, quick_client  # noqa: F401
from tests.support.chat_server import (
    HANG_UP,
    Raw,
    Said,
    chat_server,
    error,
    like_a_reasoning_model,
    like_ollama,
    too_long,
)


def reply_to(said, text="Hello", **options):
    with chat_server(lambda request: said):
        return ask([text], **options)[0]


def completion(content="yes", usage=None, **choice):
    return Raw(200, {"choices": [{"message": {"content": content}, **choice}], "usage": usage})


def counting(tokens, **more):
    return Said("yes", usage={"prompt_tokens": tokens, "completion_tokens": 1, **more})


def test_a_reply_has_its_text_confidence_and_tokens():
    with chat_server(lambda request: Said("card lost", confidence=0.5)) as server:
        assert ask(["Où est ma carte ?"]) == [Reply("0", "card lost", pytest.approx(0.5), 8, 2, None)]
    [request] = server.requests
    assert request.question == "Où est ma carte ?"
    options = {name: value for name, value in request.body.items() if name != "messages"}
    cap = 10 + ROOM_FOR_A_REASON
    assert options == {"model": "scripted", "temperature": 0, "logprobs": True, "max_tokens": cap}


@pytest.mark.parametrize(
    "said",
    [
        Said("yes", usage=False),
        completion(usage={"prompt_tokens": None, "completion_tokens": -1, "total_tokens": "many"}),
        completion(usage="none", logprobs={"content": None}, finish_reason=0),
        completion(logprobs={"content": [{"token": "yes", "logprob": None}]}),
        completion(logprobs={"content": [{"token": "other", "logprob": -1}]}),
        completion([{"type": "thinking", "thinking": "no"}, {"type": "text", "text": "yes"}]),
    ],
)
def test_an_answer_needs_nothing_but_its_text(said):
    assert reply_to(said) == Reply("0", "yes", None, 0, 0, None)


def test_reasoning_that_is_counted_only_in_the_total_is_counted():
    assert reply_to(counting(10, total_tokens=111)).tokens_out == 101


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("card lost", [("card", 0.5), (" lost", 0.5), ("<|im_end|>", 0.1)]),
        (
            "<think>no</think>\n\nno",
            [("<think>", 1), ("no", 0.1), ("</think>", 0.1), ("\n\n", 0.1), ("no", 0.25)],
        ),
        ("no", [("Maybe ", 0.1), ("no", 0.1), ("<|final|>", 0.1), ("no", 0.25)]),
        ("no\nIt asks nothing.", [("no", 0.25), ("\n", 0.1), ("It asks nothing.", 0.1)]),
        ("Résumé.\nLabel: no", [("Résumé.\n", 0.1), ("Label:", 0.1), (" no", 0.25)]),
        ('{"why": "x", "label": "no"}', [('{"why": "x", "label": ', 0.1), ('"no"', 0.25), ("}", 0.1)]),
        ("```\nno\n```", [("```\n", 0.1), ("no", 0.25), ("\n```", 0.1)]),
        ("否", [(b"\xe5\x90", 0.5), (b"\xa6", 0.5)]),
    ],
)
def test_confidence_is_the_probability_of_the_answer_alone(text, tokens):
    assert reply_to(Said(text, tokens=tokens)).confidence == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("said", "failure", "attempts"),
    [
        (too_long(400), Failure.TOO_LONG, 1),
        (too_long(500), Failure.TOO_LONG, 1),
        (error(400, "Please reduce the length.", "context_length_exceeded"), Failure.TOO_LONG, 1),
        (error(429, "Request too large for this model on tokens per min"), Failure.TOO_LONG, 1),
        (Raw(413, "<html>"), Failure.TOO_LONG, 1),
        (error(500, "Context size has been exceeded."), Failure.TOO_LONG, 2),
        (Said(None, refusal="I can't help with that."), Failure.REFUSED, 1),
        (Said("ye", finish_reason="content_filter"), Failure.REFUSED, 1),
        (error(400, "The prompt was filtered.", "content_filter"), Failure.REFUSED, 1),
        (error(403, "This model requires moderation, and your input was flagged."), Failure.REFUSED, 1),
        (Said(" \n"), Failure.EMPTY, 1),
        (Said(None, reasoning="yes"), Failure.EMPTY, 1),
        (Said("<think>yes</think>"), Failure.EMPTY, 1),
        (Said("Paris = PLACE; An", finish_reason="length"), Failure.CUT_OFF, 1),
        (Said("<think>\nLabel: yes"), Failure.CUT_OFF, 2),
        (Said(None, reasoning="yes", finish_reason="length"), Failure.CUT_OFF, 2),
        (error(400, "Something about this text."), Failure.REJECTED, 1),
        (Raw(200, "<html>Sign in</html>"), Failure.MALFORMED, 1),
        (Raw(200, '{"choices": [', {"Content-Type": "application/json"}), Failure.MALFORMED, 1),
        (Raw(200, {"choices": []}), Failure.MALFORMED, 1),
        (Raw(200, {"choices": [{"message": None}]}), Failure.MALFORMED, 1),
        (error(200, "The provider failed."), Failure.MALFORMED, 1),
        (Said("ye", finish_reason="error"), Failure.SERVER_ERROR, 1),
        (error(500, "Oops."), Failure.SERVER_ERROR, 3),
        (HANG_UP, Failure.SERVER_ERROR, 3),
        (Raw(504, "<html>"), Failure.SERVER_ERROR, 1),
        (error(429, "Too many tokens, please wait."), Failure.BUSY, 6),
    ],
)
def test_a_failure_about_one_item_leaves_the_others(said, failure, attempts):
    with chat_server(lambda request: said if request.question == "odd" else "yes") as server:
        replies = ask(["plain", "odd", "plain"])
    assert [(each.text, each.failure) for each in replies] == [("yes", None), (None, failure), ("yes", None)]
    assert len(server.requests) == 2 + attempts


def test_only_failures_that_lie_in_the_item_are_lasting():
    passing = {Failure.REJECTED, Failure.MALFORMED, Failure.BUSY, Failure.SERVER_ERROR, Failure.UNFINISHED}
    assert {failure for failure in Failure if not failure.lasting} == passing


def test_what_a_reasoning_model_refuses_is_learned_once():
    with chat_server(like_a_reasoning_model(lambda request: "yes", reasoning_tokens=1000)) as server:
        replies = ask(5)
    assert [reply.text for reply in replies] == ["yes"] * 5
    # Three parameters are refused, and one reply is cut off.
    assert len(server.requests) == 5 + 3 + 1
    assert [reply.tokens_out for reply in replies] == [10 + ROOM_FOR_A_REASON + 1001] + [1001] * 4
    assert set(server.requests[-1].body) == {"model", "messages", "max_completion_tokens"}


def test_a_cap_that_the_reasoning_used_up_can_be_reported_as_an_error():
    used_up = error(400, "Could not finish the message because max_tokens or model output limit was reached.")
    with chat_server(lambda request: "yes" if request.body["max_tokens"] > 1000 else used_up) as server:
        assert [reply.text for reply in ask(3)] == ["yes"] * 3
    assert len(server.requests) == 4


def test_a_model_that_never_ends_its_reasoning_stops_the_run():
    with chat_server(lambda request: Said("yes", reasoning="hmm " * 2 * ROOM_FOR_REASONING)):
        replies, fault = ask_until(AlloopError, 1000)
    assert [reply.failure for reply in replies] == [Failure.CUT_OFF] * 10
    assert "a model that reasons less" in str(fault)


def test_a_rambling_model_is_capped_on_ollama():
    with chat_server(like_ollama(lambda request: "and so on " * 5000)):
        [reply] = ask(1)
    assert (reply.failure, reply.tokens_out) == (Failure.CUT_OFF, 10 + ROOM_FOR_A_REASON)


def test_a_prompt_that_leaves_less_room_than_the_cap_is_still_answered():
    def like_vllm(request):
        if request.tokens + request.body.get("max_tokens", 1) <= 1000:
            return "yes"
        return error(
            400, "This model's maximum context length is 1000 tokens. You requested 522 output tokens."
        )

    with chat_server(like_vllm) as server:
        replies = ask(["word " * 900, "word " * 1100, "word"])
    assert [(each.text, each.failure) for each in replies] == [
        ("yes", None),
        (None, Failure.TOO_LONG),
        ("yes", None),
    ]
    assert "max_tokens" in server.requests[-1].body


def test_a_model_without_a_system_role_gets_the_instructions_from_the_user():
    def like_gemma(request):
        return error(400, "System role not supported") if len(request.messages) > 1 else request.question

    with chat_server(like_gemma) as server:
        assert [reply.text for reply in ask(2)] == ["Name the class.\n\n0", "Name the class.\n\n1"]
    assert len(server.requests) == 3


def test_an_error_that_repeats_the_request_changes_no_parameter():
    def script(request):
        detail = [{"loc": ["body", "messages"], "msg": "Not valid", "input": request.body}]
        return "yes" if request.number else Raw(422, {"detail": detail})

    with chat_server(script) as server:
        assert [reply.failure for reply in ask(["My temperature is high", "Hi"])] == [Failure.REJECTED, None]
    assert server.requests[-1].body["temperature"] == 0


def test_requests_that_overfill_a_shared_context_are_sent_one_at_a_time():
    together = threading.Barrier(3, timeout=30)

    def like_llama_cpp(request):
        if request.number in (1, 2, 3):
            together.wait()
            return error(500, "Context size has been exceeded.")
        return f"{server.at_once} under way"

    with chat_server(like_llama_cpp) as server:
        assert [reply.text for reply in ask(12, at_once=3)] == ["1 under way"] * 12


@pytest.mark.parametrize(("words", "requests"), [(9000, 1), (4200, 2)])
def test_an_answer_to_a_prompt_that_was_cut_is_not_used(words, requests):
    with chat_server(like_ollama(lambda request: "yes", context=4096)) as server:
        cut, whole = ask(["word " * words, "word " * 4000])
    assert (cut.text, cut.failure, cut.tokens_in) == (None, Failure.PROMPT_CUT, 4096 * requests)
    assert whole.text == "yes" and len(server.requests) == requests + 1


@pytest.mark.parametrize(
    ("text", "system", "counted"),
    [
        ("word " * 4000, "", 2050),
        ("word " * 4000, "", 3000),
        ("word", "rule " * 4000, 1026),
        ("很长的文本" * 900, "", 2050),
        ("x" * 50_000, "", 4095),
    ],
    ids=["half a context", "an odd context", "long instructions", "Chinese", "one long word"],
)
def test_other_cuts_are_noticed(text, system, counted):
    assert reply_to(counting(counted), text, system=system).failure is Failure.PROMPT_CUT


@pytest.mark.parametrize(
    ("text", "system", "said"),
    [
        ("word " * 5000, "", counting(100)),
        ("word " * 5000, "", counting(0)),
        ("word", "", counting(4096)),
        ("word " * 600, "rule " * 3000, counting(700)),
        ("word " * 3000, "", counting(700, prompt_tokens_details={"cached_tokens": 2500})),
        ("ข้อความที่ยาวมาก" * 200, "", counting(800)),
        ("word" + " " * 50 + "-" * 80 + "\n" * 200, "", counting(600)),
        ("Donaudampfschifffahrt " * 600, "", counting(600)),
        ("word " * 2048, "", "yes"),
    ],
    ids=["made up", "zero", "round", "cached", "said to be cached", "Thai", "blank", "long words", "exact"],
)
def test_a_low_or_round_count_is_not_always_a_cut(text, system, said):
    assert reply_to(said, text, system=system).text == "yes"


def test_a_doubt_about_a_cut_that_cannot_be_settled_leaves_the_item_for_later():
    with chat_server(lambda request: error(500, "Oops.") if request.body["max_tokens"] == 1 else "yes"):
        _, doubtful = ask(["word", "word " * 2048], system="")
    assert (doubtful.text, doubtful.failure, doubtful.tokens_in) == (None, Failure.SERVER_ERROR, 2048)
