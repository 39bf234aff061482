"""The kinds of answer that a file can hold.

Each task says which kind it reads, so the readers do not need to know about tasks.
"""

from enum import StrEnum

from alloop.errors import AlloopError

TEXTS_ONLY = 'To read only the texts: `--label-column ""`.'


class AnswerKind(StrEnum):
    CHOICES = "choices"
    LABELS = "several choices"
    SPAN = "span"
    ENTITIES = "entities"
    CELLS = "spans for each question"
    SPAN_CHOICES = "choices for a span"

    @property
    def control(self) -> "AnswerKind":
        """The kind of form control that gives this kind of answer."""
        if self in (AnswerKind.ENTITIES, AnswerKind.CELLS):
            return AnswerKind.SPAN
        return AnswerKind.CHOICES if self == AnswerKind.LABELS else self


class OtherKindError(AlloopError):
    """A file holds a different `kind` of answer from the one that was asked for.

    A caller that knows the tasks can set `task`, so that the message names the task that reads this kind.
    """

    def __init__(self, found: str, kind: AnswerKind, way_out: str = TEXTS_ONLY) -> None:
        super().__init__(found, kind, way_out)
        self.kind, self.task = kind, ""

    def __str__(self) -> str:
        advice = (
            f"alloop reads those with `--task {self.task}`." if self.task else "alloop has no task for those."
        )
        return f"{self.args[0]} {advice} {self.args[2]}".strip()
