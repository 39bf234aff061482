"""Synthetic calls between a nurse and a patient, with questions on the attributes of nine symptoms.

They follow the description of the private corpus in Liu et al. (2020). No real patient is in them. The
figures in the docs depend on this exact output, which a test pins.
"""

import random

import pandas as pd

from alloop.tasks.qa.synthetic import phrases
from alloop.tasks.qa.synthetic.phrases import ATTRIBUTES, SYMPTOMS, Symptom
from alloop.tasks.qa.synthetic.script import Script, Topic, attributes_of

QUESTIONS_PER_DIALOGUE = 3
UNANSWERABLE_SHARE = 0.1


def clinical_dialogues(questions: int, seed: int) -> pd.DataFrame:
    """Return this many `questions` on synthetic dialogues, in Hugging Face's layout for SQuAD.

    With the same `seed`, a longer corpus begins with the shorter one.
    """
    rng = random.Random(seed)
    rows: list[dict[str, object]] = []
    while len(rows) < questions:
        call = Call(rng)
        for topic in call.topics_to_ask():
            rows.append(
                call.row(len(rows) + 1, call.pick(ATTRIBUTES[topic[1]].questions).format(topic[0]), topic)
            )
    return pd.DataFrame(rows[:questions])


class Call(Script):
    """One call about two symptoms, with the place of each answer."""

    def __init__(self, rng: random.Random) -> None:
        super().__init__(rng)
        *present, absent = self._symptoms = rng.sample(SYMPTOMS, 3)
        if self._sometimes(0.4):
            self._say("Nurse", self.pick(phrases.GREETINGS))
            self._say("Patient", self.pick(phrases.GREETED))
        for symptom in rng.sample([*present, absent], 3):
            if symptom is not absent:
                self._discuss(symptom)
            elif self._sometimes(0.5):
                self._say("Nurse", self.pick(phrases.INQUIRIES).format(self.pick(symptom.names)))
                self._say("Patient", self.pick(phrases.DENIALS))
        if self.answers and self._sometimes(0.12):
            self._think_again(present)
        self._say("Nurse", self.pick(phrases.CLOSINGS))

    def topics_to_ask(self) -> list[Topic]:
        every = [(symptom.names[0], name) for symptom in self._symptoms for name in attributes_of(symptom)]
        self._rng.shuffle(every)
        answered = [topic for topic in every if topic in self.answers]
        unanswered = [topic for topic in every if topic not in self.answers]
        return [
            (answered if answered and not self._sometimes(UNANSWERABLE_SHARE) else unanswered).pop()
            for _ in range(QUESTIONS_PER_DIALOGUE)
        ]

    def _discuss(self, symptom: Symptom) -> None:
        name = self.pick(symptom.names)
        attributes = self._rng.sample(attributes_of(symptom), self._rng.choice([2, 2, 3]))
        self._say("Nurse", self.pick(phrases.INQUIRIES).format(name))
        self._say("Patient", self.pick(phrases.ADMISSIONS))
        if self._sometimes(0.35):  # The patient mentions this attribute without being asked.
            attribute = attributes.pop()
            self._tell(symptom, attribute, self.pick(ATTRIBUTES[attribute].replies[1:]).format("{right}"))
        for attribute in attributes:
            wording = ATTRIBUTES[attribute]
            heard = f"{self.pick(phrases.ACKNOWLEDGEMENTS)} " if self._sometimes(0.15) else ""
            subject = f"the {name}" if self._sometimes(0.4) else "it"
            self._say("Nurse", heard + self.pick(wording.prompts).format(subject))
            self._say("Patient", self.pick(phrases.HESITATIONS) if self._sometimes(0.25) else "")
            if self._sometimes(0.04):
                self._add(self.pick(phrases.FORGOTTEN))
            elif self._sometimes(0.15):
                self._tell(symptom, attribute, self.pick(phrases.CORRECTIONS))
            else:
                self._tell(symptom, attribute, self.pick(wording.replies).format("{right}"))
            if self._sometimes(0.12):
                kind, remark = self.pick(phrases.DRIFTS)
                self._add(remark.format(self._answer(symptom, kind)))

    def _think_again(self, present: list[Symptom]) -> None:
        name, attribute = self._rng.choice(list(self.answers))
        symptom = next(symptom for symptom in present if symptom.names[0] == name)
        self._say("Nurse", "Anything else?")
        self._say("Patient", "")
        self._tell(symptom, attribute, self.pick(phrases.AFTERTHOUGHTS).replace("{name}", name))

    def _say(self, speaker: str, words: str) -> None:
        self.text += f"\n{speaker}:" if self.text else f"{speaker}:"
        if words:
            self._add(words)
