"""The command `demo`."""

import shlex
from dataclasses import asdict
from functools import partial
from itertools import count
from pathlib import Path

from alloop.cli import options, studio
from alloop.cli.common import Call
from alloop.cli.options import K, flag, option
from alloop.nouns import worded
from alloop.report.console import say


def demo(
    call: Call,
    data: Path | None = option("FILE", "A labelled file to use instead of synthetic data."),
    no_studio: bool = flag("--no-studio", "Run without a Label Studio server."),
    task: str | None = options.TASK,
    questions: Path | None = options.QUESTIONS,
    rounds: int = option("N", "The number of rounds that the simulated annotator answers.", 4, min=1),
    k: int | None = option(
        "N", "The items in each round. Default: 100, or 20 with a table's questions.", None, *K, min=1
    ),
    encoder: str | None = options.ENCODER,
    seed: int | None = options.SEED,
    text_column: list[str] | None = options.TEXT_COLUMN,
    label_column: str | None = options.LABEL_COLUMN,
    encoding: str | None = options.ENCODING,
    sheet: str | None = options.SHEET,
) -> None:
    """Run the whole loop with a simulated annotator, and leave a batch open for you.

    The project is made in a new folder, alloop-demo, or in the one that -C names.
    """
    from alloop.demo import run_demo
    from alloop.hardware import Hardware, using
    from alloop.loop.intake.questions import task_settings
    from alloop.report.curve import show_curve
    from alloop.report.questions import show_questions
    from alloop.report.status import show_answers
    from alloop.settings import Settings

    if encoder and Path(encoder).is_dir():
        encoder = str(Path(encoder).absolute())
    settings = Settings().changed(
        {**task_settings(task, questions, encoding), "seed": seed, "model.encoder": encoder}
    )
    settings = settings.changed(
        {"data.text_column": text_column, "data.label_column": label_column, "data.encoding": encoding}
    )
    names = (Path("alloop-demo" if number == 1 else f"alloop-demo-{number}") for number in count(1))
    where = call.folder or next(name for name in names if not name.exists())
    progress = partial(say, stderr=True)
    with using(Hardware(**call.hardware)):
        shown = run_demo(
            where, settings, data, sheet=sheet, rounds=rounds, k=k, studio=not no_studio, say=progress
        )
    server = None if no_studio else studio.describe(with_password=True)

    def show() -> None:
        show_answers(shown.status)
        show_questions(shown.status.questions)
        show_curve(shown.status)
        if batch := shown.open_batch:
            inside = f"alloop -C {shlex.quote(str(where))}"
            first = f"`{inside} pull --from {shlex.quote(str(batch.sent_to))}` and " if no_studio else ""
            say(f"\nYour turn: {batch.count} {worded('items')} are waiting at {batch.sent_to}", "green")
            say(f"{worded('Label')} some, then run {first}`{inside} retrain`.")
        if server:
            say()
            studio.show(server)

    call.report(asdict(shown) | {"studio": server}, show)
