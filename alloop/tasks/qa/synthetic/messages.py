"""Synthetic messages from patients about one symptom, each asked the same five questions.

That is the shape of the job in Liu et al. (2020), in texts short enough for a pool many times the budget.
No real patient is in them.
"""

import random

import pandas as pd

from alloop.tasks.qa.synthetic import phrases
from alloop.tasks.qa.synthetic.phrases import ATTRIBUTES, SYMPTOMS
from alloop.tasks.qa.synthetic.script import Script, attributes_of

QUESTIONS = {name: attribute.questions[0].format("symptom") for name, attribute in ATTRIBUTES.items()}


def symptom_messages(messages: int, seed: int) -> pd.DataFrame:
    """Distinct messages, with a row for each question on each, in the Hugging Face layout."""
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
