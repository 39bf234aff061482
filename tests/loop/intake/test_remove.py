"""After `remove`, a search of the whole folder finds nothing that was derived from the item alone."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from alloop import AlloopError, Project
from alloop.files.write import write_table
from alloop.hashing import digest, digests, uniform
from alloop.loop.delivery import outputs
from alloop.loop.training import retrain
from alloop.models.cache.layout import Cache
from alloop.models.cache.vectors import VectorCache
from alloop.store.folder import Folder
from alloop.store.tables import to_arrow
from alloop.tasks import task_class
from tests.support.campaign import FEW_QUESTIONS, synthetic_rows, task_options
from tests.support.helpers import configure, fill_in

SECRET = "Zebedee Quillfeather rang about his rash"


def holders(needles, *folders):
    """The files that have any of these texts, numbers or bytes. Tables are searched unpacked."""

    def content(path):
        if path.suffix != ".parquet" or ".alloop" in path.parts:
            return path.read_bytes()
        table = pd.read_parquet(path)
        return table.to_csv().encode() + table.select_dtypes("float64").to_numpy().T.tobytes()

    sought = [each.encode() if isinstance(each, str) else bytes(each) for each in needles]
    files = [path for folder in folders for path in Path(folder).rglob("*") if path.is_file()]
    return {path for path in files if any(each in os.fsencode(path) + content(path) for each in sought)}


def hashes(project, name):
    """An item's key, and the numbers that come from its key."""
    row = pd.read_parquet(project.folder / "pool.parquet").set_index("id").loc[name]
    draws = json.loads((project.folder / "project.json").read_text())["draws"]
    lucks = [uniform(each["seed"], "audit", [row["key"]]).tobytes() for each in draws if each["frame"]]
    return [row["key"], np.float64(row["order"]).tobytes(), *lucks]


def features(cache):
    """The bytes of every cached vector and window."""
    found = {path.read_bytes()[4:] for path in Path(cache).glob("tokens/*")}
    for shard in Path(cache).glob("vectors/*/*.shard"):
        size = int(shard.stem.partition("-")[2])
        found |= set(map(bytes, np.fromfile(shard, "u1", offset=4 + 9 * size).reshape(size, -1)))
    return found


def features_of(project, rows):
    """What the project's model caches when it reads only these rows."""
    copy = Project(shutil.copytree(project.folder, "copy", ignore=shutil.ignore_patterns("cache")))
    configure(copy, "model", cache="cache")
    copy.predict(rows)
    found = features("copy/cache")
    shutil.rmtree("copy")
    return found


@pytest.fixture(scope="module")
def encoder(tiny):
    return tiny()


@pytest.fixture(scope="module")
def pool(messages):
    rows = messages.drop_duplicates("text")[:70].reset_index(drop=True)
    rows.loc[0, ["id", "text"]] = "gone", SECRET
    return rows


@pytest.fixture(scope="module")
def original(tmp_path_factory, pool, encoder):
    project = Project(tmp_path_factory.mktemp("erasing") / "project")
    project.init(pool.assign(label=pool["label"][:12]), encoder=encoder, test_size=0)
    configure(project, "model", precision="float32")
    project.retrain()
    return project


@pytest.fixture
def project(original):
    return Project(shutil.copytree(original.folder, "project"))


@pytest.fixture(scope="module")
def vector(original):
    """The bytes of the secret's vector."""
    [folder] = original.folder.glob("cache/vectors/*")
    [found] = VectorCache(folder).get(digests([SECRET]))
    return found.vectors.tobytes()


@pytest.mark.parametrize(
    ("task", "train_layers"),
    [("classification", 1), ("pairs", 0), ("pairs", 1), ("ner", 0), ("qa", 0), ("questions", 0)],
)
def test_each_task_loses_the_items_features_and_keeps_the_others(task, train_layers, encoder):
    content, rows = task_class(task).content_columns, synthetic_rows(task)
    rows = rows.drop_duplicates(content[-1])[:8].reset_index(drop=True)
    rows["id"] = ["gone", *"abcdefg"]
    for name in content:  # at the end, where it moves no answer
        rows.loc[0, name] += f" {SECRET} {name}"
    write_table(to_arrow(rows[:5]), Path("items.parquet"))
    project = Project("project")
    project.init("items.parquet", **task_options(task), encoder=encoder, test_size=0)
    configure(project, "model", precision="float32", train_layers=train_layers, samples=2)
    configure(project, "training", epochs=1)
    project.retrain()
    project.add(rows[["id", *content]][5:])  # whose features no training would make again
    project.predict(rows[list(content)])
    before, needles = features("project/cache"), [SECRET, *hashes(project, "gone")]

    project.remove("gone")
    assert holders(needles, "project") == set()
    assert [path.name for path in Path("project/models").iterdir()] == ["0002"]
    lost = before - features("project/cache")  # another training item's would have been made again
    assert len(lost) == {("pairs", 0): 2, ("questions", 0): len(FEW_QUESTIONS)}.get((task, train_layers), 1)


@pytest.mark.parametrize("labeled", [True, False])
def test_the_model_is_the_one_that_the_project_would_have_had_without_the_item(make_project, pool, labeled):
    pool = pool.assign(label=pool["label"][(0 if labeled else 1) : 12])
    options = {"test_size": 0, "labels": sorted(set(pool["label"].dropna()))}
    project, never = make_project(pool, **options), make_project(pool[1:], "never", **options)
    project.retrain()
    never.retrain()

    def weights(project):
        [path] = project.folder.glob("models/*/weights.safetensors")
        return path.read_bytes()

    assert weights(project) != weights(never)
    assert "Trained a new model" in " ".join(project.remove("gone").notes)
    assert weights(project) == weights(never) and not project.status().model_is_stale


def test_earlier_encoders_and_caches_are_cleared_and_another_projects_entries_stay(
    project, vector, make_project, messages
):
    own = {vector}
    configure(project, "model", cache="../earlier", window=16)
    project.retrain()
    own |= features_of(project, pd.DataFrame({"text": [SECRET]}))
    project.acquire(1, to="frame")
    configure(project, "model", cache="../shared", window=32)
    project.retrain()
    own |= features_of(project, pd.DataFrame({"text": [SECRET]}))
    other = make_project(messages[100:130], "other", test_size=10)
    configure(other, "model", cache="../shared")
    other.retrain()
    Path("shared/tokens").mkdir()
    Path("shared/tokens/0123456789abcdef.f16").write_text(SECRET)  # whose name does not say its item
    Path("shared/trials/0123456789abcdef.json").write_text(SECRET)
    [shard] = Path("earlier").glob("vectors/*/*.shard")
    shard.with_name(f".{shard.name}.0123abcd.partial").write_bytes(shard.read_bytes()[:-1])
    caches, trials = ["project/cache", "earlier", "shared"], set(Path("shared").glob("trials/*/*"))
    needles, before = [SECRET, digests([SECRET]).astype("<u8").tobytes(), *own], list(map(features, caches))
    assert trials and all(holders(own, cache) for cache in caches)

    project.remove("gone")
    assert holders(needles, "project", *caches) == set()
    assert features("earlier") == before[1] - own and features("project/cache") == before[0] - own
    assert trials == set(Path("shared").glob("trials/*/*"))


def test_rounds_audits_routing_and_the_report_lose_every_hash(make_project, messages):
    rows = messages.drop_duplicates("text")[:200]
    truth = rows.set_index("id")["label"]
    project = make_project(
        rows.assign(label=rows["label"][:40]),
        positive=truth.mode()[0],
        test_size=20,
        labels=sorted(set(truth)),
    )
    project.retrain()
    project.add(rows[40:], suggestions="rule")
    for path, send in [
        ("batch.csv", lambda: project.acquire(30, to="batch.csv")),
        ("audit.csv", lambda: project.route(human_share=0.5, audit=True, to="audit.csv")),
    ]:
        send()
        fill_in(path, truth[pd.read_csv(path)["id"]].to_dict())
        project.pull(path)
    project.retrain()
    routed = project.route(human_share=0.5)
    batches = pd.concat(map(pd.read_parquet, project.folder.glob("rounds/*/batch.parquet")))
    names = [*batches.groupby("arm")["id"].first()[["test", "audit"]], routed["id"].iloc[0]]
    needles = [*rows.set_index("id")["text"][names], *(each for n in names for each in hashes(project, n))]
    for name in ("report.html", "report-curve.png", ".report.html.0123abcd.partial"):
        (project.folder / name).write_text(needles[0])
    state = json.loads((project.folder / "project.json").read_text())
    state["witnesses"] = {"local/1": {"hash-of-an-annotation": 1}}  # as a pull from Label Studio leaves it
    (project.folder / "project.json").write_text(json.dumps(state))
    needles.append("hash-of-an-annotation")
    found = {path.name for path in holders(needles, project.folder)}
    assert {"draws.parquet", "routing.parquet", "suggestions.parquet"} <= found
    assert holders(needles, project.folder / "cache/trials")

    project.remove(*names)
    assert holders(needles, project.folder) == set() and not list(project.folder.glob("report*"))
    after = project.route(human_share=0.5).attrs
    assert after["test_items"] == routed.attrs["test_items"]
    assert "Counted 1 removed audit item as wrong." in after["notes"]
    assert project.status().curve


def test_a_group_is_not_left_with_the_name_of_a_removed_item(make_project):
    rows = pd.DataFrame({"id": list("abcd"), "text": [SECRET, SECRET, "x", "y"], "user": ["", "u", "u", "v"]})
    project = make_project(rows, labels=["p", "q"], group_column="user", test_size=0)
    project.add(pd.DataFrame({"id": ["e"], "text": ["z"], "user": ["u"]}))
    [key, _] = hashes(project, "a")
    assert set(pd.read_parquet(project.folder / "pool.parquet")["group"]) == {key, "g" + digest("v")}
    project.remove("a")
    assert holders([key], project.folder) == set()
    groups = pd.read_parquet(project.folder / "pool.parquet").set_index("id")["group"]
    assert groups["c"] == groups["e"] != groups["d"]


def test_the_last_test_item_of_a_batch_counts_against_the_promise_too(make_project, messages, label_round):
    project = make_project(
        messages[:80].drop(columns="label"), labels=sorted(set(messages["label"])), test_size=8
    )
    label_round(project, 20)
    project.retrain()
    tests = pd.read_parquet(project.folder / "rounds/0001/batch.parquet").query("arm == 'test'")
    project.remove(*tests.nlargest(2, "rank")["id"])
    assert "Counted 2 removed test items as wrong." in project.route(human_share=0).attrs["notes"]


@pytest.mark.parametrize(
    ("owner", "step"), [(Folder, "change"), (Folder, "_finish_commit"), (retrain, "retrain")]
)
def test_a_removal_that_is_cut_off_is_safe_and_the_same_command_finishes_it(
    project, vector, monkeypatch, owner, step
):
    needles = [SECRET, *hashes(project, "gone"), vector]
    real = getattr(owner, step)

    def cut_off(*arguments):
        if step == "_finish_commit" and not (project.folder / ".alloop/committed").exists():
            return real(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(owner, step, cut_off)
        project.remove("gone")
    status = project.status()
    if step == "change":
        assert (status.rows, status.model_labels) == (70, 12)
    else:
        assert holders(needles, project.folder) == set() and not list(project.folder.glob("models/*"))
        assert status.next_step == "Train on the labels: `alloop retrain`."
        for refused in (project.predict, lambda: project.export_model("model")):
            with pytest.raises(AlloopError, match="alloop retrain"):
                refused()
    project.remove("gone")
    assert holders(needles, project.folder) == set() and project.status().model_labels == 11
    with pytest.raises(AlloopError, match="no id 'gone'"):
        project.remove("gone")


def test_the_items_go_even_if_no_new_model_can_be_trained(project):
    configure(project, "model", encoder="/nowhere")
    assert "No new model could be trained" in " ".join(project.remove("gone").notes)
    assert holders([SECRET], project.folder) == set() and not list(project.folder.glob("models/*"))


def test_removing_the_last_labels_leaves_a_project_with_no_model(make_project, pool):
    project = make_project(pool.assign(label=pool["label"][:3]), test_size=0)
    project.retrain()
    project.remove(*pool["id"][:3])
    assert project.status().model_labels is None and project.acquire(5, to="frame").count == 5
    with pytest.raises(AlloopError, match="no id 'gone'"):
        project.remove("gone")


def test_a_command_that_was_running_leaves_nothing_in_the_cache(project, monkeypatch):
    project.add(pd.DataFrame({"id": ["late"], "text": ["Another secret"]}))
    own, predict = features_of(project, pd.DataFrame({"text": ["Another secret"]})), outputs.predict

    def interrupted(*arguments, **options):
        project.remove("late")
        predicted = predict(*arguments, **options)
        assert holders(own, project.folder)
        return predicted

    monkeypatch.setattr(outputs, "predict", interrupted)
    project.predict()
    assert holders(own, project.folder) == set()


def test_a_cache_that_cannot_be_changed_is_named(project, monkeypatch):
    def refuse(cache, texts, project):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(Cache, "erase", refuse)
    with pytest.raises(AlloopError, match="cache cannot be cleared"):
        project.remove("gone")
    shutil.move("project/cache", "shared")
    configure(project, "model", cache="../shared")
    assert "shared cannot be cleared" in " ".join(project.remove("gone").notes)


def test_another_process_goes_on_reading_a_shard_that_was_rewritten():
    folder, keys = Path("vectors/any"), digests(["a", "b", "c"])
    reader = VectorCache(folder)
    reader.add(keys, np.eye(3, dtype="f4"), np.array([False, False, True]))
    Cache(Path()).erase(["b"], "project")
    assert reader.get(keys) == []
    [found] = reader.get(keys)
    assert (found.places.tolist(), found.cut.tolist()) == ([0, 2], [False, True])
    assert found.vectors.tolist() == [[1, 0, 0], [0, 0, 1]]
