"""`demo`."""

import shlex
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Annotated, Any

import typer

from alloop.cli import studio
from alloop.cli.common import (
    Call,
    EncoderOption,
    EncodingOption,
    LabelColumnOption,
    SeedOption,
    SheetOption,
    TaskOption,
    TextColumnOption,
)
from alloop.report.console import say


def demo(
    call: Call,
    data: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A labelled file to use instead of synthetic data.")
    ] = None,
    no_studio: Annotated[bool, typer.Option("--no-studio", help="Run without a server.")] = False,
    task: TaskOption = None,
    rounds: Annotated[int, typer.Option(min=1, metavar="N", help="Rounds for the simulated annotator.")] = 4,
    k: Annotated[int, typer.Option("--k", "-k", min=1, metavar="N", help="Items in each round.")] = 100,
    encoder: EncoderOption = None,
    seed: SeedOption = None,
    text_column: TextColumnOption = None,
    label_column: LabelColumnOption = None,
    encoding: EncodingOption = None,
    sheet: SheetOption = None,
) -> None:
    """Run the whole loop with a simulated annotator, and leave a batch open for you.

    The project is made in a new folder, alloop-demo, or in the one that -C names.
    """
    from alloop.demo import run_demo
    from alloop.hardware import Hardware, using
    from alloop.report.curve import show_curve
    from alloop.settings import Settings

    if encoder and Path(encoder).is_dir():
        encoder = str(Path(encoder).absolute())
    changes: dict[str, Any] = {
        "task": task,
        "seed": seed,
        "model.encoder": encoder,
        "data.encoding": encoding,
    }
    changes |= {"data.text_column": text_column, "data.label_column": label_column}
    names = (Path("alloop-demo" if number == 1 else f"alloop-demo-{number}") for number in count(1))
    where = call.folder or next(name for name in names if not name.exists())
    with using(Hardware(**call.hardware)):
        shown = run_demo(
            where,
            Settings().changed(changes),
            data,
            sheet=sheet,
            rounds=rounds,
            k=k,
            studio=not no_studio,
            say=lambda line: say(line, stderr=True),
        )
    server = None if no_studio else studio.describe(with_password=True)

    def show() -> None:
        show_curve(shown.status)
        if batch := shown.open_batch:
            inside = f"alloop -C {shlex.quote(str(where))}"
            first = f"`{inside} pull --from {shlex.quote(str(batch.sent_to))}` and " if no_studio else ""
            say()
            say(f"Your turn: {batch.count} items are waiting at {batch.sent_to}", "green")
            say(f"Label some, then run {first}`{inside} retrain`.")
        if server:
            say()
            studio.show(server)

    call.report(asdict(shown) | {"studio": server}, show)
