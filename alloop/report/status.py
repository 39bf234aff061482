"""Prints the state of a project in the terminal: the results of `pull`, `retrain` and `status`."""

from dataclasses import replace

from alloop import results
from alloop.report import figures
from alloop.report.answers import dated
from alloop.report.console import console, say
from alloop.report.curve import show_curve
from alloop.report.screening import show_screening
from alloop.report.sources import UNCHECKED, is_unchecked, show_confusions, show_scores
from alloop.report.tables import show_listing
from alloop.report.team import missing_answers, noisy_labels, standing_out, team_listing
from alloop.wording import count, listing

_BARS = " ▁▂▃▄▅▆▇█"


def show_pulled(pulled: results.Pulled) -> None:
    others = {
        "changed": pulled.changed,
        "taken back": pulled.removed,
        "skipped": pulled.skipped,
        "that no class fits": pulled.no_class,
        "still out": pulled.out,
    }
    say(f"Pulled {count(pulled.new, 'new label')}{_besides(others)}.")
    show_audits(pulled.audits)


def show_retrained(retrained: results.Retrained) -> None:
    if retrained.pulled:
        show_pulled(replace(retrained.pulled, audits=[]))  # The new model's audits are shown below.
    scores = f" Test {figures.scores_in_words(retrained.metrics)}." if retrained.metrics else ""
    say(f"Trained on {_learnt_from(retrained.labels)}.{scores}", "bold")
    if retrained.baseline:
        say(figures.baseline_in_words(retrained.baseline))
    if retrained.metrics and (noise := noisy_labels(retrained.annotators, retrained.agreement)):
        console().print(noise)
    show_audits(retrained.audits)
    show_screening(retrained.screening)
    show_curve(retrained)
    show_scores(retrained, retrained.labels, retrained.test_items)
    if retrained.deferral:
        _show_deferral(retrained.deferral)
    _show_standing_out(retrained.annotators)


def _learnt_from(labels: int) -> str:
    return count(labels, "label") if labels else "suggestions only"


def _show_standing_out(annotators: list[results.Annotator]) -> None:
    if sentences := standing_out(annotators):
        say()
    for sentence in sentences:
        say(sentence, "yellow")


def show_audits(findings: list[results.AuditFinding]) -> None:
    for finding in findings:
        console().print(figures.finding_in_words(finding))


def _show_deferral(deferral: results.Deferral) -> None:
    say()
    show_listing(figures.deferral_listing(deferral))
    risks = [point.risk for point in deferral.risk_coverage]
    bars = "".join(2 * _BARS[round(8 * risk / max(*risks, 1e-9))] for risk in risks)
    say(f"Error rate: {risks[0]:.1%} on the surest 5% |{bars}| {risks[-1]:.1%} on all")


def show_status(status: results.Status) -> None:
    held = {
        "audit or held out": status.other_labels,
        "skipped": status.skipped,
        "that no class fits": status.no_class,
        "disputed": status.disputed,
        "of them tied": status.tied,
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
        scores = f", test {figures.scores_in_words(status.metrics)}" if status.metrics else ""
        inputs = "the labels or the suggestions" if status.sources else "the labels"
        age = f" (older than {inputs})" if status.model_is_stale else ""
        lines["Model"] = f"{_learnt_from(status.model_labels)}{scores}{age}"
        if is_unchecked(status, status.train_labels, status.test_labels):
            lines["Model"] += f". {UNCHECKED}"
    if status.metrics and (noise := noisy_labels(status.annotators, status.agreement)):
        lines["Noise"] = noise
    if status.baseline:
        lines["Baseline"] = figures.baseline_in_words(status.baseline)
    for name, line in lines.items():
        say(f"{name:<9}{line}")
    for finding in status.audits:
        say(f"{'Audit':<9}{figures.finding_in_words(finding)}")
    if status.annotators:
        say()
        show_listing(team_listing(status.annotators, status.agreement))
        _show_standing_out(status.annotators)
    show_screening(status.screening)
    if status.curve and not status.figures_are_current:
        say()
        console().print(dated(status))
    show_curve(status)
    show_scores(status, status.train_labels, status.test_labels)
    show_confusions(status.confusions)


def _besides(counts: dict[str, int]) -> str:
    """List the counts that are not zero, to follow another count in a sentence."""
    return "".join(f", {number:,} {name}" for name, number in counts.items() if number)
