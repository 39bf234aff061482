"""The command `suggest`."""

from dataclasses import replace

from alloop.cli.common import Call
from alloop.cli.options import K, flag, option
from alloop.defaults import USUAL_REQUESTS
from alloop.progress import announce


def suggest(
    call: Call,
    model: str = option("NAME", "The language model, by the name that its server knows.", ...),
    k: int | None = option("N", f"The most requests to make. Default: {USUAL_REQUESTS:,}.", None, *K),
    dry_run: bool = flag("--dry-run", "Show a prompt, and count the requests and tokens. Send nothing."),
) -> None:
    """Ask a language model about the items, and keep its answers as suggestions.

    It asks the server in OPENAI_BASE_URL, with OPENAI_API_KEY if that is set. There is no default server.
    Run it again to go on with the items that have no answer yet.
    """
    announced: list[str] = []

    def say(line: str) -> None:
        announced.append(line)
        announce(line)

    suggested = call.project.suggest(model, k=k, dry_run=dry_run, say=say)
    # A note on a new source is part of the announcement, and need not be read twice.
    unsaid = [note for note in suggested.notes if call.as_json or note not in " ".join(announced)]
    call.report(replace(suggested, notes=unsaid))
    if dry_run and suggested.requests:
        call.advise("To send them, set OPENAI_BASE_URL, and run the command without `--dry-run`.")
    elif suggested.answers:
        call.advise("Weigh the answers against people's labels: `alloop retrain`.")
    else:
        call.advise(call.project.status().next_step)
