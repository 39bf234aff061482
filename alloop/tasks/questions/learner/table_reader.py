"""A trained reader of a table's questions: its predictions and its samples.

In shapes, Q counts questions, N texts, R rows of states, D features and T samples.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from itertools import zip_longest
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from alloop.files.offsets import Span
from alloop.frames import Content, Examples, Predictions, confidence_column
from alloop.models.base import CellChances, Sampler, Samples
from alloop.models.batching import length_batches
from alloop.models.device import current_device, seeded
from alloop.models.neural.bayes import DropoutPosterior
from alloop.models.neural.decisions import decision_samples
from alloop.models.neural.model import NetworkModel
from alloop.models.text.passages import GROUP_TOKENS
from alloop.progress import progress
from alloop.settings import ModelSettings
from alloop.tasks.qa.learner.features import SpanEncoder, SpanTransformer
from alloop.tasks.qa.learner.recipes import ReaderDescription
from alloop.tasks.questions.cells import Cells, as_typed, cells_of, value_from, wordings
from alloop.tasks.questions.learner.network import TableHead, TableNetwork
from alloop.tasks.questions.learner.span_sets import SpanSets
from alloop.tasks.questions.learner.texts import Text
from alloop.wording import fold

SUREST = 1e-9  # A probability is kept this far from 0 and 1, so that its log odds are finite.


class TableTransformer(SpanTransformer):
    lower_thirds = (1, 2)  # A low layer still shows what kind of word a token is, such as a name or a time.


class TableDescription(ReaderDescription):
    questions: dict[str, str]  # the wording that each question had in training, by its id
    most_spans: int = 1  # the most spans in one predicted cell


class TableReader(NetworkModel[SpanEncoder, TableDescription]):
    chunk_size, has_one_class = 256, False
    encoder_class, description_class = TableTransformer, TableDescription

    def __init__(self, encoder: SpanEncoder, description: TableDescription, settings: ModelSettings) -> None:
        super().__init__(encoder, description, settings)
        self._cutter, features = encoder.reading(description)
        self.questions = self._every_question = list(description.questions)
        head = TableHead(len(self.questions), encoder.feature_width, encoder.output)
        self.network: TableNetwork = TableNetwork(features, head).to(current_device()).eval()

    def asked(self, questions: Iterable[str]) -> Self:
        """Take the project's questions. The model leaves those open that were added after its training."""
        self._every_question = list(questions)
        return self

    def text(self, words: str) -> Text:
        return Text(words, self._cutter.passages(tuple(self.description.questions.values()), words))

    def predict(self, items: Content) -> Predictions:
        found = self._each(items, lambda texts: self._answers(texts, self.span_sets(texts)))
        confidence_NQ = np.array([own for _, own in found]).reshape(len(items), len(self.questions))
        whole = confidence_NQ.prod(1)
        values = [value_from(cells, self._every_question) for cells, _ in found]
        by_question = dict(zip(map(confidence_column, self.questions), confidence_NQ.T, strict=True))
        columns = {"value": values, "confidence": whole, "uncertainty": 1 - whole}
        return pd.DataFrame(columns | by_question, items.index)

    def span_sets(self, texts: Sequence[Text]) -> SpanSets:
        sets: SpanSets = self.network(texts, self.description.most_spans)
        return sets

    def _answers(self, texts: Sequence[Text], sets: SpanSets) -> list[tuple[Cells, list[float]]]:
        rows = self._best(texts, sets)
        return list(zip(rows, self.log_probabilities(texts, sets, rows).exp().T.tolist(), strict=True))

    def _best(self, texts: Sequence[Text], sets: SpanSets) -> list[Cells]:
        best = sets.best()
        return [
            {
                question: [span for span in map(text.span, tokens) if span[0] < span[1]]
                for question, tokens in zip(self.questions, best[row :: len(texts)], strict=True)
            }
            for row, text in enumerate(texts)
        ]

    def log_probabilities(self, texts: Sequence[Text], sets: SpanSets, rows: Sequence[Cells]) -> Tensor:
        """Return (Q, N): the log probability of each cell's words in any place, or 0 if it is open."""
        pairs = [
            (text, cells.get(each))
            for each in self.questions
            for text, cells in zip(texts, rows, strict=True)
        ]
        # `log_weights` counts every subset of the places, so they must fit in a set, unless it has only one.
        most = sets.most if sets.most > 1 else None
        answers = [text.answers(text.everywhere(spans, most)) if spans else [] for text, spans in pairs]
        is_asked = sets.more_C.new_tensor([spans is not None for _, spans in pairs])
        # Only a label with more spans than a set can have gets a weight that the total lacks.
        log_probs = (sets.log_weights(answers) - sets.log_total()).clamp(max=0) * is_asked
        return log_probs.view(len(self.questions), len(texts))

    def probabilities(self, items: Examples) -> NDArray[np.float64]:
        values = dict(zip(items["text"], items["value"], strict=True))

        def judge(texts: list[Text]) -> list[float]:
            rows = [cells_of(values[text.words], self.questions) for text in texts]
            return self.log_probabilities(texts, self.span_sets(texts), rows).sum(0).exp().tolist()

        return np.array(self._each(items, judge))

    def cell_probabilities(self, items: Content, wanted: Sequence[Collection[str]]) -> list[CellChances]:
        by_text = dict(zip(items["text"], wanted, strict=True))
        return self._each(items, lambda texts: self._chances(texts, [by_text[each.words] for each in texts]))

    def _chances(self, texts: Sequence[Text], wanted: Sequence[Collection[str]]) -> list[CellChances]:
        sets = self.span_sets(texts)
        # Each turn has one candidate for every cell. The model's own come first, and so keep their places.
        turns: list[list[Cells]] = [self._best(texts, sets), [cells_of("", self.questions)] * len(texts)]
        for values in zip_longest(*wanted):
            turns.append([self._placed(texts, sets, row, value) for row, value in enumerate(values)])
        probs_TQN = torch.stack([self.log_probabilities(texts, sets, rows) for rows in turns]).exp().tolist()

        def distinct(row: int, column: int, question: str) -> dict[str, float]:
            by_words: dict[str, tuple[str, float]] = {}
            for rows, probs_QN in zip(turns, probs_TQN, strict=True):
                if (spans := rows[row].get(question)) is not None:
                    candidate = value_from({question: spans}, ()), probs_QN[column][row]
                    by_words.setdefault(fold(as_typed(spans, texts[row].words)), candidate)
            return dict(by_words.values())

        return [
            {question: distinct(row, column, question) for column, question in enumerate(self.questions)}
            for row in range(len(texts))
        ]

    def _placed(self, texts: Sequence[Text], sets: SpanSets, row: int, value: str | None) -> Cells:
        """Return a value's cells, with each answer in only the likeliest of the places that have its words.

        A cell that the model could not give is left out. It has too many answers, or one in an unread part.
        """
        text, placed = texts[row], Cells()

        def score(cell: int, span: Span) -> float:
            tokens = (each for places in text.answers([span]) for each in places)
            scores = (float(sets.starts_CL[cell, first] + sets.ends_CL[cell, last]) for first, last in tokens)
            return max(scores, default=-np.inf)

        for question, spans in cells_of(value, self.questions).items() if value is not None else []:
            own = partial(score, self.questions.index(question) * len(texts) + row)
            chosen = [max(places, key=own) for places in wordings(spans, text.words).values()]
            if len(text.answers(chosen)) == len(chosen) <= sets.most:
                placed[question] = chosen
        return placed

    def every_probability(self, items: Content, classes: Sequence[str]) -> NDArray[np.float64]:
        """Return the probability that each text has an answer to each of these questions."""

        def answered(texts: list[Text]) -> list[list[float]]:
            return (-(-self.span_sets(texts).log_total()).expm1()).view(-1, len(texts)).T.tolist()

        found = pd.DataFrame(self._each(items, answered), columns=self.questions, dtype=float)
        return found.reindex(columns=list(classes), fill_value=0.0).to_numpy(copy=True)

    def class_probabilities(self, items: Content, class_id: str) -> NDArray[np.float64] | None:
        return self.every_probability(items, [class_id])[:, 0] if class_id in self.questions else None

    def sampler(self, samples: int, seed: int) -> Sampler:
        ones = torch.ones_like(self.network.head.scale_D)[None]
        masks_TD = DropoutPosterior(self.description.sampling.dropout).draw(ones, samples, seeded(seed))[:, 0]

        def sample(items: Content) -> Samples:
            return decision_samples(
                self._each(items, partial(self._sampled, masks_TD)), samples, items["text"]
            )

        return sample

    def _sampled(self, masks_TD: Tensor, texts: list[Text]) -> Sequence[Tensor]:
        """Return (T, Q) for each text: the probability of each predicted cell under each dropout mask.

        Summing over all sets of spans again for each mask would take longer than encoding does. So a cell's
        log odds are taken to be linear in the weights, and one backward pass gives their slopes.
        """
        head, (states_QRD, rows) = self.network.head, self.network.states(texts)
        learned_QR3, pretrained = head(states_QRD)
        with torch.enable_grad():
            most = self.description.most_spans
            sets = self.network.span_sets(texts, rows, learned_QR3.requires_grad_(), pretrained, most)
            probs_QN = self.log_probabilities(texts, sets, self._best(texts, sets)).exp()
            log_odds_QN = probs_QN.logit(SUREST)
            [slopes_QR3] = torch.autograd.grad(log_odds_QN.sum(), learned_QR3)
        (own_QD3, mean_QD3), centred_QRD = head.learned(), states_QRD - head.centre_Q1D
        shares_QRD = centred_QRD * (slopes_QR3 @ own_QD3.mT) + centred_QRD.mean(0) * (
            slopes_QR3 @ mean_QD3.mT
        )
        by_text = shares_QRD.split([text.passages[0].rows for text in texts], 1)
        shifts_NQT = torch.stack([each.sum(1) for each in by_text]) @ (masks_TD - 1).T
        return (log_odds_QN.detach().T[..., None] + shifts_NQT).sigmoid().mT.float().unbind()

    @torch.no_grad()
    def _each(self, items: Content, work: Callable[[list[Text]], Sequence[Any]]) -> list[Any]:
        """Return the result of `work` for each item, calling it on batches of texts of similar length."""
        texts, results = list(map(self.text, items["text"].tolist())), dict[int, Any]()
        lengths = list(map(len, texts))
        with progress("Reading", sum(lengths)) as advance:
            for group in length_batches(lengths, GROUP_TOKENS):
                results.update(zip(group, work([texts[row] for row in group]), strict=True))
                advance(sum(lengths[row] for row in group))
        return [results[row] for row in range(len(texts))]
