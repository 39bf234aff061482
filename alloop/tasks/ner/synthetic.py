"""Synthetic messages to a clinic, with medicines, tests, symptoms and times. No real person wrote them."""

import random
import re

import pandas as pd

from alloop.tasks.classification.synthetic.inbox import as_rows, one_of, worded
from alloop.tasks.classification.synthetic.phrases import ASIDES, REQUESTS, WORDS

CLASSES = {"drug": "MEDICINE", "test": "TEST", "ailment": "SYMPTOM", "day": "TIME", "while": "TIME"}
INVENTED = 0.3  # the share of medicines with a made-up name, so that some are always new to the model
_STEMS = ["vel", "zor", "cal", "mira", "toxa", "lun", "bex"]
_ENDINGS = ["pril", "zole", "mab", "tan", "dine", "x"]


def tagged_inbox(size: int, seed: int) -> pd.DataFrame:
    """Return `size` distinct messages, each with its `entities`."""
    rng, messages = random.Random(seed), dict[str, list[dict[str, object]]]()
    templates = [*ASIDES, *(template for each in REQUESTS.values() for template in each)]
    while len(messages) < size:
        text, entities = "", []
        chosen = " ".join(worded(template, rng) for template in rng.sample(templates, rng.randint(1, 3)))
        for place, piece in enumerate(re.split(r"\{(\w+)\}", chosen)):
            words = one_of(WORDS[piece].split("|"), rng) if place % 2 else piece
            if place % 2 and piece == "drug" and rng.random() < INVENTED:
                words = "".join([*rng.sample(_STEMS, 2), rng.choice(_ENDINGS)])
            if place % 2 and piece in CLASSES:
                entities.append({"start": len(text), "end": len(text) + len(words), "label": CLASSES[piece]})
            text += words
        messages[text] = entities
    return as_rows(messages, "entities")
