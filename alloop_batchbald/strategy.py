"""BatchBALD (Kirsch et al., 2019) for batches of any size.

With T samples, a batch's mutual information cannot exceed ln T, so after a few picks every item seems to add
nothing. But redundancy is local, since a label says little about dissimilar items. So the shortlist is split
into neighbourhoods, each with a joint distribution of its own, and the greedy search maximises the sum of
their mutual information.
"""

import heapq
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from alloop.acquisition import Samples, Shortlist, Strategy
from alloop_batchbald.information import Joint, bald

PICKS_PER_NEIGHBOURHOOD = 3  # an average, which is well below the number that reaches ln T
NEAR_COPY = 0.95  # the cosine from which two items count as near-copies
KEPT_OUTCOMES = 10
SAMPLED_AT_ONCE = 1024


class BatchBald(Strategy):
    def score(self, samples: Samples) -> Tensor:
        return bald(samples.probs)

    def shortlist_size(self, k: int) -> int:
        return max(5 * k, 5000)

    def select(self, shortlist: Shortlist, k: int) -> Sequence[int]:
        # The samples are drawn afresh, since those that chose the shortlist overrate the items on it.
        chunks = torch.arange(len(shortlist.scores)).split(SAMPLED_AT_ONCE)
        probs = torch.cat(
            [_coarse(shortlist.samples(shortlist.seed, rows.tolist()).probs) for rows in chunks]
        )
        generator = torch.Generator().manual_seed(shortlist.seed)
        features = torch.nn.functional.normalize(shortlist.features())
        neighbourhoods = _neighbourhoods(features, k, shortlist.seed)
        searches = [greedy(probs, features, rows, generator) for rows in neighbourhoods]
        merged = heapq.merge(*searches, reverse=True)
        return [next(merged)[1] for _ in range(k)]


def greedy(
    probs: Tensor, features: Tensor, rows: Tensor, generator: torch.Generator
) -> Iterator[tuple[float, int]]:
    """Run Kirsch et al.'s algorithm 1 over these rows, and yield each pick's gain and its row."""
    joint, repeats = Joint(probs.shape[1], generator), []
    while len(rows):
        gain, place = joint.gains(probs[rows]).max(0)
        best = int(rows[place])
        yield float(gain), best
        joint.add(probs[best])
        # Near-copies go last. The model treats a copy's label as an independent draw, but an annotator would
        # give the same label again.
        rows = rows[rows != best]
        alike = features[rows] @ features[best] > NEAR_COPY
        repeats += rows[alike].tolist()
        rows = rows[~alike]
    yield from ((-1.0, row) for row in repeats)


def _coarse(probs: Tensor) -> Tensor:
    """Keep each item's likeliest outcomes, and merge the others. This loses little, and bounds the memory."""
    if probs.shape[2] <= KEPT_OUTCOMES:
        return probs
    kept = probs.take_along_dim(probs.mean(1, keepdim=True).topk(KEPT_OUTCOMES - 1).indices, 2)
    return torch.cat([kept, (1 - kept.sum(2, keepdim=True)).clamp(min=0)], 2)


def _neighbourhoods(features: Tensor, k: int, seed: int) -> list[Tensor]:
    from sklearn.cluster import MiniBatchKMeans

    rows, wanted = torch.arange(len(features)), k // PICKS_PER_NEIGHBOURHOOD
    if wanted < 2:
        return [rows]
    # Moving small clusters' centres to dense regions would split up the near-copies, which must stay
    # together.
    k_means = MiniBatchKMeans(wanted, max_iter=3, reassignment_ratio=0, random_state=seed)
    clusters = torch.from_numpy(k_means.fit_predict(features.numpy()))
    return [rows[clusters == cluster] for cluster in clusters.unique()]
