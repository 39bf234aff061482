"""Prints the result of each command in the terminal."""

from functools import singledispatch
from pathlib import Path

from alloop import results
from alloop.nouns import worded
from alloop.report.batches import show_acquired, show_reviewed, show_searched
from alloop.report.console import console, say
from alloop.report.costs import cost_verdicts, costs_listing
from alloop.report.figures import comparison_listing, curves_listing, simulated_verdicts, summary_listing
from alloop.report.status import show_audits, show_pulled, show_retrained, show_status
from alloop.report.suggested import show_suggested
from alloop.report.tables import show_listing
from alloop.tasks.listing import Cell, Listing
from alloop.wording import count

_STOPS = {  # what each `reason` of `watch` means
    "certified": "the finished data set is certified",
    "budget": "the label budget is spent",
    "target": "the test score has reached the target",
    "recall": "the lower bound on recall has reached the target",
    "advice": "another batch would add little",
    "elsewhere": "the answers that are still needed are out in a file or on another server",
    "pool": "no item is left to send",
    "review": "open cells have to be filled in first, which takes `alloop review`",
}


@singledispatch
def show(result: object) -> None:
    """Print a result, with the function that is registered for its type."""
    raise TypeError(f"{result!r} is not a result of a command.")


for _shown in (show_acquired, show_searched, show_reviewed, show_pulled, show_retrained, show_status):
    show.register(_shown)
show.register(show_suggested)


@show.register
def _show_added(added: results.Added) -> None:
    repeated = added.rows - added.items
    copies = f" (and {count(repeated, 'copy', 'copies')} of the same texts)" if repeated else ""
    known = f" {count(added.known_rows, 'row')} had an id that was already known." if added.known_rows else ""
    answers = count(added.suggestions, "suggestion") if added.suggestions else count(added.labels, "label")
    if added.cells and added.suggestions:
        answers = f"suggestions for {count(added.suggestions, 'text')}"
    elif added.cells:
        answers = _cells_in_words(added.cells)
    say(f"Added {count(added.items, 'item')}{copies} and {answers}.{known}")


def _cells_in_words(cells: results.CellCounts) -> str:
    if not cells.texts:
        return "no answers"
    return f"the answers for {count(cells.texts, 'text')}, in {count(cells.filled, 'cell')}"


@show.register
def _show_compared(compared: results.Compared) -> None:
    show_listing(comparison_listing(compared))
    say()
    say(worded(compared.advice), "bold")


@show.register
def _show_checked(checked: results.Checked) -> None:
    say(f"Device     {checked.device}, with {count(checked.threads, 'thread')}")
    say(f"Encoder    {checked.encoder}, in {checked.precision}")
    say(
        f"Speed      {checked.texts_per_second:,.0f} short texts a second (a CPU in float32: "
        f"{checked.cpu_texts_per_second:,.0f})"
    )
    say(
        f"Agreement  {checked.same_predictions:.1%} of predictions are the same as that CPU's, and the "
        f"vectors' cosine similarity is at least {checked.least_cosine:.3f}"
    )
    way_out = 'Set `precision = "float32"` in alloop.toml, or add `--device cpu`.'
    say("The results agree." if checked.agrees else f"The results do not agree. {way_out}", "bold")


def show_routed(routed: results.Routed, out: Path | None) -> None:
    share = routed.auto / max(1, routed.auto + routed.human)
    auto, human = _rows(routed.auto, routed.auto_cells), _rows(routed.human, routed.human_cells)
    say(f"{auto} automatic ({share:.1%}), {human} for people", "bold")
    if routed.statement:
        console().print(routed.statement)
    if routed.questions:
        say()
        show_listing(_questions_listing(routed.questions))
    show_audits(routed.audits)
    if out:
        say(f"Wrote the routes to {out}.")
    if routed.batch:
        say()
        show(routed.batch)


def _rows(rows: int, cells: int | None) -> str:
    return f"{rows:,}" if cells is None else f"{count(rows, 'text')} with {count(cells, 'cell')}"


def _questions_listing(questions: list[results.RoutedQuestion]) -> Listing:
    def tally(right: int, cells: int) -> str | None:
        return f"{right:,} of {cells:,} ({right / cells:.0%})" if cells else None

    rows: list[list[Cell]] = [
        [
            each.name,
            tally(each.auto_right, each.auto_cells),
            tally(each.auto_answerable_right, each.auto_answerable),
            tally(each.right, each.cells),
        ]
        for each in questions
    ]
    return Listing(
        "The cells that the model has right, in the evidence",
        ["question", "automatic cells", "those with an answer", "all cells"],
        rows,
        caption="These are counts, and no promise. Where answers are rare, the model can miss most of them "
        "and still have most cells right.",
    )


@show.register
def _show_withdrawn(withdrawn: results.Withdrawn) -> None:
    if withdrawn.pulled:
        show(withdrawn.pulled)
    done = f"Took back {count(withdrawn.items, 'item')}."
    say(done if withdrawn.items else "There was nothing to take back.")


@show.register
def _show_removed(removed: results.Removed) -> None:
    answers = _cells_in_words(removed.cells) if removed.cells else count(removed.labels, "label")
    done = f"Removed {count(len(removed.ids), 'row')} and {answers}."
    say(done if removed.ids else "Finished an earlier removal.")


@show.register
def _show_classes(counts: results.ClassCounts) -> None:
    if counts.cells:
        rows: list[list[Cell]] = [
            [name, own.answerable, own.filled - own.answerable, own.open]
            for name, own in counts.cells.items()
        ]
        columns = ["question", "cells with an answer", 'cells with "No answer"', "open cells"]
        show_listing(Listing(count(len(rows), "question"), columns, rows))
        return
    for name, labels in counts.classes.items():
        say(f"{labels:>7,} {name}")
    say(count(len(counts.classes), "class", "classes"), "bold")


@show.register
def _show_watched(watched: results.Watched) -> None:
    why = worded(_STOPS[watched.reason])
    say(f"Stopped after sending {count(watched.batches, 'batch', 'batches')}: {why}.", "bold")
    show(watched.status)


@show.register
def _show_simulated(simulated: results.Simulated) -> None:
    tables = [costs_listing] if simulated.costs else [curves_listing, summary_listing]
    for shown in (table(simulated) for table in tables):
        show_listing(shown)
        say()
    for words in (cost_verdicts if simulated.costs else simulated_verdicts)(simulated):
        console().print(words)


@show.register
def _show_reported(reported: results.Reported) -> None:
    say(f"Wrote {reported.html}" + (f" and {reported.curve}" if reported.curve else ""))
