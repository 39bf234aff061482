"""Zhang et al.'s baselines against their definitions, and what `Samples` gives them."""

import math

import pytest
import torch
from safetensors.torch import load_file, save_file

from alloop import AlloopError
from alloop.acquisition import Samples, Strategy
from alloop.acquisition.picking import Picker
from alloop.acquisition.registry import load_strategy
from alloop.models.base import Labeled, Resources
from alloop.models.device import seeded
from alloop.models.encoders.frozen import Encoded
from alloop.models.linear.expansion import Expansion
from alloop.models.text.ngrams import count_ngrams, inverse_frequencies
from alloop.papers import nngp
from alloop.settings import ModelSettings, Settings
from alloop.tasks.classification.learner.frozen_learner import FrozenLearner
from tests.support.helpers import searching

NEED_A_CLASSIFIER = ["softmax", "plain-margin", "pl-variance", "distance", "nngp"]


def samples_of(logits, features=None, labeled=None):
    probs = logits.softmax(1)[:, None]
    extras = {"logits": lambda: logits, "features": lambda: features, "labeled": lambda: labeled}
    return Samples(probs, probs[..., :1], extras)


@pytest.fixture(scope="module")
def learner(messages, tmp_path_factory):
    folder, pool = tmp_path_factory.mktemp("baselines"), messages.assign(key=messages["id"])[400:]
    return FrozenLearner(
        Settings(model=ModelSettings(encoder="ngram")), Resources(folder, folder, pool.head), {}
    )


@pytest.fixture(scope="module")
def model(learner, messages):
    return learner.fit(messages[:100], messages["label"][:100].tolist(), seed=0)


def test_scores_from_the_logits():
    samples = samples_of(torch.tensor([[0.0, math.log(3)], [0.0, 60.0]]))
    assert load_strategy("softmax").score(samples).tolist() == pytest.approx(
        [0.25, math.exp(-60)], rel=1e-6, abs=0
    )
    assert load_strategy("plain-margin").score(samples).tolist() == pytest.approx(
        [0.5, 2 * math.exp(-60)], rel=1e-6, abs=0
    )
    assert load_strategy("pl-variance").score(samples)[1] == pytest.approx(1 / 901)


def test_dropout_variance_counts_every_class():
    probs = torch.tensor([[[0.5, 0.4, 0.1], [0.5, 0.2, 0.3]]])
    assert load_strategy("dropout-variance").score(Samples(probs, probs[..., :1])) == pytest.approx(0.02)


def test_distance_weighs_the_nearest_neighbours_of_the_predicted_class():
    labeled = Labeled(torch.tensor([[1.0], [2.0], [-3.0], [9.0]]), torch.tensor([0, 1, 0, 1]))
    samples = samples_of(torch.eye(2), torch.zeros(2, 1), labeled)
    other = math.exp(-2) / (math.exp(-1) + math.exp(-2) + math.exp(-3))
    assert load_strategy("distance", {"neighbours": 3}).score(samples).tolist() == pytest.approx(
        [other, 1 - other]
    )
    unanimous = samples_of(torch.eye(2)[[0, 0]], torch.tensor([[1.0], [0.0]]), labeled)
    near, far = load_strategy("distance", {"neighbours": 1}).score(unanimous)
    assert near < far < 1e-6


def test_the_nngp_kernel_is_the_covariance_of_a_wide_tanh_network():
    covariance = nngp.BIAS_VARIANCE + nngp.WEIGHT_VARIANCE * torch.tensor([[1, 0.4], [0.4, 1]])
    for layer in range(nngp.DEPTH):
        units = (torch.linalg.cholesky(covariance) @ torch.randn(2, 200_000, generator=seeded(layer))).tanh()
        covariance = nngp.BIAS_VARIANCE + nngp.WEIGHT_VARIANCE * units @ units.T / 200_000
    assert torch.allclose(nngp.kernel(torch.tensor([1, 0.4])), covariance[0], rtol=0.09)


def test_nngp_is_sure_only_where_its_subsample_has_labels():
    features = torch.randn(12, 20, generator=seeded(0))
    labeled = Labeled(features[[0, 0, 1, 2, 3, 4, 5, 6]], torch.zeros(8).long())
    strategy = load_strategy("nngp", {"labels": 5})
    scores = strategy.score(samples_of(torch.zeros(12, 2), features, labeled))
    assert scores[:4].max() < 2 * nngp.NOISE < 0.1 < scores[4:].min()
    another = Labeled(features[8:], torch.zeros(4).long())
    assert strategy.score(samples_of(torch.zeros(12, 2), features, another))[8:].max() < 2 * nngp.NOISE


@pytest.mark.parametrize("name", [*NEED_A_CLASSIFIER, "dropout-variance"])
def test_on_the_frozen_classifier_mistakes_score_higher_alone_or_together(
    learner, model, messages, tmp_path, name
):
    test, strategy = messages[100:400], load_strategy(name)
    scores = strategy.score(model.sampler(20, 0)(test))
    wrong = torch.tensor((model.predict(test)["value"] != test["label"]).tolist())
    assert (scores[wrong, None] > scores[~wrong]).float().mean() > 0.6
    model.save(tmp_path)
    alone = strategy.score(learner.load(tmp_path).sampler(20, 0)(test[7:8]))
    assert alone.item() == pytest.approx(scores[7].item(), rel=1e-4)


def test_softmax_is_the_confidence_that_predict_gives(model, messages):
    scores = load_strategy("softmax").score(model.sampler(2, 0)(messages[100:120]))
    assert (1 - scores).tolist() == pytest.approx(model.predict(messages[100:120])["confidence"].tolist())


def test_plain_margin_is_the_uncertainty_that_predict_gives(model, messages):
    scores = load_strategy("plain-margin").score(model.sampler(2, 0)(messages[100:120]))
    assert scores.tolist() == pytest.approx(model.predict(messages[100:120])["uncertainty"].tolist())


def test_compact_features_keep_the_ngrams_inner_products(messages):
    encoded = Encoded(None, count_ngrams(messages["text"][:40].tolist()))
    expansion = Expansion.fit(encoded, inverse_frequencies(encoded.counts), 0)
    rows = expansion(encoded).sparse
    compact = expansion.compact(None, rows)
    assert (compact @ compact.T - torch.from_numpy((rows @ rows.T).toarray())).abs().mean() < 0.04


def test_a_shortlists_samples_offer_the_same_across_chunks(learner, model, messages, monkeypatch):
    class Doubtful(Strategy):
        def score(self, samples):
            return torch.zeros(len(samples.probs))

        def select(self, shortlist, k):
            return load_strategy("distance").score(shortlist.samples(0)).topk(k).indices.tolist()

    monkeypatch.setattr(model, "chunk_size", 4)
    picker, pool = Picker(learner, model, 2, 0), messages.assign(key=messages["id"])[100:115]
    picked = picker.pick(Doubtful(), None, searching(model, Doubtful(), [pool]), 3)
    distance = load_strategy("distance")
    assert picked["key"].equals(picker.pick(distance, "top", searching(model, distance, [pool]), 3)["key"])


def test_a_model_that_has_lost_its_labeled_features_is_damaged(learner, model, tmp_path):
    model.save(tmp_path)
    tensors = load_file(tmp_path / "weights.safetensors")
    kept = {name: tensor.clone() for name, tensor in tensors.items() if "labeled" not in name}
    save_file(kept, tmp_path / "weights.safetensors")
    with pytest.raises(AlloopError, match=r"damaged.*alloop retrain"):
        learner.load(tmp_path)


@pytest.mark.parametrize("name", NEED_A_CLASSIFIER)
def test_samples_of_another_task_are_refused(name):
    with pytest.raises(AlloopError, match="Choose one that needs only samples"):
        load_strategy(name).score(Samples(torch.ones(1, 2, 3) / 3, torch.ones(1, 2, 2)))


@pytest.mark.parametrize(("name", "option"), [("distance", "neighbours"), ("nngp", "labels")])
def test_options_are_checked(name, option):
    with pytest.raises(AlloopError, match=f"`{option}` must be a whole number"):
        load_strategy(name, {option: 0})
