import gc
import json
import os
import signal
from pathlib import Path

import pandas as pd
import pytest
from filelock import FileLock
from hypothesis import settings
from typer.testing import CliRunner

from alloop import Project
from alloop.cli import app
from alloop.hashing import digest
from tests.support.tidy_messages import patient_messages

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the developer's own server, token or folder."""
    monkeypatch.delenv("LABEL_STUDIO_URL", raising=False)
    monkeypatch.delenv("LABEL_STUDIO_API_KEY", raising=False)
    for name in [name for name in os.environ if name.startswith("OPENAI_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("ALLOOP_HOME", str(tmp_path / "no-studio"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session", autouse=True)
def converted_once(tmp_path_factory, worker_id):
    """A full-sized encoder takes up to half a minute to convert to int8, so a run does each only once."""
    import torch

    from alloop.models.inference import int8

    base, convert = tmp_path_factory.getbasetemp(), int8.convert
    shared = base if worker_id == "master" else base.parent

    def remembered(network, read, tokenizer):
        if Path(network.name_or_path).is_dir():  # a test's own
            return convert(network, read, tokenizer)
        with torch.no_grad():
            states = read({"input_ids": torch.tensor([[101, 2000, 102]], device=network.device)})
        path = shared / f"{digest(network.name_or_path, states.tolist())}.graph"
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                path.write_bytes(convert(network, read, tokenizer))
        return path.read_bytes()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(int8, "convert", remembered)
        yield


@pytest.fixture(scope="session", autouse=True)
def small_map():
    """A report's map shows a hundred items at most, since t-SNE takes seconds to place a thousand."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("alloop.loop.delivery.details.MAPPED_ITEMS", 60)
        patch.setattr("alloop.loop.delivery.details.MAPPED_PICKS", 40)
        yield


def pytest_configure():
    # The libraries' millions of objects would be searched for cycles again and again, both while they are
    # imported and afterwards. The command line avoids that in the same two ways.
    gc.set_threshold(50_000)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture
def uncalibrated(monkeypatch):
    """`retrain` skips the fits that calibrate `confidence`, for a slow model whose test does not read it."""
    monkeypatch.setattr("alloop.loop.training.calibrate.FEWEST_LABELS", 10**9)


@pytest.fixture
def interruptible():
    """Ctrl-C has its usual handler, which a process that was started in the background lacks."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture(scope="session")
def messages():
    return patient_messages(600, seed=0)


@pytest.fixture
def make_project(tmp_path, messages):
    """A project on n-grams. Its pool is `rows`, or the synthetic messages with their labels hidden."""

    def make(rows=None, name="project", **options):
        if rows is None:
            rows = messages.drop(columns="label")
            options.setdefault("labels", sorted(set(messages["label"])))
        rows.to_parquet(tmp_path / f"{name}-items.parquet")
        project = Project(tmp_path / name)
        project.init(tmp_path / f"{name}-items.parquet", **{"encoder": "ngram", **options})
        return project

    return make


@pytest.fixture
def trained(make_project, messages):
    """A project with a model, so that batches carry pre-annotations."""
    project = make_project(messages.assign(label=messages["label"].where(messages.index < 100)), test_size=40)
    project.retrain()
    return project


@pytest.fixture
def label_round(tmp_path, messages):
    """Sends a batch to a file, answers it all, pulls it, and returns it."""

    def run(project, k, truth=messages, **options):
        path = tmp_path / f"{project.folder.name}-batch.csv"
        project.acquire(k, to=path, **options)
        batch = pd.read_csv(path, dtype=str, keep_default_na=False)
        batch["label"] = batch["id"].map(truth.set_index("id")["label"])
        batch.to_csv(path, index=False)
        project.pull(path)
        return batch

    return run


@pytest.fixture
def cli():
    """Runs a command, checks its exit code, and returns its result."""

    def run(*arguments, code=0):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == code, result.output
        if "--json" in arguments:
            result.json = json.loads(result.stdout)
        return result

    return run


@pytest.fixture
def stored():
    """Every byte that a project keeps, to show that a failed command changed nothing."""

    def read(project):
        files = (path for path in project.folder.rglob("*") if path.is_file())
        return {p: p.read_bytes() for p in files if not {".alloop", "cache"} & set(p.parts)}

    return read


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Makes a folder with a three-layer model of some family, with random weights."""
    import transformers

    from alloop.models.device import seeding

    tokenizer = transformers.AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")

    def make(family="bert", kind="AutoModelForQuestionAnswering"):
        sizes = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 32}
        config = transformers.AutoConfig.for_model(family, vocab_size=len(tokenizer), pad_token_id=0, **sizes)
        config.initializer_range = 0.2
        folder = tmp_path_factory.mktemp(family)
        with seeding(0):
            getattr(transformers, kind).from_config(config).save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return str(folder)

    return make


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "running_server" in item.fixturenames:
            item.add_marker(pytest.mark.studio)
            item.add_marker(pytest.mark.xdist_group("studio"))  # one server, and so one worker
