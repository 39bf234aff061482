"""Describes the kind of each question as a short vector, by latent semantic analysis of its tokens.

Each of a few fixed questions gets a direction of its own. Free-form questions share directions, such as one
for "who" and one for "why". A question unlike any in training gets a vector near zero.

In shapes, N counts questions, B hash buckets of tokens and K kinds.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from alloop.models.device import seeded
from alloop.models.sharing import SEVERAL

BUCKETS = 4096
MOST_KINDS = 32
MOST_QUESTIONS, MOST_DISTINCT = 20_000, 2000  # the most questions to fit on, which bounds memory and time
NEGLIGIBLE = 1e-3  # a direction is dropped if it has less than this share of the first one's variance

Question = Sequence[int]  # its tokens


class QuestionKinds(nn.Module):
    idf_B: Tensor
    directions_BK: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("idf_B", torch.ones(BUCKETS))
        self.register_buffer("directions_BK", torch.zeros(BUCKETS, MOST_KINDS))

    def fit(self, questions: Sequence[Question]) -> None:
        questions = questions[:: 1 + len(questions) // MOST_QUESTIONS]
        present_NB = _present(questions)
        # For privacy, neither buffer reveals the tokens that only a few questions have.
        shared_B = (counts_B := present_NB.sum(0)) >= SEVERAL
        idf_B = 1 + ((1 + len(questions)) / (1 + counts_B.where(shared_B, 1))).log()
        # Repeats are folded into weights, and absent tokens left out, which keeps the factorisation small.
        distinct_NB, repeats_N = present_NB.unique(dim=0, return_counts=True)
        tie_breaks_N = torch.rand(len(repeats_N), generator=seeded(0))
        kept_N = (repeats_N + tie_breaks_N).topk(min(MOST_DISTINCT, len(repeats_N))).indices.sort().values
        distinct_NB, repeats_N = distinct_NB[kept_N], repeats_N[kept_N]
        used_B = distinct_NB.any(0) & shared_B
        weighted_NB = normalize(distinct_NB * idf_B) * repeats_N[:, None].sqrt()
        _, sizes_K, directions_KB = torch.linalg.svd(weighted_NB[:, used_B], full_matrices=False)
        kinds = min(MOST_KINDS, int((sizes_K.square() > NEGLIGIBLE * sizes_K[:1].square()).sum()))
        directions_BK = torch.zeros(BUCKETS, MOST_KINDS)
        directions_BK[used_B, :kinds] = directions_KB[:kinds].T
        self.idf_B.copy_(idf_B)
        self.directions_BK.copy_(directions_BK)

    def forward(self, questions: Sequence[Question]) -> Tensor:
        """Return the questions' vectors as (N, K). Each has a length of at most 1."""
        return normalize(_present(questions).to(self.idf_B.device) * self.idf_B) @ self.directions_BK


def _present(questions: Sequence[Question]) -> Tensor:
    present_NB = torch.zeros(len(questions), BUCKETS, dtype=torch.bool)
    rows = [row for row, tokens in enumerate(questions) for _ in tokens]
    present_NB[rows, [token % BUCKETS for tokens in questions for token in tokens]] = True
    return present_NB
