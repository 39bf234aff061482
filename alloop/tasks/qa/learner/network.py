"""A reader's network: a feature component and a head, run over whole passages.

One softmax covers all the tokens of a passage, so that the scores from its windows are comparable. In shapes,
N counts passages, and L counts a passage's columns: first "no answer", and then its tokens.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from alloop.files.offsets import Span
from alloop.models.batching import length_batches
from alloop.models.neural.model import Network, trainable
from alloop.models.text.passages import GROUP_TOKENS, Passage, Window
from alloop.tasks.qa.learner.heads import Head

TRAINING_WINDOWS = 4
MEASURED_PASSAGES = 200  # enough for each feature's mean and spread


@dataclass(frozen=True)
class Example:
    passage: Passage
    targets: list[tuple[int, int]]  # the first and last column of each right answer

    @classmethod
    def of(cls, passage: Passage, spans: list[Span], generator: np.random.Generator) -> "Example | None":
        """Build a training example, or return None if none of the spans touches a token.

        From a long passage it keeps the first answer's windows and a few random others.
        """
        windows = passage.windows
        targets = [target for span in spans if (target := _columns(passage, span))]
        if spans and not targets:
            return None
        # The window of each column, and then each column's number once some windows are left out.
        owners = np.repeat(np.arange(len(windows)), [len(window.offsets) for window in windows])
        kept = np.zeros(len(windows), bool)
        if targets:
            kept[owners[targets[0][0] - 1] : owners[targets[0][1] - 1] + 1] = True
        kept[generator.permutation(np.flatnonzero(~kept))[: max(0, TRAINING_WINDOWS - kept.sum())]] = True
        columns = kept[owners].cumsum()
        targets = [
            (int(columns[first - 1]), int(columns[last - 1]))
            for first, last in targets
            if kept[owners[first - 1 : last]].all()
        ]
        return cls(Passage([windows[index] for index in np.flatnonzero(kept)]), targets or [(0, 0)])


def _columns(passage: Passage, span: Span) -> tuple[int, int] | None:
    touched = np.flatnonzero((passage.offsets[:, 1] > span[0]) & (passage.offsets[:, 0] < span[1]))
    return (int(touched[0]) + 1, int(touched[-1]) + 1) if len(touched) else None


@dataclass(frozen=True)
class Reading:
    features: Tensor  # (rows, width)
    rows_NL: Tensor  # each column's row of `features`, or -1 past a passage's end
    log_probs_NL2: Tensor  # the log probability that the answer starts, and that it ends, at each column


class SpanNetwork(Network):
    def __init__(self, features: nn.Module, head: Head) -> None:
        """`features` turns windows into a row for each of their `positions`."""
        super().__init__()
        self.features, self.head = features, head

    def forward(self, passages: Sequence[Passage], always_answers: bool = False) -> Reading:
        features = self.features(windows_of(passages))
        logits = self.head(features, passages)
        rows_NL = _rows(passages, logits.detach().sum(1).cpu()).to(features.device)
        ruled_out_NL = rows_NL < 0
        if always_answers:  # "No answer" stays allowed if the context has no token.
            ruled_out_NL[:, 0] = ~ruled_out_NL[:, 1:].all(1)
        log_probs_NL2 = logits[rows_NL].masked_fill(ruled_out_NL[..., None], -torch.inf).log_softmax(1)
        return Reading(features, rows_NL, log_probs_NL2)

    @torch.no_grad()
    def adapt(self, passages: Sequence[Passage]) -> None:
        """Fit the parts of the head that need only the training passages, and not their labels."""

        def token_features(some: Sequence[Passage]) -> Iterator[Tensor]:
            for group in length_batches(list(map(len, some)), GROUP_TOKENS):
                windows = windows_of([some[row] for row in group])
                yield self.features(windows)[np.concatenate([window.positions > 0 for window in windows])]

        self.head.adapt(passages, token_features(passages[:: max(1, len(passages) // MEASURED_PASSAGES)]))

    def weights(self) -> dict[str, Tensor]:
        return trainable(self) | dict(self.head.named_buffers("head"))

    def losses(self, examples: list[Example]) -> Tensor:
        """Return each example's negative log probability of giving any of its right answers."""
        log_probs_NL2 = self([example.passage for example in examples]).log_probs_NL2
        targets = [torch.tensor(example.targets) for example in examples]
        targets_NG2 = pad_sequence(targets, batch_first=True, padding_value=-1).to(log_probs_NL2.device)
        each_NG = log_probs_NL2.gather(1, targets_NG2.clamp(min=0)).sum(2)
        total: Tensor = each_NG.masked_fill(targets_NG2[..., 0] < 0, -torch.inf).logsumexp(1)
        return -total


def windows_of(passages: Sequence[Passage]) -> list[Window]:
    return [window for passage in passages for window in passage.windows]


def _rows(passages: Sequence[Passage], scores: Tensor) -> Tensor:
    """Return the row of features for each column of each passage.

    Each window has its own "no answer" row. A passage has no answer only if none of its windows has one, so
    the row with the lowest score is used.
    """
    rows, first, by_row = [], 0, scores.numpy()
    for passage in passages:
        own = np.arange(first, first := first + passage.rows)
        if len(passage.windows) > 1:
            null = np.concatenate([window.positions == 0 for window in passage.windows])
            own = np.concatenate([[own[null][by_row[own[null]].argmin()]], own[~null]])
        rows.append(torch.from_numpy(own))
    return pad_sequence(rows, batch_first=True, padding_value=-1)
