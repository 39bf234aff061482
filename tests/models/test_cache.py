"""The cache: its checked files, their budget, the shards of vectors, and erasing."""

import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from alloop.hashing import digests
from alloop.models.cache import files
from alloop.models.cache.files import BudgetedFiles, CachedFiles, entry_name
from alloop.models.cache.layout import Cache, source_of, state_names
from alloop.models.cache.vectors import VectorCache
from alloop.models.memo import Memo


@pytest.mark.parametrize("damage", [lambda data: data[:500], lambda data: data[:-1] + b"x", lambda _: b""])
def test_a_damaged_file_is_a_miss(tmp_path, damage):
    CachedFiles(tmp_path).write("a", bytes(1000))
    path = tmp_path / "a"
    path.write_bytes(damage(path.read_bytes()))
    assert CachedFiles(tmp_path).read("a") is None
    assert not path.exists()


def test_files_keep_to_their_budget_and_prefer_what_is_read_again(tmp_path):
    def kept():
        return sorted(path.name for path in tmp_path.iterdir())

    def content(name):
        return name.encode() * 1000

    cache = BudgetedFiles(tmp_path, "*", 3500)
    for name in "abcde":
        cache.write(name, content(name))
    assert (kept(), cache.turned_away) == (["a", "b", "c"], {"d", "e"})
    assert cache.read("a") == content("a")
    cache.write("e", content("e"))
    assert kept() == ["a", "c", "e"]
    assert BudgetedFiles(tmp_path, "*", 3500).read("e") == content("e")
    BudgetedFiles(tmp_path, "*", 1500).write("f", content("f"))
    assert len(kept()) == 1


def put(cache, keys):
    keys = np.array(keys, np.uint64)
    cache.add(keys, np.tile((keys % 100)[:, None], 3).astype(np.float32), keys % 2 == 1)


def held(cache, keys):
    return {
        keys[row]: (vector.tolist(), cut)
        for found in cache.get(np.array(keys, np.uint64))
        for row, vector, cut in zip(*found, strict=True)
    }


KEYS = st.lists(st.integers(0, 30) | st.integers(2**64 - 5, 2**64 - 1), min_size=1, max_size=12)


@given(st.lists(KEYS, max_size=8), KEYS)
def test_the_cache_is_a_dictionary(tmp_path_factory, shards, asked):
    folder = tmp_path_factory.mktemp("vectors")
    cache = VectorCache(folder)
    for keys in shards:
        put(cache, keys)
    expected = {key: ([key % 100] * 3, key % 2 == 1) for keys in shards for key in keys if key in asked}
    assert held(cache, asked) == held(VectorCache(folder), asked) == expected


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:-3], lambda data: data[:-1] + b"\x55", lambda data: data[:9], lambda data: b""],
)
def test_a_damaged_shard_is_dropped(tmp_path, damage):
    put(VectorCache(tmp_path), [1, 2])
    [shard] = tmp_path.glob("*.shard")
    put(VectorCache(tmp_path), [3])
    shard.write_bytes(damage(shard.read_bytes()))
    cache = VectorCache(tmp_path)
    assert held(cache, [1, 2, 3]) == {3: ([3.0] * 3, True)}
    put(cache, [1, 2])
    assert set(held(cache, [1, 2, 3])) == {1, 2, 3}


def test_a_cache_that_is_deleted_while_in_use_is_empty(tmp_path):
    cache = VectorCache(tmp_path / "vectors")
    put(cache, [1, 2])
    shutil.rmtree(tmp_path / "vectors")
    assert held(cache, [1, 2]) == {}


def test_erasing_reaches_the_entries_of_every_version_and_unfinished_files(tmp_path, monkeypatch):
    cache, texts = Cache(tmp_path, budget_gb=1), ["gone", "kept"]
    for version in (1, 2):
        monkeypatch.setattr(files, "VERSION", version)
        vectors = np.frombuffer(b"gonekept", "<f2").reshape(2, 2)
        cache.vectors(entry_name("encoder")).add(digests(texts), vectors, np.zeros(2, bool))
        for name, text in zip(
            state_names("encoder", [[1], [2]], [*map(source_of, texts)]), texts, strict=True
        ):
            cache.states.write(name, text.encode())
    for project, text in zip(["own", "other"], texts, strict=True):
        cache.trials(project).write("trial", text.encode())

    def holding(text):
        return [path for path in tmp_path.rglob("*") if path.is_file() and text in path.read_bytes()]

    for path in holding(b"gone"):
        path.with_name(f".{path.name}.0123abcd.partial").write_bytes(path.read_bytes())
    assert (len(holding(b"gone")), len(holding(b"kept"))) == (10, 7)
    cache.erase(["gone"], "own")
    assert (len(holding(b"gone")), len(holding(b"kept"))) == (0, 5)


def test_an_earlier_versions_token_states_share_the_budget_and_are_deleted_first(tmp_path, monkeypatch):
    def fill(version):
        monkeypatch.setattr(files, "VERSION", version)
        states, names = Cache(tmp_path, budget_gb=3.5e-6).states, state_names("encoder", [[1], [2], [3]], [])
        for name in names * 2:  # A full cache admits what is computed for the second time.
            states.write(name, bytes(1000))
        return set(names)

    assert fill(1).isdisjoint(latest := fill(2))
    assert {path.name for path in (tmp_path / "tokens").iterdir()} == latest


def test_a_memo_computes_again_only_what_did_not_fit():
    memo, computed = Memo(25, {}), []

    def compute(keys):
        computed.extend(keys)
        return map(str.upper, keys), 10 * len(keys)

    assert [memo.fetch(keys, compute) for keys in ("aba", "bc", "cab")] == [[*"ABA"], [*"BC"], [*"CAB"]]
    assert computed == [*"abcc"]
