"""The Bayesian layers and the training loop."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats
from torch import nn

from alloop import AlloopError
from alloop.models.device import seeded, seeding
from alloop.models.neural.bayes import BayesianLinear
from alloop.models.neural.recipe import Recipe
from alloop.models.neural.training import train, validation_split
from alloop.papers.networks.backprop import kl_divergence
from alloop.papers.networks.pure import Sampled

METHODS = ["dropout", "backprop"]


@pytest.mark.parametrize(("mean", "sigma"), [(0.0, 0.01), (0.2, 0.05), (-0.05, 0.15)])
def test_the_divergence_from_the_two_gaussian_prior(mean, sigma):
    posterior = stats.norm(mean, sigma)

    def integrand(weight):
        prior = (stats.norm.pdf(weight, 0, 0.05) + stats.norm.pdf(weight, 0, 0.1)) / 2
        return posterior.pdf(weight) * (posterior.logpdf(weight) - np.log(prior))

    exact, _ = integrate.quad(integrand, mean - 8 * sigma, mean + 8 * sigma)
    with seeding(0):
        estimate = kl_divergence(torch.full((200_000,), mean), torch.full((200_000,), sigma)) / 200_000
    assert float(estimate) == pytest.approx(exact, abs=0.02)


@pytest.mark.parametrize("method", METHODS)
@torch.no_grad()
def test_drawn_weights_act_as_the_noise_in_training_does(method):
    with seeding(0):
        layer, features = BayesianLinear(20, 3, method, 0.4), torch.randn(1, 20)
        in_training = torch.cat([layer(features) for _ in range(3000)])
    drawn = layer.draw(3000, seeded(0)) @ features[0] + layer.bias
    assert torch.allclose(drawn.std(0), in_training.std(0), rtol=0.1)
    assert ((drawn.mean(0) - layer.eval()(features)).abs() < 0.1 * drawn.std(0)).all()


def test_the_rows_of_one_text_share_a_mask():
    with seeding(0):
        outputs = BayesianLinear(50, 1, "dropout", 0.5)(torch.ones(4, 50), [2, 2])
    assert outputs[0].isclose(outputs[1])
    assert not outputs[1].isclose(outputs[2])


@pytest.mark.parametrize("method", METHODS)
def test_a_pure_network_is_sampled_by_its_seed_and_learns(method):
    with seeding(0):
        inner, inputs = nn.LSTM(8, 8), torch.randn(5, 8)
        network = Sampled(inner, method, 0.3)
        (network(inputs)[0].sum() + network.kl()).backward()
    assert all(weights.grad.abs().sum() > 0 for weights in network.parameters())
    network.eval()
    mean = network(inputs)[0]
    first, again, other = (network(inputs, generator=seeded(seed))[0] for seed in (1, 1, 2))
    assert first.equal(again)
    assert not first.equal(other)
    assert inner(inputs)[0].equal(mean)


class Line(nn.Module):
    def __init__(self):
        super().__init__()
        self.features, self.head = nn.Linear(1, 4), BayesianLinear(4, 1, "dropout", 0.1)
        self.sampled = []

    def losses(self, points):
        if self.training:
            self.sampled.append(self.head.training)
        x, y = torch.tensor(points).T
        return (self.head(self.features(x[:, None]))[:, 0] - y).square()


RISING = [(x, 3 * x) for x in np.linspace(-1, 1, 20).tolist()]
RECIPE = Recipe(epochs=15, batch_size=10, feature_rate=0.05, head_rate=0.05, warmup_epochs=2, patience=3)


def fit(validation, recipe=RECIPE):
    """The network, how far its features and its head moved, and the validation losses."""
    with seeding(0):
        line = Line()
        before = [layer.weight.detach().clone() for layer in (line.features, line.head)]
        history = train(line, line.head, line.losses, RISING, validation, recipe, lambda _: 1)
    after = (line.features.weight.detach(), line.head.weight.detach())
    return line, [float((new - old).abs().max()) for new, old in zip(after, before, strict=True)], history


@pytest.mark.parametrize("averaging", [0, 1])
def test_training_warms_up_then_samples_and_keeps_its_best(averaging):
    line, _, history = fit(2 * RISING, replace(RECIPE, averaging=averaging))
    assert line.sampled[:4] == [False] * 4
    assert all(line.sampled[4:])
    assert line.losses(RISING).mean().item() == pytest.approx(min(history), rel=1e-4)
    assert min(history) < history[0] / 20


def test_training_that_only_hurts_stops_early_and_changes_nothing():
    _, moved, history = fit([(x, -y) for x, y in RISING])
    assert moved == [0, 0]
    assert len(history) == 1 + RECIPE.warmup_epochs + RECIPE.patience


def test_a_small_validation_split_does_not_stop_training_by_chance():
    undecided = [(1.0, 9.0), (1.0, -9.0)] * 5  # every step helps half of them and hurts the others
    assert len(fit(undecided)[2]) == 1 + RECIPE.epochs
    assert len(fit(100 * undecided)[2]) < RECIPE.epochs


def test_each_component_and_the_warm_up_have_their_own_rate():
    # Adam's first step is as long as its rate.
    one_step = replace(RECIPE, epochs=1, batch_size=20, feature_rate=0.01, head_rate=0.1, warmup_rate=0.001)
    assert fit([], one_step)[1] == pytest.approx([0.001, 0.001], rel=0.01)
    assert fit([], replace(one_step, warmup_epochs=0))[1] == pytest.approx([0.01, 0.1], rel=0.01)


def test_l2_shrinks_the_features_and_gradients_are_clipped():
    plain, shrunk = (fit([], replace(RECIPE, feature_l2=l2, clip=0.01))[0] for l2 in (0, 1))
    assert shrunk.features.weight.norm() < plain.features.weight.norm() / 3
    assert torch.cat([weights.grad.flatten() for weights in plain.parameters()]).norm() < 0.0101


def test_divergence_names_the_setting():
    with pytest.raises(AlloopError, match="head_rate"):
        fit(RISING, replace(RECIPE, head_rate=1e30, feature_rate=1e30))


@given(st.lists(st.integers(1, 9), min_size=9, max_size=40), st.integers(0, 9))
def test_validation_takes_whole_groups(sizes, seed):
    groups = np.repeat([f"group {number}" for number in range(len(sizes))], sizes)
    held = validation_split(groups.tolist(), seed)
    assert 0 < held.sum() <= len(groups) / 3
    assert not set(groups[held]) & set(groups[~held])


def test_one_large_group_still_gives_a_validation_split():
    assert validation_split(["one"] * 100, 0).sum() == 10
