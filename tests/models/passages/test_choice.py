"""The choice between passages and whole texts follows the held-out scores, which are synthetic here."""

import numpy as np
import pytest
from scipy.stats import norm

from alloop.models.passages.choice import on_passages

LABELS = np.eye(4, dtype=np.float32).repeat(18, 0)


def scores(leads):
    """Each class's texts score so many standard deviations above the other texts."""
    noise = np.tile(norm.ppf((np.arange(18) + 0.5) / 18), 4)[:, None]
    return (0.2 + 0.1 * (noise + LABELS * leads)).astype(np.float32)


@pytest.mark.parametrize(
    ("by_passage", "by_whole", "chosen"),
    [
        ([1.4, 1.4, 1.1, 0], 0, [0, 1, 2]),  # The whole texts are at chance, so a modest gain is enough.
        ([2.4, 2.4, 2.4, 2], 2, []),  # They predict well, so it takes a large one.
        (0.4, 0, []),  # So small a gain can be chance.
    ],
)
def test_the_better_the_whole_texts_predict_the_more_a_passage_must_gain(by_passage, by_whole, chosen):
    assert np.flatnonzero(on_passages(scores(by_passage), scores(by_whole), LABELS)).tolist() == chosen
