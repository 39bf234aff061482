"""All tries of `route` at a promise about the same items share one risk. On synthetic data."""

import errno
import shutil
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from alloop import AlloopError, Project
from alloop.evaluation.routing.decision import Population
from alloop.evaluation.routing.evidence import Basis
from alloop.evaluation.routing.guarantee import NOTHING, Calibration, level_of
from alloop.hashing import digest
from alloop.loop.routing import tries
from alloop.loop.routing.targets import Accuracy
from alloop.loop.store import Store
from alloop.loop.training.retrain import retrain
from alloop.loop.workspace import Workspace
from alloop.store import folder
from alloop.store.folder import Folder
from alloop.store.schema import State
from alloop.store.tries import next_try
from tests.support.helpers import fill_in
from tests.support.tidy_messages import patient_messages

ROWS = patient_messages(700, seed=4).drop_duplicates("text", ignore_index=True)
LABELS, POOL, FILE = ROWS.set_index("id")["label"], ROWS[:450], ROWS[450:][["id", "text"]]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project((root := tmp_path_factory.mktemp("tries")) / "project")
    project.init(POOL[["id", "text"]], encoder="ngram", labels=sorted(set(LABELS)), test_size=80)
    project.acquire(200, to=root / "batch.csv", control=1)
    fill_in(root / "batch.csv", LABELS)
    project.pull(root / "batch.csv")
    retrain(Workspace(Folder(project.folder)), arms=False)
    return project


@pytest.fixture
def project(built):
    return Project(shutil.copytree(built.folder, "project"))


def shares(project):
    return [each.share for each in Store(Folder(project.folder)).state.tries]


def test_a_user_who_goes_on_until_certified_is_misled_as_seldom_as_the_confidence_allows():
    generator, misled = np.random.default_rng(0), {"shared": 0, "whole": 0}
    for _ in range(100):
        state, passed = State(uid="", task=""), set()
        for number in range(8):  # Each model is just under the target, and gets an audit of its own.
            audit = Calibration.of(generator.random(60), generator.random(60) > 0.21)
            state.tries.append(next_try(state, None, str(number), tries.FIRST_SHARE))
            levels = {"shared": level_of(0.8, state.tries[-1].share), "whole": 0.8}
            passed |= {way for way, level in levels.items() if audit.threshold(0.8, level) != NOTHING}
        misled = {way: count + (way in passed) for way, count in misled.items()}
    excess = {way: binomtest(count, 100, 0.2, alternative="greater").pvalue for way, count in misled.items()}
    assert excess["shared"] > 0.05 > excess["whole"]


def test_no_order_of_tries_uses_up_the_risk_and_the_first_audit_keeps_a_share():
    generator = np.random.default_rng(0)
    for first_audit in (0, 1, 30):
        state = State(uid="", task="")
        for number in range(60):
            audited = number == first_audit or (number > first_audit and generator.random() < 0.5)
            state.tries.append(next_try(state, None, str(number), tries.FIRST_SHARE, audited=bool(audited)))
        made = [each.share for each in state.tries]
        assert min(made) > 0 and sum(made) < 1 and made[first_audit] > 1 / 6
        assert next_try(state, "a file", "0", 0.8).share == 0.8


def test_only_a_call_that_runs_a_new_risk_is_a_try(project):
    hopeless = project.route(target_accuracy=0.999).attrs
    assert shares(project) == [] and "`target_accuracy = 0.999` in alloop.toml" in hopeless["statement"]
    first = project.route(human_share=0).attrs
    assert shares(project) == [0.5] and "other try" not in " ".join(first["notes"])

    # The same model under a new version gives the same try, and its promise meets any lower target.
    retrain(Workspace(Folder(project.folder)), arms=False)
    assert project.route(human_share=0).attrs["statement"] == first["statement"]
    implied = project.route(target_accuracy=1 - first["most_errors"] / len(POOL)).attrs
    assert implied["certified"] and implied["auto"] == first["auto"] and shares(project) == [0.5]

    dearer = project.route(human_share=0, score="entropy").attrs
    assert shares(project) == [0.5, 0.125] and dearer["most_errors"] > first["most_errors"]
    assert "after 1 other try at a promise about the pool" in " ".join(dearer["notes"])


def test_a_project_with_a_target_accuracy_is_sent_back_to_acquire(project):
    settings = project.folder / "alloop.toml"
    settings.write_text("target_accuracy = 0.9\n" + settings.read_text())
    failed = project.route(target_accuracy=0.999).attrs
    assert "`alloop status` says what is left" in failed["statement"] and failed["audit_items"] is None


def test_a_look_while_answers_come_in_is_free_and_a_forecast_holds_for_the_next_try(project):
    project.route(FILE, target_accuracy=0.8, audit=True, to="audit.csv")
    fill_in("audit.csv", LABELS[::2])
    project.pull("audit.csv")
    failed = project.route(FILE, target_accuracy=0.8).attrs
    assert not failed["certified"] and shares(project) == [2 / 3]
    fill_in("audit.csv", LABELS)
    project.pull("audit.csv")
    assert project.route(FILE, target_accuracy=0.8).attrs["certified"] and shares(project) == [2 / 3]

    best = project.route(FILE, target_accuracy=0.96).attrs["certifiable"]
    assert project.route(FILE, target_accuracy=best).attrs["certified"]


@pytest.mark.parametrize(("tests", "pays"), [(100, True), (2000, False)])
def test_an_audit_is_advised_only_after_a_small_test_lane(tests, pays):
    scores = np.linspace(0, 1, tests)
    wrong = np.diff(np.floor(np.cumsum(0.3 * scores**2)), prepend=0) > 0
    routing = SimpleNamespace(
        evidence=SimpleNamespace(basis=Basis.DRAW, removed=0, noun="test item", verb="certified"),
        sample=pd.DataFrame({"predicted": "", "score": scores}),
        calibration=Calibration(scores, wrong),
        population=Population(20_000, 20_000 - tests, 20_000),
        snapshot=SimpleNamespace(items=range(20_000)),
        task=SimpleNamespace(metric=SimpleNamespace(meaning_of_right="")),
        subject=None,
    )
    items, target = pd.DataFrame({"score": np.linspace(0, 1, 20_000 - tests)}), Accuracy(0.95, 0.95)
    made = tries.Tries(routing, items, State(uid="", task=""))
    promise = made.make(target)
    assert promise.met and bool(made.paying_audit(target, promise, len(items))) == pays


def test_a_file_waits_for_the_lock_and_counts_a_try_that_was_made_meanwhile(project, monkeypatch):
    monkeypatch.setattr(folder, "LOCK_WAIT_SECONDS", 0)
    other, lock = Project(project.folder), ExitStack()

    def finish_the_other_command(message):
        assert "Waiting for it" in message
        other.route(FILE, human_share=0.5, trust=True)
        lock.close()

    monkeypatch.setattr(tries, "announce", finish_the_other_command)
    lock.enter_context(other._folder.writing())
    waited = Project(project.folder).route(FILE, human_share=0, trust=True).attrs
    assert shares(project) == [0.5, 0.125] and "got a risk of 0.63%" in " ".join(waited["notes"])


def test_a_read_only_project_repeats_a_try_and_refuses_a_new_one(project, monkeypatch):
    said = project.route(FILE[:1], human_share=0, trust=True).attrs["statement"]
    [key] = Store(Folder(project.folder)).task.keys(FILE[:1])
    assert digest(key) not in (project.folder / "project.json").read_text()

    def refuse():
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(project._folder._write_lock, "acquire", refuse)
    assert project.route(FILE[:1], human_share=0, trust=True).attrs["statement"] == said
    with pytest.raises(AlloopError, match=r"records each new try.* is read-only"):
        project.route(FILE, human_share=0, trust=True)
