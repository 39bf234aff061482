"""Detects the languages of a pool's texts."""

from collections import Counter
from functools import cache
from typing import Any

import pandas as pd

SAMPLE, OPENING = 300, 500  # how many texts are read, and how many characters of each
JOINED = 10  # this many texts are joined when each is too short to identify
ODDS = 1000  # the odds needed against English, since a short English text can look like any language
FOREIGN_SHARE = 0.2  # from this share of other languages, an English encoder loses too much


def foreign_languages(texts: "pd.Series[str]") -> list[str]:
    """Return the ISO codes of the main languages other than English, commonest first.

    The list is empty if nearly all the texts are in English, or in no language, as product codes are.
    """
    sample = texts.sample(min(SAMPLE, len(texts)), random_state=0).str.slice(0, OPENING).tolist()
    detected = list(map(_language, sample))
    found = Counter(filter(None, detected))
    short = [text for text, code in zip(sample, detected, strict=True) if not code]
    for start in range(0, len(short), JOINED):
        some = short[start : start + JOINED]
        words = [word for word in " ".join(some).split() if word.isalpha()]
        found[_language(" ".join(dict.fromkeys(words))) or "en"] += len(some)
    del found["en"]
    if found.total() < FOREIGN_SHARE * len(sample):
        return []
    commonest = found.most_common(3)
    return [code for code, size in commonest if size >= found.total() / 5] or [commonest[0][0]]


def _language(text: str) -> str | None:
    """Return the text's language, or None if that is unclear."""
    ranked = _identifier().rank(text)
    (code, best), english = ranked[0], dict(ranked)["en"]
    return "en" if english > 0.5 else str(code) if best > ODDS * english and code != "zxx" else None


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
