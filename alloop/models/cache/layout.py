"""What a cache folder holds, and how everything that came from an item is erased from it.

encoders/v2/     tokenizers, readouts and int8 graphs, which owe nothing to any item
vectors/NAME/    a vector for each text or each of its passages, with a folder for each way of making them
tokens/          the frozen token states of each window, within a budget
trials/PROJECT/  the answers of the models that one project's curve has trained
"""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from filelock import FileLock

from alloop.hashing import digest, digests
from alloop.models.cache.files import VERSION, BudgetedFiles, CachedFiles, entry_name
from alloop.models.cache.vectors import VectorCache

GIGABYTE = 10**9
GRAPH = ".int8"  # how the name of a converted encoder ends
_STATES = "*.f16"
_SPACING = re.compile(r"\W+")


class Cache:
    """A cache folder, which several projects can share."""

    def __init__(self, root: Path, budget_gb: float = 0) -> None:
        """The budget limits the token states of all the encoders and projects that use the folder."""
        self._root, self.vectors_folder = root, root / "vectors"
        self.encoders = CachedFiles(root / "encoders" / f"v{VERSION}")
        self.states = BudgetedFiles(root / "tokens", _STATES, int(budget_gb * GIGABYTE))

    def vectors(self, name: str) -> VectorCache:
        return VectorCache(self.vectors_folder / name)

    def trials(self, project: str) -> CachedFiles:
        """Return the folder of a project's trials, which are its fits on subsets of the labels.

        Each project has its own, so that a removal can delete them and leave those of other projects.
        """
        return CachedFiles(self._root / "trials" / digest(project))

    def erase(self, texts: Collection[str], project: str) -> None:
        """Erase these texts' features, whichever encoder or version made them, and the project's trials."""
        keys, sources = digests(texts), {*map(source_of, texts), ""}
        # Two removals that rewrote one shard at once would each put the other's item back.
        with FileLock(self._root / "erase.lock"):
            for name in CachedFiles(self.vectors_folder).names("*"):
                self.vectors(name).erase(keys)
        # A file whose name does not say which item it came from could be from any item, so it is erased too.
        self.states.erase(_STATES, lambda name: name.rpartition("-")[0] in sources)
        self.trials(project).erase("*")
        # The first release kept the trials of all projects in one folder.
        CachedFiles(self._root / "trials").erase("[0-9a-f]" * 16 + ".json")


def source_of(*texts: str) -> str:
    """Return an item's name in the token cache.

    The name depends only on letters and digits, since tasks join an item's texts in different ways.
    """
    return digest(_SPACING.sub("", "".join(texts)))


def state_names(made_by: object, windows: Sequence[list[int]], sources: Sequence[str]) -> list[str]:
    """Return the name of the file that holds each window's token states.

    A name starts with its item's source, so that `Cache.erase` can find it. `made_by` says how the states are
    computed. `sources` is empty, or has an entry for each window.
    """
    named = zip(sources or [""] * len(windows), windows, strict=True)
    return [f"{source}-{entry_name(made_by, *tokens)}.f16" for source, tokens in named]
