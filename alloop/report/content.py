"""The content of the HTML report, apart from its layout."""

from dataclasses import dataclass, field

import pandas as pd

from alloop.evaluation.by_class import ClassResult
from alloop.results import Deferral
from alloop.tasks.listing import Listing


@dataclass
class Details:
    """What the report shows in addition to the project's status."""

    effort: Listing | None  # the annotation time in each round
    map: pd.DataFrame | None  # the `x`, `y` and `kind` of each item on the map
    seconds: float | None = None  # the time that an annotator takes for one label
    unnamed: int = 0  # the number of answers without an annotator's name
    metrics: dict[str, float] = field(default_factory=dict)  # the model's scores on the current test labels
    metric: str = ""  # the name of the main metric
    interval: tuple[float, float] | None = None  # the 95% interval of the main score
    classes: list[ClassResult] = field(default_factory=list)
    classes_from: str = ""  # a sentence on the evidence behind `classes`
    breakdown: list[Listing] = field(default_factory=list)  # the task's own tables of mistakes
    uncertainties: list[float] = field(default_factory=list)
    deferral: Deferral | None = None
    meaning_of_right: str = ""
    most_uncertain: Listing | None = None
    no_class: Listing | None = None  # the items that fit no class, in groups of similar ones
