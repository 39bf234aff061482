"""Trains any network that has a feature component and a Bayesian head (Liu et al., 2020, appendix A)."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from alloop.errors import AlloopError
from alloop.hashing import uniform
from alloop.models.neural.bayes import bayesian_parts, use_mean_weights
from alloop.models.neural.model import trainable
from alloop.models.neural.recipe import Recipe
from alloop.progress import progress

VALIDATION_SHARE = 0.1
MAX_VALIDATION = 3000
MIN_VALIDATION = 8
NOISY_VALIDATION = 25  # with fewer examples, noise alone often stops training after one epoch
SORTED_BATCHES = 8  # this many batches' worth of examples are sorted by length together, to save padding

Example = TypeVar("Example")


def validation_split(groups: Sequence[str], seed: int) -> NDArray[np.bool_]:
    """Choose the examples to hold out for early stopping: whole groups, and at most a third of all."""
    names, codes, sizes = np.unique(np.array(groups, object), return_inverse=True, return_counts=True)
    wanted = min(max(VALIDATION_SHARE * len(groups), MIN_VALIDATION), MAX_VALIDATION)
    held, total = np.zeros(len(names), bool), 0
    for group in uniform(seed, "validation", names).argsort():
        if total < wanted and total + sizes[group] <= len(groups) / 3:
            held[group], total = True, total + sizes[group]
    if not total and len(names) < len(groups):  # every group is too large, as with questions on one document
        return validation_split([str(index) for index in range(len(groups))], seed)
    return held[codes]


@torch.no_grad()
def assign(network: nn.Module, weights: dict[str, Tensor]) -> None:
    for name, own in trainable(network).items():
        own.copy_(weights[name])


def train(
    network: nn.Module,
    head: nn.Module,
    losses: Callable[[list[Example]], Tensor],
    training: Sequence[Example],
    validation: Sequence[Example],
    recipe: Recipe,
    length: Callable[[Example], int],
    penalty: Callable[[], Tensor | float] = float,
) -> list[float]:
    """Train `network`, and leave it with the weights that did best on `validation`, even the initial ones.

    Call this under `seeding`. `head` is the part of `network` that learns at the head's rate. `losses` gives
    a loss for each example, and `penalty` is added once to the sum of all the losses. The result is the
    validation loss at the start and after each epoch.
    """
    optimiser, fixed = _optimiser(network, head, recipe), _token_tables(network)
    steps = math.ceil(len(training) / recipe.batch_size)
    epochs = max(recipe.epochs, math.ceil(recipe.fewest_steps / max(1, steps)))
    kept = math.exp(-1 / (recipe.averaging * steps)) if recipe.averaging else 0.0
    history = [_validate(network, losses, validation, recipe.batch_size, length)]
    best, average, since_best = _copy(network), _copy(network) if kept else trainable(network), 0
    with progress(f"Up to {epochs} epochs", epochs * steps) as advance:
        for epoch in range(epochs):
            warming = epoch < recipe.warmup_epochs
            network.train()
            if warming:
                use_mean_weights(network)
            for step, batch in enumerate(_batches(training, recipe.batch_size, length), epoch * steps):
                _set_rates(optimiser, recipe, warming, done=step / (epochs * steps))
                loss = losses(batch).mean() + penalty() / len(training)
                if not warming:
                    divergence = sum(part.kl() for part in bayesian_parts(network))
                    loss = loss + recipe.kl_weight * divergence / len(training)
                _step(network, optimiser, loss, recipe.clip, fixed)
                for name, weights in trainable(network).items() if kept else ():
                    average[name].lerp_(weights.detach(), 1 - kept)
                advance(1)

            latest = _copy(network)
            assign(network, average)
            history.append(_validate(network, losses, validation, recipe.batch_size, length))
            since_best = 0 if _no_worse(history[-1], min(history, key=np.sum)) else since_best + 1
            if not since_best:
                best = _copy(network)
            elif recipe.patience and min(since_best, epoch + 1 - recipe.warmup_epochs) >= recipe.patience:
                break
            assign(network, latest)
    assign(network, best)
    network.eval()
    return [float(each.sum()) / max(1, len(each)) for each in history]


def _optimiser(network: nn.Module, head: nn.Module, recipe: Recipe) -> torch.optim.Adam:
    in_head = {id(weights) for weights in head.parameters()}
    features = [weights for weights in trainable(network).values() if id(weights) not in in_head]
    optimiser = torch.optim.Adam(head.parameters(), fused=True)
    optimiser.add_param_group({"params": features, "weight_decay": recipe.feature_l2})
    return optimiser


def _set_rates(optimiser: torch.optim.Adam, recipe: Recipe, warming: bool, done: float) -> None:
    for group, rate in zip(optimiser.param_groups, (recipe.head_rate, recipe.feature_rate), strict=True):
        group["lr"] = recipe.warmup_rate if warming and recipe.warmup_rate else rate
        group["lr"] *= 1 - done if recipe.decays else 1


def _token_tables(network: nn.Module) -> list[Tensor]:
    """Return a transformer's token embeddings.

    They are never trained, since the changed rows would reveal the items' words.
    """
    from_transformers: list[Any] = [m for m in network.modules() if hasattr(type(m), "get_input_embeddings")]
    return [weights for part in from_transformers for weights in part.get_input_embeddings().parameters()]


def _step(
    network: nn.Module, optimiser: torch.optim.Adam, loss: Tensor, clip: float, fixed: list[Tensor]
) -> None:
    if not loss.isfinite():
        raise AlloopError("Training diverged. Lower `feature_rate` and `head_rate` in alloop.toml.")
    optimiser.zero_grad()
    loss.backward()
    for weights in fixed:
        weights.grad = None  # Adam then skips them, and their weight decay too
    if clip < math.inf:
        nn.utils.clip_grad_norm_(trainable(network).values(), clip)
    optimiser.step()


def _batches(examples: Sequence[Example], size: int, length: Callable[[Example], int]) -> list[list[Example]]:
    batches = []
    for part in torch.randperm(len(examples)).split(SORTED_BATCHES * size):
        alike = sorted((examples[index] for index in part.tolist()), key=length)
        batches += [alike[start : start + size] for start in range(0, len(alike), size)]
    return [batches[index] for index in torch.randperm(len(batches)).tolist()]


@torch.no_grad()
def _validate(
    network: nn.Module,
    losses: Callable[[list[Example]], Tensor],
    examples: Sequence[Example],
    size: int,
    length: Callable[[Example], int],
) -> NDArray[np.float64]:
    network.eval()
    alike = sorted(examples, key=length)
    batches = (losses(alike[start : start + size]).tolist() for start in range(0, len(alike), size))
    return np.nan_to_num([loss for batch in batches for loss in batch], nan=1e30, posinf=1e30)


def _no_worse(latest: NDArray[np.float64], lowest: NDArray[np.float64]) -> bool:
    """Return whether the latest validation losses are no worse than the lowest.

    On a small split, a rise of less than one standard error is ignored. With no split, the answer is always
    yes.
    """
    rises = latest - lowest
    noise = rises.std() * len(rises) ** 0.5 if 0 < len(rises) < NOISY_VALIDATION else 0.0
    return bool(rises.sum() <= noise)


def _copy(network: nn.Module) -> dict[str, Tensor]:
    return {name: weights.detach().clone() for name, weights in trainable(network).items()}
