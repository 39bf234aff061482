"""Synthetic messages from patients about one symptom, each with the same five questions.

The job is like that in Liu et al. (2020), but the texts are short, so that the pool can be many times larger
than the labelling budget. No real patient is in them.
"""

import random

import pandas as pd

from alloop.tasks.qa.synthetic import phrases
from alloop.tasks.qa.synthetic.phrases import ATTRIBUTES, SYMPTOMS
from alloop.tasks.qa.synthetic.script import Script, attributes_of

QUESTIONS = {name: attribute.questions[0].format("symptom") for name, attribute in ATTRIBUTES.items()}


def symptom_messages(messages: int, seed: int) -> pd.DataFrame:
    """Return a row for each question on each of this many `messages`, in Hugging Face's layout for SQuAD."""
    rng = random.Random(seed)
    written: dict[str, _Message] = {}
    while len(written) < messages:
        message = _Message(rng)
        written.setdefault(message.text, message)
    asked = [(message, attribute) for message in written.values() for attribute in QUESTIONS]
    return pd.DataFrame(
        message.row(number, QUESTIONS[attribute], (message.symptom.names[0], attribute))
        for number, (message, attribute) in enumerate(asked, 1)
    )


class _Message(Script):
    def __init__(self, rng: random.Random) -> None:
        super().__init__(rng)
        symptom = self.symptom = rng.choice(SYMPTOMS)
        self.text = self.pick(phrases.SUBJECTS).format(self.pick(symptom.names))
        for attribute in rng.sample(attributes_of(symptom), rng.choice([1, 1, 2])):
            if self._sometimes(0.2):
                self._tell(symptom, attribute, self.pick(phrases.CORRECTIONS))
            else:
                self._tell(symptom, attribute, self.pick(ATTRIBUTES[attribute].replies).format("{right}"))
            if self._sometimes(0.2):
                kind, remark = self.pick(phrases.DRIFTS)
                self._add(remark.format(self._answer(symptom, kind)))
