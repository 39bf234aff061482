"""Synthetic messages to a clinic, with their medicines, tests, symptoms and times. None is from a person."""

import random
import re

import pandas as pd

from alloop.tasks.classification.synthetic.inbox import one_of, worded
from alloop.tasks.classification.synthetic.phrases import ASIDES, REQUESTS, WORDS

CLASSES = {"drug": "MEDICINE", "test": "TEST", "ailment": "SYMPTOM", "day": "TIME", "while": "TIME"}
INVENTED = 0.3  # of the medicines, so that some are always new to the model
_STEMS, _ENDINGS = (
    ["vel", "zor", "cal", "mira", "toxa", "lun", "bex"],
    ["pril", "zole", "mab", "tan", "dine", "x"],
)


def tagged_inbox(size: int, seed: int) -> pd.DataFrame:
    draw, messages = random.Random(seed), dict[str, list[dict[str, object]]]()
    templates = [*ASIDES, *(template for each in REQUESTS.values() for template in each)]
    while len(messages) < size:
        text, entities = "", []
        chosen = " ".join(worded(template, draw) for template in draw.sample(templates, draw.randint(1, 3)))
        for place, piece in enumerate(re.split(r"\{(\w+)\}", chosen)):
            words = one_of(WORDS[piece].split("|"), draw) if place % 2 else piece
            if place % 2 and piece == "drug" and draw.random() < INVENTED:
                words = "".join([*draw.sample(_STEMS, 2), draw.choice(_ENDINGS)])
            if place % 2 and piece in CLASSES:
                entities.append({"start": len(text), "end": len(text) + len(words), "label": CLASSES[piece]})
            text += words
        messages[text] = entities
    ids = [f"synthetic-{number:05d}" for number in range(size)]
    return pd.DataFrame({"id": ids, "text": [*messages], "entities": [*messages.values()]})
