"""What goes into the HTML report, with no word on how it looks."""

from dataclasses import dataclass, field

import pandas as pd

from alloop.evaluation.by_class import ClassResult
from alloop.results import Deferral
from alloop.tasks.listing import Listing


@dataclass
class Details:
    effort: Listing | None
    map: pd.DataFrame | None
    seconds: float | None = None  # that a label takes an annotator
    states: dict[str, int] = field(default_factory=dict)  # every item, in words for where it stands
    unnamed: int = 0  # answers with no annotator's name
    metrics: dict[str, float] = field(default_factory=dict)  # of today's model on today's test labels
    metric: str = ""  # the main one
    interval: tuple[float, float] | None = None
    classes: list[ClassResult] = field(default_factory=list)
    classes_from: str = ""
    breakdown: list[Listing] = field(default_factory=list)
    uncertainties: list[float] = field(default_factory=list)
    deferral: Deferral | None = None
    meaning_of_right: str = ""
    doubtful: Listing | None = None
    misfits: Listing | None = None
