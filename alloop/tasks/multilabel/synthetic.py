"""Synthetic messages to a clinic, each with any number of topics. No real person wrote them."""

import random

import pandas as pd

from alloop.tasks.classification.synthetic.inbox import as_rows, sentences_on
from alloop.tasks.classification.synthetic.phrases import REQUESTS

TOPICS = {0: 0.08, 1: 0.47, 2: 0.33, 3: 0.12}  # the probability of each number of topics in a message


def mixed_inbox(size: int, seed: int) -> pd.DataFrame:
    """Return `size` distinct messages, each with the list of its topics in `labels`."""
    rng, classes, messages = random.Random(seed), list(REQUESTS), dict[str, list[str]]()
    weights = [1 / rank**0.6 for rank in range(1, len(classes) + 1)]
    while len(messages) < size:
        [number] = rng.choices([*TOPICS], [*TOPICS.values()])
        topics = list(dict.fromkeys(rng.choices(classes, weights, k=number)))
        if text := " ".join(sentences_on(topics, rng)):
            messages[text] = sorted(topics)
    return as_rows(messages, "labels")
