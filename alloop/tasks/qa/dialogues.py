"""Synthetic calls between a nurse and a patient, with questions on the attributes of nine symptoms.

They follow the description of the private corpus in Liu et al. (2020). No real patient is in them.
The published figures rest on this exact output, which a test pins.
"""

import random
from collections.abc import Sequence
from typing import TypeVar

import pandas as pd

from alloop.tasks.qa import phrases
from alloop.tasks.qa.phrases import ATTRIBUTES, LOCATION, SYMPTOMS, Symptom
from alloop.tasks.qa.spans import Span

QUESTIONS_PER_DIALOGUE = 3
UNANSWERABLE_SHARE = 0.1
ZIPF_EXPONENT = 1.3

Option = TypeVar("Option")
Topic = tuple[str, str]  # a symptom's usual name, and an attribute


def clinical_dialogues(questions: int, seed: int) -> pd.DataFrame:
    """In the Hugging Face layout. With the same seed, a longer corpus begins with the shorter one."""
    chance = random.Random(seed)
    rows: list[dict[str, object]] = []
    while len(rows) < questions:
        call = _Call(chance)
        for topic in call.topics_to_ask():
            spans = [call.answers[topic]] if topic in call.answers else []
            texts, starts = [call.text[start:end] for start, end in spans], [start for start, _ in spans]
            rows.append(
                {
                    "id": f"synthetic-{len(rows) + 1:05d}",
                    "question": call.pick(ATTRIBUTES[topic[1]].questions).format(topic[0]),
                    "context": call.text,
                    "answers": {"text": texts, "answer_start": starts},
                }
            )
    return pd.DataFrame(rows[:questions])


def _attributes(symptom: Symptom) -> list[str]:
    return [name for name in ATTRIBUTES if name != LOCATION or symptom.places]


class _Call:
    def __init__(self, chance: random.Random) -> None:
        self._chance = chance
        self.text = ""
        self.answers: dict[Topic, Span] = {}
        *present, absent = self._symptoms = chance.sample(SYMPTOMS, 3)
        if self._sometimes(0.4):
            self._say("Nurse", self.pick(phrases.GREETINGS))
            self._say("Patient", self.pick(phrases.GREETED))
        for symptom in chance.sample([*present, absent], 3):
            if symptom is not absent:
                self._discuss(symptom)
            elif self._sometimes(0.5):
                self._say("Nurse", self.pick(phrases.INQUIRIES).format(self.pick(symptom.names)))
                self._say("Patient", self.pick(phrases.DENIALS))
        if self.answers and self._sometimes(0.12):
            self._think_again(present)
        self._say("Nurse", self.pick(phrases.CLOSINGS))

    def pick(self, options: Sequence[Option]) -> Option:
        """By Zipf's law, which gives a few common phrasings and a long tail of rare ones."""
        weights = [rank**-ZIPF_EXPONENT for rank in range(1, len(options) + 1)]
        return self._chance.choices(options, weights)[0]

    def topics_to_ask(self) -> list[Topic]:
        every = [(symptom.names[0], name) for symptom in self._symptoms for name in _attributes(symptom)]
        self._chance.shuffle(every)
        answered = [topic for topic in every if topic in self.answers]
        unanswered = [topic for topic in every if topic not in self.answers]
        return [
            (answered if answered and not self._sometimes(UNANSWERABLE_SHARE) else unanswered).pop()
            for _ in range(QUESTIONS_PER_DIALOGUE)
        ]

    def _sometimes(self, share: float) -> bool:
        return self._chance.random() < share

    def _discuss(self, symptom: Symptom) -> None:
        name = self.pick(symptom.names)
        attributes = self._chance.sample(_attributes(symptom), self._chance.choice([2, 2, 3]))
        self._say("Nurse", self.pick(phrases.INQUIRIES).format(name))
        self._say("Patient", self.pick(phrases.ADMISSIONS))
        if self._sometimes(0.35):  # told before it is asked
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
        name, attribute = self._chance.choice(list(self.answers))
        symptom = next(symptom for symptom in present if symptom.names[0] == name)
        self._say("Nurse", "Anything else?")
        self._say("Patient", "")
        self._tell(symptom, attribute, self.pick(phrases.AFTERTHOUGHTS).replace("{name}", name))

    def _answer(self, symptom: Symptom, attribute: str, other_than: str = "") -> str:
        while True:
            slots = {slot: self.pick(options) for slot, options in phrases.SLOTS.items()}
            answer = self.pick(ATTRIBUTES[attribute].answers or symptom.places).format(**slots)
            if answer.lower() != other_than.lower():
                return answer

    def _tell(self, symptom: Symptom, attribute: str, template: str) -> None:
        """Say a sentence whose `{right}` becomes the answer, in place of any earlier one."""
        topic = (symptom.names[0], attribute)
        right = self._answer(symptom, attribute, self.text[slice(*self.answers.get(topic, (0, 0)))])
        before, after = template.replace("{wrong}", self._answer(symptom, attribute, right)).split("{right}")
        self._add(before + right + after)
        end = len(self.text) - len(after)
        self.answers[topic] = (end - len(right), end)

    def _say(self, speaker: str, words: str) -> None:
        self.text += f"\n{speaker}:" if self.text else f"{speaker}:"
        if words:
            self._add(words)

    def _add(self, words: str) -> None:
        first = words[0].upper() if not self.text.endswith(",") else words[0].lower()
        self.text += " " + (words if words.startswith("I ") else first + words[1:])
