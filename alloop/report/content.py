"""What goes into the HTML report, with no word on how it looks."""

from dataclasses import dataclass, field

import pandas as pd

from alloop.results import Deferral
from alloop.tasks.listing import Listing


@dataclass
class Details:
    effort: Listing | None
    map: pd.DataFrame | None
    breakdown: list[Listing] = field(default_factory=list)
    uncertainties: list[float] = field(default_factory=list)
    deferral: Deferral | None = None
    meaning_of_right: str = ""
    doubtful: Listing | None = None
