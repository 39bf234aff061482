"""Installs the Label Studio server into an environment of its own: it pins old pyarrow and numpy."""

import subprocess
import sys
import sysconfig
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path
from uv import find_uv_bin

from alloop.errors import AlloopError
from alloop.progress import progress

VERSION = "1.23.2"


def installed_python() -> Path:
    """The Python of the server's environment, which is built if need be."""
    environment = user_cache_path("alloop") / f"label-studio-{VERSION}"
    scripts = Path(sysconfig.get_path("scripts", "venv", {"base": str(environment)}))
    python = scripts / ("python.exe" if sys.platform == "win32" else "python")
    finished = environment / "installed"
    with FileLock(environment.with_name("install.lock")):
        if not (finished.exists() and python.exists()):
            with progress(f"Installing Label Studio {VERSION} (1 GB, once)"):
                _uv("venv", "--clear", "--no-project", "--python", sys.executable, environment)
                _uv("pip", "install", "--python", python, f"label-studio=={VERSION}")
            finished.touch()
    return python


def _uv(*arguments: str | Path) -> None:
    done = subprocess.run([find_uv_bin(), "--quiet", *arguments], capture_output=True, text=True, check=False)
    if done.returncode:
        raise AlloopError(
            f"Label Studio could not be installed:\n{done.stderr.strip()[-1000:]}\n"
            "Check your connection and free disk space, then try again."
        )
