"""The head for a pretrained QA model: its own output layer, plus a correction for each kind of question.

With one set of weights for all questions, the head would have to read from a token's state both what the
token is and what is asked. A few hundred labels cannot teach that. Here the question chooses the weights, so
a label for "which date?" only has to show what dates look like. The corrections start at zero, and their
prior pulls them back towards zero.

In shapes, N counts passages, M sampled columns, T samples, D features and K kinds of question.
"""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, pad

from alloop.models.neural.bayes import BayesianLinear, DropoutPosterior, Method
from alloop.models.products import dense_product
from alloop.models.text.passages import Passage
from alloop.tasks.qa.learner.heads import Drawn, Head
from alloop.tasks.qa.learner.question_kinds import MOST_KINDS, QuestionKinds

# Every weight's prior is a Gaussian as wide as the paper's. The factors say how far each part may move under
# it, and were chosen on validation splits: see docs/results-qa.md.
PRIOR_SIGMA = 1 / 15
TOKEN_FACTOR = 8 / PRIOR_SIGMA
NO_ANSWER_FACTOR = 3 / PRIOR_SIGMA
TRUST_FACTOR = 0.3 / PRIOR_SIGMA
SHARED = 0.5  # the weight of an extra kind that all questions share
# With fewer labels the prior narrows, so that one wrong label cannot change all similar answers.
FEW_LABELS = 30
SMALLEST_SPREAD = 0.05  # so that a feature which hardly varies in a few labels is not blown up


class QuestionHead(Head):
    pretrained_2D: Tensor
    centre_D: Tensor
    scale_D: Tensor

    def __init__(self, width: int, method: Method, rate: float, pretrained: nn.Linear) -> None:
        """`pretrained` reads the last features, which come from the encoder's last layer."""
        super().__init__()
        self.kinds, self._sigma = QuestionKinds(), PRIOR_SIGMA
        self.corrections = BayesianLinear(width, 2 * (1 + MOST_KINDS), method, rate, bias=False)
        nn.init.zeros_(self.corrections.weight)
        self.no_answer_K = nn.Parameter(torch.zeros(1 + MOST_KINDS))
        # Scales the pretrained layer's logits: all of them, and then those of "no answer"
        self.trust_2 = nn.Parameter(torch.zeros(2))
        own = pretrained.weight.detach().cpu()
        self.register_buffer("pretrained_2D", pad(own, (width - own.shape[1], 0)))
        self.register_buffer("centre_D", torch.zeros(width))
        self.register_buffer("scale_D", torch.full((width,), TOKEN_FACTOR / width**0.5))

    def adapt(self, passages: Sequence[Passage], features: Iterable[Tensor]) -> None:
        self._sigma = PRIOR_SIGMA * min(1, len(passages) / FEW_LABELS) ** 2
        self.kinds.fit([passage.question for passage in passages])
        tokens, sums_2D = 0, self.centre_D.new_zeros(2, len(self.centre_D))
        for rows in features:
            tokens += len(rows)
            sums_2D += torch.stack([rows.sum(0), rows.square().sum(0)])
        mean_D, square_D = sums_2D / max(1, tokens)
        spread_D = (square_D - mean_D.square()).clamp(min=0).sqrt() + SMALLEST_SPREAD
        self.centre_D.copy_(mean_D)
        self.scale_D.copy_(TOKEN_FACTOR / len(mean_D) ** 0.5 / spread_D)

    def penalty(self) -> Tensor:
        weights = (self.corrections.weight, self.no_answer_K, self.trust_2)
        return torch.stack([each.square().sum() for each in weights]).sum() / (2 * self._sigma**2)

    def forward(self, features: Tensor, passages: Sequence[Passage]) -> Tensor:
        posterior, corrections = self.corrections.posterior, self.corrections.weight
        # The layer's own `training` flag is read, because the warm-up turns that one off.
        noisy, kinds_NK = self.corrections.training, self._kinds(passages)
        if noisy and not isinstance(posterior, DropoutPosterior):
            corrections = posterior.draw(corrections, 1)[0]
        weights_N4D = self._weights(kinds_NK, corrections)
        if noisy and isinstance(posterior, DropoutPosterior):
            weights_N4D = weights_N4D * self._masks(len(passages))[:, None]
        runs = (features - self.centre_D).split([passage.rows for passage in passages])
        logits_R4 = torch.cat(
            [linear(rows, weights) for rows, weights in zip(runs, weights_N4D, strict=True)]
        )

        windows = [(row, window) for row, passage in enumerate(passages) for window in passage.windows]
        nulls = torch.tensor([0, *(len(window.positions) for _, window in windows[:-1])]).cumsum(0)
        bias_W1 = self._bias(kinds_NK)[[row for row, _ in windows], None]
        return logits_R4[:, :2].index_put((nulls.to(features.device),), logits_R4[nulls, 2:] + bias_W1)

    def draw(self, samples: int, generator: torch.Generator) -> Drawn:
        # All kinds of question share a dropout mask, which avoids T copies of all the corrections.
        dropout = isinstance(self.corrections.posterior, DropoutPosterior)
        drawn = self._masks(samples, generator) if dropout else self.corrections.draw(samples, generator)

        def logits(features_NMD: Tensor, passages: Sequence[Passage], which: slice) -> Tensor:
            kinds_NK, centred_NMD = self._kinds(passages), features_NMD - self.centre_D
            if dropout:
                weights_N4D = self._weights(kinds_NK, self.corrections.weight)
                terms_NM2D = centred_NMD[:, :, None] * weights_N4D[:, None, :2]
                terms_NM2D[:, 0] = centred_NMD[:, :1] * weights_N4D[:, 2:]
                sums = dense_product(terms_NM2D.flatten(0, 2), drawn[which])
                logits_NMT2 = sums.view(*terms_NM2D.shape[:3], -1).mT
            else:
                weights_TN4D = self._weights(kinds_NK, drawn[which])
                logits_NMT4 = torch.einsum("nmd,tned->nmte", centred_NMD, weights_TN4D)
                logits_NMT2 = torch.cat([logits_NMT4[:, :1, :, 2:], logits_NMT4[:, 1:, :, :2]], 1)
            logits_NMT2[:, 0] += self._bias(kinds_NK)[:, None, None]
            return logits_NMT2

        return logits

    def _kinds(self, passages: Sequence[Passage]) -> Tensor:
        return pad(self.kinds([passage.question for passage in passages]), (1, 0), value=SHARED)

    def _masks(self, count: int, generator: torch.Generator | None = None) -> Tensor:
        """Draw dropout masks of shape (count, D)."""
        return self.corrections.posterior.draw(torch.ones_like(self.centre_D)[None], count, generator)[:, 0]

    def _bias(self, kinds_NK: Tensor) -> Tensor:
        return NO_ANSWER_FACTOR * kinds_NK @ self.no_answer_K

    def _weights(self, kinds_NK: Tensor, corrections: Tensor) -> Tensor:
        """Return weights of shape (..., N, 4, D): a token's start and end, then those of "no answer"."""
        by_kind = corrections.view(*corrections.shape[:-2], 1 + MOST_KINDS, -1)
        own_N2D = (kinds_NK @ by_kind).unflatten(-1, (2, -1)) * self.scale_D
        trust, null_trust = 1 + TRUST_FACTOR * self.trust_2.cumsum(0)
        null_N2D = (null_trust * self.pretrained_2D).expand_as(own_N2D)
        return torch.cat([own_N2D + trust * self.pretrained_2D, null_N2D], -2)
