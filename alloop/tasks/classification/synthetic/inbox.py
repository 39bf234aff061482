"""The demo's synthetic messages to a clinic. No real person wrote them.

They are hard in the ways that real messages are. The classes are similar, each is worded in many ways, and
small talk mentions other classes. Some messages are mistyped, some ask for two things, and a few labels are
wrong, so no model reaches 100%.
"""

import random
import re
from collections.abc import Mapping

import pandas as pd

from alloop.tasks.classification.synthetic.phrases import ASIDES, REQUESTS, WORDS

SKEW = 0.6  # the commonest class is about five times the rarest
WITH_ASIDE = 0.5
TWO_REQUESTS = 0.08  # the share of messages with two requests, whose label is either one
HURRIED, MISTYPED_WORDS = 0.3, 0.15
WRONG_LABELS = 0.02


def clinic_inbox(size: int, seed: int) -> pd.DataFrame:
    """Return `size` labelled messages. No two have the same sentences, so the pool has no near copies."""
    rng, classes = random.Random(seed), list(REQUESTS)
    weights = [1 / rank**SKEW for rank in range(1, len(classes) + 1)]
    messages: dict[str, str] = {}
    seen: set[frozenset[str]] = set()
    while len(messages) < size:
        topics = rng.choices(classes, weights, k=1 + (rng.random() < TWO_REQUESTS))
        sentences = sentences_on(topics, rng)
        while frozenset(sentences) in seen:  # The topics stay the same, to keep the classes' shares.
            sentences = sentences_on(topics, rng)
        seen.add(frozenset(sentences))
        text = " ".join(sentences)
        text = _mistyped(text, rng) if rng.random() < HURRIED else text
        messages[text] = rng.choice(classes if rng.random() < WRONG_LABELS else topics)
    return as_rows(messages)


def sentences_on(topics: list[str], rng: random.Random) -> list[str]:
    """Return a sentence on each topic, sometimes with small talk among them."""
    templates = [rng.choice(REQUESTS[topic]) for topic in topics]
    if rng.random() < WITH_ASIDE:
        templates.insert(rng.randrange(len(templates) + 1), rng.choice(ASIDES))
    return [filled(worded(template, rng), rng) for template in templates]


def worded(template: str, rng: random.Random) -> str:
    """Replace each `[a|b]` in a template with one of its alternatives."""
    return re.sub(r"\[(.*?)\]", lambda ways: rng.choice(ways[1].split("|")), template)


def _mistyped(text: str, rng: random.Random) -> str:
    """Return the text in lower case and without punctuation, with a letter missing from some words."""

    def typed(word: str) -> str:
        if len(word) < 4 or rng.random() >= MISTYPED_WORDS:
            return word
        missed = rng.randrange(1, len(word))
        return word[:missed] + word[missed + 1 :]

    return " ".join(map(typed, re.sub(r"[.,?!']", "", text.lower()).split()))


def filled(template: str, rng: random.Random) -> str:
    """Replace each slot in a template, such as `{drug}`, with a word from its list."""
    text = re.sub(r"\{(\w+)\}", lambda slot: one_of(WORDS[slot[1]].split("|"), rng), template)
    return re.sub(r"\ba (?=[aeiou]|X-|ECG|MRI)", "an ", text)


def as_rows(labels_by_text: Mapping[str, object], column: str = "label") -> pd.DataFrame:
    """Return a table with an id, a text and a label in each row."""
    ids = [f"synthetic-{number:05d}" for number in range(len(labels_by_text))]
    return pd.DataFrame({"id": ids, "text": list(labels_by_text), column: list(labels_by_text.values())})


def one_of(options: list[str], rng: random.Random) -> str:
    """Draw an option by Zipf's law, so that the earlier ones are more common."""
    return rng.choices(options, [1 / (rank + 1) ** 1.2 for rank in range(len(options))])[0]
