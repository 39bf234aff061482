"""Trains the reader of a table's questions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from alloop.frames import Content
from alloop.hashing import digest
from alloop.models.base import Evidence, Resources
from alloop.models.device import seeding
from alloop.models.learner import EncoderLearner
from alloop.models.neural.recipe import Recipe, fixed_schedule
from alloop.models.neural.training import train
from alloop.settings import Settings
from alloop.store.names import PickedBy
from alloop.tasks.qa.learner.features import SpanEncoder
from alloop.tasks.qa.learner.recipes import wanted_reader
from alloop.tasks.questions.cells import Cells, cells_of
from alloop.tasks.questions.learner.network import windows_of
from alloop.tasks.questions.learner.span_sets import Answer
from alloop.tasks.questions.learner.table_reader import TableDescription, TableReader, TableTransformer
from alloop.tasks.questions.learner.texts import Text

# Chosen on validation splits: see docs/results-questions.md. The prior keeps the head from overfitting, so it
# trains on every label.
RECIPE = fixed_schedule(epochs=8, batch_size=16, feature_rate=0, head_rate=0.005, fewest_steps=80)
STEP_TOKENS = 5000  # A step takes fewer texts if they would have more tokens than this.
MOST_SPANS = 40


class Example(NamedTuple):
    text: Text
    cells: list[list[Answer] | None]  # each question's answers, or None for an open cell


class TableLearner(EncoderLearner):
    def __init__(self, settings: Settings, resources: Resources, questions: Mapping[str, str]) -> None:
        """`questions` has each question's wording by its id."""
        super().__init__(settings, resources, questions)
        self._reader = wanted_reader(settings)

    @cached_property
    def encoder(self) -> SpanEncoder:
        return self.encoders.latest(TableTransformer, self._reader.encoder, tokens_only=True)

    def _described(self, words: list[str]) -> TableDescription:
        own = {"encoder": self.encoder.spec, "words": words, "questions": self.classes}
        return TableDescription.model_validate(dict(self._reader) | own)

    @property
    def recipe(self) -> str:
        return digest(self._described([]), RECIPE, self.settings.training)

    def starting_model(self) -> TableReader | None:
        return (
            None
            if self.encoder.output is None
            else TableReader(self.encoder, self._described([]), self.settings.model)
        )

    def fit(
        self, items: Content, values: Sequence[str], seed: int, evidence: Evidence | None = None
    ) -> TableReader:
        encoder, words = self.encoder, items["text"].tolist()  # Loading may use random numbers.
        rows = self._with_likely_blanks(items, [cells_of(value, self.classes) for value in values])
        with seeding(seed):
            # The questions are a part of every text, so that all their words are in any vocabulary.
            vocabulary = encoder.vocabulary(" ".join([text, *self.classes.values()]) for text in words)
            reader = TableReader(encoder, self._described(vocabulary), self.settings.model)
            if not (examples := list(map(partial(self._example, reader, seed), words, rows))):
                return reader
            sizes = [sum(map(len, answers)) for each in examples for answers in each.cells if answers]
            # Once any cell has had several spans, a cell may have one more than any so far.
            reader.description.most_spans = min(MOST_SPANS, max([1, *(n + 1 for n in sizes if n > 1)]))
            network, texts = reader.network, [each.text for each in examples]
            encoder.prepare(windows_of(texts))
            labels = [sum(question in cells for cells in rows) for question in self.classes]
            network.adapt(texts, torch.tensor(labels))
            losses, recipe = partial(_losses, reader), self._recipe(texts)
            train(
                network,
                network.head,
                losses,
                examples,
                [],
                recipe,
                lambda e: len(e.text),
                network.head.penalty,
            )
        return reader

    def _recipe(self, texts: Sequence[Text]) -> Recipe:
        fitting = STEP_TOKENS * len(texts) // sum(map(len, texts))
        size, rate = min(RECIPE.batch_size, max(1, fitting)), self.encoder.recipe(self._reader).feature_rate
        return replace(RECIPE, batch_size=size, feature_rate=rate).changed(self.settings.training)

    def _example(self, reader: TableReader, seed: int, words: str, cells: Cells) -> Example:
        # The seed depends on the text, so that every fit chooses the same windows, which are cached.
        generator = np.random.default_rng(int(digest(seed, words), 16))
        text = reader.text(words).for_training((span for each in cells.values() for span in each), generator)
        found = {question: _at_most(text.answers(spans), MOST_SPANS) for question, spans in cells.items()}
        # A span that touches no token cannot be learned, and must not be learned as "No answer" either.
        usable = {question: answers for question, answers in found.items() if answers or not cells[question]}
        return Example(text, [usable.get(question) for question in self.classes])

    def _with_likely_blanks(self, items: Content, rows: list[Cells]) -> list[Cells]:
        """Train on some open cells of a user's file as "No answer", if the file never says that in a column.

        Such a file leaves a cell blank where there is no answer, and its other cells alone would teach the
        model to answer everything. A blank is taken so wherever the starting model finds no answer either.
        """
        imported = np.flatnonzero(items.reindex(columns=["picked_by"])["picked_by"] == PickedBy.IMPORT)
        said = [[rows[row][each] for row in imported if each in rows[row]] for each in self.classes]
        doubtful = [each for each, cells in zip(self.classes, said, strict=True) if cells and all(cells)]
        blank = [row for row in imported.tolist() if not all(each in rows[row] for each in doubtful)]
        if not blank or (start := self.starting_model()) is None:
            return rows
        for row, guess in zip(blank, start.predict_all(items.iloc[blank])["value"], strict=True):
            rows[row] = {each: [] for each, spans in cells_of(guess, doubtful).items() if not spans} | rows[
                row
            ]
        return rows

    def load(self, folder: Path) -> TableReader:
        return TableReader.load(folder, self.encoders, self.settings.model).asked(self.classes)


def _at_most(answers: list[Answer], spans: int) -> list[Answer]:
    """Leave out later places of each answer, and then later answers, until this many `spans` are left."""
    if sum(map(len, answers)) <= spans:
        return answers
    return [places[: max(1, spans // len(answers))] for places in answers[:spans]]


def _losses(reader: TableReader, examples: list[Example]) -> Tensor:
    """Return each example's negative log probability of giving the answers in all its cells."""
    sets = reader.span_sets([each.text for each in examples])
    cells = [cell for question in zip(*(each.cells for each in examples), strict=True) for cell in question]
    is_asked = sets.more_C.new_tensor([cell is not None for cell in cells])
    losses = (sets.log_total() - sets.log_weights([cell or [] for cell in cells])) * is_asked
    return losses.view(-1, len(examples)).sum(0).float()
