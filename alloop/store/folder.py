"""Changes a project's folder atomically, and lets other commands read it meanwhile.

A change is written under `.alloop/staging`. Renaming that folder to `.alloop/committed` commits the change,
and its files are then moved into place. If that move is interrupted, the next command that opens the project
finishes it.
"""

import errno
import json
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pyarrow as pa
from filelock import FileLock, Timeout

from alloop.atomic import flush
from alloop.errors import AlloopError, PassingError
from alloop.store.tables import Pinned, Stored, read_table

_REMOVALS = "removals.json"
_READ_ONLY = (errno.EACCES, errno.EPERM, errno.EROFS)
LOCK_WAIT_SECONDS = 2


class View:
    """The project's files as they are committed."""

    def __init__(self, root: Path, *, changing: bool = False) -> None:
        """`changing` says that another command may commit while these files are in use."""
        self.root, self._changing = root, changing

    def keep(self, path: Path) -> Stored:
        """Return a handle on a file, through which its present content can be read later."""
        return Pinned(path) if self._changing else path

    def path(self, name: str) -> Path:
        return self.root / name

    def files(self, folder: str, pattern: str = "*") -> list[Path]:
        return sorted((self.root / folder).glob(pattern))

    def parts(self, table: str) -> list[str]:
        """Return the names of a table's parts, relative to the project's folder."""
        return [f"{table}/{part.name}" for part in self.files(table, "part-*.parquet")]

    def read(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        return read_table(self.path(name), columns)


class Change(View):
    """The project's files as they will be once this change commits."""

    def __init__(self, root: Path, staged: Path, *, changing: bool = False) -> None:
        super().__init__(root, changing=changing)
        self._staged = View(staged)
        self.removals: list[str] = []  # the files and folders to delete

    def path(self, name: str) -> Path:
        staged = self._staged.path(name)
        return staged if staged.exists() else super().path(name)

    def files(self, folder: str, pattern: str = "*") -> list[Path]:
        by_name = {f.name: f for f in super().files(folder, pattern) + self._staged.files(folder, pattern)}
        return [by_name[name] for name in sorted(by_name)]

    def stage(self, name: str) -> Path:
        """Return the path at which to write the new or replaced file `name`."""
        path = self._staged.path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def stage_part(self, table: str) -> Path:
        """Return the path at which to write a table's next part."""
        numbers = [int(Path(part).stem.removeprefix("part-")) for part in self.parts(table)]
        return self.stage(f"{table}/part-{max(numbers, default=0) + 1:06d}.parquet")


class Folder:
    """A project's folder, with the locks that order its readers and writers."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._private = root / ".alloop"
        self._staging = self._private / "staging"
        self._committed = self._private / "committed"
        # The write lock is held for a whole command. The commit lock is held briefly, so readers hardly wait.
        self._write_lock = FileLock(self._private / "write.lock", timeout=LOCK_WAIT_SECONDS)
        self._commit_lock = FileLock(self._private / "commit.lock")

    def holds(self, name: str) -> bool:
        """Say whether a file exists, or is committed and not yet in place. This writes nothing."""
        return (self._committed / "files" / name).exists() or (self.root / name).exists()

    @contextmanager
    def reading(self) -> Iterator[View]:
        """Yield a view of the committed files. No change can commit during the block."""
        with ExitStack() as locks:
            try:
                locks.enter_context(self._commit_lock)
                self._finish_commit()
                view = View(self.root, changing=not self._write_lock.is_locked)
            except OSError as error:
                if error.errno not in _READ_ONLY:
                    raise
                if not self._commit_lock.is_locked:
                    self._share_commit_lock(locks)
                # An interrupted move cannot be finished here, so its files are read from where they are.
                view = Change(self.root, self._committed / "files", changing=True)
            yield view

    def _share_commit_lock(self, locks: ExitStack) -> None:
        """Take the commit lock without writing, which `FileLock` cannot do.

        A folder that is read-only for this user may still be changed by its owner.
        """
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                descriptor = os.open(self._commit_lock.lock_file, os.O_RDONLY)
                locks.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_SH)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the write lock, so that no other command changes the project during the block."""
        try:
            self._write_lock.acquire()
        except Timeout:
            raise PassingError(
                f"Another alloop command is changing the project in {self.root}.",
                "Wait for it, then try again.",
            ) from None
        except OSError as error:
            if error.errno not in _READ_ONLY:
                raise
            raise AlloopError(
                f"The project in {self.root} is read-only, and this command changes it. "
                "Get permission to write there, or work on a copy."
            ) from None
        try:
            yield
        finally:
            self._write_lock.release()

    @contextmanager
    def change(self) -> Iterator[Change]:
        """Yield a change to stage files in, and commit it if the block ends without an error."""
        with self.writing():
            with self._commit_lock:
                self._finish_commit()
            shutil.rmtree(self._staging, ignore_errors=True)
            self._staging.mkdir()
            try:
                change = Change(self.root, self._staging / "files")
                yield change
                (self._staging / _REMOVALS).write_text(json.dumps(change.removals))
                for path in [*self._staging.rglob("*"), self._staging]:
                    flush(path)
                with self._commit_lock:
                    self._staging.rename(self._committed)
                    flush(self._private)
                    self._finish_commit()
            finally:
                shutil.rmtree(self._staging, ignore_errors=True)

    def _finish_commit(self) -> None:
        """Move a committed change into place. This can be repeated after an interruption."""
        if not self._committed.exists():
            return
        files, removals = self._committed / "files", self._committed / _REMOVALS
        touched = set()
        for staged in sorted(path for path in files.rglob("*") if path.is_file()):
            target = self.root / staged.relative_to(files)
            target.parent.mkdir(parents=True, exist_ok=True)
            staged.replace(target)
            touched |= {self.root / parent for parent in staged.relative_to(files).parents}
        for folder in touched:
            flush(folder)
        for name in json.loads(removals.read_text()) if removals.exists() else []:
            # The project may have come from someone else, so nothing outside its folder is deleted.
            if self.root.resolve() in (self.root / name).resolve().parents:
                shutil.rmtree(self.root / name, ignore_errors=True)
                with suppress(OSError):  # `rmtree` deletes only folders, and `unlink` only files.
                    (self.root / name).unlink()
        shutil.rmtree(self._committed)
