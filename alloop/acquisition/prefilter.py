"""A prefilter for large pools, which finds the items that are worth sampling from one pass without dropout.

The shares of an item's votes are close to the softmax of its mean logits, at a temperature that depends on
the dropout's noise. N counts items, T samples and C classes.
"""

from torch import Tensor

from alloop.acquisition.scores import entropy

STRATEGY = "dropout-entropy"
PROBED_ITEMS = 512
# These were chosen on pools, without any test label: see docs/results-speed.md.
KEPT_SHORTLISTS, KEPT_SHARE, FEWEST_KEPT = 3, 0.1, 20_000
TEMPERATURE_PER_NOISE = 0.6
TINY = 1e-30


def items_to_keep(items: int, shortlist: int) -> int | None:
    """Return how many items should pass the prefilter, or None if prefiltering would save little."""
    kept = max(KEPT_SHORTLISTS * shortlist, round(KEPT_SHARE * items), FEWEST_KEPT)
    return kept if items > 2 * kept else None


def temperature(probs_NTC: Tensor) -> float:
    """Estimate the temperature from a few items' samples, by the noise in their two highest logits."""
    best_N12 = probs_NTC.mean(1, keepdim=True).topk(2).indices
    leads_NT = (probs_NTC.take_along_dim(best_N12, 2) + TINY).log().diff()[..., 0]
    return max(1e-3, TEMPERATURE_PER_NOISE * float(leads_NT.std(1, correction=0).median()) / 2**0.5)


def estimated_entropy(logits_NC: Tensor, temperature: float) -> Tensor:
    """Estimate the entropy of each item's votes from its mean logits."""
    return entropy((logits_NC.double() / temperature).softmax(1))
