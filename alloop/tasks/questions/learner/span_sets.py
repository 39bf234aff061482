"""A distribution over the sets of spans that could answer a question, as pure functions.

A span's score is the `starts` score of its first token plus the `ends` score of its last. A set's score is
the sum of its spans' scores, plus `more` for each span after the first. Its probability is in proportion to
the exponential of its score, so the empty set, "No answer", has the weight 1. Spans do not overlap. With at
most one span, this is the model of SQuAD 2.0.

Each further span takes one cumulative sum over the tokens, so nothing loops over tokens. In shapes, C counts
cells and L tokens.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad, softplus

NEVER = -1e9  # the score of what cannot happen. Infinity would make the gradients undefined.
FAINT = -30.0  # Below this score, a set with two such spans weighs nothing beside the sets with one.

Tokens = tuple[int, int]  # a span's first and last token
Answer = Sequence[Tokens]  # the places of one answer's words, of which a right set has at least one


class SpanSets(NamedTuple):
    starts_CL: Tensor
    ends_CL: Tensor
    more_C: Tensor
    most: int  # the most spans in a set

    def log_total(self) -> Tensor:
        """Return, for each cell, the log of the summed weights of all sets."""
        before_CL, totals = torch.zeros_like(self.starts_CL), [torch.zeros_like(self.more_C)]
        for _ in range(self.most):
            ended_CL = (self.ends_CL + (self.starts_CL + before_CL).logcumsumexp(1)).logcumsumexp(1)
            totals.append(ended_CL[:, -1])
            before_CL = self._before(ended_CL)
        return torch.stack(totals).logsumexp(0)

    def _before(self, ended_CL: Tensor) -> Tensor:
        """Turn the scores of the sets that end by each token into those of continuing from each token."""
        return pad(ended_CL[:, :-1], (1, 0), value=NEVER) + self.more_C[:, None]

    @torch.no_grad()
    def best(self) -> list[list[Tokens]]:
        """Return each cell's likeliest set, in the order of the text."""
        before_CL, totals, steps = torch.zeros_like(self.starts_CL), [torch.zeros_like(self.more_C)], []
        for _ in range(self.most):
            begun_CL, firsts_CL = (self.starts_CL + before_CL).cummax(1)
            ended_CL, lasts_CL = (self.ends_CL + begun_CL).cummax(1)
            totals.append(ended_CL[:, -1])
            steps.append((firsts_CL.cpu().numpy(), lasts_CL.cpu().numpy()))
            before_CL = self._before(ended_CL)
        sets = []
        for cell, size in enumerate(torch.stack(totals).argmax(0).tolist()):
            spans, limit = list[Tokens](), -1
            for firsts, lasts in reversed(steps[:size]):
                last = int(lasts[cell, limit])
                spans.insert(0, (int(firsts[cell, last]), last))
                limit = spans[0][0] - 1
            sets.append(spans)
        return sets

    def log_weights(self, cells: Sequence[Sequence[Answer]]) -> Tensor:
        """Return, for each cell, the log of the summed weights of the sets that give exactly its answers.

        An answer's words may occur several times, and a set may mark them in any of those places, or in more
        than one. The places of a cell must not overlap.
        """
        device = self.more_C.device
        answers = [(cell, places) for cell, each in enumerate(cells) for places in each]
        if not answers:
            return 0 * self.more_C
        spans = [(cell, number, *span) for number, (cell, places) in enumerate(answers) for span in places]
        cell_S, answer_S, first_S, last_S = torch.tensor(spans, device=device).T
        scores_S = self.starts_CL[cell_S, first_S] + self.ends_CL[cell_S, last_S] + self.more_C[cell_S]
        # The subsets of an answer's places weigh prod(1 + exp(score)) together, and the empty one weighs 1.
        # A faint answer's scores are raised for that, so that their exponentials do not vanish.
        best_A = scores_S.new_zeros(len(answers)).scatter_reduce(
            0, answer_S, scores_S.detach(), "amax", include_self=False
        )
        raised_A = (FAINT - best_A).clamp(min=0)
        every_A = torch.zeros_like(best_A).index_add(0, answer_S, softplus(scores_S + raised_A[answer_S]))
        some_A = every_A + (-(-every_A).expm1()).log() - raised_A
        cell_A = torch.tensor([cell for cell, _ in answers], device=device)
        has_first_C = torch.tensor([bool(each) for each in cells], device=device)
        return (-self.more_C * has_first_C).index_add(0, cell_A, some_A)
