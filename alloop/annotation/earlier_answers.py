"""Shows a reviewer an item's earlier answers, as HTML for Label Studio or as cells for a file."""

from collections import Counter
from collections.abc import Mapping, Sequence
from importlib.resources import files
from itertools import pairwise

from alloop.files.offsets import Span
from alloop.files.stamps import SECOND_LOOK
from alloop.tasks.base import Task
from alloop.tasks.form import DETAILS, as_html
from alloop.tasks.labels import Labels
from alloop.tasks.listing import excerpt
from alloop.tasks.part import Item
from alloop.tasks.set_values import class_of, unknown_of
from alloop.wording import count

SO_FAR = "so_far"  # the field of a review's task that holds the HTML
COLUMNS = (SECOND_LOOK, "all agree on", "disputed")  # the extra columns of a review's file
NO_ANSWER_YET = "no usable answer so far"


def with_answers_shown(form: str) -> str:
    """Add a place for the earlier answers to a task's form, above the item."""
    style = files(__package__).joinpath("earlier_answers.css").read_text(encoding="utf-8")
    answers = f'<HyperText name="{SO_FAR}" value="${SO_FAR}" inline="true" selectionEnabled="false"/>'
    return form.replace(
        DETAILS, f'<Style>\n{style}</Style><View className="so-far">{answers}</View>{DETAILS}'
    )


def as_cells(labels: Labels, ballot: Sequence[str], item: Item) -> dict[str, str]:
    """Return the cells that list the earlier answers in a review's file.

    For a set of labels, the part that everyone agrees on gets its own cell, to be copied into the answer.
    """
    answers = " or ".join(labels.display(value, item) for value in dict.fromkeys(ballot))
    cells = [f"so far {answers}" if ballot else NO_ANSWER_YET]
    if labels.is_set:
        cells.append(labels.display_known(common, item) if (common := labels.common(ballot)) else "")
        cells.append("; ".join(labels.display(piece, item) for piece in _disputed(labels, ballot)))
    return dict(zip(COLUMNS, cells, strict=False))


def as_page(task: Task, ballot: Sequence[str], item: Item) -> str:
    """Return HTML that shows each different answer, with its spans marked on the item's text.

    It names no annotator, so that the reviewer is not swayed by who gave an answer.
    """
    if not ballot:
        return f"<p>Second look: {NO_ANSWER_YET}.</p>"
    labels, text = task.labels, item[task.content_columns[-1]]
    disputed, common = _disputed(labels, ballot), labels.common(ballot) or ""
    words = "Second look. Amber marks where the answers differ." if disputed else "Second look."
    if common and labels.pieces(common):
        words += f" You start from {'what all agree on' if disputed else 'the earlier answer'}."
    unasked = {each: wording for each, wording in task.questions.items() if each in unknown_of(common)}
    page = f"<p>{words} Your answer replaces all earlier ones.</p>{_flags(task, unasked, disputed)}"
    if unasked and not disputed:  # The earlier answer is marked in the text, and is not in doubt.
        return page
    # Every answer shows the same stretches of the text, so that they can be compared line by line.
    pieces = disputed or labels.pieces(ballot[0])
    focus = [span for piece in pieces for span in labels.spans_of(piece)]
    rows = [
        f'<div class="answer"><div class="people">{count(people, "person", "people")}</div>'
        f'<div class="given" dir="auto">{_drawn(labels, value, item, text, disputed, focus)}</div></div>'
        for value, people in Counter(ballot).most_common()
    ]
    return page + "".join(rows)


def _flags(task: Task, unasked: Mapping[str, str], disputed: list[str]) -> str:
    """Return HTML that lists a table's `unasked` questions, and whose CSS classes flag its form's rows."""
    in_dispute = sorted({*map(class_of, disputed)} & {*task.questions})
    return "".join(
        [
            *(
                f'<div class="open-{each}">Not answered yet: <b dir="auto">{as_html(wording)}</b></div>'
                for each, wording in unasked.items()
            ),
            *(f'<span class="disputed-{each}"></span>' for each in in_dispute),
        ]
    )


def _disputed(labels: Labels, ballot: Sequence[str]) -> list[str]:
    """Return the labels or spans that some answers have and others lack.

    An answer does not lack a piece of a class that it says nothing about.
    """
    givers = Counter(piece for value in ballot for piece in labels.pieces(value))
    silent = Counter(each for value in ballot for each in unknown_of(value)) if labels.is_set else Counter()
    return [piece for piece, people in givers.items() if people + silent[class_of(piece)] < len(ballot)]


def _drawn(labels: Labels, value: str, item: Item, text: str, disputed: list[str], focus: list[Span]) -> str:
    """Return the HTML for one answer: the names of its classes, and the passages that hold its spans."""
    pieces = {piece: "differs" if piece in disputed else "agreed" for piece in labels.pieces(value)}
    named = [
        f'<span class="{kind}">{as_html(labels.display(piece, item))}</span>'
        for piece, kind in (pieces or {value: "differs" if disputed else "agreed"}).items()
        if not labels.spans_of(piece)
    ]
    marks = [
        (span, kind, labels.classes.names.get(labels.classes_of(piece)[0], ""))
        for piece, kind in pieces.items()
        for span in labels.spans_of(piece)
    ]
    return " ".join([*named, _passage(text, marks, focus)] if focus else named)


def _passage(text: str, marks: list[tuple[Span, str, str]], focus: list[Span]) -> str:
    """Return HTML for the text around the spans in `focus`.

    Any that this answer has not marked are underlined.
    """
    near = [excerpt(text, span) for span in focus]
    marks = [mark for mark in marks if any(first < mark[0][1] and mark[0][0] < last for first, last in near)]
    spans = [span for span, _, _ in marks]
    borders = sorted({0, len(text), *(at for span in [*near, *focus, *spans] for at in span)})
    html = []
    for start, end in pairwise(borders):
        if not any(first <= start < last for first, last in [*near, *spans]):
            html.append(" … ")
            continue
        kinds = {kind for (first, last), kind, _ in marks if first <= start < last}
        if not kinds and any(first <= start < last for first, last in focus):
            kinds = {"unmarked"}
        # Line breaks are removed to keep the form short. The bars keep any space at either end.
        words = as_html(" ".join(f"|{text[start:end]}|".split())[1:-1]).replace("&nbsp;", " ")
        html.append(f'<span class="{" ".join(sorted(kinds))}">{words}</span>' if kinds else words)
        html += [
            f'<span class="name {kind}">{as_html(name)}</span>'
            for (_, last), kind, name in marks
            if last == end and name
        ]
    return "".join(html)
