"""A trained reader: its predictions, its samples and its files."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from pydantic import Field
from torch import Tensor

from alloop.files.offsets import whole_characters
from alloop.frames import Content, Predictions
from alloop.hashing import derive_seed
from alloop.models.base import Likeliest, Model, Sampler, Samples
from alloop.models.batching import length_batches
from alloop.models.device import seeded
from alloop.models.neural.bayes import pure_passes
from alloop.models.neural.description import NetworkDescription
from alloop.models.saved import save_model
from alloop.models.text.passages import GROUP_TOKENS, Cutter, Passage
from alloop.progress import progress
from alloop.tasks.qa.learner.decoding import Candidates, best_spans, likeliest_columns, sampled_probabilities
from alloop.tasks.qa.learner.network import SpanNetwork, windows_of
from alloop.tasks.qa.spans import UNANSWERABLE, to_value

SAMPLED_AT_ONCE = 2000  # passages times samples
RANKED = 6  # how many answers `likeliest` returns
LONGEST_ANSWER = 30  # tokens, unless the training labels have longer ones

Decoder = Callable[[list[Passage]], Candidates]


class ReaderDescription(NetworkDescription):
    # Whether to follow the paper: BiDAF without alloop's additions, or a transformer with the two-layer head.
    as_published: bool
    words: list[str] = Field(default_factory=list)  # the words that have learned vectors
    longest_answer: int = LONGEST_ANSWER
    always_answers: bool = False


@dataclass
class Reader(Model):
    network: SpanNetwork
    cutter: Cutter
    description: ReaderDescription
    samples: int
    chunk_size = 256

    def __post_init__(self) -> None:
        self.encoder_spec = self.description.encoder

    def predict(self, items: Content) -> Predictions:
        return self.answers(items, self._usual_decoder)

    @cached_property
    def _usual_decoder(self) -> Decoder:
        return self.decoder(self.samples, seed=0)

    def answers(self, items: Content, decoder: Decoder) -> Predictions:
        passages, candidates = self._read(items, decoder)
        best = candidates.columns_NK2[:, 0].tolist()
        confidence = candidates.best_NT2.mean(1).double().prod(1).numpy()
        values = list(map(_value, items["context"].tolist(), passages, best))
        return pd.DataFrame(
            {"value": values, "confidence": confidence, "uncertainty": 1 - confidence}, items.index
        )

    def likeliest(self, items: Content) -> Likeliest:
        passages, found = self._read(items, self._usual_decoder)
        rows = zip(items["context"].tolist(), passages, found.columns_NK2[:, :RANKED].tolist(), strict=True)
        values = [[_value(context, passage, span) for span in spans] for context, passage, spans in rows]
        return Likeliest(np.array(values, object), found.joint_NTK[..., :RANKED].mean(1).numpy())

    def sampler(self, samples: int, seed: int) -> Sampler:
        decoder = self.decoder(samples, seed)

        def sample(items: Content) -> Samples:
            candidates = self._read(items, decoder)[1]
            return Samples(candidates.distributions(), candidates.best_NT2)

        return sample

    @torch.no_grad()
    def decoder(self, samples: int, seed: int) -> Decoder:
        """Draw the head's weights once, and return a function that finds passages' likeliest answers.

        If `samples` is 0, the function makes one pass with the mean weights.
        """
        network, longest = self.network.eval(), self.description.longest_answer
        head = network.head.draw(samples, seeded(seed))

        def pure_logits(passages: list[Passage], rows: Tensor) -> Tensor:
            seeds = [derive_seed(seed, sample) for sample in range(samples)]
            passes = enumerate(pure_passes(network.features, windows_of(passages), seeds))
            return torch.cat([head(features[rows], passages, slice(t, t + 1)) for t, features in passes], 2)

        @torch.no_grad()
        def decode(passages: list[Passage]) -> Candidates:
            reading = network(passages, self.description.always_answers)
            columns_NM = likeliest_columns(reading.log_probs_NL2)
            log_probs_NM2 = reading.log_probs_NL2.take_along_dim(columns_NM[..., None], 1)
            if not samples:
                return best_spans(log_probs_NM2.exp()[:, :, None], columns_NM, longest)
            rows = reading.rows_NL.gather(1, columns_NM)
            if self.description.sampling.pure:
                logits = pure_logits(passages, rows)
            else:
                step = max(1, SAMPLED_AT_ONCE // samples)
                parts = (slice(start, start + step) for start in range(0, len(passages), step))
                logits = torch.cat(
                    [head(reading.features[rows[part]], passages[part], slice(None)) for part in parts]
                )
            probs_NMT2 = sampled_probabilities(logits, log_probs_NM2)
            return best_spans(probs_NMT2, columns_NM, longest)

        return decode

    def _read(self, items: Content, decoder: Decoder) -> tuple[list[Passage], Candidates]:
        passages = list(map(self.cutter.passage, items["question"].tolist(), items["context"].tolist()))
        lengths = [len(passage) for passage in passages]
        groups, parts = list(length_batches(lengths, GROUP_TOKENS)), []
        with progress("Reading", sum(lengths)) as advance:
            for group in groups:
                parts.append(vars(decoder([passages[row] for row in group])))
                advance(sum(lengths[row] for row in group))
        order = torch.from_numpy(np.concatenate(groups).argsort())
        joined = {name: torch.cat([part[name].cpu() for part in parts])[order] for name in parts[0]}
        return passages, Candidates(**joined)

    def save(self, folder: Path) -> None:
        save_model(folder, self.description, self.network.weights())


def _value(context: str, passage: Passage, columns: list[int]) -> str:
    first, last = columns
    if not first:
        return UNANSWERABLE
    span = int(passage.offsets[first - 1, 0]), int(passage.offsets[last - 1, 1])
    return to_value([whole_characters(span, context)])
