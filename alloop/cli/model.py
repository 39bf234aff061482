"""`retrain`, `status`, `predict` and `route`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from alloop.cli.common import (
    DeviceOption,
    EncodingOption,
    FolderOption,
    JsonOption,
    OutOption,
    ThreadsOption,
    open_project,
    report,
)


def retrain(
    context: typer.Context,
    no_pull: Annotated[bool, typer.Option("--no-pull", help="Train on the labels already here.")] = False,
    device: DeviceOption = "auto",
    threads: ThreadsOption = None,
    folder: FolderOption = None,
    as_json: JsonOption = False,
) -> None:
    """Pull, train from scratch, and extend the curve."""
    from alloop.report.terminal import show_retrained

    project = open_project(context, folder, device, threads)
    report(project.retrain(pull=not no_pull), as_json, show_retrained, project)


def status(context: typer.Context, folder: FolderOption = None, as_json: JsonOption = False) -> None:
    """Show counts, the open batch, the curve and the next step."""
    from alloop.report.terminal import show_next, show_status

    current = open_project(context, folder).status()

    def show(_: Any) -> None:
        show_status(current)
        show_next(current.next_step)

    report(current, as_json, show)


def predict(
    context: typer.Context,
    out: OutOption,
    file: Annotated[Path | None, typer.Argument(metavar="FILE", help="Default: the unlabeled pool.")] = None,
    encoding: EncodingOption = None,
    device: DeviceOption = "auto",
    threads: ThreadsOption = None,
    folder: FolderOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write each item's prediction, confidence and uncertainty."""
    from alloop.report.console import say
    from alloop.wording import count

    predictions = open_project(context, folder, device, threads).predict(file, out=out, encoding=encoding)
    written = {"rows": len(predictions), "out": str(out), "notes": predictions.attrs["notes"]}
    report(written, as_json, lambda _: say(f"Wrote {count(len(predictions), 'prediction')} to {out}."))


def route(
    context: typer.Context,
    file: Annotated[Path | None, typer.Argument(metavar="FILE", help="Default: the unlabeled pool.")] = None,
    target_accuracy: Annotated[
        float | None, typer.Option(metavar="P", help="The accuracy to certify, such as 0.95.")
    ] = None,
    human_share: Annotated[
        float | None, typer.Option(metavar="SHARE", help="Or the share for people, such as 0.3.")
    ] = None,
    confidence: Annotated[float, typer.Option(metavar="P", help="How sure the guarantee is.")] = 0.95,
    score: Annotated[
        str | None, typer.Option(metavar="NAME", help="A strategy to rank by. Default: `uncertainty`.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For each item's prediction and route.")
    ] = None,
    send: Annotated[
        bool, typer.Option("--send", help="Send the pool's human share to Label Studio.")
    ] = False,
    to: Annotated[Path | None, typer.Option(metavar="FILE", help="Write that share as a batch file.")] = None,
    encoding: EncodingOption = None,
    device: DeviceOption = "auto",
    threads: ThreadsOption = None,
    folder: FolderOption = None,
    as_json: JsonOption = False,
) -> None:
    """Mark each item `auto` or `human`, with a guarantee from the test set."""
    from pydantic import TypeAdapter

    from alloop.report.terminal import show_next, show_routed
    from alloop.results import Routed

    rows = open_project(context, folder, device, threads).route(
        file,
        target_accuracy=target_accuracy,
        human_share=human_share,
        confidence=confidence,
        score=score,
        out=out,
        send=send,
        to=to,
        encoding=encoding,
    )
    routed = TypeAdapter(Routed).validate_python(rows.attrs)
    report(routed, as_json, lambda _: show_routed(routed, out))
    if not as_json and not file and routed.auto:
        first = (
            "Once people have answered, pull"
            if routed.batch
            else "Add `--send` to have people label their share"
        )
        show_next(f"{first + ', then run' if routed.human else 'Run'} `alloop export --finished --out FILE`.")
