"""Builds a synthetic text from the phrases, and keeps track of where each answer is."""

import random
from collections.abc import Sequence
from typing import TypeVar

from alloop.files.offsets import Span
from alloop.tasks.qa.synthetic import phrases
from alloop.tasks.qa.synthetic.phrases import ATTRIBUTES, LOCATION, Symptom

ZIPF_EXPONENT = 1.3

Option = TypeVar("Option")
Topic = tuple[str, str]  # a symptom's usual name, and an attribute


def attributes_of(symptom: Symptom) -> list[str]:
    return [name for name in ATTRIBUTES if name != LOCATION or symptom.places]


class Script:
    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        self.text = ""
        self.answers: dict[Topic, Span] = {}

    def row(self, number: int, question: str, topic: Topic) -> dict[str, object]:
        """Return the row for a question on this topic, in Hugging Face's layout for SQuAD."""
        spans = [self.answers[topic]] if topic in self.answers else []
        texts, starts = [self.text[start:end] for start, end in spans], [start for start, _ in spans]
        return {
            "id": f"synthetic-{number:05d}",
            "question": question,
            "context": self.text,
            "answers": {"text": texts, "answer_start": starts},
        }

    def pick(self, options: Sequence[Option]) -> Option:
        """Draw an option by Zipf's law, which gives a few common phrasings and a long tail of rare ones."""
        weights = [rank**-ZIPF_EXPONENT for rank in range(1, len(options) + 1)]
        return self._rng.choices(options, weights)[0]

    def _sometimes(self, share: float) -> bool:
        return self._rng.random() < share

    def _answer(self, symptom: Symptom, attribute: str, other_than: str = "") -> str:
        while True:
            slots = {slot: self.pick(options) for slot, options in phrases.SLOTS.items()}
            answer = self.pick(ATTRIBUTES[attribute].answers or symptom.places).format(**slots)
            if answer.lower() != other_than.lower():
                return answer

    def _tell(self, symptom: Symptom, attribute: str, template: str) -> None:
        """Add a sentence whose `{right}` slot becomes the topic's answer, replacing any earlier answer."""
        topic = (symptom.names[0], attribute)
        right = self._answer(symptom, attribute, self.text[slice(*self.answers.get(topic, (0, 0)))])
        before, after = template.replace("{wrong}", self._answer(symptom, attribute, right)).split("{right}")
        self._add(before + right + after)
        end = len(self.text) - len(after)
        self.answers[topic] = (end - len(right), end)

    def _add(self, words: str) -> None:
        first = words[0].upper() if not self.text.endswith(",") else words[0].lower()
        self.text += " " + (words if words.startswith("I ") else first + words[1:])
