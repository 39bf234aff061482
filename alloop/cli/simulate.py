"""`simulate` and `report`."""

from pathlib import Path
from typing import Annotated

import typer

from alloop.cli.common import (
    Call,
    EncoderOption,
    EncodingOption,
    LabelColumnOption,
    SheetsOption,
    TaskOption,
    TextColumnOption,
)
from alloop.errors import UsageError
from alloop.report.console import say

TextOption = Annotated[
    bool,
    typer.Option(
        "--text/--no-text", show_default=False, help="Put items' text and annotators' names in the report."
    ),
]


def simulate(
    call: Call,
    train: Annotated[Path, typer.Argument(metavar="TRAIN", help="A labelled file to pick from.")],
    test: Annotated[Path, typer.Option(metavar="FILE", help="A labelled file to score on.")],
    k: Annotated[int, typer.Option("--k", "-k", metavar="N", help="Items in each round.")] = 100,
    rounds: Annotated[int, typer.Option(metavar="N", help="Rounds in each run.")] = 10,
    strategies: Annotated[
        str,
        typer.Option(
            metavar="A,B", help="Each NAME or NAME:SELECT, as in margin:top. Random always runs too."
        ),
    ] = "",
    seeds: Annotated[str, typer.Option(metavar="N", help="How many seeds, or a list such as 4,5,6.")] = "3",
    start: Annotated[
        int, typer.Option(metavar="N", help="Random labels that every strategy starts with.")
    ] = 0,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For runs and results. Default: simulation.")
    ] = None,
    task: TaskOption = None,
    encoder: EncoderOption = None,
    text_column: TextColumnOption = None,
    label_column: LabelColumnOption = None,
    encoding: EncodingOption = None,
    sheet: SheetsOption = None,
    text: TextOption = False,
) -> None:
    """Replay the loop on labelled data, against random.

    Settings come from the folder's alloop.toml, if it has one. Run it again to go on after an interruption,
    or with more rounds, seeds or strategies.
    """
    from alloop.project import Project

    try:
        numbers = [int(seed) for seed in seeds.split(",") if seed.strip()]
    except ValueError:
        raise UsageError("`--seeds` takes a count, such as 5, or a list, such as 4,5,6.") from None
    simulated = call.project.simulate(
        train,
        test,
        k=k,
        rounds=rounds,
        strategies=strategies.replace(",", " ").split(),
        seeds=numbers if "," in seeds else sum(numbers),
        start=start,
        out=out,
        task=task,
        encoder=encoder,
        text_column=text_column or None,
        label_column=label_column,
        encoding=encoding,
        sheet=sheet,
    )
    reported = Project(simulated.folder, **call.hardware).report(text=text)
    call.report(simulated)
    if not call.as_json:
        say()
        call.report(reported)


def report(
    call: Call,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: report.html in the project.")
    ] = None,
    text: TextOption = False,
) -> None:
    """Write one self-contained HTML file, and the curve as PNG.

    It works in a simulation's folder too.
    """
    from alloop.store.schema import STATE

    call.report(call.project.report(out, text=text), next_step=(call.project.folder / STATE).exists())
