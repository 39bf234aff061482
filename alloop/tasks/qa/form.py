"""The Label Studio form for highlighting an answer: its config, its suggestions and its results."""

from collections.abc import Sequence

from alloop.errors import InvalidAnswerError
from alloop.migration.annotations import without_overruled_suggestion
from alloop.tasks.form import (
    DETAILS,
    NO_KEY,
    SPAN_NUMBER_ENDINGS,
    Form,
    Offer,
    Result,
    choices_result,
    drawn_span,
    span_result,
    span_style,
)
from alloop.tasks.part import Item
from alloop.tasks.qa.spans import NO_ANSWER, UNANSWERABLE, to_spans, to_value

# This form stores its spans under this label, and only the last one counts. In annotations from other forms,
# several spans are several right answers.
LAST_DRAWN = "Answer (last drawn)"


def _drawn_earlier() -> list[str]:
    """Return CSS selectors for every span except the one drawn last, so that the form hides them.

    For each span the editor adds a style to the page's head, whose id ends in the span's number.
    """
    return [
        f'head:has([id$="{ending}"]:nth-last-child(1 of [id^=highlight-])) + body '
        f'.context:has([class*="{ending} "]):has([data-label$="drawn)"]) :not([class*="{ending} "])'
        for ending in SPAN_NUMBER_ENDINGS
    ]


# The controls and the suggestion stay above the context, so that a long context does not hide them.
FORM = f"""\
<View className="alloop">
  {span_style(["qa"], _drawn_earlier())}
  <View className="question">
    <Header value="$question" size="3"/>
    <View className="controls">
      <Labels name="answer" toName="context">
        <Label value="{LAST_DRAWN}" html="Answer" selected="true" hotkey="1" background="#2e9e5b"/>
        <Label value="Answer" html="&lt;span class='former'/&gt;" hotkey="{NO_KEY}" background="#2e9e5b"/>
      </Labels>
      <Choices name="no_answer" toName="context" choice="single">
        <Choice value="{NO_ANSWER}" hotkey="2"/>
      </Choices>
      <View className="suggested"><Header size="6" value="$suggested"/></View>
    </View>
    <View className="hint to-draw">
      <Header size="6" value="Drag over the answer, or tick {NO_ANSWER}. Either replaces a suggestion."/>
    </View>
    <View className="hint to-redraw">
      <Header size="6" value="To draw again, press 1 and drag. The span that you draw last counts."/>
    </View>
    <View className="hint to-untick">
      <Header size="6" value="{NO_ANSWER} counts. To draw a span, untick it."/>
    </View>
  </View>
  {DETAILS}
  <View className="context drawn-on"><Text name="context" value="$context" showLabels="false"/></View>
</View>"""


class SpanForm(Form):
    def config(self, last: str) -> str:
        return FORM

    def offer(self, likeliest: Sequence[str], item: Item) -> Offer:
        """Draw the suggested span on the context, for the annotator to keep or replace.

        "No answer" is only shown in words, because a ticked box would look like their own answer.
        """
        if likeliest[0] == UNANSWERABLE:
            return Offer({"suggested": f"The model suggests: {NO_ANSWER}"}, [])
        span = span_result("answer", item, "context", to_spans(likeliest[0])[0], LAST_DRAWN)
        span["id"] = "suggestion"  # The id becomes part of the span's CSS class.
        words = " ".join(span["value"]["text"].split())
        return Offer({"suggested": f"The model suggests: “{words}”"}, [span])

    def to_result(self, value: str, item: Item) -> Result:
        if not (spans := to_spans(value)):
            return choices_result("no_answer", [NO_ANSWER], "context")
        return [span_result("answer", item, "context", spans[0], "Answer")]

    def from_result(self, result: Result, item: Item) -> str | None:
        drawn, ticks = ([p for p in result if p.get("from_name") == name] for name in ("answer", "no_answer"))
        ticks = [part for part in ticks if (part.get("value") or {}).get("choices")]
        drawn, ticks = without_overruled_suggestion(drawn, ticks)
        values = [part.get("value") or {} for part in drawn]
        if any(value.get("labels") == [LAST_DRAWN] for value in values):
            values = [] if ticks else values[-1:]  # The form hides spans while the box is ticked.
        spans = {drawn_span(value, item["context"], "context") for value in values}
        if spans and ticks:
            raise InvalidAnswerError(
                f'It has both a span and "{NO_ANSWER}", and is held for review. Remove one, or use `review`.'
            )
        return to_value(spans) if spans or ticks else None
