"""The Label Studio form for highlighting an answer, and what it sends and receives."""

from alloop.errors import InvalidAnswerError
from alloop.tasks.base import Result
from alloop.tasks.details import DETAILS
from alloop.tasks.qa.spans import NO_ANSWER, Span, to_spans, to_value, trimmed

# The choice stands above the context, so that nobody scrolls through a whole paper to reach it.
FORM = f"""\
<View>
  <View style="position: sticky; top: 0; z-index: 2; background: var(--color-neutral-background, white)">
    <Header value="$question" size="3"/>
    <View style="display: flex; gap: 2em; align-items: baseline">
      <Labels name="answer" toName="context" maxUsages="1">
        <Label value="Answer" selected="true" background="#2e9e5b"/>
      </Labels>
      <Choices name="no_answer" toName="context" choice="single"><Choice value="{NO_ANSWER}"/></Choices>
    </View>
    <Header size="6" style="font-size: 0.85em; font-weight: normal; opacity: 0.7; margin: 0 0 1em"
      value="Highlight the answer, or tick {NO_ANSWER}. To redo: click the span, Backspace, Answer."/>
  </View>
  {DETAILS}
  <View style="font-size: 1.1em"><Text name="context" value="$context"/></View>
</View>"""


def to_result(value: str, context: str) -> Result:
    if not (spans := to_spans(value)):
        choice = {"choices": [NO_ANSWER]}
        return [{"from_name": "no_answer", "to_name": "context", "type": "choices", "value": choice}]
    start, end = spans[0]
    span = {"start": start, "end": end, "text": context[start:end], "labels": ["Answer"]}
    return [{"from_name": "answer", "to_name": "context", "type": "labels", "value": span}]


def from_result(result: Result, context: str) -> str | None:
    parts = [(part.get("from_name"), part.get("value") or {}) for part in result]
    spans = {
        _span(value.get("start"), value.get("end"), context) for name, value in parts if name == "answer"
    }
    ticked = any(value.get("choices") for name, value in parts if name == "no_answer")
    if spans and ticked:
        raise InvalidAnswerError(
            f'It has both a span and "{NO_ANSWER}", and is held for review. Remove one, or use `review`.'
        )
    return to_value(spans) if spans or ticked else None


def _span(start: object, end: object, context: str) -> Span:
    """From the offsets alone: the `text` that the browser sends has its line breaks escaped."""
    if not (isinstance(start, int) and isinstance(end, int) and 0 <= start < end <= len(context)):
        raise InvalidAnswerError("Its span is not within the context. Highlight the answer again.")
    if not context[start:end].strip():
        raise InvalidAnswerError("Its span holds only spaces. Highlight the answer again.")
    return trimmed((start, end), context)
