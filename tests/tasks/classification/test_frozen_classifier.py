"""The classifier on frozen features, and the linear algebra under it."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from alloop import AlloopError, Project
from alloop.models.base import Resources
from alloop.models.device import seeded
from alloop.models.encoders.frozen import DEFAULT_TRANSFORMER
from alloop.models.encoders.hub import locate
from alloop.models.linear import ridge
from alloop.models.linear.calibration import calibrate, sharpened
from alloop.models.linear.distillation import lone_ngrams
from alloop.models.linear.head import Features, LinearHead, dropout_masks
from alloop.models.products import dense_product
from alloop.models.text.ngrams import count_ngrams, inverse_frequencies, tf_idf
from alloop.models.text.topics import topics
from alloop.papers.heads.backprop import GaussianHead
from alloop.settings import ModelSettings, Settings
from alloop.tasks.classification.learner.frozen_learner import FrozenLearner
from tests.support.helpers import configure

either_head = pytest.mark.parametrize("head", ["ridge", "dropout"])


@pytest.fixture(scope="module")
def shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def learner(tmp_path, shared_cache, messages):
    def make(encoder="ngram", classes=None, pool=messages[300:], **settings):
        sample = pool.assign(key=pool["id"])
        return FrozenLearner(
            Settings(model=ModelSettings(encoder=encoder, **settings)),
            Resources(tmp_path, shared_cache, sample.head),
            classes or {},
        )

    return make


def fit(learner, rows):
    return learner.fit(rows, rows["label"].tolist(), seed=0)


def accuracy(model, rows):
    return (model.predict(rows)["value"] == rows["label"]).mean()


@given(st.integers(0, 1000), st.booleans())
def test_the_fused_product_equals_sampling_one_pass_at_a_time(seed, rotate):
    draw = seeded(seed)
    dense, ngrams = torch.randn(5, 6, generator=draw), (torch.randn(5, 9, generator=draw) - 1).relu()
    head = LinearHead(*(torch.randn(*shape, generator=draw) for shape in [(6, 3), (9, 3), (3,)]))
    basis = torch.eye(6) + 0.1 * rotate * torch.randn(6, 6, generator=draw)
    sampled = head.with_dropout(0.25, 4, seeded(1), (basis, basis.inverse()) if rotate else None)
    fused = sampled.logits(Features(dense, sparse.csr_array(ngrams.numpy())))

    masks = seeded(1)
    dense_kept, sparse_kept = dropout_masks(6, 4, 0.25, masks), dropout_masks(9, 4, 0.25, masks)
    for t in range(4):
        kept = (dense @ basis * dense_kept[:, t]) @ basis.inverse() @ head.dense
        expected = (kept + (ngrams * sparse_kept[:, t]) @ head.sparse) / 0.75 + head.bias
        assert torch.allclose(fused[:, t], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("encoder", "bayes", "head"),
    [
        ("ngram", "dropout", "auto"),
        (DEFAULT_TRANSFORMER, "dropout", "auto"),
        ("auto", "dropout", "auto"),
        ("ngram", "backprop", "auto"),
        ("auto", "backprop", "auto"),
        ("ngram", "dropout", "dropout"),
        (DEFAULT_TRANSFORMER, "dropout", "dropout"),
        ("auto", "dropout", "dropout"),
    ],
)
def test_a_model_learns_samples_and_survives_saving(learner, messages, tmp_path, encoder, bayes, head):
    learner = partial(learner, bayes=bayes, head=head)
    model, test = fit(learner(encoder), messages[:200]), messages[200:300]
    assert accuracy(model, test) > 0.7
    predicted, many = model.predict(test), model.predict(messages[200:])  # so that enough are wrong
    wrong = many["value"] != messages["label"][200:]
    assert many["uncertainty"][wrong].mean() > many["uncertainty"][~wrong].mean() + 0.2
    assert abs(predicted["confidence"].mean() - accuracy(model, test)) < 0.12

    whole = model.sampler(50, seed=3)(test)
    assert torch.allclose(whole.probs[7], model.sampler(50, seed=3)(test[7:8]).probs[0], atol=1e-4)
    assert whole.probs.std(1).max() > 0.05
    assert torch.allclose(whole.parts.mean(1)[:, 0], whole.probs.mean(1).amax(1))

    model.save(tmp_path / "model")
    assert learner(encoder).load(tmp_path / "model").predict(test).equals(predicted)
    assert fit(learner(encoder), messages[:200]).predict(test).equals(predicted)


def test_the_dropout_head_has_the_rate_it_was_trained_with(learner, messages, tmp_path):
    ways = [{}, {"head": "dropout"}, {"head": "dropout", "dropout": 0.6}]
    assert len({learner(**way).recipe for way in ways}) == 3
    assert learner(head="ridge", dropout=0.6).recipe == learner().recipe
    usual, heavy = (fit(learner(**way), messages[:40]) for way in ways[1:])
    items = messages[50:60]
    assert not usual.predict(items).equals(heavy.predict(items))
    heavy.save(tmp_path / "model")
    loaded = learner().load(tmp_path / "model")
    assert torch.equal(loaded.sampler(9, 0)(items).probs, heavy.sampler(9, 0)(items).probs)


def test_the_dropout_head_with_more_labels_than_landmarks(learner, messages, monkeypatch):
    monkeypatch.setattr(ridge, "EXACT_ROWS", 60)
    model, test = fit(learner("auto", head="dropout"), messages[:200]), messages[200:300]
    assert accuracy(model, test) > 0.85
    assert model.sampler(5, 0)(test).probs.isfinite().all()


def test_flipout_gives_the_posteriors_mean_and_variance():
    draw = seeded(0)
    features = Features(
        torch.randn(3, 200, generator=draw), sparse.csr_array(torch.rand(3, 300, generator=draw).numpy())
    )
    mean, sigma = (
        LinearHead(torch.rand(200, 2, generator=draw), torch.rand(300, 2, generator=draw), torch.zeros(2))
        for _ in "ab"
    )
    basis = (torch.eye(200), torch.eye(200))
    logits = torch.cat(
        [GaussianHead.draw(mean, sigma, 100, draw, basis).logits(features) for _ in range(40)], 1
    )
    variance = features.dense.square() @ sigma.dense.square() + torch.tensor(
        features.sparse.power(2) @ sigma.sparse.square().numpy()
    )
    assert torch.allclose(logits.mean(1), mean.logits(features), atol=0.6)
    assert torch.allclose(logits.var(1), variance, rtol=0.12)


@pytest.mark.parametrize("bayes", ["dropout", "backprop"])
def test_pure_sampling_adds_the_encoders_doubt(learner, messages, bayes):
    fab, pure = (
        fit(learner("auto", bayes=bayes, pure=pure), messages[:60]).sampler(4, 0) for pure in (False, True)
    )
    items = messages[100:106]
    assert 1e-4 < (pure(items).probs - fab(items).probs).abs().mean() < 0.1
    assert torch.allclose(pure(items).probs[2], pure(items[2:3]).probs[0], atol=1e-3)


def test_many_labels_take_the_iterative_path_to_the_same_place(learner, messages, monkeypatch):
    train, test = messages[:200], messages[200:300]
    exact = fit(learner("auto", pool=train), train).predict(test)
    monkeypatch.setattr(ridge, "EXACT_ROWS", 150)
    iterative = fit(learner("auto", pool=train), train).predict(test)
    assert (iterative["value"] == exact["value"]).mean() > 0.92
    assert not iterative.equals(exact)


@pytest.mark.parametrize("encoder", ["ngram", "auto"])
@either_head
def test_skewed_and_one_example_classes(learner, messages, encoder, head):
    texts = ["The car park barrier is stuck", "Stuck at the car park barrier", "Car park barrier stuck!"]
    rare, common = pd.DataFrame({"text": texts, "label": "parking"}), messages.query("label == 'appointment'")
    learns = learner(encoder, head=head)
    one, several = (fit(learns, pd.concat([common[:80], rare[:size]])) for size in (1, 3))
    asked = pd.DataFrame({"text": ["Car park barrier stuck again", "Can I book a visit?", ""]})
    # Picks use the words of a single item. Predictions are exported, and so wait until several have them.
    samples = one.sampler(50, 0)(asked)
    assert [one.values[column] for column in samples.mean.argmax(1)[:2]] == ["parking", "appointment"]
    assert samples.probs.isfinite().all()
    assert several.predict(asked)["value"].tolist()[:2] == ["parking", "appointment"]


@either_head
def test_a_class_with_no_label_is_known_by_its_name(learner, messages, head):
    classes = {name: name for name in messages["label"]} | {"new": "carParking", "code": "7"}
    model = fit(learner("auto", classes, head=head), messages[:60])
    assert model.predict(pd.DataFrame({"text": ["Where is the car parking?"]}))["value"][0] == "new"
    assert "code" not in model.values


@either_head
def test_the_unlabeled_pool_carries_a_label_to_texts_that_share_no_word_with_it(learner, head):
    pairs = {"x": ("plum", "fig"), "y": ("zinc", "lead")}
    labeled = pd.DataFrame({"text": ["plum", "zinc"], "label": ["x", "y"]})
    pool = pd.DataFrame(
        [(f"{n}{x}", f"{x} {y} {n}") for n in range(40) for x, y in pairs.values()], columns=["id", "text"]
    )
    predicted = fit(learner(pool=pool, head=head), labeled).predict(pd.DataFrame({"text": ["fig", "lead"]}))
    assert predicted["value"].tolist() == ["x", "y"]


def test_leave_one_out_is_what_refitting_gives():
    rows = torch.rand(12, 5, generator=seeded(0))
    targets = rows[:, :3].argmax(1)
    features = Features(rows @ rows.T, sparse.csr_array((12, 0)))
    solver = ridge.Ridge(features, targets, 3, hints=0)
    gram = features.dense + ridge.BIAS_VARIANCE
    kernel, prior = gram + solver._balance.penalty * torch.eye(12), torch.eye(3)[targets].mean(0)
    centred = torch.eye(3)[targets] - prior
    others = [[other for other in range(12) if other != row] for row in range(12)]
    refitted = [
        kernel[row, rest] @ torch.linalg.solve(kernel[rest][:, rest], centred[rest])
        for row, rest in enumerate(others)
    ]
    scale = calibrate(torch.stack(refitted) + prior, targets, ridge.USUAL_SCALE)[1]
    expected = scale * (gram @ kernel.inverse() @ centred + prior)
    assert torch.allclose(solver.supervised().logits(features), expected, atol=1e-3)


def test_one_label_trains_and_the_next_batch_still_explores(make_project, messages):
    project = make_project(
        messages.assign(label=["billing"] + [None] * 599), labels=["billing", "x"], test_size=0
    )
    assert project.retrain().labels == 1
    assert project.predict()["confidence"].max() < 0.9
    assert project.acquire(10, dry_run=True).picked_by == {"cold-start": 8, "control": 2}


@pytest.mark.parametrize(
    ("weather", "money", "question"),
    [
        ("明天会下雨", "我要退款", "今天下雨了吗"),
        ("พรุ่งนี้ฝนตก", "ขอเงินคืน", "ฝนตกหนัก"),
        ("कल बारिश होगी", "मेरे पैसे लौटाओ", "तेज़ बारिश"),
        ("завтра дождь", "верните деньги", "ДОЖДИ идут"),
    ],
)
def test_ngrams_work_in_any_script(learner, weather, money, question):
    rows = [(text + end, label) for text, label in [(money, "money"), (weather, "weather")] for end in ".!?"]
    model = fit(learner(), pd.DataFrame(rows, columns=["text", "label"]))
    assert model.predict(pd.DataFrame({"text": [question]}))["value"][0] == "weather"


def test_an_encoder_in_a_folder_and_the_count_of_cut_texts(tmp_path, make_project, messages):
    pretrained = locate(DEFAULT_TRANSFORMER, tmp_path)
    network = pretrained.load("AutoModel", num_hidden_layers=1)
    network.save_pretrained("mine")
    pretrained.load("AutoTokenizer").save_pretrained("mine")
    rows = messages[:20].assign(text=["word " * 600, *messages["text"][1:20]])
    project = make_project(rows, encoder="mine", test_size=0)
    assert "cut" not in " ".join(project.retrain().notes)
    configure(project, "model", max_windows=2)
    assert "cut 1 text after 2 windows" in " ".join(project.retrain().notes)

    pretrained.load("AutoModel", num_hidden_layers=2).save_pretrained("mine")
    with pytest.raises(AlloopError, match="has changed since the model was trained"):
        project.predict()


def test_an_encoder_that_is_no_model_is_named(tmp_path, make_project, messages):
    (tmp_path / "empty").mkdir()
    with pytest.raises(AlloopError, match=r"could not be loaded.*config\.json"):
        make_project(messages, encoder="empty").retrain()
    assert Project("project").status().model_labels is None


@given(st.integers(0, 1000))
def test_only_the_likeliest_classes_are_sampled(seed):
    draw = seeded(seed)
    rows = sparse.csr_array(sparse.random(7, 30, 0.3, dtype=np.float32, random_state=seed))
    features = Features(torch.randn(7, 5, generator=draw), rows)
    head = LinearHead(*(torch.randn(*shape, generator=draw) for shape in [(5, 40), (30, 40), (40,)]))
    sampled, mean = head.with_dropout(0.3, 6, draw), head.logits(features)
    likely = mean >= mean.topk(16).values[:, -1:]
    expected = sampled.logits(features).where(likely[:, None], mean[:, None])
    assert torch.allclose(sampled.likely_logits(features), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("rows", "inputs", "outputs"), [(300, 7, 5), (300, 1, 1), (300, 0, 5), (300, 7, 0), (3, 7, 5)]
)
def test_the_dense_product_is_a_linear_layer(rows, inputs, outputs):
    given, weights = (torch.randn(inputs, size, generator=seeded(size)).T for size in (rows, outputs))
    bias = torch.arange(float(outputs))
    torch.testing.assert_close(dense_product(given, weights, bias), given @ weights.T + bias)
    torch.testing.assert_close(dense_product(given.contiguous(), weights.contiguous()), given @ weights.T)


def test_topics_keep_the_inner_products_of_a_few_texts(messages):
    counts = count_ngrams(messages["text"][:60].tolist())
    weighted, found = tf_idf(counts, inverse_frequencies(counts)), topics(counts)
    assert np.allclose(found @ found.T, (weighted @ weighted.T).toarray(), atol=1e-3)


def test_a_guessed_row_is_scored_as_if_it_had_been_left_out():
    generator = np.random.default_rng(0)
    values, own = generator.normal(0, 0.2, (60, 50)).astype(np.float32), np.eye(60, 50, dtype=np.float32) / 2
    values[:20, :20], own[20:] = own[:20, :20], 0  # each labelled row has a column that no other of them has
    rows = sparse.csr_array(values)
    withheld = lone_ngrams(rows, 0, 20)
    assert np.array_equal(withheld.toarray(), own)
    targets = torch.from_numpy(generator.integers(0, 3, 20))
    features = Features(torch.empty(60, 0), rows)
    solver = ridge.Ridge(features, targets, 3, 0)
    teacher = solver.supervised()
    head, echoes = solver.refit(teacher.logits(features)[20:], withheld)
    used, row = 20 + len(echoes), 25

    wanted = torch.cat([torch.eye(3)[targets], sharpened(teacher.logits(features)[20:used])]).double()
    left = torch.from_numpy(values - own)[:used].double()
    kernel, prior = left @ left.T + ridge.BIAS_VARIANCE, wanted.mean(0)
    penalties = torch.tensor([solver._balance.penalty] * 20 + [ridge.GUESS_PENALTY] * len(echoes))

    def fitted_on(kept):
        dual = torch.linalg.solve((kernel + penalties.diag())[kept][:, kept], wanted[kept] - prior)
        return kernel[row, kept] @ dual + prior

    logits = head.logits(features)[row].double()
    scale = logits.sum() / fitted_on(list(range(used))).sum()
    without = scale * fitted_on([other for other in range(used) if other != row])
    assert torch.allclose(logits - echoes[row - 20], without, atol=2e-3)
    assert not torch.allclose(logits, without, atol=2e-2)


@either_head
def test_the_model_is_no_surer_of_the_pool_than_of_new_items(learner, messages, head):
    rows = messages.drop_duplicates("text").assign(key=lambda rows: rows["id"])
    labeled, pool, new = rows[:40], rows[40:320], rows[320:]
    model = learner(pool=pool, head=head).fit(labeled, labeled["label"].tolist(), 0)
    assert model.predict(pool)["confidence"].mean() == pytest.approx(
        model.predict(new)["confidence"].mean(), abs=0.05
    )


@pytest.mark.parametrize("first", [None, 70, 150, 1000])
def test_the_gram_matrix_is_whole_across_its_blocks(messages, monkeypatch, first):
    monkeypatch.setattr(ridge, "GRAM_BLOCK", 64)
    rows = count_ngrams(messages["text"][:300].tolist())
    assert np.array_equal(
        ridge.sparse_gram(rows, torch.device("cpu"), first), (rows @ rows[:first].T).toarray()
    )
