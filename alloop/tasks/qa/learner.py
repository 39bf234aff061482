"""Trains, saves and loads span readers."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from alloop.errors import AlloopError
from alloop.frames import among
from alloop.hashing import digest
from alloop.models.base import Learner
from alloop.models.bayes import Sampled
from alloop.models.device import current_device
from alloop.models.ngrams import count_ngrams
from alloop.models.saved import load_model
from alloop.models.token_cache import GIGABYTE, TokenCache
from alloop.models.topics import topics
from alloop.models.training import Recipe, restore, seeding, train, validation_split
from alloop.settings import Settings
from alloop.tasks.base import Surroundings
from alloop.tasks.qa import no_answer
from alloop.tasks.qa.backbones import Backbone, BidafBackbone, TransformerBackbone
from alloop.tasks.qa.design import BIDAF, Description, Design, choose_recipe
from alloop.tasks.qa.network import Example, SpanNetwork, windows_of
from alloop.tasks.qa.reader import Reader
from alloop.tasks.qa.spans import UNANSWERABLE, to_spans
from alloop.tasks.qa.windows import Cutter
from alloop.wording import count

LONGEST_ANSWER = 30  # tokens, unless the training labels have longer ones
CONTEXT_OPENING = 2000  # characters: enough to tell contexts apart


class SpanLearner(Learner):
    def __init__(self, settings: Settings, surroundings: Surroundings, design: Design | None = None) -> None:
        """A `design` replaces the one that the settings ask for."""
        self._settings, self._project = settings, surroundings.project
        self._pool_sample = surroundings.pool_sample
        self._design = design or Design.of(settings)
        self._cache = TokenCache(surroundings.cache, int(settings.model.cache_gb * GIGABYTE))
        self._backbones: dict[Design, Backbone] = {}
        self._cut_questions: set[str] = set()
        self._tokenless: set[str] = set()

    def _backbone(self, design: Design) -> Backbone:
        if design not in self._backbones:
            self._backbones[design] = (
                BidafBackbone(design, self._project)
                if design.encoder == BIDAF
                else TransformerBackbone(design, self._project, self._cache)
            )
        return self._backbones[design]

    @cached_property
    def training_recipe(self) -> Recipe:
        return choose_recipe(self._settings, self._backbone(self._design).recipe)

    @property
    def recipe(self) -> str:
        fingerprint = self._backbone(self._design).fingerprint
        pool = self._pool_sample(no_answer.POOL_SAMPLE)["key"]
        return digest(self._design, fingerprint, self.training_recipe, self._settings.model.samples, *pool)

    def _fresh(self, design: Design, words: list[str]) -> Reader:
        backbone = self._backbone(design)
        cutter, features, head = backbone.build(words)
        cutter.cut_questions = self._cut_questions
        if design.pure:
            features = Sampled(features, design.bayes, design.feature_dropout)
        description = Description(
            design=backbone.design,
            fingerprint=backbone.fingerprint,
            words=words,
            longest_answer=LONGEST_ANSWER,
        )
        network = SpanNetwork(features, head).to(current_device()).eval()
        return Reader(network, cutter, description, self._settings.model.samples)

    def starting_model(self) -> Reader | None:
        if not self._backbone(self._design).answers_untrained:
            return None
        with seeding(0):
            return self._fresh(self._design, [])

    def untrained(self, items: pd.DataFrame) -> Reader:
        """Fresh weights, and where word vectors are learned, the vocabulary of these items."""
        texts = [*items["question"].tolist(), *items["context"].unique()]
        return self._fresh(self._design, self._backbone(self._design).words(texts))

    def fit(self, items: pd.DataFrame, values: Sequence[str], seed: int) -> Reader:
        if items.empty and (start := self.starting_model()):
            return start
        if len(guessed := self._unanswerable_in_pool(items, values)):
            items, values = pd.concat([items, guessed]), [*values, *[UNANSWERABLE] * len(guessed)]
        with seeding(seed):
            reader = self.untrained(items)
            examples, contexts = self.examples(reader.cutter, items, values, seed)
            if not examples:
                return reader
            network, passages = reader.network, [example.passage for example in examples]
            self._backbone(self._design).prepare(windows_of(passages))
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

    def _unanswerable_in_pool(self, items: pd.DataFrame, values: Sequence[str]) -> pd.DataFrame:
        files = no_answer.answers_only_files(items.assign(value=list(values)))
        if files.empty or (start := self.starting_model()) is None:
            return items[:0]
        pool = self._pool_sample(no_answer.POOL_SAMPLE)
        # `review` holds some of the files' labels out of a fit, and those must not come back as guesses.
        unlabeled = pool[~among(pool["key"], items["key"]) & ~no_answer.from_files(pool)]
        return no_answer.likely_unanswerable(start, files.head(no_answer.POOL_SAMPLE), unlabeled)

    def examples(
        self, cutter: Cutter, items: pd.DataFrame, values: Sequence[str], seed: int
    ) -> tuple[list[Example], list[str]]:
        """The labels that can be trained on, and a name for the context of each."""
        examples, contexts = [], []
        rows = zip(items["question"].tolist(), items["context"].tolist(), values, strict=True)
        for question, context, value in rows:
            # Seeded by the item, so that every fit wants the same windows and finds them in the cache.
            generator = np.random.default_rng(int(digest(seed, question, context), 16))
            if example := Example.of(cutter.passage(question, context), to_spans(value), generator):
                examples.append(example)
                contexts.append(digest(context))
            else:
                self._tokenless.add(question)
        return examples, contexts

    def load(self, folder: Path) -> Reader:
        description, tensors = load_model(folder, Description)
        with seeding(0):
            reader = self._fresh(description.design, description.words)
        if reader.description.fingerprint != description.fingerprint:
            source = description.design.pretrained
            raise AlloopError(f"{source!r} has changed since the model was trained. Run `alloop retrain`.")
        restore(reader.network.weights(), tensors, folder)
        reader.description = description
        return reader

    def embed(self, items: pd.DataFrame) -> Tensor:
        """By wording, which costs no pass of the encoder. Question and context count alike."""
        parts = []
        for texts in (items["question"], items["context"].str.slice(0, CONTEXT_OPENING)):
            codes, distinct = pd.factorize(texts)
            parts.append(topics(count_ngrams(distinct.tolist()))[codes])
        return torch.hstack(parts) / 2**0.5

    def notes(self) -> list[str]:
        notes = [note for backbone in self._backbones.values() for note in backbone.notes()]
        if self._cut_questions:
            notes.append(
                f"Cut {count(len(self._cut_questions), 'question')} that took over two fifths of a window. "
                "Raise `window` in alloop.toml to read more."
            )
        if self._tokenless:
            notes.append(
                f"Did not train on {count(len(self._tokenless), 'answer')} made only of characters that the "
                f"encoder ignores. One is to {min(self._tokenless)!r}."
            )
        self._cut_questions.clear()
        self._tokenless.clear()
        return notes + self._cache.notes()
