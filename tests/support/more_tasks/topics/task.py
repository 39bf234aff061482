"""A value is the topics' ids with spaces between, so "no topic" is the empty string."""

import random
from collections import Counter

import numpy as np
import pandas as pd
import torch
from pydantic import BaseModel

from alloop.files.kinds import AnswerKind
from alloop.models.base import Learner, Model, Samples
from alloop.models.device import seeded
from alloop.models.saved import load_model, save_model
from alloop.models.text.ngrams import count_ngrams
from alloop.tasks.base import Task
from alloop.tasks.form import DETAILS, Form
from alloop.tasks.labels import Labels
from alloop.tasks.metric import Counts, Metric

NONE = "(none)"


def joined(ids):
    return " ".join(sorted(set(ids)))


def split(cell):
    return [name for name in map(str.strip, cell.split(";")) if name not in ("", NONE)]


class TopicLabels(Labels):
    column, kind = "topics", AnswerKind.CHOICES

    def read(self, table, content):
        if (column := table.optional(self.settings.data.label_column, self.column)) is None:
            return [None] * len(table)
        cells = table.take(column).tolist()
        self.classes.declare(sorted({name for cell in cells for name in split(cell)}))
        return [self.parse(cell, {}) if cell.strip() else None for cell in cells]

    def parse(self, typed, item):
        return joined(map(self.classes.require, split(typed)))

    def display(self, value, item):
        return "; ".join(sorted(self.classes.names[each] for each in value.split())) or NONE

    @classmethod
    def vote(cls, ballot):
        votes = Counter(" ".join(ballot).split())
        tied = len(ballot) / 2 in votes.values()
        return None if tied else joined(each for each in votes if votes[each] > len(ballot) / 2), True

    @staticmethod
    def merge(value, merged):
        return joined(merged.get(each, each) for each in value.split())


class TopicForm(Form):
    def config(self, last):
        names = [*map(self.classes.stored_name, self.classes.names), NONE]
        choices = "".join(f'<Choice value="{name}"/>' for name in names)
        return f"""<View>{DETAILS}<Text name="text" value="$text"/>
            <Choices name="topics" toName="text" choice="multiple">{choices}</Choices></View>"""

    def to_result(self, value, item):
        choices = [*map(self.classes.stored_name, value.split())] or [NONE]
        return [{"from_name": "topics", "to_name": "text", "type": "choices", "value": {"choices": choices}}]

    def from_result(self, result, item):
        chosen = [name for part in result for name in part["value"]["choices"]]
        return joined(self.classes.require(name) for name in chosen if name != NONE) if chosen else None


class MicroF1(Metric):
    name = "micro_f1"

    def counts(self, predicted, items):
        said, gold = ([set(value.split()) for value in values] for values in (predicted, items["value"]))
        return Counts.f1([*map(len, map(set.intersection, said, gold))], [*map(len, said)], [*map(len, gold)])


def features(items):
    counts = count_ngrams(items["text"].tolist()).tocoo()
    dense = np.zeros((len(items), 512), np.float32)
    dense[counts.row, counts.col % 512] = 1
    return torch.from_numpy(dense)


class Description(BaseModel):
    ids: list[str]


class TopicModel(Model):
    def __init__(self, ids, weights):
        self.ids, self.weights = ids, weights

    def predict(self, items):
        probs = (features(items) @ self.weights).sigmoid().double().numpy()
        values = [joined(np.array(self.ids)[row > 0.5]) for row in probs]
        sure = np.maximum(probs, 1 - probs).prod(1)
        return pd.DataFrame({"value": values, "confidence": sure, "uncertainty": 1 - sure}, items.index)

    def sampler(self, samples, seed):
        kept = torch.rand(samples, len(self.weights), 1, generator=seeded(seed)) > 0.3

        def sample(items):
            probs = torch.einsum("nd,tdc->ntc", features(items), self.weights * kept / 0.7).sigmoid()
            parts = probs.where(probs.mean(1, keepdim=True) > 0.5, 1 - probs)
            return Samples(torch.stack([parts.prod(2), 1 - parts.prod(2)], 2), parts)

        return sample

    def merge_classes(self, merged):
        self.ids = [merged.get(each, each) for each in self.ids]

    def save(self, folder):
        save_model(folder, Description(ids=self.ids), {"weights": self.weights})


class TopicLearner(Learner):
    recipe = "ridge"

    def fit(self, items, values, seed, evidence=None):
        ids, rows = sorted(set(" ".join(values).split())), features(items)
        wanted = torch.tensor([[3.0 if each in value.split() else -3.0 for each in ids] for value in values])
        return TopicModel(ids, rows.T @ torch.linalg.solve(rows @ rows.T + 3 * torch.eye(len(rows)), wanted))

    def load(self, folder):
        description, tensors = load_model(folder, Description)
        return TopicModel(description.ids, tensors["weights"])

    def embed(self, items):
        return features(items)


class Topics(Task):
    title = "Topics"
    parts = (TopicLabels, TopicForm, MicroF1)
    default_strategy, default_select = "least-confidence", "diverse"

    def learner(self, resources):
        return TopicLearner()

    @staticmethod
    def synthetic_data(seed):
        draw = random.Random(seed)
        words = {"food": "soup bread rice", "sport": "goal race match", "weather": "rain wind frost"}
        filler = ["the", "some", "early", "late", "good", "bad", "local", "more", "less", "daily", "odd"]
        rows = []
        for number in range(600):
            topics = [topic for topic in words if draw.random() < 0.35]
            said = [draw.choice(words[topic].split()) for topic in topics] + draw.sample(filler, 5)
            draw.shuffle(said)
            rows.append((f"synthetic-{number}", " ".join(said), "; ".join(topics) or NONE))
        return pd.DataFrame(rows, columns=["id", "text", "topics"])


TASK = Topics
