"""The BatchBALD plugin against brute force."""

import ast
from itertools import product
from math import log, prod
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import alloop_batchbald
from alloop.acquisition import Samples
from alloop.models.device import seeded
from alloop_batchbald import BatchBald
from alloop_batchbald.information import Joint, bald


def beliefs(items, samples, classes, seed):
    return (3 * torch.randn(items, samples, classes, generator=seeded(seed))).softmax(2)


def information(probs, rows):
    """The batch's mutual information, by listing every labelling."""
    items, samples = probs[list(rows)].double().tolist(), range(probs.shape[1])
    joint = 0.0
    for labels in product(range(probs.shape[2]), repeat=len(items)):
        chance = sum(prod(item[t][c] for item, c in zip(items, labels, strict=True)) for t in samples) / len(
            samples
        )
        joint -= chance * log(chance)
    return joint + sum(p * log(p) for item in items for sample in item for p in sample) / len(samples)


def select(probs, features, k):
    return BatchBald().select(
        SimpleNamespace(
            scores=bald(probs),
            seed=0,
            features=lambda: features,
            samples=lambda seed, rows: Samples(probs[rows], probs[rows, :, :1]),
        ),
        k,
    )


@given(st.integers(0, 1000), st.integers(2, 4), st.integers(1, 4))
def test_small_batches_match_brute_force(seed, classes, k):
    probs, expected = beliefs(6, 5, classes, seed), []
    for _ in range(k):
        rest = [row for row in range(6) if row not in expected]
        expected.append(max(rest, key=lambda row: information(probs, [*expected, row])))
    assert information(probs, select(probs, torch.eye(6), k)) == pytest.approx(
        information(probs, expected), abs=1e-4
    )


@pytest.mark.parametrize(("limit", "tolerance"), [(4096, 1e-4), (2000, 0.01)])
def test_gains_are_exact_while_small_and_close_once_sampled(limit, tolerance):
    probs = (beliefs(8, 10, 4, seed=0) + 0.25) / 2
    joint = Joint(10, seeded(0), limit)
    for row in range(6):
        joint.add(probs[row])
    expected = [information(probs, [*range(6), row]) - information(probs, range(6)) for row in (6, 7)]
    assert joint.gains(probs[6:]).tolist() == pytest.approx(expected, abs=tolerance)


def test_repeats_are_avoided_far_past_saturation():
    originals, repeats, k = 300, 5, 150
    informative = torch.linspace(0.5, 2, originals)[:, None, None]
    probs = (beliefs(originals, 30, 20, seed=0).log() * informative).softmax(2).repeat(repeats, 1, 1)
    features = torch.randn(originals, 16, generator=seeded(1)).repeat(repeats, 1)
    features += 0.4 * torch.randn(features.shape, generator=seeded(2))  # too unlike to pass for near-copies
    picked = torch.tensor(select(probs, features, k))
    assert len((bald(probs).topk(k).indices % originals).unique()) == k / repeats
    assert len((picked % originals).unique()) > 3 * k / repeats
    assert bald(probs[picked[-50:]]).mean() > bald(probs).mean()  # the last picks are still no noise


def test_the_plugin_uses_only_the_public_interface():
    trees = [ast.parse(path.read_text()) for path in Path(alloop_batchbald.__file__).parent.glob("*.py")]
    modules = {node.module for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    assert {module for module in modules if module.split(".")[0] == "alloop"} == {"alloop.acquisition"}
