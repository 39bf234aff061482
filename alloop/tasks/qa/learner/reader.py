"""A trained reader: its predictions and its samples."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from alloop.files.offsets import whole_characters
from alloop.frames import Content, Predictions
from alloop.hashing import derive_seed
from alloop.models.base import Likeliest, Sampler, Samples
from alloop.models.batching import length_batches
from alloop.models.device import current_device, seeded
from alloop.models.neural.bayes import pure_passes
from alloop.models.neural.model import NetworkModel
from alloop.models.text.passages import GROUP_TOKENS, Passage
from alloop.progress import progress
from alloop.settings import ModelSettings
from alloop.tasks.qa.learner.decoding import Candidates, best_spans, likeliest_columns, sampled_probabilities
from alloop.tasks.qa.learner.features import SpanEncoder, SpanTransformer
from alloop.tasks.qa.learner.network import SpanNetwork, windows_of
from alloop.tasks.qa.learner.recipes import ReaderDescription
from alloop.tasks.qa.spans import UNANSWERABLE, to_value

SAMPLED_AT_ONCE = 2000  # passages times samples
RANKED = 6  # how many answers `likeliest` returns

Decoder = Callable[[list[Passage]], Candidates]


class Reader(NetworkModel[SpanEncoder, ReaderDescription]):
    chunk_size = 256
    encoder_class, description_class = SpanTransformer, ReaderDescription

    def __init__(self, encoder: SpanEncoder, description: ReaderDescription, settings: ModelSettings) -> None:
        super().__init__(encoder, description, settings)
        self.cutter, features = encoder.reading(description)
        head = encoder.head(description)
        self.network: SpanNetwork = SpanNetwork(description.sampling.applied_to(features), head)
        self.network.to(current_device()).eval()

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


def _value(context: str, passage: Passage, columns: list[int]) -> str:
    first, last = columns
    if not first:
        return UNANSWERABLE
    span = int(passage.offsets[first - 1, 0]), int(passage.offsets[last - 1, 1])
    return to_value([whole_characters(span, context)])
