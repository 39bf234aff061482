"""Implements `suggest`, which asks a language model about the items. See docs/language-models.md."""

from collections.abc import Callable

from alloop.defaults import USUAL_REQUESTS
from alloop.errors import UsageError
from alloop.language_model.allowance import Allowance
from alloop.language_model.server import Server
from alloop.loop.suggesting.retries import CAUSES
from alloop.loop.suggesting.run import Run
from alloop.notes import retell
from alloop.results import Suggested
from alloop.store.folder import Folder


def suggest(
    folder: Folder, model: str, k: int | None, say: Callable[[str], None], *, dry_run: bool
) -> Suggested:
    """Make up to `k` requests to the `model`, and store its answers."""
    if k is not None and k < 1:
        raise UsageError(f"k is {k}, and must be at least 1, as in `alloop suggest --model NAME --k 100`.")
    run, k = Run(folder, model), k or USUAL_REQUESTS
    retell(run.notes_on_its_name())
    if dry_run:
        return run.rehearse(k)
    server = Server.from_environment()
    try:
        return run.ask(
            server,
            Allowance(k),
            most_of_pool=k,
            causes=CAUSES,
            announce=lambda most: say(run.announcement(most, server)),
        )
    except KeyboardInterrupt:
        if run.tally.totals.requests:
            say(run.tally.account)
        raise
