"""Prints the result of `suggest` in the terminal."""

from alloop import results
from alloop.nouns import worded
from alloop.report.console import say
from alloop.wording import count

_KINDS = {
    "training": "with a training label, to learn how far to trust the model",
    "test": "of the test set, to score it",
    "audit": "of an audit",
    "pool": "without a label",
}


def show_suggested(suggested: results.Suggested) -> None:
    for message in suggested.prompt:
        say(f"[{message['role']}]", "dim")
        say(message["content"].expandtabs().replace("\r\n", "\n") + "\n")
    requests, source = count(suggested.requests, "request"), f"the source {suggested.source!r}"
    if not suggested.requests:
        say(f"Nothing is left to ask for {source}.", "bold")
        return
    if suggested.sent_to:
        say(f"{count(suggested.answers, 'answer')} from {requests}, kept as {source}", "bold")
    else:
        say(f"{requests} would be made for {source} (dry run)", "bold")
    for kind, size in suggested.asked_about.items():
        say(worded(f"{size:>7,} {'item' if size == 1 else 'items'} {_KINDS[kind]}"))
    if suggested.estimated_tokens is not None:
        say(f"The prompts would have about {suggested.estimated_tokens:,} tokens. The replies are extra.")
    elif suggested.tokens_in or suggested.tokens_out:
        say(f"Tokens used: {suggested.tokens_in:,} in, {suggested.tokens_out:,} out.")
    else:
        say("The server did not say how many tokens were used.")
    if suggested.left:
        say(f"Left to ask: {count(suggested.left, 'item')}. A further run goes on with those.")
