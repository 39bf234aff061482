"""Weights the drawn items so that together they resemble the items that still have no label.

A draw represents the items that were unlabeled when it was made. Later picks take the hard ones away, so
what is left is easier than the sample. The sample is therefore post-stratified by the model's doubt.
"""

import numpy as np
from numpy.typing import NDArray

from alloop.tasks.metric import Scores

DRAWN_IN_A_BAND, MOST_BANDS = 40, 8


def stand_in_weights(
    doubt_D: Scores, chances_D: Scores, series_D: NDArray[np.intp], doubt_N: Scores, rest_N: Scores
) -> Scores:
    """Return how many of the N other items each of the D drawn items stands for.

    A drawn item has its chance, which is below 1, and the number of the series of draws that took it.
    `rest_N` says how much of each other item is to be estimated.
    """
    bands = min(MOST_BANDS, max(1, len(doubt_D) // DRAWN_IN_A_BAND))
    # Each edge is a drawn item's own doubt and the top of its band, so no band is without a drawn item.
    edges = np.unique(np.quantile(doubt_D, np.arange(1, bands) / bands, method="lower"))
    edges = edges[edges < doubt_D.max()]
    band_D, sizes = edges.searchsorted(doubt_D), np.bincount(edges.searchsorted(doubt_N), rest_N, bands)

    # An item stands for the items like it that were not drawn. Each series gives an estimate of its own, and
    # counts by its effective size (Kish, 1965), so that a few heavy items cannot drown a larger sample.
    odds_D, part_D = 1 / chances_D - 1, series_D * bands + band_D
    weights_D = odds_D * np.bincount(part_D, odds_D)[part_D] / np.bincount(part_D, odds_D**2)[part_D]
    return np.asarray(weights_D * sizes[band_D] / np.bincount(band_D, weights_D)[band_D])
