"""Clears the caches of the items that `remove` erases. See docs/erasing.md."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from alloop.errors import AlloopError
from alloop.frames import Content, among
from alloop.loop.store import Store
from alloop.models.cache.layout import Cache
from alloop.notes.upkeep import UpkeepNote
from alloop.settings import ModelSettings
from alloop.store.schema import ROUNDS
from alloop.store.snapshot import Snapshot


def content_of(snapshot: Snapshot, keys: Sequence[str]) -> Content:
    """Return the content of every copy of these items, since copies can differ in spacing."""
    rows = snapshot.pool.rows
    return snapshot.with_content(rows.loc[among(rows["key"], keys), ["key"]])


def clear_caches(store: Store, content: Content) -> None:
    """Erase these items' features, and the results of models that may have learned from them."""
    items = list(content[list(store.task.content_columns)].itertuples(index=False, name=None))
    # A pair's texts are encoded one by one, and `search` encodes an item's texts as lines of one.
    texts = {text for item in items for text in [*item, "\n".join(item)]}
    for cache in _caches(store):
        try:
            Cache(cache).erase(texts, store.state.uid)
        except OSError as error:
            if cache.is_relative_to(store.folder.root.resolve()):
                raise AlloopError(
                    f"The cache {cache} cannot be cleared of the removed items ({error.strerror}). "
                    "Delete that folder, and run the command again."
                ) from None
            UpkeepNote.CACHE_NOT_CLEARED.tell(cache=cache, cause=error.strerror)


@contextmanager
def clearing_afterwards(store: Store) -> Iterator[None]:
    """After the block, clear the caches of any items that were removed while it ran.

    A command that takes no lock goes on reading such items, and may cache them again.
    """
    try:
        yield
    finally:
        now = Store(store.folder)
        if now.state.removals != store.state.removals:
            keys = store.snapshot.pool.rows["key"]
            gone = keys[~among(keys, now.snapshot.pool.rows["key"])]
            clear_caches(store, content_of(store.snapshot, gone.tolist()))


def _caches(store: Store) -> list[Path]:
    """List the configured cache, the default cache, and any other that a round or a training recorded."""
    root, names = store.folder.root, {store.settings.model.cache, ModelSettings().cache}
    for path in (root / ROUNDS).glob("*/*.json"):
        with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):  # The file may be damaged.
            record = json.loads(path.read_bytes())
            names.add(str(record.get("settings", record)["model"]["cache"]))
    return sorted(filter(Path.is_dir, {(root / Path(name).expanduser()).resolve() for name in names}))
