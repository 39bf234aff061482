"""Synthetic calls between a nurse and a patient as a table, with the same questions for every call."""

import random

import pandas as pd

from alloop.tasks.qa.dialogues import Call
from alloop.tasks.qa.synthetic.messages import QUESTIONS
from alloop.tasks.questions.cells import as_typed


def call_table(calls: int, seed: int) -> pd.DataFrame:
    """Return a row for each call. A call is about two symptoms, so a cell has up to two answers."""
    rng, rows = random.Random(seed), []
    for number in range(1, calls + 1):
        call = Call(rng)
        cells = {
            name: as_typed([span for (_, about), span in call.answers.items() if about == name], call.text)
            for name in QUESTIONS
        }
        rows.append({"id": f"synthetic-{number:05d}", "text": call.text} | cells)
    return pd.DataFrame(rows)
