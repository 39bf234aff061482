"""Each verb's result, for the terminal."""

from collections import Counter
from pathlib import Path

from rich import box
from rich.table import Column, Table

from alloop.report.console import console, one_line, say
from alloop.report.curve import figure, show_curve
from alloop.report.figures import (
    curves_listing,
    deferral_listing,
    simulated_verdicts,
    summary_listing,
    team_listing,
)
from alloop.results import (
    Acquired,
    Added,
    ClassCounts,
    Deferral,
    Pulled,
    Removed,
    Reported,
    Retrained,
    Reviewed,
    Routed,
    Simulated,
    Status,
    Watched,
    Withdrawn,
)
from alloop.store.schema import COLD_START, CONTROL, ROUTE, TEST
from alloop.tasks.listing import Cell, Listing
from alloop.wording import count, listing, metric_name

_REASONS = {
    COLD_START: "to cover the pool, as no model can pick yet",
    CONTROL: "at random, to measure the gain against",
    TEST: "for the test set",
    ROUTE: "that the model is not sure enough of",
}
_STOPS = {
    "budget": "the label budget is spent",
    "target": "the test score has reached the target",
    "advice": "another batch is unlikely to pay",
    "pool": "no item is left to send",
}
_BARS = " ▁▂▃▄▅▆▇█"
SHOWN_DOUBTS = 10
_SELECTIONS = {
    "representative": "standing for the most uncertain",
    "diverse": "spread over the most uncertain",
    "top": "the most uncertain",
    "power": "drawn in proportion to the score",
}


def show_added(added: Added) -> None:
    copies = (
        f" ({count(added.rows - added.items, 'copy', 'copies')} set aside)"
        if added.rows > added.items
        else ""
    )
    known = f" {count(added.known_rows, 'row')} had an id already known." if added.known_rows else ""
    say(f"Added {count(added.items, 'item')}{copies} and {count(added.labels, 'label')}.{known}")


def show_acquired(acquired: Acquired) -> None:
    what = f"Round {acquired.round}: {count(acquired.count, 'item')}"
    say(
        f"{what} sent to {acquired.sent_to}" if acquired.sent_to else f"{what} would be sent (dry run)",
        "bold",
    )
    for name, size in acquired.picked_by.items():
        selection = f", {_SELECTIONS[acquired.select]}" if acquired.select in _SELECTIONS else ""
        say(f"{size:>7,} {_REASONS.get(name, f'by {name}{selection}')}")
    if not acquired.top:
        return
    scored = acquired.top[0].score is not None
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, expand=True)
    table.add_column("top picks" if scored else "some picks", no_wrap=True, ratio=1)
    if scored:
        table.add_column("model's guess", no_wrap=True, max_width=28)
        table.add_column("score", justify="right")
    for pick in acquired.top:
        why = [one_line(pick.prediction or ""), one_line(f"{pick.score:.3g}")] if scored else []
        table.add_row(one_line(pick.text), *why)
    say()
    console().print(table)


def show_pulled(pulled: Pulled) -> None:
    others = {
        "changed": pulled.changed,
        "taken back": pulled.removed,
        "skipped": pulled.skipped,
        "still out": pulled.out,
    }
    say(f"Pulled {count(pulled.new, 'new label')}{_besides(others)}.")


def show_retrained(retrained: Retrained) -> None:
    if retrained.pulled:
        show_pulled(retrained.pulled)
    scores = f" Test {_scores(retrained.metrics)}." if retrained.metrics else ""
    say(f"Trained on {count(retrained.labels, 'label')}.{scores}", "bold")
    show_curve(retrained)
    if retrained.deferral:
        _show_deferral(retrained.deferral)


def _show_deferral(deferral: Deferral) -> None:
    say()
    _show_listing(deferral_listing(deferral))
    risks = [point.risk for point in deferral.risk_coverage]
    bars = "".join(2 * _BARS[round(8 * risk / max(*risks, 1e-9))] for risk in risks)
    say(f"Error by coverage: {risks[0]:.1%} at 5% |{bars}| {risks[-1]:.1%} at 100%")


def show_routed(routed: Routed, out: Path | None) -> None:
    share = routed.auto / max(1, routed.auto + routed.human)
    say(f"{routed.auto:,} automatic ({share:.1%}), {routed.human:,} for people", "bold")
    if routed.statement:
        console().print(routed.statement)
    if out:
        say(f"Wrote the routes to {out}.")
    if routed.batch:
        say()
        show_acquired(routed.batch)


def show_reviewed(reviewed: Reviewed) -> None:
    if not reviewed.doubts:
        say("No label calls for a second look.")
        return
    what = count(len(reviewed.doubts), "item")
    sent = f"Round {reviewed.round}: {what} sent to {reviewed.sent_to} for review"
    say(sent if reviewed.sent_to else f"{what} would be sent for review (dry run)", "bold")
    for reason, size in Counter(doubt.reason for doubt in reviewed.doubts).items():
        say(f"{size:>7,} {reason}")
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, expand=True)
    table.add_column("most pressing", no_wrap=True, ratio=3)
    table.add_column("so far", overflow="fold", ratio=2)
    for doubt in reviewed.doubts[:SHOWN_DOUBTS]:
        guess = f" (model: {doubt.prediction})" if doubt.prediction else ""
        table.add_row(one_line(doubt.text), one_line(" or ".join(doubt.answers) + guess))
    say()
    console().print(table)


def show_withdrawn(withdrawn: Withdrawn) -> None:
    if withdrawn.pulled:
        show_pulled(withdrawn.pulled)
    say(
        f"Took back {count(withdrawn.items, 'item')}."
        if withdrawn.items
        else "There was nothing to take back."
    )


def show_removed(removed: Removed) -> None:
    done = f"Removed {count(len(removed.ids), 'row')} and {count(removed.labels, 'label')}."
    say(done if removed.ids else "Finished an earlier removal in Label Studio.")


def show_classes(counts: ClassCounts) -> None:
    for name, labels in counts.classes.items():
        say(f"{labels:>7,} {name}")
    say(count(len(counts.classes), "class", "classes"), "bold")


def show_watched(watched: Watched) -> None:
    say(
        f"Stopped after sending {count(watched.batches, 'batch', 'batches')}: {_STOPS[watched.reason]}.",
        "bold",
    )
    show_status(watched.status)
    left = "`alloop withdraw` takes back the open tasks, and " if watched.status.open_batches else ""
    show_next(f"{left}`alloop route --target-accuracy 0.95` shows what the model can label alone.")


def show_status(status: Status) -> None:
    held = {"skipped": status.skipped, "disputed": status.disputed, "held back on a tie": status.tied}
    lines = {"Task": status.task}
    if status.classes:
        lines["Classes"] = f"{len(status.classes):,}: {listing(status.classes, 3)}"
    lines["Pool"] = count(status.items, "item") + _besides({"unlabeled": status.unlabeled, "out": status.out})
    lines["Labels"] = f"{status.train_labels:,} train, {status.test_labels:,} test{_besides(held)}"
    for batch in status.open_batches:
        done = "reviewed" if batch.review else "answered"
        progress = f"{batch.answered:,} of {batch.count:,} {done} at the last pull ({batch.to})"
        lines[f"Round {batch.round}"] = progress if batch.sent else "cut off while being sent"
    lines["Model"] = "not trained yet"
    if status.model_labels is not None:
        scores = f", test {_scores(status.metrics)}" if status.metrics else ""
        age = " (older than the labels)" if status.model_is_stale else ""
        lines["Model"] = f"{count(status.model_labels, 'label')}{scores}{age}"
    for name, line in lines.items():
        say(f"{name:<9}{line}")
    if status.annotators:
        say()
        _show_listing(team_listing(status.annotators, status.agreement))
    show_curve(status)


def show_simulated(simulated: Simulated) -> None:
    for shown in (curves_listing(simulated), summary_listing(simulated)):
        table = Table(
            *(Column(name, overflow="fold") for name in shown.columns),
            box=box.SIMPLE_HEAD,
            show_edge=False,
            pad_edge=False,
        )
        for row in shown.rows:
            table.add_row(*(figure(f"{cell:,}" if isinstance(cell, int) else str(cell)) for cell in row))
        say(shown.title, "bold")
        console().print(table)
        say()
    for words in simulated_verdicts(simulated):
        console().print(words)


def _show_listing(shown: Listing) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(shown.columns):
        table.add_column(name, justify="right" if index else "left", overflow="fold")
    for row in shown.rows:
        table.add_row(*(one_line(_cell(cell)) for cell in row))
    say(shown.title, "bold")
    console().print(table)
    if shown.caption:
        console().print(shown.caption, style="dim")


def _cell(cell: Cell) -> str:
    if isinstance(cell, float):
        return f"{cell:.1%}"
    return "–" if cell is None else f"{cell:,}" if isinstance(cell, int) else str(cell)


def show_reported(reported: Reported) -> None:
    say(f"Wrote {reported.html}" + (f" and {reported.curve}" if reported.curve else ""))


def show_next(step: str) -> None:
    say()
    say(f"Next: {step}", "green")


def _scores(metrics: dict[str, float]) -> str:
    return ", ".join(f"{metric_name(name)} {value:.1%}" for name, value in metrics.items())


def _besides(counts: dict[str, int]) -> str:
    return "".join(f", {number:,} {name}" for name, number in counts.items() if number)
