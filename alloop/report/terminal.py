"""Each verb's result, for the terminal."""

from collections import Counter
from dataclasses import replace
from functools import singledispatch
from pathlib import Path

from rich import box
from rich.table import Column, Table

from alloop import results
from alloop.report.answers import dated
from alloop.report.audits import finding_in_words
from alloop.report.console import console, one_line, say, say_next
from alloop.report.curve import figure, show_curve
from alloop.report.figures import (
    baseline_in_words,
    comparison_listing,
    curves_listing,
    deferral_listing,
    scores_in_words,
    simulated_verdicts,
    sources_listing,
    summary_listing,
)
from alloop.report.screening import show_screening
from alloop.report.team import missing_answers, noisy_labels, standing_out, team_listing
from alloop.store.names import PickedBy
from alloop.tasks.listing import Cell, Listing
from alloop.wording import count, listing

_REASONS: dict[str, str] = {
    PickedBy.COLD_START: "to cover the pool, as no model can pick yet",
    PickedBy.CONTROL: "at random, to measure the gain against",
    PickedBy.TEST: "for the test set",
    PickedBy.WEIGHTED_TEST: "for the test set, where positives are likeliest",
    PickedBy.RELEVANCE: "likeliest to be positive",
    PickedBy.ROUTE: "that the model is not sure enough of",
    PickedBy.SEARCH: "from a search",
    PickedBy.AUDIT: "at random, for the audit",
    PickedBy.AGAIN: "again, in place of excluded answers",
}
_STOPS = {
    "budget": "the label budget is spent",
    "target": "the test score has reached the target",
    "recall": "the lower bound on recall has reached the target",
    "advice": "another batch is unlikely to pay",
    "pool": "no item is left to send",
}
_BARS = " ▁▂▃▄▅▆▇█"
SHOWN_DOUBTS = 10
SHOWN_FINDS, SHOWN_CHARACTERS = 50, 240
_SELECTIONS = {
    "representative": "standing for the most uncertain",
    "diverse": "spread over the most uncertain",
    "top": "the most uncertain",
    "power": "drawn in proportion to the score",
}


@singledispatch
def show(result: object) -> None:
    raise TypeError(f"{result!r} is no result of a verb.")


@show.register
def _show_added(added: results.Added) -> None:
    copies = (
        f" ({count(added.rows - added.items, 'copy', 'copies')} set aside)"
        if added.rows > added.items
        else ""
    )
    known = f" {count(added.known_rows, 'row')} had an id already known." if added.known_rows else ""
    answers = count(added.suggestions, "suggestion") if added.suggestions else count(added.labels, "label")
    say(f"Added {count(added.items, 'item')}{copies} and {answers}.{known}")


@show.register
def _show_acquired(acquired: results.Acquired) -> None:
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


@show.register
def _show_searched(searched: results.Searched) -> None:
    if not searched.items:
        say("No unlabeled item matches.")
        return
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, expand=True)
    table.add_column("id", overflow="fold", max_width=20)
    table.add_column("text", ratio=1, overflow="fold")
    if scored := searched.matches is None:
        table.add_column("score", justify="right")
    for item in searched.items[:SHOWN_FINDS]:
        text = item.text if len(item.text) <= SHOWN_CHARACTERS else item.text[:SHOWN_CHARACTERS] + "…"
        table.add_row(one_line(item.id), one_line(text), *([f"{item.score:.2f}"] if scored else []))
    console().print(table)
    if (more := len(searched.items) - SHOWN_FINDS) > 0:
        say(f"And {more:,} more, which `--json` lists.", "dim")
    what = count(len(searched.items), "item")
    if searched.matches is not None and searched.matches > len(searched.items):
        what = f"a random {len(searched.items):,} of {searched.matches:,} matches"
    say(
        f"Round {searched.round}: {what} sent to {searched.sent_to}"
        if searched.sent_to
        else f"Found {what}.",
        "bold",
    )


@show.register
def _show_pulled(pulled: results.Pulled) -> None:
    others = {
        "changed": pulled.changed,
        "taken back": pulled.removed,
        "skipped": pulled.skipped,
        "that no class fits": pulled.no_class,
        "still out": pulled.out,
    }
    say(f"Pulled {count(pulled.new, 'new label')}{_besides(others)}.")
    _show_audits(pulled.audits)


@show.register
def _show_retrained(retrained: results.Retrained) -> None:
    if retrained.pulled:
        show(replace(retrained.pulled, audits=[]))  # which follow, for the new model
    scores = f" Test {scores_in_words(retrained.metrics)}." if retrained.metrics else ""
    say(f"Trained on {count(retrained.labels, 'label')}.{scores}", "bold")
    if retrained.baseline:
        say(baseline_in_words(retrained.baseline))
    if retrained.metrics and (noise := noisy_labels(retrained.annotators, retrained.agreement)):
        console().print(noise)
    _show_audits(retrained.audits)
    show_screening(retrained.screening)
    show_curve(retrained)
    _show_sources(retrained.sources, retrained.labels, retrained.test_items)
    if retrained.deferral:
        _show_deferral(retrained.deferral)
    _show_standing_out(retrained.annotators)


def _show_standing_out(annotators: list[results.Annotator]) -> None:
    if sentences := standing_out(annotators):
        say()
    for sentence in sentences:
        say(sentence, "yellow")


def _show_audits(findings: list[results.AuditFinding]) -> None:
    for finding in findings:
        console().print(finding_in_words(finding))


def _show_sources(sources: list[results.SourceScore], labels: int | None, tested: int) -> None:
    if sources:
        say()
        _show_listing(sources_listing(sources, labels, tested))


@show.register
def _show_compared(compared: results.Compared) -> None:
    _show_listing(comparison_listing(compared))
    say()
    say(compared.advice, "bold")


@show.register
def _show_checked(checked: results.Checked) -> None:
    say(f"Device     {checked.device}, with {count(checked.threads, 'thread')}")
    say(f"Encoder    {checked.encoder}, in {checked.precision}")
    say(
        f"Speed      {checked.texts_per_second:,.0f} short texts a second (a CPU in float32: "
        f"{checked.cpu_texts_per_second:,.0f})"
    )
    say(
        f"Agreement  cosines of at least {checked.least_cosine:.3f} with that, and "
        f"{checked.same_predictions:.1%} of predictions the same"
    )
    way_out = 'Set `precision = "float32"` in alloop.toml, or add `--device cpu`.'
    say("The results agree." if checked.agrees else f"The results do not agree. {way_out}", "bold")


def _show_deferral(deferral: results.Deferral) -> None:
    say()
    _show_listing(deferral_listing(deferral))
    risks = [point.risk for point in deferral.risk_coverage]
    bars = "".join(2 * _BARS[round(8 * risk / max(*risks, 1e-9))] for risk in risks)
    say(f"Error by coverage: {risks[0]:.1%} at 5% |{bars}| {risks[-1]:.1%} at 100%")


def show_routed(routed: results.Routed, out: Path | None) -> None:
    share = routed.auto / max(1, routed.auto + routed.human)
    say(f"{routed.auto:,} automatic ({share:.1%}), {routed.human:,} for people", "bold")
    if routed.statement:
        console().print(routed.statement)
    _show_audits(routed.audits)
    if out:
        say(f"Wrote the routes to {out}.")
    if routed.batch:
        say()
        show(routed.batch)


@show.register
def _show_reviewed(reviewed: results.Reviewed) -> None:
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


@show.register
def _show_withdrawn(withdrawn: results.Withdrawn) -> None:
    if withdrawn.pulled:
        show(withdrawn.pulled)
    say(
        f"Took back {count(withdrawn.items, 'item')}."
        if withdrawn.items
        else "There was nothing to take back."
    )


@show.register
def _show_removed(removed: results.Removed) -> None:
    done = f"Removed {count(len(removed.ids), 'row')} and {count(removed.labels, 'label')}."
    say(done if removed.ids else "Finished an earlier removal.")


@show.register
def _show_classes(counts: results.ClassCounts) -> None:
    for name, labels in counts.classes.items():
        say(f"{labels:>7,} {name}")
    say(count(len(counts.classes), "class", "classes"), "bold")


@show.register
def _show_watched(watched: results.Watched) -> None:
    say(
        f"Stopped after sending {count(watched.batches, 'batch', 'batches')}: {_STOPS[watched.reason]}.",
        "bold",
    )
    show(watched.status)
    left = "`alloop withdraw` takes back the open tasks, and " if watched.status.open_batches else ""
    if watched.reason == "recall":
        say_next(f"{left}`alloop export --out FILE` writes what was read.")
    else:
        say_next(f"{left}`alloop route --target-accuracy 0.95` shows what the model can label alone.")


@show.register
def _show_status(status: results.Status) -> None:
    held = {
        "in neither": status.other_labels,
        "skipped": status.skipped,
        "that no class fits": status.no_class,
        "disputed": status.disputed,
        "held back on a tie": status.tied,
    }
    lines = {"Task": status.task}
    if status.classes:
        lines["Classes"] = f"{len(status.classes):,}: {listing(status.classes, 3)}"
    lines["Pool"] = count(status.items, "item") + _besides({"unlabeled": status.unlabeled, "out": status.out})
    lines["Labels"] = f"{status.train_labels:,} train, {status.test_labels:,} test{_besides(held)}"
    for batch in status.open_batches:
        done = "reviewed" if batch.review else "answered"
        progress = f"{batch.answered:,} of {batch.count:,} {done} at the last pull ({batch.to})"
        lines[f"Round {batch.round}"] = progress if batch.sent else "cut off while being sent"
    if status.to_send_again:
        lines["Excluded"] = f"{count(status.to_send_again, 'item')} lost their only answer, and go out first"
    if status.missing_second_answers:
        lines["Overlap"] = missing_answers(status.missing_second_answers)
    lines["Model"] = "not trained yet"
    if status.model_labels is not None:
        scores = f", test {scores_in_words(status.metrics)}" if status.metrics else ""
        age = (
            f" (older than the labels{' or the suggestions' * bool(status.sources)})"
            if status.model_is_stale
            else ""
        )
        lines["Model"] = f"{count(status.model_labels, 'label')}{scores}{age}"
    if status.metrics and (noise := noisy_labels(status.annotators, status.agreement)):
        lines["Noise"] = noise
    if status.baseline:
        lines["Baseline"] = baseline_in_words(status.baseline)
    for name, line in lines.items():
        say(f"{name:<9}{line}")
    for finding in status.audits:
        say(f"{'Audit':<9}{finding_in_words(finding)}")
    if status.annotators:
        say()
        _show_listing(team_listing(status.annotators, status.agreement))
        _show_standing_out(status.annotators)
    show_screening(status.screening)
    if status.curve and not status.figures_are_current:
        say()
        console().print(dated(status))
    show_curve(status)
    _show_sources(status.sources, status.model_labels, status.test_labels)


@show.register
def _show_simulated(simulated: results.Simulated) -> None:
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


@show.register
def _show_reported(reported: results.Reported) -> None:
    say(f"Wrote {reported.html}" + (f" and {reported.curve}" if reported.curve else ""))


def _besides(counts: dict[str, int]) -> str:
    return "".join(f", {number:,} {name}" for name, number in counts.items() if number)
