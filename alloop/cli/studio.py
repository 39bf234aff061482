"""`studio start`, `stop` and `status`."""

from typing import Annotated, Any

import typer

from alloop.cli.common import FolderOption, JsonOption, guarded, report

app = typer.Typer(help="Run a local Label Studio, shared by all your projects.", no_args_is_help=True)


def describe(*, with_password: bool) -> dict[str, Any]:
    from alloop.studio.local import LocalStudio

    studio = LocalStudio()
    url = studio.url()
    facts: dict[str, Any] = {"running": url is not None, "url": url, "folder": str(studio.folder)}
    if url:
        facts["username"] = studio.login().username
    if url and with_password:
        facts["password"] = studio.login().password
    return facts


def show(facts: dict[str, Any]) -> None:
    from alloop.report.console import say

    if not facts["running"]:
        say("The local Label Studio is not running. Start it with `alloop studio start`.")
        return
    say(f"Label Studio is running at {facts['url']}", "bold")
    say(f"  Login     {facts['username']}")
    say(f"  Password  {facts.get('password', '(shown by `alloop studio start`)')}")
    say(f"  Data      {facts['folder']}")
    say("Stop it with `alloop studio stop`.")


@app.command()
@guarded
def start(
    port: Annotated[
        int | None, typer.Option(min=1, max=65_535, metavar="N", help="Default: 8080, or the next free.")
    ] = None,
    folder: FolderOption = None,
    as_json: JsonOption = False,
) -> None:
    """Install the server if need be, start it on loopback, and print its address and login."""
    from alloop.studio.local import LocalStudio

    LocalStudio().start(port)
    report(describe(with_password=True), as_json, show)


@app.command()
@guarded
def stop(folder: FolderOption = None, as_json: JsonOption = False) -> None:
    """Stop the server. Its tasks and annotations are kept."""
    from alloop.report.console import say
    from alloop.studio.local import LocalStudio

    stopped = LocalStudio().stop()
    message = "Stopped Label Studio. Its data is kept." if stopped else "Label Studio was not running."
    report({"running": False, "stopped": stopped}, as_json, lambda _: say(message))


@app.command()
@guarded
def status(folder: FolderOption = None, as_json: JsonOption = False) -> None:
    """Say whether the server is running, and where."""
    report(describe(with_password=False), as_json, show)
