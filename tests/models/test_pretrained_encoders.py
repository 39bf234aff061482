"""Other people's encoders are used as their makers meant, or refused with the reason."""

import hashlib
import json
import shutil
import subprocess
import sys
from contextlib import contextmanager, nullcontext
from pathlib import Path

import huggingface_hub
import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from torch.nn.functional import layer_norm, normalize

from alloop import AlloopError, Predictor, Project
from alloop.hashing import digest
from alloop.models import by_name
from alloop.models.base import Resources
from alloop.models.cache import files, layout
from alloop.models.device import seeding
from alloop.models.encoders import hub, networks
from alloop.models.encoders.declared import declared_readout
from alloop.models.encoders.frozen import DEFAULT_TRANSFORMER, FrozenEncoder, frozen_spec
from alloop.models.encoders.hub import locate
from alloop.models.encoders.opening import OpenEncoders
from alloop.models.encoders.pinning import KNOWN_PLAIN, pinned
from alloop.models.encoders.readout import PLAIN
from alloop.models.text import windows
from alloop.settings import ModelSettings, Settings
from alloop.tasks import task_class
from alloop.tasks.qa.spans import to_value
from tests.support.helpers import configure
from tests.support.paths import INPUTS

SPECIALS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
WORDS = ["my", "the", "bill", "parcel", "is", "late", "wrong", "lost", "high", "query", ":", "what", "Bill"]
TEXTS = ["my bill is wrong", "the parcel is late", "the Bill is high", "my parcel is lost the parcel is late"]
ITEMS = pd.DataFrame({"key": TEXTS, "text": TEXTS, "question": "what is", "context": TEXTS})
WIDTH = 16
FIRST, SECOND = "1" * 40, "2" * 40

# Each way in which a model can stand on a pretrained one.
USES = {
    "frozen": {"model.encoder": "{}"},
    "top layers": {"model.encoder": "{}", "model.train_layers": 1},
    "word vectors": {"model.encoder": "cnn", "model.vectors": "{}"},
    "qa": {"task": "qa", "model.encoder": "{}"},
    "qa word vectors": {
        "task": "qa",
        "model.encoder": "bidaf",
        "model.vectors": "{}",
        "model.hidden_size": 4,
    },
}
every_use = pytest.mark.parametrize("use", USES)


def save(folder="encoder", kind="BertModel", seed=0, **options):
    network = getattr(transformers, kind)
    sizes = {"hidden_size": WIDTH, "num_hidden_layers": 2, "num_attention_heads": 2, "vocab_size": 32}
    config = network.config_class(**sizes | (options or {"intermediate_size": 32, "initializer_range": 0.3}))
    with seeding(seed):
        network = network(config).eval()
    network.save_pretrained(folder)
    vocabulary = {token: row for row, token in enumerate(SPECIALS + WORDS)}
    transformers.BertTokenizer(vocab=vocabulary, do_lower_case=False).save_pretrained(folder)
    return network


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(json.dumps(content))


def declare(*later, folder="encoder", pooling=None, model=None, **settings):
    """The files that sentence-transformers writes."""
    kinds = ["Transformer", "Pooling", *later]
    modules = [
        {"type": f"sentence_transformers.models.{kind}", "path": f"{place}_{kind}" if place else ""}
        for place, kind in enumerate(kinds)
    ]
    write(f"{folder}/modules.json", modules)
    write(f"{folder}/1_Pooling/config.json", pooling or {"pooling_mode_mean_tokens": True})
    write(f"{folder}/sentence_bert_config.json", settings or {"max_seq_length": 512})
    write(f"{folder}/config_sentence_transformers.json", model or {})


def dense(folder, seed=0, **config):
    with seeding(seed):
        layer = torch.nn.Linear(WIDTH, 6).requires_grad_(False)
    write(f"{folder}/config.json", {"activation_function": "torch.nn.modules.activation.Tanh"} | config)
    save_file({"linear.weight": layer.weight, "linear.bias": layer.bias}, f"{folder}/model.safetensors")
    return lambda vector: layer(vector).tanh()


@torch.no_grad()
def expected(network, pool, texts=TEXTS):
    tokenizer = transformers.AutoTokenizer.from_pretrained("encoder")
    states = (network(torch.tensor([tokenizer.encode(text)])).last_hidden_state[0] for text in texts)
    return normalize(torch.stack(list(map(pool, states))))


def vectors(precision="float32", texts=TEXTS, **settings):
    spec = frozen_spec(ModelSettings(encoder="encoder", precision=precision, **settings))
    return (
        OpenEncoders(Resources(Path(), Path("cache"), None)).latest(FrozenEncoder, spec).encode(texts).vectors
    )


def learner(use="frozen", name="encoder"):
    changes = {key: name if value == "{}" else value for key, value in USES[use].items()}
    settings = Settings().changed(changes | {"model.precision": "float32", "training.epochs": 1})
    task = task_class(settings.task)(settings, {})
    return task.learner(Resources(Path(), Path("cache"), ITEMS.head))


def fit(use="frozen", name="encoder"):
    values = [to_value([(0, 2)])] * 4 if "qa" in use else ["a", "b", "a", "b"]
    return learner(use, name).fit(ITEMS, values, 0)


def stored(use, name="encoder", first_release=False):
    """Trains and saves a model, and gives a check that it still loads to give the same answers."""
    model = fit(use, name)
    model.save(Path("model"))
    if first_release:
        describe_as_first_released(Path("model"))
    before = model.predict(ITEMS)

    def still_predicts():
        shutil.rmtree("cache", ignore_errors=True)
        pd.testing.assert_frame_equal(learner(use, name).load(Path("model")).predict(ITEMS), before)

    return still_predicts


def describe_as_first_released(folder):
    """Rewrite a description with no revision and no readout, and with a fingerprint in their place."""
    described = json.loads((folder / "model.json").read_text())
    spec = described.pop("encoder")
    name, revision = spec["pretrained"], spec["revision"]
    if Path(name).is_dir():  # whose revision came from all its entries
        entries = sorted(Path(name).iterdir())
        revision = digest(
            *(hashlib.sha256(p.read_bytes()).hexdigest() if p.is_file() else "" for p in entries)
        )
    old = {field: spec[field] for field in ("window", "max_windows", "precision")}
    if sampling := described.pop("sampling", None):
        old |= {field: spec[field] for field in ("train_layers", "hidden_size", "tune_vectors")}
        old |= {"bayes": sampling["method"], "pure": sampling["pure"], "dropout": sampling["dropout"]}
        on_words = spec["kind"] != "transformer"
        old |= {"encoder": spec["kind"], "vectors": name} if on_words else {"encoder": name, "vectors": None}
        described.pop("as_published", None)
        described |= {"design": old, "fingerprint": revision}
    else:
        fingerprint = digest(revision, spec["window"], spec["max_windows"], "mean", "float32") + "+False"
        described |= {"encoder": old | {"transformer": name, "ngrams": False}, "fingerprint": fingerprint}
    write(folder / "model.json", described)


@contextmanager
def as_first_released():
    """An encoder is loaded without checks, and the cache has the names of an earlier version."""
    with pytest.MonkeyPatch.context() as patch:
        for module in (files, layout):
            patch.setattr(module, "VERSION", 1)
        patch.setattr(hub.Pretrained, "tokenizer", property(lambda self: self.load("AutoTokenizer")))
        patch.setattr(
            networks, "load_whole", lambda pretrained, kind, part: part(pretrained.load(kind).eval())
        )
        yield patch


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Puts a commit of `makers/tiny` in the hub's cache as its main branch, on a machine that is offline."""
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    root = tmp_path / "hub/models--makers--tiny"

    def at(commit, asked=True):
        save(root / "snapshots" / commit, seed=int(commit[0]))
        if asked:  # the cache's record that the hub has no such file
            write(root / ".no_exist" / commit / "modules.json", "")
        (root / "refs").mkdir(exist_ok=True)
        (root / "refs/main").write_text(commit)
        return root / "snapshots" / commit

    return at


def rewrite_weights(change):
    weights = {name: each.clone() for name, each in load_file("encoder/model.safetensors").items()}
    save_file(change(weights), "encoder/model.safetensors", {"format": "pt"})


@pytest.mark.parametrize("use", ["frozen", "top layers", "qa"])
def test_a_transformer_needs_none_of_the_papers_parts(use, monkeypatch):
    save()
    monkeypatch.setattr(by_name, "PAPERS_PARTS", {})
    stored(use)()
    assert learner(use).load(Path("model")).sampler(2, 0)(ITEMS).probs.shape[:2] == (len(ITEMS), 2)


# Broken encoders


@every_use
def test_an_encoder_without_its_tokenizer_is_refused(use):
    save()
    for path in Path("encoder").glob("tokenizer*"):
        path.unlink()
    with pytest.raises(AlloopError, match="no tokenizer files"):
        fit(use)
    assert not list(Path("cache").rglob("*.shard"))


@every_use
def test_weights_under_other_names_are_refused(use):
    save()
    rewrite_weights(lambda weights: {f"module.{name}": each for name, each in weights.items()})
    with pytest.raises(AlloopError, match=r"lacks \d+ weights?, such as .*has others, such as module\."):
        fit(use)


def test_only_the_weights_that_are_read_must_be_there():
    save()
    whole = vectors()
    rewrite_weights(lambda weights: {name: each for name, each in weights.items() if "pooler" not in name})
    assert torch.equal(vectors(), whole)
    name = "encoder.layer.1.output.dense.bias"
    rewrite_weights(lambda weights: weights | {name: torch.zeros(3)})
    with pytest.raises(AlloopError, match=f"{name} in its checkpoint is not the size"):
        vectors()

    save(kind="BertForQuestionAnswering")
    rewrite_weights(lambda weights: {name: each for name, each in weights.items() if "qa_" not in name})
    with pytest.raises(AlloopError, match="lacks 2 weights, such as qa_outputs"):
        learner("qa").starting_model()


def test_another_models_tokenizer_and_a_model_for_images_are_refused():
    save(vocab_size=10)
    with pytest.raises(AlloopError, match="tokenizer has 18 tokens, and its weights only 10"):
        vectors()
    save(kind="ViTModel", image_size=4, patch_size=2, intermediate_size=4)
    with pytest.raises(AlloopError, match="ViTModel gives no states for text"):
        vectors()


def test_cached_vectors_of_random_weights_are_not_used():
    save()
    rewrite_weights(lambda weights: {name: each for name, each in weights.items() if "layer.1" not in name})
    with as_first_released():
        fit().save(Path("model"))
    for step in (fit, lambda: learner().load(Path("model")).predict(ITEMS)):
        with pytest.raises(AlloopError, match="drawn at random"):
            step()


@pytest.mark.parametrize("fault", ["tokenizer not downloaded", "limit of -1"])
def test_a_model_that_was_trained_without_its_words_is_refused_and_its_vectors_are_made_again(publish, fault):
    snapshot = publish(FIRST)
    right = fit(name="makers/tiny").features(TEXTS)
    shutil.rmtree("cache")
    with as_first_released() as patch:
        if fault == "limit of -1":
            patch.setattr(windows, "longest_window", lambda *_: -3)
            patch.setattr(
                windows.Splitter,
                "__call__",
                lambda _, texts, *__: ([[[2, 3]]] * len(texts), [True] * len(texts)),
            )
        else:
            for path in snapshot.glob("tokenizer*"):
                path.unlink()
        (model := fit(name="makers/tiny")).save(Path("model"))
        assert not torch.equal(model.features(TEXTS), right)
    describe_as_first_released(Path("model"))
    Path(f"cache/encoders/v1/{FIRST}.tokenizer").rename(f"cache/encoders/{FIRST}.tokenizer")
    publish(FIRST)
    for _ in range(2):
        with pytest.raises(AlloopError, match=r"could not read the texts' words.*retrain"):
            learner(name="makers/tiny").load(Path("model"))
        assert torch.equal(fit(name="makers/tiny").features(TEXTS), right)


@pytest.mark.parametrize("verdict", [None, b"sound", b"spoiled"])
def test_an_old_model_is_refused_only_if_the_old_cache_shows_a_fault(publish, verdict):
    publish(FIRST)
    with as_first_released():
        stored("frozen", "makers/tiny", first_release=True)
    Path(f"cache/encoders/v1/{FIRST}.tokenizer").rename(f"cache/encoders/{FIRST}.tokenizer")
    if verdict:
        files.CachedFiles(Path("cache/encoders")).write(f"{FIRST}.vetted", verdict)
    with pytest.raises(AlloopError, match="could not read") if verdict == b"spoiled" else nullcontext():
        assert len(learner(name="makers/tiny").load(Path("model")).predict(ITEMS)) == len(ITEMS)


@every_use
def test_a_stored_model_is_refused_as_it_loads_if_its_encoder_has_no_tokenizer(publish, use):
    snapshot = publish(FIRST)
    with as_first_released():
        stored(use, "makers/tiny", first_release=True)
    for path in snapshot.glob("tokenizer*"):
        path.unlink()
    with pytest.raises(AlloopError, match="no tokenizer files"):
        learner(use, "makers/tiny").load(Path("model"))


# Families


@pytest.mark.parametrize(
    ("kind", "options", "part", "pool"),
    [
        ("XLNetModel", {"d_inner": 32, "d_head": 8}, "", lambda states: states.mean(0)),
        ("T5EncoderModel", {"d_ff": 32, "d_kv": 8}, "", lambda states: states.mean(0)),
        ("T5ForConditionalGeneration", {"d_ff": 32, "d_kv": 8}, "encoder", lambda states: states.mean(0)),
        ("DPRQuestionEncoder", {}, "question_encoder.bert_model", lambda states: states[0]),
        ("DPRContextEncoder", {}, "ctx_encoder.bert_model", lambda states: states[0]),
    ],
)
def test_families_with_ways_of_their_own(kind, options, part, pool):
    network = save(kind=kind, **options).get_submodule(part)
    assert torch.allclose(vectors(), expected(network, pool), atol=2e-3)
    if "DPR" in kind:
        assert len(fit("top layers").predict(ITEMS)) == len(fit("qa").predict(ITEMS)) == 4
    elif "XLNet" in kind:
        with pytest.raises(AlloopError, match="cannot be trained apart"):
            fit("top layers")


# What sentence-transformers models declare

POOLINGS = [
    ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda states: states[0]),
    ({"pooling_mode": "lasttoken"}, lambda states: states[-1]),
    ({"pooling_mode": "weightedmean"}, lambda states: sum((n + 1) * row for n, row in enumerate(states))),
    (
        {"pooling_mode_mean_tokens": True, "pooling_mode_max_tokens": True},
        lambda states: torch.cat([states.amax(0), states.mean(0)]),
    ),
    (
        {"pooling_mode": ["mean_sqrt_len_tokens", "cls"]},
        lambda states: torch.cat([states.sum(0) / len(states) ** 0.5, states[0]]),
    ),
]


@pytest.mark.parametrize(("pooling", "pool"), POOLINGS)
def test_the_declared_pooling_is_used(pooling, pool):
    network = save()
    plain = vectors()  # in the same cache
    declare("Normalize", pooling=pooling)
    assert torch.allclose(vectors(), expected(network, pool), atol=2e-3)
    declare("Normalize")
    assert torch.equal(vectors(), plain)
    assert len(list(Path("cache/vectors").iterdir())) == 2


def test_prompt_lower_casing_and_layers_in_every_way_of_running():
    network = save()
    prompts = {"prompts": {"query": "[MASK] query: ", "other": "what "}, "default_prompt_name": "query"}
    pooling = {"pooling_mode": "mean", "include_prompt": False}
    later = ("Normalize", "Dense", "LayerNorm", "Normalize")
    declare(*later, pooling=pooling, model=prompts | {"truncate_dim": 5}, do_lower_case=True)
    layer, scale = dense("encoder/3_Dense"), torch.arange(1.0, 7)
    write("encoder/4_LayerNorm/config.json", {"dimension": 6})
    torch.save({"norm.weight": scale, "norm.bias": -scale}, "encoder/4_LayerNorm/pytorch_model.bin")
    right = expected(
        network,
        lambda states: layer_norm(layer(normalize(states[4:].mean(0), dim=0)), [6], scale, -scale)[:5],
        [f"[MASK] query: {text.lower()}" for text in TEXTS],
    )
    assert torch.allclose(vectors(), right, atol=2e-3)
    assert 0 < (vectors("int8") - vectors()).abs().max() < 0.05

    encoder = learner("top layers").encoder
    untrained = encoder.features(None).eval()(encoder.reader(None)(TEXTS))
    assert torch.allclose(normalize(untrained), right, atol=5e-3)


def test_each_window_has_the_prompt_and_the_declared_length():
    network = save()
    model = {"prompts": {"query": "query: "}, "default_prompt_name": "query"}
    declare(pooling={"pooling_mode": "cls"}, model=model, max_seq_length=8)
    halves = expected(network, lambda states: states[0], ["query: " + text for text in TEXTS[:2]])
    assert (vectors(texts=[" ".join(TEXTS[:2])]) @ normalize(halves.sum(0), dim=0)).item() > 0.999
    declare(model=model, max_seq_length=4)
    with pytest.raises(AlloopError, match="prompt and special tokens fill a window"):
        vectors()


def test_qa_lower_cases_as_declared():
    save()
    declare("WordWeights", do_lower_case=True)  # which reading each token's state has no need of
    cutter = fit("qa").cutter
    upper, lower = (cutter.passage("what", text) for text in ("MY PARCEL", "my parcel"))
    assert upper.windows[0].tokens == lower.windows[0].tokens
    assert upper.offsets.tolist() == [[0, 2], [3, 9]]


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("modules.json", [{"type": "theirs.Module", "path": ""}], "theirs.Module, which is custom code"),
        ("modules.json", [{"type": "sentence_transformers.models.BoW", "path": ""}], "the modules BoW"),
        ("1_Pooling/config.json", {"pooling_mode": "median"}, "settings are not valid"),
        ("1_Pooling/config.json", None, "needs 1_Pooling/config.json"),
        ("2_Dense/config.json", {"activation_function": "os.system"}, "the activation os.system"),
        ("2_Dense/config.json", {"use_residual": True}, "does not fit"),
        ("sentence_bert_config.json", {"modality_config": {"message": {}}}, "a chat template"),
        ("sentence_bert_config.json", {"config_args": {"is_causal": False}}, "the option `is_causal`"),
    ],
)
def test_what_cannot_be_applied_is_refused(name, content, reason):
    save()
    declare("Dense")
    dense("encoder/2_Dense")
    write(f"encoder/{name}", content)
    with pytest.raises(AlloopError, match=reason):
        vectors()


def test_the_default_encoders_declare_only_what_is_plain():
    from alloop.models.encoders.named import MULTILINGUAL_WORDS
    from alloop.tasks.ner.learner import DEFAULT_TRANSFORMER as DEFAULT_FOR_ENTITIES
    from alloop.tasks.qa.learner.recipes import DEFAULT_TRANSFORMER as DEFAULT_FOR_QA

    assert set(KNOWN_PLAIN) == {DEFAULT_TRANSFORMER, DEFAULT_FOR_QA, DEFAULT_FOR_ENTITIES, MULTILINGUAL_WORDS}
    assert {declared_readout(locate(name, Path())).within(256) for name in KNOWN_PLAIN} == {PLAIN}


@pytest.mark.parametrize("tokens_only", [False, True])
def test_nothing_trains_until_the_hub_has_said_what_an_encoder_declares(publish, tokens_only):
    snapshot = publish(FIRST, asked=False)
    spec, cache = frozen_spec(ModelSettings(encoder="makers/tiny")), layout.Cache(Path("cache"))
    with pytest.raises(AlloopError, match="could not be asked"):
        pinned(spec, Path(), cache, tokens_only=tokens_only)
    declare(folder=snapshot, pooling={"pooling_mode": "cls"})
    pooling = pinned(spec, Path(), cache, tokens_only=tokens_only).readout.pooling
    assert pooling == (("mean",) if tokens_only else ("cls",))


# Stored models


@pytest.mark.parametrize("use", ["frozen", "top layers"])
def test_a_stored_model_keeps_its_readout_and_names_a_changed_layer(use):
    save()
    declare("Dense", pooling={"pooling_mode": "cls"})
    dense("encoder/2_Dense")
    still_predicts = stored(use)
    declare()
    still_predicts()
    dense("encoder/2_Dense", seed=1)
    with pytest.raises(AlloopError, match=r"2_Dense.* has changed since"):
        still_predicts()


def test_a_project_that_began_with_the_mean_keeps_it_until_it_retrains(make_project, messages):
    save()
    rows = pd.DataFrame({"text": [*TEXTS, "my bill"], "label": ["a", "b", "a", "b", None]})
    old, new = (
        make_project(rows, name, encoder=str(Path("encoder").absolute()), test_size=0)
        for name in ("old", "new")
    )
    for project in (old, new):
        configure(project, "model", precision="float32")
    old.retrain()
    before = old.predict()
    declare(pooling={"pooling_mode": "cls"})
    describe_as_first_released(old.folder / "models/0001")
    assert old.predict().equals(before)
    old.retrain()
    new.retrain()
    assert old.predict().equals(new.predict()) and not new.predict().equals(before)


@every_use
@pytest.mark.parametrize("released", [False, True])
def test_a_stored_model_loads_its_own_commit(publish, use, released):
    publish(FIRST)
    still_predicts = stored(use, "makers/tiny", released)
    publish(SECOND)
    still_predicts()
    assert fit(use, "makers/tiny").encoder_spec.revision == SECOND


def test_commits_are_found_in_a_process_that_has_not_used_the_hub_yet(publish, tmp_path, monkeypatch):
    publish(FIRST)
    stored("frozen", "makers/tiny", first_release=True)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    program = (
        "import json, pathlib; from alloop.migration.models import upgrade_description; "
        "stored = json.load(open('model/model.json')); "
        "print(upgrade_description(stored, None, pathlib.Path('none'))['encoder']['revision'])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == [FIRST]


@every_use
@pytest.mark.parametrize("released", [False, True])
def test_other_files_in_the_folder_are_no_new_model(use, released):
    save()
    Path("encoder/LICENSE").write_text("Free.")
    still_predicts = stored(use, first_release=released)
    for name in ("README.md", ".DS_Store", "eval_results.json", "onnx/model.onnx"):
        write(f"encoder/{name}", "Added later.")
    still_predicts()
    save(seed=1)
    with pytest.raises(AlloopError, match="has changed since"):
        still_predicts()


def test_an_exported_model_holds_its_commit_and_its_layers(publish, make_project):
    snapshot = publish(FIRST)
    declare("Dense", folder=snapshot, pooling={"pooling_mode": "cls"})
    dense(snapshot / "2_Dense")
    rows = pd.DataFrame({"text": [*TEXTS, "my bill"], "label": ["a", "b", "a", "b", None]})
    project = make_project(rows, encoder="makers/tiny", test_size=0)
    configure(project, "model", precision="float32")
    project.retrain()
    publish(SECOND)
    project.export_model("saved")
    confidence = project.predict()["confidence"]
    shutil.rmtree("hub")
    assert np.allclose(Predictor("saved").predict("my bill")["confidence"], confidence, atol=1e-4)


def test_an_exported_model_is_no_encoder(trained, cli):
    trained.export_model(trained.folder.parent / "saved")
    pool = INPUTS / "unlabeled-pool.csv"
    refused = cli("init", pool, "--labels", "billing,delivery", "--encoder", "saved", "-C", "new", code=1)
    assert "is an exported model" in " ".join(refused.output.split())
    assert not Path("new/project.json").exists()
    configure(trained, "model", encoder="../saved")
    with pytest.raises(AlloopError, match="is an exported model"):
        Project(trained.folder).retrain()
