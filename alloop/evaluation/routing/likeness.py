"""Checks the user's word that some items are like the test set, by three two-sample tests."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from alloop.frames import Keyed, Scored
from alloop.hashing import quick_uniform
from alloop.models.text.ngrams import MAX_CHARACTERS, TOKEN

MOST_COMPARED = 2000  # on each side
MOSTTOKENS = 5000
SHUFFLES = 399
FALSE_ALARMS = 1 / (SHUFFLES + 1)  # of each test


def to_compare(items: Keyed, seed: int) -> Keyed:
    """One item from each of some random groups, since the tests take their items to be independent."""
    items = items.iloc[np.argsort(quick_uniform(seed, "compared item", items["key"]))].drop_duplicates(
        "group"
    )
    return items.iloc[np.argsort(quick_uniform(seed, "compared group", items["group"]))[:MOST_COMPARED]]


def differences(test: Scored, routed: Scored, seed: int, *, classes: bool) -> list[str]:
    """In what they differ beyond chance. Both have `words` as one text, `predicted` and `score`."""
    from scipy.stats import mannwhitneyu
    from sklearn.feature_extraction.text import TfidfVectorizer

    if test.empty or routed.empty:
        return []
    both = pd.concat([test, routed])
    sides = np.tile((np.arange(len(both)) < len(test)) - len(test) / len(both), (SHUFFLES + 1, 1))
    np.random.default_rng(seed).permuted(sides[1:], axis=1, out=sides[1:])

    found = []
    words = TfidfVectorizer(analyzer=_words, binary=True, max_features=MOSTTOKENS)
    if _means_differ(sparse.csr_array(words.fit_transform(both["words"].tolist())), sides):
        found.append("their words")
    if classes:
        # Scaled so that the distance between the means is Pearson's chi-squared.
        codes = pd.factorize(both["predicted"])[0]
        rows = sparse.csr_array((np.bincount(codes)[codes] ** -0.5, (np.arange(len(both)), codes)))
        if _means_differ(rows, sides):
            found.append("the predicted classes")
    # One-sided: a model is rightly surer of a pool that it has trained on, and that has lost its hard items.
    if mannwhitneyu(routed["score"], test["score"], alternative="greater").pvalue <= FALSE_ALARMS:
        found.append("how sure the model is")
    return found


def _words(text: str) -> list[str]:
    return TOKEN.findall(text[:MAX_CHARACTERS].casefold()) or [""]


def _means_differ(rows: sparse.csr_array, sides: NDArray[np.float64]) -> bool:
    """A permutation test: whether the true `sides`, which come first, part the rows more than any shuffle."""
    distances = np.square(rows.T @ sides.T).sum(axis=0)
    return bool(distances[0] > distances[1:].max() + 1e-9)
