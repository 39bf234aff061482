"""The network that scores each token as the start, the end or a part of each question's answer.

The encoder reads a text once with each question. A token's scores for a question are linear in its state with
that question, and in its mean state over all the questions. The mean shows what the token is, whatever is
asked, and so lets one question profit from the others. A QA model's own output layer is added, so that the
network answers before it has any label.

In shapes, Q counts questions, N texts, C cells (Q times N), R tokens of all the texts and D features.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from alloop.models.batching import length_batches
from alloop.models.neural.model import Network, trainable
from alloop.models.text.passages import GROUP_TOKENS, Window
from alloop.tasks.qa.learner.question_head import SMALLEST_SPREAD
from alloop.tasks.questions.learner.span_sets import NEVER, SpanSets
from alloop.tasks.questions.learner.texts import Text

# Every weight starts at 0, and has a standard Gaussian prior. These factors say how far each part can move
# under it, and were chosen on validation splits: see docs/results-questions.md.
OWN, SHARED, MEAN = 3.0, 4.0, 8.0  # a question's own weights, those of all questions, and those of the mean
INSIDE = 0.6  # the weights for a token within an answer, against those for its start and its end
BIAS, LENGTH, MORE, TRUST = 3.0, 0.3, 3.0, 0.05
# The scores before training: of each token in a span, of each span after the first, and of cutting a word.
TOKEN_SCORE, MORE_SCORE, CUT_SCORE = -0.05, -3.0, -4.0
# With this many labels for a question, the QA model's own answer counts half. It often says "No answer" with
# great certainty where people do find one, and then holds back what the labels teach.
HALF_TRUST = 15
MEASURED_TOKENS = 50_000  # enough for each feature's mean and spread
# Adam moves every weight by about the same step. Thousands of weights for the features add up, while a bias
# has to get far alone. So the single numbers are stored divided by this, which leaves their prior as it is.
PACE = 30.0


class TableHead(nn.Module):
    pretrained_2D: Tensor
    centre_Q1D: Tensor
    scale_D: Tensor
    first_trust_Q: Tensor

    def __init__(self, questions: int, width: int, pretrained: nn.Linear | None) -> None:
        """`pretrained` is a QA model's output layer, which reads the last features."""
        super().__init__()
        self.own_QD3, self.mean_QD3 = (nn.Parameter(torch.zeros(questions, width, 3)) for _ in range(2))
        self.shared_D3 = nn.Parameter(torch.zeros(width, 3))
        self.bias_Q, self.length_Q, self.more_Q = (nn.Parameter(torch.zeros(questions)) for _ in range(3))
        self.trust_Q, self.cut_1 = nn.Parameter(torch.zeros(questions)), nn.Parameter(torch.zeros(1))
        own = torch.zeros(2, 0) if pretrained is None else pretrained.weight.detach().cpu()
        self.register_buffer("pretrained_2D", pad(own, (width - own.shape[1], 0)))
        self.register_buffer("centre_Q1D", torch.zeros(questions, 1, width))
        self.register_buffer("scale_D", torch.full((width,), width**-0.5))
        self.register_buffer("first_trust_Q", torch.ones(questions))

    def penalty(self) -> Tensor:
        """Return the negative log prior of the weights."""
        weights = (PACE * each if each.ndim == 1 else each for each in self.parameters())
        return torch.stack([each.square().sum() for each in weights]).sum() / 2

    def learned(self) -> tuple[Tensor, Tensor]:
        """Return the weights, as (Q, D, 3), for a token's state with each question and for its mean state."""
        scale_D3 = self.scale_D[:, None] * self.scale_D.new_tensor([1, 1, INSIDE])
        return (OWN * self.own_QD3 + SHARED * self.shared_D3) * scale_D3, MEAN * self.mean_QD3 * scale_D3

    def forward(self, states_QRD: Tensor) -> tuple[Tensor, Tensor]:
        """Return the learned scores as (Q, R, 3), and the QA model's start and end scores as (Q, R, 2)."""
        own_QD3, mean_QD3 = self.learned()
        trust_Q11 = (self.first_trust_Q + TRUST * PACE * self.trust_Q)[:, None, None]
        both_QR5 = states_QRD @ torch.cat([own_QD3, self.pretrained_2D.T.expand(len(own_QD3), -1, -1)], 2)
        from_mean_QR3 = torch.einsum("rd,qde->qre", states_QRD.mean(0), mean_QD3)
        # The weights are centred, and not the states, which are far more.
        centre_Q13 = self.centre_Q1D @ own_QD3 + self.centre_Q1D.mean(0) @ mean_QD3
        return both_QR5[..., :3] + from_mean_QR3 - centre_Q13, trust_Q11 * both_QR5[..., 3:]


class Rows(NamedTuple):
    """Says what each row of some texts' states is. A window has a row for "no answer", then its tokens."""

    tokens_R: Tensor  # each token's row
    nulls_R: Tensor  # the row for "no answer" in each token's window
    log_weights_R: Tensor  # the log of the number of windows that each token's window stands for
    present_NL: Tensor  # which places hold a token, when the texts are padded to one length

    @classmethod
    def of(cls, texts: Sequence[Text], device: torch.device) -> "Rows":
        sizes = np.array([len(window.positions) for text in texts for window in text.passages[0].windows])
        weights = [each for text in texts for each in text.stands_for or [1] * len(text.passages[0].windows)]
        nulls, lengths = sizes.cumsum() - sizes, np.array([len(text.offsets) for text in texts])
        found = (
            np.delete(np.arange(sizes.sum()), nulls),
            nulls.repeat(sizes - 1),
            np.log(weights, dtype=np.float32).repeat(sizes - 1),
            np.arange(max(1, *lengths)) < lengths[:, None],
        )
        return cls(*(torch.from_numpy(each).to(device) for each in found))


class TableNetwork(Network):
    def __init__(self, features: nn.Module, head: TableHead) -> None:
        """`features` turns windows into a row for each of their `positions`."""
        super().__init__()
        self.features, self.head = features, head

    def states(self, texts: Sequence[Text]) -> tuple[Tensor, Rows]:
        """Return the states as (Q, rows, D), and what the rows are."""
        states: Tensor = self.features(windows_of(texts))
        return states.unflatten(0, (len(texts[0].passages), -1)), Rows.of(texts, states.device)

    def forward(self, texts: Sequence[Text], most: int) -> SpanSets:
        """Return the distribution of every cell. The cells of the first question come first."""
        states, rows = self.states(texts)
        learned, pretrained = self.head(states)
        return self.span_sets(texts, rows, learned, pretrained, most)

    def span_sets(
        self, texts: Sequence[Text], rows: Rows, learned: Tensor, pretrained: Tensor, most: int
    ) -> SpanSets:
        """Turn the head's two kinds of score into the cells' distributions."""
        head, present_NL = self.head, rows.present_NL
        cuts_R2 = torch.from_numpy(np.concatenate([text.within_words for text in texts])).to(learned)
        edges_QR2 = (learned[..., :2] + pretrained)[:, rows.tokens_R] + cuts_R2 * (
            CUT_SCORE + PACE * head.cut_1
        )
        null_QR = pretrained.sum(2)[:, rows.nulls_R] + BIAS * PACE * head.bias_Q[:, None] - rows.log_weights_R
        inside_QR = learned[:, rows.tokens_R, 2] + TOKEN_SCORE + LENGTH * PACE * head.length_Q[:, None]

        def padded(scores_QR: Tensor, filler: float) -> Tensor:
            scores_QNL = scores_QR.new_full((len(scores_QR), *present_NL.shape), filler, dtype=torch.float64)
            return scores_QNL.masked_scatter(present_NL, scores_QR.double()).flatten(0, 1)

        # The scores of a span's tokens add up to the difference of two cumulative sums.
        sums_CL = padded(inside_QR, 0).cumsum(1)
        starts_CL = padded(edges_QR2[..., 0] - null_QR + inside_QR, NEVER) - sums_CL
        more_C = (MORE_SCORE + MORE * PACE * head.more_Q).double().repeat_interleave(len(texts))
        ends_CL = padded(edges_QR2[..., 1], NEVER) + sums_CL
        return SpanSets(starts_CL, ends_CL, more_C if most > 1 else torch.full_like(more_C, NEVER), most)

    @torch.no_grad()
    def adapt(self, texts: Sequence[Text], labels_Q: Tensor) -> None:
        """Before training, measure the features on these texts, and take each question's number of labels."""
        head, some = self.head, texts[:: 1 + sum(map(len, texts)) // MEASURED_TOKENS]
        tokens, sums = 0, head.centre_Q1D.new_zeros(2, *head.centre_Q1D.shape)
        for group in length_batches(list(map(len, some)), GROUP_TOKENS):
            states, rows = self.states([some[row] for row in group])
            tokens, states = tokens + len(rows.tokens_R), states[:, rows.tokens_R]
            sums += torch.stack([states.sum(1, keepdim=True), states.square().sum(1, keepdim=True)])
        mean_Q1D, square_Q1D = sums / max(1, tokens)
        spread_D = (square_Q1D - mean_Q1D.square()).mean((0, 1)).clamp(min=0).sqrt() + SMALLEST_SPREAD
        head.centre_Q1D.copy_(mean_Q1D)
        head.scale_D.copy_(len(spread_D) ** -0.5 / spread_D)
        head.first_trust_Q.copy_(HALF_TRUST / (HALF_TRUST + labels_Q))

    def weights(self) -> dict[str, Tensor]:
        return trainable(self) | dict(self.head.named_buffers("head"))


def windows_of(texts: Sequence[Text]) -> list[Window]:
    """Return all the texts' windows for the first question, then those for the second, and so on."""
    by_question = zip(*(text.passages for text in texts), strict=True)
    return [window for passages in by_question for passage in passages for window in passage.windows]
