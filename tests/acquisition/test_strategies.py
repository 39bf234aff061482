"""One contract for every strategy, with every way of selecting."""

import os
import re
import subprocess
import sys
from collections import Counter

import pandas as pd
import pytest
import torch
from uv import find_uv_bin

from alloop import AlloopError, UsageError
from alloop.acquisition import Samples, Strategy
from alloop.acquisition.base import selects
from alloop.acquisition.picking import Picker
from alloop.acquisition.registry import load_strategy
from alloop.acquisition.selectors import badge, spread
from alloop.models.base import Resources
from alloop.models.device import seeded
from alloop.settings import ModelSettings, Settings
from alloop.tasks.classification.learner.frozen_learner import FrozenLearner
from tests.support.helpers import CLASSIFIER_STRATEGIES, searching
from tests.support.paths import ROOT

WAYS = [
    (name, select)
    for name in CLASSIFIER_STRATEGIES
    for select in ([None] if selects(load_strategy(name)) else ["top", "representative", "diverse", "power"])
]
every_way = pytest.mark.parametrize(("name", "select"), WAYS)


@pytest.fixture(scope="module")
def pool(messages):
    return messages.assign(key=messages["id"])[60:260]


@pytest.fixture(scope="module")
def pick(messages, pool, tmp_path_factory):
    folder = tmp_path_factory.mktemp("strategies")
    learner = FrozenLearner(
        Settings(model=ModelSettings(encoder="ngram")), Resources(folder, folder, pool.head), {}
    )
    model = learner.fit(messages[:60], messages["label"][:60].tolist(), seed=0)

    def run(strategy, select, k, items=pool, chunk=1000, seed=0):
        strategy = load_strategy(strategy) if isinstance(strategy, str) else strategy
        chunks = (items[start : start + chunk] for start in range(0, len(items), chunk))
        return Picker(learner, model, 50, seed).pick(strategy, select, searching(model, strategy, chunks), k)

    return run


@every_way
def test_k_distinct_items_with_finite_scores_whatever_the_chunks(pick, pool, name, select):
    picked = pick(name, select, 20)
    assert picked["key"].nunique() == len(picked) == 20
    assert picked["text"].equals(pool["text"][picked.index])
    assert torch.tensor(picked["score"].tolist()).isfinite().all()
    assert pick(name, select, 20, pool[::-1], chunk=17)["key"].equals(picked["key"])


@every_way
def test_k_above_the_pool_takes_it_all(pick, pool, name, select):
    assert sorted(pick(name, select, 50, pool[:7])["key"]) == sorted(pool["key"][:7])
    assert len(pick(name, select, 1, pool[:2])) == 1


@every_way
def test_a_flood_of_near_copies(pick, pool, name, select):
    doubtful = pick(name, "top", 1)["text"].iloc[0]
    flood = pd.DataFrame(
        {"text": [doubtful + " " * n + "!" * (n % 2) for n in range(300)]}, index=range(1000, 1300)
    )
    picked = pick(name, select, 20, pd.concat([pool, flood.assign(key=flood.index.astype(str))]))
    assert picked["key"].nunique() == 20
    if select in ("representative", "diverse") or name in ("badge", "batchbald"):
        assert (picked.index >= 1000).sum() <= 5
    elif select == "top":
        assert (picked.index >= 1000).sum() >= 19  # which is what the others guard against


@pytest.mark.parametrize("name", CLASSIFIER_STRATEGIES)
def test_the_loop_sends_only_unlabeled_items(make_project, messages, label_round, name):
    rows = messages[:120].assign(label=messages["label"][:60])
    project = make_project(rows, labels=sorted(set(messages["label"])), test_size=0)
    project.retrain()
    sent = label_round(project, 15, strategy=name)
    assert len(set(sent["id"]) & set(rows["id"][60:])) == 15
    if selects(load_strategy(name)):
        with pytest.raises(UsageError, match="makes its own selection"):
            project.acquire(5, strategy=name, select="top", dry_run=True)


@pytest.mark.parametrize(
    ("name", "expected"),
    # The mean is (0.6, 0.3, 0.1), of entropy 0.8979; the samples' entropies are 0.6390 and 0.9433.
    [("margin", 0.7), ("least-confidence", 0.4), ("entropy", 0.8979), ("bald", 0.1068), ("badge", 0.26**0.5)],
)
def test_scores(name, expected):
    probs = torch.tensor([[[0.8, 0.1, 0.1], [0.4, 0.5, 0.1]]])
    assert load_strategy(name).score(Samples(probs, probs[..., :1])).item() == pytest.approx(
        expected, abs=1e-4
    )


def test_power_draws_in_proportion_to_the_score(pick, pool):
    class Fixed(Strategy):
        def score(self, samples):
            return torch.tensor([0.0, 1.0, 3.0])

    drawn = Counter(pick(Fixed(), "power", 1, pool[:3], seed=seed)["score"].iloc[0] for seed in range(120))
    assert drawn[0] == 0
    assert drawn[3] == pytest.approx(90, abs=12)


def test_spread_takes_the_middle_of_each_cluster():
    points = torch.tensor([[centre + offset] for centre in (0.0, 50.0, 100.0) for offset in (-1, 0, 1)])
    assert spread(points, 3, seed=0) == [1, 4, 7]
    assert len(set(spread(torch.ones(9, 2), 4, seed=0))) == 4


def test_badge_equals_k_means_seeding_on_the_outer_products():
    gradients, features = torch.randn(40, 3, generator=seeded(0)), torch.randn(40, 5, generator=seeded(1))
    outer = (gradients[:, :, None] * features[:, None, :]).flatten(1)
    assert badge(gradients, features, 10, seed=2) == badge(outer, torch.ones(40, 1), 10, seed=2)


def test_a_faulty_strategy_is_named(pick):
    class Endless(Strategy):
        def score(self, samples):
            return samples.probs[:, 0, 0] / 0

    class Repeating(type(load_strategy("margin"))):
        def select(self, shortlist, k):
            return [0] * k

    with pytest.raises(AlloopError, match=r"Endless\.score"):
        pick(Endless(), "top", 5)
    with pytest.raises(AlloopError, match=r"Repeating\.select"):
        pick(Repeating(), None, 5)


def test_the_strategy_in_the_docs_installs_and_runs(tmp_path, make_project, messages):
    page = (ROOT / "docs/strategies.md").read_text()
    (tmp_path / "plugin").mkdir()
    for name, content in re.findall(r"```\w+\n# (\S+)\n(.*?)```", page, re.DOTALL):
        (tmp_path / "plugin" / name).write_text(content)
    install = [
        find_uv_bin(),
        "pip",
        "install",
        "-q",
        "--python",
        sys.executable,
        "--target",
        "site",
        "./plugin",
    ]
    subprocess.run(install, check=True)
    project = make_project(messages.assign(label=messages["label"][:100]), test_size=0)
    project.retrain()
    acquire = [sys.executable, "-m", "alloop", "acquire", "--k=10", "--strategy=balanced", "--to=b.csv"]
    subprocess.run(
        acquire, cwd=project.folder, env=os.environ | {"PYTHONPATH": str(tmp_path / "site")}, check=True
    )
    batch = pd.read_parquet(project.folder / "rounds/0001/batch.parquet")
    assert (batch["picked_by"] == "balanced").sum() == 8
