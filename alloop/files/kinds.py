"""The kinds of answer that a file can hold. A task says which it reads, so no reader knows any task."""

from enum import StrEnum

from alloop.errors import AlloopError

TEXTS_ONLY = 'To read only the texts: `--label-column ""`.'


class AnswerKind(StrEnum):
    CHOICES = "choices"
    LABELS = "several choices"
    SPAN = "span"
    ENTITIES = "entities"
    SPAN_CHOICES = "choices for a span"

    @property
    def control(self) -> "AnswerKind":
        """The kind of a form's control that gives it."""
        return {AnswerKind.LABELS: AnswerKind.CHOICES, AnswerKind.ENTITIES: AnswerKind.SPAN}.get(self, self)


class OtherKindError(AlloopError):
    """A file holds another `kind` of answer than was asked for. Whoever knows the tasks may name a `task`."""

    def __init__(self, found: str, kind: AnswerKind, way_out: str = TEXTS_ONLY) -> None:
        super().__init__(found, kind, way_out)
        self.kind, self.task = kind, ""

    def __str__(self) -> str:
        advice = (
            f"alloop reads those with `--task {self.task}`." if self.task else "alloop has no task for those."
        )
        return f"{self.args[0]} {advice} {self.args[2]}".strip()
