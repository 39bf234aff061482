"""Prints the state of a project in the terminal: the results of `pull`, `retrain` and `status`."""

import re
import textwrap
from dataclasses import replace

from rich.text import Text

from alloop import results
from alloop.nouns import counted, worded
from alloop.report import figures
from alloop.report.answers import answers, dated
from alloop.report.console import console, plain, say
from alloop.report.content import Answer, Figures, stored_details
from alloop.report.curve import show_curve
from alloop.report.finish import progress_bar
from alloop.report.questions import DEFERRED_WHOLE, show_questions
from alloop.report.screening import show_screening
from alloop.report.sources import show_confusions, show_scores
from alloop.report.tables import show_listing
from alloop.report.team import team_listing
from alloop.wording import count, listing

MARGIN = 11  # the width of the column of names, such as "How good"
WIDEST_BAR = 60
_BARS = " ▁▂▃▄▅▆▇█"


def show_pulled(pulled: results.Pulled) -> None:
    changed = f"{'text' if pulled.changed == 1 else 'texts'} changed" if pulled.cells else "changed"
    others = {
        changed: pulled.changed,
        "taken back": pulled.removed,
        "skipped": pulled.skipped,
        "that no class fits": pulled.no_class,
        "still out": pulled.out,
    }
    cells = f" ({count(pulled.cells.filled, 'cell')})" if pulled.cells and pulled.new else ""
    say(f"Pulled {count(pulled.new, 'new label')}{cells}{_besides(others)}.")
    show_audits(pulled.audits)


def show_audits(findings: list[results.AuditFinding]) -> None:
    for finding in findings:
        console().print(figures.finding_in_words(finding))


def show_retrained(retrained: results.Retrained) -> None:
    if retrained.pulled:
        show_pulled(replace(retrained.pulled, audits=[]))  # The new model's audits are shown below.
    say(f"Trained on {_learnt_from(retrained.labels)}.\n")
    show_answers(retrained)
    _show_facts(_passages(retrained) | _scores(retrained))
    show_questions(retrained.questions)
    show_screening(retrained.screening)
    show_curve(retrained)
    show_scores(retrained, retrained.labels, retrained.test_items)
    if retrained.deferral:
        _show_deferral(retrained.deferral, DEFERRED_WHOLE if retrained.questions else "")


def show_status(status: results.Status) -> None:
    show_answers(status)
    _show_facts(_counts(status) | _passages(status) | _scores(status))
    show_questions(status.questions)
    show_screening(status.screening)
    show_curve(status)
    if status.curve and not status.figures_are_current:
        console().print(dated(status), style="dim")
    show_scores(status, status.train_labels, status.test_labels)
    show_confusions(status.confusions)
    if status.annotators:
        say()
        show_listing(team_listing(status.annotators, status.agreement))


def show_answers(result: Figures) -> None:
    """Print how good, how far to go and what needs attention, as the report's first screen gives them."""
    lead, is_status = answers(result, stored_details(result), named=True), isinstance(result, results.Status)
    _show_row("How good", _lines_of(lead.how_good))
    is_screening = result.screening and result.screening.recall is not None and result.screening.unread
    # The result of `retrain` counts no items or batches. So it cannot tell whether a project with no forecast
    # has items left, nor that nothing needs attention.
    if is_status or result.outlook or result.finish or is_screening:
        bar = progress_bar(result.finish, min(WIDEST_BAR, _room())) if result.finish else []
        _show_row("How far", [*_lines_of(lead.how_far), *bar])
    if concerns := lead.attention.details:
        _show_row("Attention", [line for each in concerns for line in _wrapped(f"- {each}", "yellow", "  ")])
    elif isinstance(result, results.Status):
        # Judging each class takes the model, which `status` does not load.
        has_more = result.classes and result.metrics and not result.questions
        more = ["`alloop report` also looks for weak classes."] if has_more else []
        _show_row("Attention", _lines_of(replace(lead.attention, details=more)))


def _lines_of(answer: Answer) -> list[Text]:
    """Lay out the headline together with the first sentence, and start each other sentence on a new line."""
    first, *others = answer.details or [""]
    lines = [line for each in (f"{answer.headline}. {first}", *others) for line in _wrapped(each)]
    lines[0].stylize("bold", 0, len(answer.headline) + 1)
    return lines


def _wrapped(words: str, style: str = "", indent: str = "") -> list[Text]:
    """Wrap a sentence to the room beside the names. A command stays on one line, so that it can be copied."""
    whole = re.sub(r"`[^`]*`", lambda command: command[0].replace(" ", "\xa0"), plain(words).plain)
    lines = textwrap.wrap(
        whole, _room(), subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
    return [Text(line.replace("\xa0", " "), style) for line in lines]


def _room() -> int:
    return max(20, console().width - MARGIN)


def _show_row(name: str, lines: list[Text], style: str = "bold") -> None:
    for index, line in enumerate(lines):
        console().print(
            Text.assemble((f"{'' if index else name:<{MARGIN - 1}} ", style), line), soft_wrap=True
        )


def _show_facts(facts: dict[str, str]) -> None:
    if facts:
        say()
    for name, words in facts.items():
        _show_row(name, _wrapped(words), "dim")


def _counts(status: results.Status) -> dict[str, str]:
    others = {
        "test": status.test_labels,
        "audit or held out": status.other_labels,
        "skipped": status.skipped,
        "that no class fits": status.no_class,
        "disputed": status.disputed,
        "of them tied": status.tied,
    }
    facts = {"Task": status.task}
    if status.classes:
        facts[worded("Classes")] = f"{len(status.classes):,}: {listing(status.classes, 3)}"
    facts["Pool"] = count(status.items, "item") + _besides({"unlabeled": status.unlabeled, "out": status.out})
    facts[counted("Labels")] = f"{status.train_labels:,} train{_besides(others)}"
    if cells := status.cells:
        filled = f"{cells.filled:,} filled ({cells.answerable:,} with an answer)"
        facts["Cells"] = filled + _besides({"open": cells.open})
    for batch in status.open_batches:
        done = "texts " * bool(cells) + ("reviewed" if batch.review else "answered")
        progress = f"{batch.answered:,} of {batch.count:,} {done} at the last pull ({batch.to})"
        facts[f"Round {batch.round}"] = progress if batch.sent else "cut off while being sent"
    if status.model_labels is not None:
        facts["Model"] = f"trained on {_learnt_from(status.model_labels)}"
    return facts


def _passages(result: Figures) -> dict[str, str]:
    names = result.passage_classes
    return {"Passages": f"one passage of a text decides {listing(names)}"} if names else {}


def _scores(result: Figures) -> dict[str, str]:
    facts = {"Test": figures.scores_in_words(result.metrics)} if result.metrics else {}
    if result.baseline:
        facts["Baseline"] = figures.baseline_in_words(result.baseline)
    return facts


def _learnt_from(labels: int) -> str:
    return count(labels, "label") if labels else "suggestions only"


def _show_deferral(deferral: results.Deferral, remark: str) -> None:
    say()
    show_listing(figures.deferral_listing(deferral, remark))
    risks = [point.risk for point in deferral.risk_coverage]
    bars = "".join(
        (1 + (console().width >= 90)) * _BARS[round(8 * risk / max(*risks, 1e-9))] for risk in risks
    )
    say(worded(f"Error rate: {risks[0]:.1%} on the surest 5% |{bars}| {risks[-1]:.1%} on all"))


def _besides(counts: dict[str, int]) -> str:
    """List the counts that are not zero, to follow another count in a sentence."""
    return "".join(f", {number:,} {worded(name)}" for name, number in counts.items() if number)
