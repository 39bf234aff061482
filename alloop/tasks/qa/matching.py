"""Exact match and F1, as SQuAD 2.0's evaluation defines them."""

import re
import string
from collections import Counter
from collections.abc import Sequence

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLE = re.compile(r"\b(a|an|the)\b")


def words(answer: str) -> list[str]:
    """Split an answer into lower-case words, without ASCII punctuation and English articles."""
    return _ARTICLE.sub(" ", answer.lower().translate(_NO_PUNCTUATION)).split()


def overlap(first: Sequence[str], second: Sequence[str]) -> float:
    """Return the F1 of two bags of words. Two empty bags score 1."""
    if not first and not second:
        return 1.0
    return 2 * (Counter(first) & Counter(second)).total() / (len(first) + len(second))


def exact_and_f1(predicted: str, golds: Sequence[str]) -> tuple[float, float]:
    """Return the exact match and the F1, each against the gold answer that gives the best score.

    "No answer" is an empty `predicted`, or an empty list of `golds`.
    """
    said = words(predicted)
    truths = [truth for truth in map(words, golds) if truth] or [[]]
    return float(said in truths), max(overlap(said, truth) for truth in truths)
