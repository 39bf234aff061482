"""Small learners and synthetic questions, for the tests of the models that read for spans."""

import numpy as np
import pandas as pd

from alloop.models.base import Resources
from alloop.settings import Settings
from alloop.tasks.qa.dialogues import clinical_dialogues
from alloop.tasks.qa.spans import to_value
from alloop.tasks.qa.task import QuestionAnswering


def learner_for(folder, training=None, **model):
    changes = {f"model.{name}": value for name, value in ({"samples": 8} | model).items()}
    changes |= {f"training.{name}": value for name, value in (training or {}).items()}
    task = QuestionAnswering(Settings(task="qa").changed(changes), {})
    return task.learner(Resources(folder, folder / "cache", None))


def labeled(questions, seed=0):
    rows = clinical_dialogues(questions, seed)
    spans = [
        [(start, start + len(text)) for text, start in zip(row["text"], row["answer_start"], strict=True)]
        for row in rows["answers"]
    ]
    return rows.assign(value=list(map(to_value, spans)))


def kinds(count, seed):
    """A task that a tiny network learns in seconds, but only by reading the question."""
    words = {
        "animal": ["cat", "dog", "hen"],
        "colour": ["red", "tan", "ash"],
        "number": ["one", "two", "six"],
    }
    chance, rows = np.random.default_rng(seed), []
    for _ in range(count):
        order, asked = chance.permutation(list(words)), chance.integers(3)
        context = " ".join(chance.choice(words[kind]) for kind in order[:2])
        rows.append((order[asked], context, "none" if asked == 2 else to_value([(4 * asked, 4 * asked + 3)])))
    return pd.DataFrame(rows, columns=["question", "context", "value"])


def logits_of(model, items):
    passages = list(map(model.cutter.passage, items["question"], items["context"]))
    return model.network(passages).log_probs_NL2.detach().exp()
