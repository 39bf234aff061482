"""The server's environment, built by the real uv from an index on disk whose `label-studio` is empty."""

import os
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from alloop import AlloopError
from alloop.studio import install
from alloop.studio.install import VERSION

UNIMPORTABLE = "from pkgutil import what_python_has_removed"


def publish(environ=""):
    name = f"label_studio-{VERSION}"
    files = {
        "label_studio.py": "",
        "environ.py": environ,
        f"{name}.dist-info/METADATA": f"Metadata-Version: 2.1\nName: label-studio\nVersion: {VERSION}",
        f"{name}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any",
        f"{name}.dist-info/RECORD": "",
    }
    wheel = Path(f"index/label-studio/{name}-py3-none-any.whl")
    wheel.parent.mkdir(parents=True, exist_ok=True)
    wheel.with_name("index.html").write_text(f'<a href="{wheel.name}">{wheel.name}</a>')
    with zipfile.ZipFile(wheel, "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)


@pytest.fixture(autouse=True)
def environment(tmp_path, monkeypatch):
    monkeypatch.setattr(install, "user_cache_path", lambda name: tmp_path / "cache")
    monkeypatch.setenv("UV_DEFAULT_INDEX", (tmp_path / "index").as_uri())
    for name in ("UV_OFFLINE", "UV_NO_CACHE"):
        monkeypatch.setenv(name, "1")
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    publish()
    return tmp_path / f"cache/label-studio-{VERSION}"


def test_a_working_environment_is_kept_and_a_broken_one_replaced(environment, capsys, monkeypatch):
    Path("project").mkdir()
    monkeypatch.chdir("project")
    Path("uv.toml").write_text("this is not for the server's installation")
    python, witness = install.installed_python(), environment / "witness"
    witness.touch()
    assert install.installed_python() == python and witness.exists()

    next(environment.rglob("environ.py")).write_text(UNIMPORTABLE)
    assert install.installed_python() == python and not witness.exists()
    assert "ImportError" in capsys.readouterr().err
    python.unlink()
    assert install.installed_python().exists()


def test_an_environment_that_does_not_run_is_never_called_installed(environment):
    publish(environ=UNIMPORTABLE)
    with pytest.raises(AlloopError, match=r"does not run there.*ImportError"):
        install.installed_python()
    assert not (environment / "installed").exists()


def test_on_a_python_that_is_too_new_another_is_found(environment, tmp_path, monkeypatch):
    too_new = SimpleNamespace(version_info=(3, 14, 0), executable="python3.14", platform=sys.platform)
    monkeypatch.setattr(install, "sys", too_new)
    monkeypatch.setenv("PATH", os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))
    install.installed_python()
    settings = dict(line.split(" = ") for line in (environment / "pyvenv.cfg").read_text().splitlines())
    assert settings["version_info"].split(".")[1] in ("11", "12", "13")

    (environment / "installed").unlink()
    monkeypatch.setenv("UV_PYTHON_PREFERENCE", "only-managed")
    monkeypatch.setenv("UV_PYTHON_INSTALL_DIR", str(tmp_path / "none"))
    with pytest.raises(AlloopError, match=r"needs Python 3\.11 to 3\.13"):
        install.installed_python()
