"""Trains the readers that find an answer's span."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from alloop.frames import Content, Items, among
from alloop.hashing import digest
from alloop.models.base import Evidence, Resources
from alloop.models.device import seeding
from alloop.models.learner import EncoderLearner
from alloop.models.neural.recipe import Recipe
from alloop.models.neural.training import train, validation_split
from alloop.models.text.ngrams import count_ngrams
from alloop.models.text.passages import Cutter
from alloop.models.text.topics import topics
from alloop.notes.training import TrainingNote
from alloop.settings import Settings
from alloop.tasks.qa.learner import no_answer
from alloop.tasks.qa.learner.features import SpanEncoder, SpanTransformer
from alloop.tasks.qa.learner.network import Example, windows_of
from alloop.tasks.qa.learner.reader import Reader
from alloop.tasks.qa.learner.recipes import LONGEST_ANSWER, ReaderDescription, preset_of, wanted_reader
from alloop.tasks.qa.spans import UNANSWERABLE, to_spans

# How many characters of a context are embedded, which is enough to tell contexts apart.
CONTEXT_OPENING = 2000


class SpanLearner(EncoderLearner):
    content_columns = ("question", "context")

    def __init__(
        self, settings: Settings, resources: Resources, wanted: ReaderDescription | None = None
    ) -> None:
        """If `wanted` is given, that reader is trained in place of the one that the settings ask for."""
        super().__init__(settings, resources, {})
        self._description = wanted or wanted_reader(settings)

    @cached_property
    def encoder(self) -> SpanEncoder:
        return self.encoders.latest(SpanTransformer, self._description.encoder, tokens_only=True)

    @cached_property
    def training_recipe(self) -> Recipe:
        preset = preset_of(self.settings)
        usual = preset.recipe if preset else self.encoder.recipe(self._description)
        return usual.changed(self.settings.training)

    @property
    def recipe(self) -> str:
        pool, samples = self.resources.pool_sample(no_answer.POOL_SAMPLE)["key"], self.settings.model.samples
        return digest(self._described([]), self.training_recipe, samples, *pool)

    def _described(self, words: list[str]) -> ReaderDescription:
        return self._description.model_copy(update={"encoder": self.encoder.spec, "words": words})

    def starting_model(self) -> Reader | None:
        if self.encoder.output is None:
            return None
        with seeding(0):
            return Reader(self.encoder, self._described([]), self.settings.model)

    def untrained(self, items: Content) -> Reader:
        """Return a reader with fresh weights. Any vocabulary that it learns comes from `items`."""
        # A context and its questions count as one text. Otherwise a context with several questions would get
        # its rare words into the vocabulary.
        texts = (" ".join([str(context), *asked]) for context, asked in items.groupby("context")["question"])
        return Reader(self.encoder, self._described(self.encoder.vocabulary(texts)), self.settings.model)

    def fit(
        self, items: Content, values: Sequence[str], seed: int, evidence: Evidence | None = None
    ) -> Reader:
        if items.empty and (start := self.starting_model()):
            return start
        if len(guessed := self._unanswerable_in_pool(items, values)):
            items, values = pd.concat([items, guessed]), [*values, *[UNANSWERABLE] * len(guessed)]
        encoder = self.encoder  # It is loaded before seeding, because loading may use random numbers.
        with seeding(seed):
            reader = self.untrained(items)
            examples, contexts = self.examples(reader.cutter, items, values, seed)
            if not examples:
                return reader
            network, passages = reader.network, [example.passage for example in examples]
            encoder.prepare(windows_of(passages))
            network.adapt(passages)
            stops_early = self.training_recipe.patience is not None
            held = validation_split(contexts, seed) if stops_early else np.zeros(len(examples), bool)
            train(
                network,
                network.head,
                network.losses,
                training=[examples[row] for row in np.flatnonzero(~held)],
                validation=[examples[row] for row in np.flatnonzero(held)],
                recipe=self.training_recipe,
                length=lambda example: len(example.passage),
                penalty=network.head.penalty,
            )
        lengths = [last - first + 1 for example in examples for first, last in example.targets]
        reader.description.longest_answer = max(LONGEST_ANSWER, *lengths)
        only_answers = UNANSWERABLE not in list(values)
        reader.description.always_answers = only_answers and len(items) >= no_answer.FEWEST_LABELS
        return reader

    def _unanswerable_in_pool(self, items: Content, values: Sequence[str]) -> Content:
        """Return the pool's items to train on as "No answer", if the labels lack any. See `no_answer`."""
        files = no_answer.answers_only_files(items.assign(value=list(values)))
        if files.empty or (start := self.starting_model()) is None:
            return items[:0]
        pool = self.resources.pool_sample(no_answer.POOL_SAMPLE)
        # `review` holds some of the files' labels out of a fit, and those must not come back as guesses.
        unlabeled = pool[~among(pool["key"], items["key"]) & ~no_answer.from_files(pool)]
        return no_answer.likely_unanswerable(start, files.head(no_answer.POOL_SAMPLE), unlabeled)

    def examples(
        self, cutter: Cutter, items: Content, values: Sequence[str], seed: int
    ) -> tuple[list[Example], list[str]]:
        """Return an example for each label that can be trained on, and a hash of each one's context."""
        examples, contexts = [], []
        rows = zip(items["question"].tolist(), items["context"].tolist(), values, strict=True)
        for question, context, value in rows:
            # The seed depends on the item, so that every fit chooses the same windows and finds them in the
            # cache.
            generator = np.random.default_rng(int(digest(seed, question, context), 16))
            if example := Example.of(cutter.passage(question, context), to_spans(value), generator):
                examples.append(example)
                contexts.append(digest(context))
            else:
                TrainingNote.ANSWERS_WITHOUT_TOKENS.tally([question])
        return examples, contexts

    def load(self, folder: Path) -> Reader:
        return Reader.load(folder, self.encoders, self.settings.model)

    def embed(self, items: Content) -> Tensor:
        """Embed the items by their n-grams, without the encoder. Question and context have equal weight."""
        parts = []
        for texts in (items["question"], items["context"].str.slice(0, CONTEXT_OPENING)):
            codes, distinct = pd.factorize(texts)
            parts.append(topics(count_ngrams(distinct.tolist()))[codes])
        return torch.hstack(parts) / 2**0.5

    def tell_about_labels(self, training: Items) -> None:
        if (training["value"] == UNANSWERABLE).all():
            TrainingNote.ALL_UNANSWERABLE.tell()
        elif len(no_answer.answers_only_files(training)):
            TrainingNote.NONE_UNANSWERABLE.tell(fewest=no_answer.FEWEST_LABELS)
