"""The content that the report and the terminal show, apart from its layout."""

import math
from dataclasses import dataclass, field

import pandas as pd

from alloop.evaluation.by_class import ClassResult
from alloop.nouns import worded
from alloop.results import Deferral, PoolShares, QuestionScore, Retrained, Status
from alloop.store.names import Arm
from alloop.tasks.listing import Listing

GO_ON = "Should we go on?"

Figures = Status | Retrained


@dataclass(frozen=True)
class Answer:
    """The answer to one question, which is a card in the report and a few lines in the terminal."""

    question: str
    headline: str
    details: list[str]
    explanation: str = ""  # what the headline means. Only the report shows it, for readers new to the project

    def worded(self) -> "Answer":
        """Return the answer with the task's own nouns."""
        question, headline, explanation = map(worded, (self.question, self.headline, self.explanation))
        return Answer(question, headline, [*map(worded, self.details)], explanation)


@dataclass
class Details:
    """What the report shows in addition to the project's status."""

    effort: Listing | None  # the annotation time in each round
    map: pd.DataFrame | None  # the `x`, `y` and `kind` of each item on the map
    seconds: float | None = None  # the time that an annotator takes for one label
    unnamed: int = 0  # the number of answers without an annotator's name
    metrics: dict[str, float] = field(default_factory=dict)  # the model's scores on the current test labels
    metric: str = ""  # the name of the main metric
    tested: int = 0  # the number of test labels behind `metrics`
    interval: tuple[float, float] | None = None  # the 95% interval of the main score
    classes: list[ClassResult] = field(default_factory=list)
    classes_from: str = ""  # a sentence on the evidence behind `classes`
    questions: list[QuestionScore] = field(default_factory=list)  # a table's, in place of `classes`
    breakdown: list[Listing] = field(default_factory=list)  # the task's own tables of mistakes
    uncertainties: list[float] = field(default_factory=list)
    deferral: Deferral | None = None
    meaning_of_right: str = ""
    most_uncertain: Listing | None = None
    no_class: Listing | None = None  # the items that fit no class, in groups of similar ones
    shares: PoolShares | None = None


def labels_of(figures: Figures) -> tuple[int, int]:
    """Return the numbers of training labels and of test labels."""
    if isinstance(figures, Status):
        return figures.train_labels, figures.test_labels
    return figures.labels, figures.test_items


def stored_details(figures: Figures) -> Details:
    """Return the details that the last `retrain` stored, which can be had without loading the model."""
    details = Details(None, None, metrics=figures.metrics, tested=labels_of(figures)[1])
    details.metric = next(iter(figures.metrics), "")
    details.questions = figures.questions
    details.deferral = figures.deferral if isinstance(figures, Retrained) else None
    last = next((point for point in reversed(figures.curve) if point.arm == Arm.ACTIVE), None)
    if last and last.metric in figures.metrics:
        details.metric = last.metric
        # `watch` may have trained a model without extending the curve, whose interval is then not its own.
        if math.isclose(last.value, figures.metrics[last.metric], abs_tol=1e-6):
            details.interval, details.tested = (last.low, last.high), last.test_items
    return details
