"""The commands `simulate` and `report`."""

from pathlib import Path

import typer

from alloop.cli import options
from alloop.cli.common import Call
from alloop.cli.options import K, argument, option
from alloop.errors import UsageError
from alloop.report.console import say

TEXT = typer.Option(
    False, "--text/--no-text", show_default=False, help="Put items' text and annotators' names in the report."
)


def simulate(
    call: Call,
    train: Path = argument("TRAIN", "A labelled file to pick from."),
    test: Path | None = option("FILE", "A labelled file to score the models on."),
    target_accuracy: float | None = option(
        "P", "Measure the labels that it takes to finish TRAIN to this accuracy."
    ),
    k: int | None = option(
        "N", "The items in each round. Default: 100, or as advised with a target.", None, *K
    ),
    rounds: int = option("N", "The number of rounds in each run without a target.", 10),
    strategies: str = option("A,B", "Each is NAME or NAME:SELECT, as in margin:top. Random always runs.", ""),
    seeds: str = option("N", "The number of seeds, or a list such as 4,5,6.", "3"),
    start: int = option("N", "The number of random labels that every run starts with.", 0),
    out: Path | None = option("DIR", "The folder for the runs and results. Default: simulation."),
    task: str | None = options.TASK,
    questions: Path | None = options.QUESTIONS,
    encoder: str | None = options.ENCODER,
    text_column: list[str] | None = options.TEXT_COLUMN,
    label_column: str | None = options.LABEL_COLUMN,
    encoding: str | None = options.ENCODING,
    sheet: list[str] | None = options.SHEETS,
    text: bool = TEXT,
) -> None:
    """Replay the loop on labelled data, and compare strategies with random picks.

    The settings come from the folder's alloop.toml, if it has one. Run the command again to continue after an
    interruption, or to add rounds, seeds or strategies.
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
        target_accuracy=target_accuracy,
        out=out,
        task=task,
        questions=questions,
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
    out: Path | None = option("FILE", "The file to write. Default: report.html in the project."),
    text: bool = TEXT,
) -> None:
    """Write a self-contained HTML report, and the curve as PNG.

    This also works in a simulation's folder.
    """
    from alloop.store.schema import STATE

    call.report(call.project.report(out, text=text), next_step=(call.project.folder / STATE).exists())
