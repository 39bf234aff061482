"""Installs the Label Studio server in an environment of its own, because it pins old pyarrow and numpy."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from filelock import FileLock
from platformdirs import user_cache_path
from uv import find_uv_bin

from alloop.errors import AlloopError
from alloop.progress import announce, progress

VERSION = "1.23.2"
# The server claims every later Python too, but its django-environ needs a function that 3.14 removed.
OLDEST_PYTHON, NEWEST_PYTHON = 11, 13


def installed_python() -> Path:
    """Return the Python of the server's environment. Build the environment if it is missing or broken."""
    environment = user_cache_path("alloop") / f"label-studio-{VERSION}"
    scripts = Path(sysconfig.get_path("scripts", "venv", {"base": str(environment)}))
    python = scripts / ("python.exe" if sys.platform == "win32" else "python")
    finished = environment / "installed"
    with FileLock(environment.with_name("install.lock")):
        if finished.exists():
            if not (fault := _fault(python)):
                return python
            announce(f"Label Studio's installation does not work ({fault}). Replacing it; its data is kept.")
        shutil.rmtree(environment, ignore_errors=True)
        with progress(f"Installing Label Studio {VERSION} (1 GB, once)"):
            _install(environment, python)
        if fault := _fault(python):
            raise AlloopError(
                f"Label Studio was installed in {environment}, but does not run there ({fault}). Try again, "
                "or name your own server with LABEL_STUDIO_URL and LABEL_STUDIO_API_KEY."
            )
        finished.touch()
    return python


def _install(environment: Path, python: Path) -> None:
    _uv(
        environment.parent,
        ["venv", "--clear", "--no-project", "--python", _base_python(), environment],
        f"It needs Python 3.{OLDEST_PYTHON} to 3.{NEWEST_PYTHON}. Put one on the PATH, or check your "
        "connection so that one can be fetched, then try again.",
    )
    _uv(
        environment.parent,
        ["pip", "install", "--python", python, f"label-studio=={VERSION}"],
        "Check your connection and free disk space, then try again.",
    )


def _base_python() -> str:
    """Return alloop's own Python if the server runs on it, or else a range of versions for uv to find."""
    # Several of the server's packages have no wheels for a free-threaded build.
    if sys.version_info[1] <= NEWEST_PYTHON and not sysconfig.get_config_var("Py_GIL_DISABLED"):
        return sys.executable
    return f"cpython>=3.{OLDEST_PYTHON},<3.{NEWEST_PYTHON + 1}"


def _fault(python: Path) -> str | None:
    """Return the reason why the environment cannot run the server, or None if it can.

    This happens, for example, when the Python that it was built on is upgraded or removed.
    """
    try:
        done = run_captured([python, "-I", "-c", "import environ, label_studio"])
    except OSError as error:
        return f"its Python cannot be run: {error.strerror}"
    if done.returncode == 0:
        return None
    return done.stderr.strip().rpartition("\n")[2] or f"its Python ended with code {done.returncode}"


def _uv(folder: Path, arguments: list[str | Path], way_out: str) -> None:
    # uv is not run in the current folder, whose uv.toml or pyproject.toml is meant for something else.
    done = run_captured([find_uv_bin(), "--quiet", *arguments], cwd=folder)
    if done.returncode:
        raise AlloopError(f"Label Studio could not be installed:\n{done.stderr.strip()[-1000:]}\n{way_out}")


def run_captured(command: list[str | Path], **options: Any) -> subprocess.CompletedProcess[str]:
    """Run a command and capture its output as text. The caller checks the exit code."""
    return subprocess.run(command, capture_output=True, text=True, errors="replace", check=False, **options)
