"""Frozen encoders: int8, the other precisions, the hardware, and what they cache."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from alloop import AlloopError, Predictor, Project, UsageError
from alloop.hardware import Hardware, using
from alloop.models.batching import Sequences, unpadded_batches
from alloop.models.cache.layout import Cache
from alloop.models.cache.vectors import VectorCache
from alloop.models.encoders import transformer
from alloop.models.encoders.frozen import DEFAULT_TRANSFORMER
from alloop.models.encoders.hub import locate
from alloop.models.encoders.networks import load_encoder
from alloop.models.encoders.spec import EncoderSpec
from alloop.models.encoders.transformer import FrozenTransformer
from alloop.models.inference import engines, int8
from alloop.notes import collecting
from tests.support.helpers import configure


def opened(cache, precision="int8", name=DEFAULT_TRANSFORMER, window=256, windows=2):
    spec = EncoderSpec(
        kind="transformer", pretrained=name, window=window, max_windows=windows, precision=precision
    )
    return FrozenTransformer(spec, Path(), Cache(cache))


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    cache = tmp_path_factory.mktemp("converted")
    opened(cache).encode(["Ready."])
    return cache / "encoders"


@pytest.fixture
def encoder(converted):
    def make(precision="int8", name=DEFAULT_TRANSFORMER, window=256, windows=2, cache="cache"):
        if name == DEFAULT_TRANSFORMER and not Path(cache).exists():
            shutil.copytree(converted, Path(cache, "encoders"))
        return opened(Path(cache), precision, name, window, windows)

    return make


@pytest.fixture
def texts(messages):
    return [*messages["text"][:40], " ".join(messages["text"][:25]), "", "[SEP] </s> 你好"]


@pytest.fixture
def encoded(monkeypatch):
    """The texts that reach an encoder."""
    seen, compute = [], FrozenTransformer.compute

    def recording(self, shards, advance):
        return compute(self, (seen.extend(shard) or shard for shard in shards), advance)

    monkeypatch.setattr(FrozenTransformer, "compute", recording)
    return seen


def test_int8_is_close_to_float32_and_cached_apart(encoder, texts, encoded):
    with collecting() as notes:
        quick, exact = encoder(), encoder("float32")
        cosines = (quick.encode(texts) * exact.encode(texts)).sum(1)
    assert 0.99 < cosines.min() < 0.9995
    assert len(encoded) == 2 * len(texts)
    assert quick.spec != exact.spec
    assert notes == []


def test_an_int8_vector_is_the_same_in_any_batch_and_with_any_threads(encoder, texts):
    with using(Hardware(threads=3)):
        together = encoder().encode(texts)
    alone = encoder(cache="other")
    assert torch.equal(together, torch.cat([alone.encode([text]) for text in texts]))


@pytest.mark.parametrize("family", ["roberta", "distilbert", "mpnet", "deberta-v2", "albert"])
def test_other_families_convert(encoder, tiny, texts, family):
    folder = tiny(family, "AutoModel")
    with collecting() as notes:
        quick = encoder(name=folder)
    assert notes == []
    assert 0.99 < (quick.encode(texts) * encoder("float32", folder).encode(texts)).sum(1).mean() < 1.001


def test_an_encoder_that_int8_would_harm_runs_in_float32(encoder, tiny, texts, monkeypatch):
    folder = tiny(kind="AutoModel")
    monkeypatch.setattr(int8, "LARGEST_ERROR", 1e-4)
    with collecting() as notes:
        unfit = encoder(name=folder)
    assert "does not work in int8" in str(notes[0])
    assert torch.equal(unfit.encode(texts), encoder("float32", folder, cache="other").encode(texts))
    monkeypatch.delattr(int8, "convert")  # it is tried only once
    assert encoder(name=folder).spec == encoder("float32", folder).spec


def test_long_texts_are_pooled_and_nothing_is_encoded_twice(tmp_path, encoder, encoded):
    texts = ["word " * 14 + ending for ending in ("cats sleep " * 5, "stocks fell " * 5)] + ["short", ""]
    one, two = (encoder("float32", window=16, windows=windows) for windows in (1, 2))
    with collecting() as notes:
        assert torch.allclose(*one.encode(texts)[:2], atol=1e-3)
        vectors = two.encode(texts)
    assert vectors[0] @ vectors[1] < 0.9
    assert len(notes) == 1 and "cut 2 texts after 1 window " in str(notes[0])

    pretrained = locate(DEFAULT_TRANSFORMER, tmp_path)
    tokens = pretrained.load("AutoTokenizer")("short", return_tensors="pt")
    plain = load_encoder(pretrained)(**tokens).last_hidden_state.mean(1).detach()
    assert torch.allclose(vectors[2], torch.nn.functional.normalize(plain)[0], atol=1e-3)

    encoded.clear()
    assert torch.equal(encoder("float32", window=16).encode(texts[::-1]), vectors.flip(0))
    assert encoded == []


def test_an_interrupted_encoding_resumes_and_only_new_texts_are_encoded(encoder, texts, encoded, monkeypatch):
    whole, add = encoder(cache="other").encode(texts), VectorCache.add
    monkeypatch.setattr(transformer, "SHARD_ITEMS", 10)

    def add_two(self, *shard):
        if len(list(Path("cache").rglob("*.shard"))) == 2:
            raise KeyboardInterrupt
        add(self, *shard)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(VectorCache, "add", add_two)
        encoder().encode(texts)
    encoded.clear()
    assert torch.equal(encoder().encode([*texts, "new"])[:-1], whole)
    assert encoded == [*texts[20:], "new"]


def test_a_damaged_graph_and_tokenizer_are_made_again(encoder, tiny, texts):
    folder = tiny(kind="AutoModel")
    before = encoder(name=folder).encode(texts)
    shutil.rmtree("cache/vectors")
    files = list(Path("cache/encoders").glob("*/*"))
    assert len(files) == 2
    for path in files:
        path.write_bytes(path.read_bytes()[:-100])
    assert torch.equal(encoder(name=folder).encode(texts), before)


@pytest.mark.parametrize("train_layers", [0, 1])
@pytest.mark.parametrize("converts_at_first", [True, False])
def test_an_exported_model_loads_whether_or_not_int8_works_there(
    make_project, messages, tiny, monkeypatch, train_layers, converts_at_first
):
    rows = messages[:40].assign(label=messages["label"][:20])
    project = make_project(rows, encoder=tiny(kind="AutoModel"), test_size=0)
    configure(project, "model", train_layers=train_layers)
    configure(project, "training", epochs=1)
    monkeypatch.setattr(int8, "LARGEST_ERROR", float(converts_at_first))
    project.retrain()
    project.export_model("exported")
    project.export_model("exported")
    monkeypatch.setattr(int8, "LARGEST_ERROR", float(not converts_at_first))
    expected = project.predict()["confidence"]
    assert np.allclose(Predictor("exported").predict(rows[20:])["confidence"], expected, atol=1e-4)


def test_threads_share_a_predictor(make_project, messages, tiny):
    project = make_project(messages[:30], encoder=tiny(kind="AutoModel"), test_size=0)
    project.retrain()
    project.export_model("exported")
    predictor, texts = Predictor("exported"), [*messages["text"][30:70], "half a pair: \ud800"]
    with ThreadPoolExecutor(4) as threads:
        each = pd.concat(threads.map(predictor.predict, texts))
    assert np.allclose(each["confidence"], predictor.predict(texts)["confidence"], atol=1e-4)


def test_a_model_keeps_its_precision_until_it_is_trained_again(make_project, messages, tiny, encoded):
    rows = messages[:60].assign(label=messages["label"][:30])
    project = make_project(rows, encoder=tiny(kind="AutoModel"), test_size=0)
    project.retrain()
    before = project.predict()
    configure(project, "model", precision="float32")
    encoded.clear()
    assert project.predict().equals(before)
    assert encoded == []
    project.export_model("exported")
    predictor = Predictor("exported", device="cpu", threads=1)
    assert np.allclose(predictor.predict(rows[30:])["confidence"], before["confidence"], atol=1e-4)
    assert not list(Path(predictor._scratch.name).rglob("*.shard"))
    encoded.clear()
    project.retrain()
    assert set(encoded) >= set(rows["text"][:30])
    assert not project.predict().equals(before)


@pytest.fixture
def torch_engine(tiny, tmp_path):
    network = load_encoder(locate(tiny(kind="AutoModel"), tmp_path)).eval()

    def make(most_tokens, sizes):
        """On a device that has memory for so many tokens."""

        def read(given):
            sizes.append(given["input_ids"].numel())
            if sizes[-1] > most_tokens:
                raise torch.OutOfMemoryError
            return network(**given).last_hidden_state

        return engines.TorchEngine(lambda: engines.Frozen(network, read), "float32", pooled=False)

    return make


def test_batches_shrink_when_memory_runs_out(torch_engine):
    sequences, sizes = Sequences.of([list(range(5, 6 + n % 30)) for n in range(150)]), []
    [roomy], [tight] = (torch_engine(most, sizes).stream([sequences]) for most in (10_000, 100))
    assert all(np.allclose(*pair, atol=1e-4) for pair in zip(roomy, tight, strict=True))
    assert max(sizes[-20:]) <= 100
    with pytest.raises(AlloopError, match=r"ran out of memory.*--device cpu"), using(Hardware()):
        list(torch_engine(10, []).stream([sequences]))


def test_mixed_precision_is_close_to_float32(torch_engine):
    sequences, half = Sequences.of([[5, 6, 7], [8, 9]]), torch_engine(100, [])
    half.precision = "float16"  # as on a GPU
    [exact], [mixed] = (engine.stream([sequences]) for engine in (torch_engine(100, []), half))
    assert 0 < np.abs(np.vstack(exact) - np.vstack(mixed)).max() < 0.05


def test_threads_hold_for_a_call_and_are_put_back(trained, monkeypatch):
    before, during = torch.get_num_threads(), []
    softmax = torch.softmax
    monkeypatch.setattr(
        torch, "softmax", lambda *a, **k: during.append(torch.get_num_threads()) or softmax(*a, **k)
    )
    Project(trained.folder, threads=before + 2).acquire(5, dry_run=True)
    assert (set(during), torch.get_num_threads()) == ({before + 2}, before)


def test_hardware_that_is_not_there_is_named(trained, cli):
    assert (
        "cuda:99 cannot be used" in cli("retrain", "--device", "cuda:99", "-C", trained.folder, code=1).output
    )
    for flag, value in [("--device", "gpu"), ("--threads", 0), ("--ray", "http://head")]:
        assert flag.strip("-") in cli("acquire", "--k", 5, flag, value, "-C", trained.folder, code=2).output
    with pytest.raises(UsageError):
        Project(threads="2")


@given(st.lists(st.integers(1, 12), max_size=60), st.integers(1, 40))
def test_unpadded_batches_hold_each_sequence_once(lengths, budget):
    batches = list(unpadded_batches(lengths, budget))
    assert sorted(row for batch in batches for row in batch) == list(range(len(lengths)))
    for batch in batches:
        [length] = {lengths[row] for row in batch}
        assert len(batch) == 1 or len(batch) * length <= budget
