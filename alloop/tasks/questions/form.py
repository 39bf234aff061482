"""The Label Studio form on which an annotator answers every question about a text. See docs/forms.md."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from alloop.files.exports.replaced import REPLACEABLE_ANSWER
from alloop.tasks.classification.form import hotkeys
from alloop.tasks.form import DETAILS, SPAN_NUMBER_ENDINGS, Offer, Result, as_html, none_tick, span_style
from alloop.tasks.ner.form import SUGGESTED, TEXT, MarkingForm, colour_of, hints, label_tag, tag_text
from alloop.tasks.part import Item
from alloop.tasks.qa.spans import NO_ANSWER
from alloop.tasks.questions.asked import wording_of
from alloop.tasks.set_values import joined, parts_of, unknown_of
from alloop.wording import count, listing

HINT = (
    "For each answer, press its question's key and drag over the words. That replaces the same question's "
    "suggestion there. To delete an answer, click it and press Backspace."
)
EDITING = (
    "Press Esc before you mark the next answer. Until then, a question's key moves this answer to that "
    "question (Ctrl+Z undoes that), and Backspace deletes it."
)
NOTHING_ANSWERED = "The text answers none of the questions"
# The field of a Label Studio task's data with the ids of the questions that its suggestion covers. Without
# it, a suggestion of "No answer" could not be told from none at all.
SUGGESTED_FOR = "suggested_for"
FEW_QUESTIONS = 8  # as many as fit on a laptop's screen with room around them


class TableForm(MarkingForm):
    control = "spans"

    def config(self, last: str) -> str:
        wording, (names, _) = wording_of(self.settings, self.classes), self.classes.for_form()
        stored = {question: self.classes.stored_name(question) for question in wording}
        keys = hotkeys.assign(list(stored.values()), {}, last, letters=True)
        labels, tags, rules = [], [], []
        for question, name in stored.items():
            html = f'<span class="wording question-{question}" dir="auto">{as_html(wording[question])}</span>'
            labels.append(label_tag(name, names[name], html, keys.get(name), colour_of(question)))
            tags.append(_in_css(tag_text(name, names[name])))
            # Colours repeat among many questions, so a span's tag also shows the key of its row.
            shown = " ".join([*(f"[{key}]" for key in keys.get(name, [])), names[name]])
            rules += _row_rules(question, tags[-1], _in_css(shown))
        counters = " ".join(f"answers-{question}" for question in wording)
        hidden = [self._for_later_classes(), *_drawn_over(tags)]
        # The questions come after the text, because a CSS counter counts only the spans that precede it.
        return "\n".join(
            [
                f'<View className="alloop question-table{" crowded" * (len(wording) > FEW_QUESTIONS)}">',
                span_style(["ner", "questions"], hidden, also=" counter-increment: none;"),
                f"<Style>.alloop {{ counter-reset: {counters}; }}",
                *rules,
                "</Style>",
                f'<View className="reading"><View className="guide">{hints(HINT, EDITING)}</View>',
                f"{SUGGESTED}{DETAILS}{TEXT}</View>",
                f'<View className="questions"><Labels name="{self.control}" toName="text">',
                *labels,
                f"</Labels>{none_tick(NOTHING_ANSWERED)}</View>",
                "</View>",
            ]
        )

    def offer(self, likeliest: Sequence[str], item: Item) -> Offer:
        """Draw the suggested answers on the text, and name the questions that the suggestion leaves open."""
        # With the longest first, a span that lies within another is one element of the page.
        parts = sorted(self._spans(likeliest[0], item), key=lambda p: p["value"]["start"] - p["value"]["end"])
        spans = []
        for number, part in enumerate(parts):
            # Both kinds are dashed, but only the first is replaced by drawing over it.
            kind = REPLACEABLE_ANSWER if _is_one_element(part, parts[:number]) else "suggestion"
            spans.append(self._suggested(part, f"{kind}{number}"))
        wording, unknown = wording_of(self.settings, self.classes), unknown_of(likeliest[0])
        words = f"{count(len(spans), 'answer')}, dashed in the text" if spans else NO_ANSWER
        if left := [asked for question, asked in wording.items() if question in unknown]:
            words += f". It has no suggestion for {listing(left, 3)}"
        covered = " ".join(question for question in wording if question not in unknown)
        return Offer({"suggested": f"The model suggests {words}", SUGGESTED_FOR: covered}, spans)

    def offered(self, prediction: Result, data: Item) -> list[str]:
        """Leave open the questions that the suggestion did not cover, such as those that were added later."""
        if SUGGESTED_FOR not in data:
            return []
        left = set(self.classes.names) - set(data[SUGGESTED_FOR].split())
        return [joined(parts_of(self.from_result(prediction, data) or ""), left)]


def _is_one_element(part: dict[str, Any], earlier: Result) -> bool:
    """Return whether the editor draws a span in one piece, so that `_drawn_over` can hide all of it.

    The editor cuts a span at each line break, and at each edge of an `earlier` span.
    """
    span = part["value"]
    edges = (each["value"][edge] for each in earlier for edge in ("start", "end"))
    return {"\n", "\r"}.isdisjoint(span["text"]) and not any(span["start"] < at < span["end"] for at in edges)


def _drawn_over(tags: Iterable[str]) -> list[str]:
    """Return CSS selectors for the suggestions that overlap an annotator's span for the same question.

    These are the suggestions that `as_seen` drops. The editor nests the elements of spans that
    overlap. The annotator's span may have several elements, and only the last one names its question, so the
    selectors connect them by the span's number.
    """
    suggestion, answers = f'[class*="highlight-{REPLACEABLE_ANSWER}"]', [*map(_answers_to, tags)]
    selectors = []
    for ending in SPAN_NUMBER_ENDINGS:
        numbered = f'[class*="{ending} "]'
        own = f".htx-highlight{numbered}:not({suggestion})"
        same_question = ",".join(f".item:has({numbered}{each}) {each}" for each in answers)
        selectors.append(f"{suggestion}:is({own} *,:has({own})):is({same_question})")
    return selectors


def _row_rules(question: str, tag: str, shown: str) -> list[str]:
    """Return the CSS that ties a question's row to its spans, and to what a review says about it.

    `tag` is the editor's name for the question, and the spans show the words `shown` in its place.
    """
    row, spans, counter = f".lsf-label:has(.question-{question})", _answers_to(tag), f"answers-{question}"
    marked = f'--marked: counter({counter}) " marked"; --badge: var(--color); --ink: white;'
    return [
        f'.alloop .item {spans}::after {{ content: "{shown}"; }}',
        f".alloop .item {spans} {{ counter-increment: {counter}; }}",
        f".alloop:has(.item {spans}):not(:has(.none :checked)) {row} {{ {marked} }}",
        f'.alloop:has(.so-far .open-{question}) {row} {{ --review: "New"; }}',
        f'.alloop:has(.so-far .disputed-{question}) {row} {{ --review: "Disputed"; }}',
    ]


def _answers_to(tag: str) -> str:
    """Return the selector for the spans with this tag. The editor puts a number and a colon before it."""
    return f'[data-label$=":{tag}"]'


def _in_css(text: str) -> str:
    """Escape a user's text for a CSS string, so that neither CSS nor XML reads anything into it."""
    return re.sub(r"\W", lambda match: f"\\{ord(match[0]):06x}", text)
