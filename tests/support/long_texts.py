"""Synthetic long texts, each with deciding sentences planted among sentences of made-up words."""

import numpy as np
import pandas as pd

CUES = {
    "a": ["invoice", "refund", "charged", "payment", "receipt", "overdraft"],
    "b": ["parcel", "courier", "shipping", "tracking", "delivered", "warehouse"],
    "c": ["password", "login", "username", "locked", "verify", "account"],
}
SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
FILLERS = ["".join(each) for each in np.random.default_rng(0).choice(SYLLABLES, (3000, 3))]


def planted(cues_by_text, sentences=40, seed=0, end=". "):
    """Return the columns `id`, `text`, and `planted`, which lists each text's sentences of its cues.

    Every text draws its fillers from 30 words of its own, which outweigh the cues in the text as a whole.
    """
    random, rows = np.random.default_rng(seed), []
    for number, kinds in enumerate(cues_by_text):
        own = np.array(FILLERS)[random.integers(len(FILLERS), size=30)]
        lines = [" ".join(words) for words in random.choice(own, (sentences, 8))]
        deciding = [" ".join([*random.choice(CUES[kind], 3, replace=False), own[0]]) for kind in kinds]
        for sentence in deciding:
            lines.insert(random.integers(len(lines) + 1), sentence)
        rows.append((f"{seed}-{number}", end.join(lines) + end.strip(), deciding))
    return pd.DataFrame(rows, columns=["id", "text", "planted"])


def one_class_each(size, classes=("a", "b", "none"), **options):
    """Return texts with a `label`. The class `none` has no planted sentence."""
    labels = [classes[number % len(classes)] for number in range(size)]
    return planted([[each] * (each in CUES) for each in labels], **options).assign(label=labels)


def several_labels(size, **options):
    """Return texts with `labels`, which are any of the three classes."""
    labels = [[each for bit, each in enumerate(CUES) if number >> bit & 1] for number in range(size)]
    return planted(labels, **options).assign(labels=labels)
