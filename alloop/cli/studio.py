"""The commands under `studio`: `start`, `stop`, `status` and `invite`."""

from typing import Any

import typer

from alloop.cli.common import Call, add_commands
from alloop.cli.options import argument, flag, option
from alloop.notes.upkeep import UpkeepNote
from alloop.report.console import say

app = typer.Typer(help="Run a local Label Studio, shared by all your projects.", no_args_is_help=True)


def describe(*, with_password: bool) -> dict[str, Any]:
    """Return the local server's state and login, as `--json` prints them."""
    from alloop.studio.local import LocalStudio

    studio = LocalStudio()
    url = studio.url()
    facts: dict[str, Any] = {"running": url is not None, "url": url, "folder": str(studio.folder)}
    if url:
        facts |= {"username": studio.login().username, "team_url": studio.team_url()}
    if url and with_password:
        facts["password"] = studio.login().password
    return facts


def show(facts: dict[str, Any]) -> None:
    if not facts["running"]:
        say("The local Label Studio is not running. Start it with `alloop studio start`.")
        return
    say(f"Label Studio is running at {facts['url']}", "bold")
    say(f"  Login     {facts['username']}")
    say(f"  Password  {facts.get('password', '(shown by `alloop studio start`)')}")
    say(f"  Data      {facts['folder']}")
    if facts["team_url"]:
        say(f"  Team      {facts['team_url']} (logins from `alloop studio invite EMAIL`)")
        warning = "Nothing is encrypted, and any login can change any project. Use a network that you trust."
        say(warning, "yellow")
    say("Stop it with `alloop studio stop`.")


def start(
    call: Call,
    port: int | None = option("N", "The port. Default: 8080, or the next free one.", min=1, max=65_535),
    host: str | None = option("ADDRESS", "The address to listen on, for a team. Default: this machine only."),
) -> None:
    """Install the server if necessary, start it, and print its address and login."""
    from alloop.studio.local import LocalStudio

    LocalStudio().start(port, host)
    call.report(facts := describe(with_password=True), lambda: show(facts))
    call.advise("In a project, send a batch there: `alloop acquire --k 250`.")


def stop(call: Call) -> None:
    """Stop the server. Its tasks and annotations are kept."""
    from alloop.studio.local import LocalStudio

    stopped = LocalStudio().stop()
    message = "Stopped Label Studio. Its data is kept." if stopped else "Label Studio was not running."
    call.report({"running": False, "stopped": stopped}, lambda: say(message))


def status(call: Call) -> None:
    """Say whether the server is running, and where."""
    call.report(facts := describe(with_password=False), lambda: show(facts))


def invite(
    call: Call,
    email: str = argument("EMAIL", "The annotator's login. No mail is sent."),
    reset: bool = flag("--reset", "Give an existing login a new password."),
) -> None:
    """Give an annotator a login of their own, and print its password once."""
    from alloop.studio import invite as logins
    from alloop.studio.local import LocalStudio

    studio = LocalStudio()
    login = (logins.reset_password if reset else logins.invite)(studio, email)
    facts = {
        "url": studio.team_url() or studio.url(),
        "username": login.username,
        "password": login.password,
        "notes": [] if studio.team_url() else [str(UpkeepNote.SERVER_IS_LOCAL.tell())],
    }

    def show_login() -> None:
        say("Give these to the annotator. The password is not shown again.", "bold")
        say(f"  Address   {facts['url']}\n  Login     {login.username}\n  Password  {login.password}")

    call.report(facts, show_login)


add_commands(app, start, stop, status, invite)
