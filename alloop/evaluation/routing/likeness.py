"""Checks the user's claim that some items are like the test set, with three two-sample tests."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from alloop.frames import Keyed, Scored
from alloop.hashing import quick_uniform
from alloop.models.text.ngrams import MAX_CHARACTERS, TOKEN

MOST_COMPARED = 2000  # the most items in each sample
MOST_TOKENS = 5000
SHUFFLES = 399
FALSE_ALARMS = 1 / (SHUFFLES + 1)  # the significance level of each test


def to_compare(items: Keyed, seed: int) -> Keyed:
    """Sample one item from each of some random groups, since the tests assume independent items."""
    shuffled = items.iloc[np.argsort(quick_uniform(seed, "compared item", items["key"]))]
    items = shuffled.drop_duplicates("group")
    return items.iloc[np.argsort(quick_uniform(seed, "compared group", items["group"]))[:MOST_COMPARED]]


def differences(test: Scored, routed: Scored, seed: int, *, classes: bool) -> list[str]:
    """List the respects in which the two samples differ significantly.

    Both have the columns `words`, which is an item's whole text, `predicted` and `score`.
    """
    from scipy.stats import mannwhitneyu
    from sklearn.feature_extraction.text import TfidfVectorizer

    if test.empty or routed.empty:
        return []
    both = pd.concat([test, routed])
    sides = np.tile((np.arange(len(both)) < len(test)) - len(test) / len(both), (SHUFFLES + 1, 1))
    np.random.default_rng(seed).permuted(sides[1:], axis=1, out=sides[1:])

    found = []
    words = TfidfVectorizer(analyzer=_words, binary=True, max_features=MOST_TOKENS)
    if _means_differ(sparse.csr_array(words.fit_transform(both["words"].tolist())), sides):
        found.append("their words")
    if classes:
        # The rows are scaled so that the distance between the means is Pearson's chi-squared.
        codes = pd.factorize(both["predicted"])[0]
        rows = sparse.csr_array((np.bincount(codes)[codes] ** -0.5, (np.arange(len(both)), codes)))
        if _means_differ(rows, sides):
            found.append("the predicted classes")
    # This test is one-sided. A model is rightly surer of a pool that it has trained on, and whose hard items
    # have been labelled.
    if mannwhitneyu(routed["score"], test["score"], alternative="greater").pvalue <= FALSE_ALARMS:
        found.append("how sure the model is")
    return found


def _words(text: str) -> list[str]:
    return TOKEN.findall(text[:MAX_CHARACTERS].casefold()) or [""]


def _means_differ(rows: sparse.csr_array, sides: NDArray[np.float64]) -> bool:
    """Run a permutation test. The first row of `sides` is the true split, and the others are shuffles.

    The means differ if the true split puts them further apart than any shuffle does.
    """
    distances = np.square(rows.T @ sides.T).sum(axis=0)
    return bool(distances[0] > distances[1:].max() + 1e-9)
