"""The local Label Studio: one for each user, on loopback, shared by all their projects."""

import os
import secrets
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
from filelock import FileLock
from platformdirs import user_data_path
from pydantic import BaseModel, Field

from alloop.atomic import replacing
from alloop.errors import AlloopError
from alloop.progress import progress
from alloop.studio.install import installed_python

HOST = "127.0.0.1"
USUAL_PORT = 8080
START_SECONDS = 900
# What the server may inherit. It reads many plain names, such as HOST and DEBUG, as its own settings.
INHERITED = ("PATH", "HOME", "LANG", "LC_ALL", "TMPDIR", "TEMP", "TMP", "SYSTEMROOT", "USERPROFILE")


class Login(BaseModel):
    username: str = "admin@alloop.localhost"
    password: str = Field(default_factory=lambda: secrets.token_hex(10), repr=False)
    token: str = Field(default_factory=lambda: secrets.token_hex(20), repr=False)


class _Process(BaseModel):
    pid: int
    port: int


class LocalStudio:
    def __init__(self) -> None:
        home = os.environ.get("ALLOOP_HOME")
        self.folder = (Path(home).absolute() if home else user_data_path("alloop")) / "studio"
        self.log = self.folder / "server.log"
        self._record = self.folder / "process.json"

    def login(self) -> Login:
        path = self.folder / "login.json"
        if not path.exists():
            with replacing(path) as partial:
                partial.touch(mode=0o600)
                partial.write_text(Login().model_dump_json(indent=2))
        return Login.model_validate_json(path.read_bytes())

    def url(self) -> str | None:
        """Its address, if it is running."""
        return f"http://{HOST}:{self._recorded().port}" if self._process() else None

    def start(self, port: int | None = None) -> str:
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        with FileLock(self.folder / "start.lock"):
            first = not (self.folder / "data").exists()
            if not self._process():
                python = installed_python()
                self._launch(python, self._free_port(port))
            elif port not in (None, self._recorded().port):
                raise AlloopError(f"Label Studio is running at {self.url()}. Run `alloop studio stop` first.")
            with progress("Starting Label Studio" + (" (a minute or two, the first time)" if first else "")):
                return self._wait_until_up()

    def stop(self) -> bool:
        """Whether it was running."""
        process = self._process()
        if process is None:
            return False
        with suppress(psutil.NoSuchProcess):
            process.terminate()
            deadline = time.monotonic() + 30
            while self._process():
                if time.monotonic() > deadline:
                    process.kill()
                time.sleep(0.1)
        return True

    def _recorded(self) -> _Process:
        if not self._record.exists():
            return _Process(pid=0, port=USUAL_PORT)
        return _Process.model_validate_json(self._record.read_bytes())

    def _process(self) -> psutil.Process | None:
        with suppress(psutil.Error):
            process = psutil.Process(self._recorded().pid)
            # After a restart, the number may belong to any other program.
            if str(self.folder / "data") in process.cmdline():
                return process
        return None

    def _free_port(self, chosen: int | None) -> int:
        # Given a busy port, Label Studio would quietly take another.
        usual = self._recorded().port
        for port in [chosen] if chosen else range(usual, min(usual + 50, 65_536)):
            with suppress(OSError), socket.create_server((HOST, port)):
                return port
        raise AlloopError(f"Port {chosen or usual} is in use. Name a free one with `--port`.")

    def _launch(self, python: Path, port: int) -> None:
        login = self.login()
        # A copy, because alloop's own environment may be upgraded or removed while the server runs.
        settings = self.folder / "settings"
        settings.mkdir(exist_ok=True)
        shutil.copyfile(Path(__file__).with_name("server_settings.py"), settings / "alloop_settings.py")
        environment = {name: os.environ[name] for name in INHERITED if name in os.environ} | {
            "PYTHONPATH": str(settings),
            "DJANGO_SETTINGS_MODULE": "alloop_settings",
            "LABEL_STUDIO_BASE_DATA_DIR": str(self.folder / "data"),
            "LABEL_STUDIO_USERNAME": login.username,
            "LABEL_STUDIO_PASSWORD": login.password,
            "LABEL_STUDIO_USER_TOKEN": login.token,
            "LABEL_STUDIO_ENABLE_LEGACY_API_TOKEN": "true",
            "LABEL_STUDIO_DISABLE_SIGNUP_WITHOUT_LINK": "true",
            "COLLECT_ANALYTICS": "false",
            "LATEST_VERSION_CHECK": "false",
            "FEATURE_FLAGS_OFFLINE": "true",
            "SENTRY_DSN": "",
            "FRONTEND_SENTRY_DSN": "",
        }
        command = [str(python.with_name("label-studio")), "start", "--no-browser", "--internal-host", HOST]
        command += ["--port", str(port), "--data-dir", str(self.folder / "data")]
        with self.log.open("wb") as log:
            process = subprocess.Popen(
                command,
                cwd=self.folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        with replacing(self._record) as partial:
            partial.write_text(_Process(pid=process.pid, port=port).model_dump_json())

    def _wait_until_up(self) -> str:
        deadline = time.monotonic() + START_SECONDS
        with httpx.Client(trust_env=False) as http:
            while (url := self.url()) and time.monotonic() < deadline:
                with suppress(httpx.HTTPError):
                    if http.get(f"{url}/health/").is_success:
                        return url
                time.sleep(0.5)
        raise AlloopError(f"Label Studio did not start. The end of {self.log} says why.")
