"""Starts and stops the local Label Studio, which all of a user's projects share.

It listens only on the loopback address, unless the user asks for another.
"""

import ipaddress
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
from alloop.errors import AlloopError, UsageError
from alloop.progress import progress
from alloop.studio.install import installed_python, run_captured

HOST = "127.0.0.1"
EVERYWHERE = "0.0.0.0"
USUAL_PORT = 8080
START_SECONDS = 900
# The server inherits only these variables, because it reads many plain names, such as HOST and DEBUG, as its
# own settings.
INHERITED = ("PATH", "HOME", "LANG", "LC_ALL", "TMPDIR", "TEMP", "TMP", "SYSTEMROOT", "USERPROFILE")


class Login(BaseModel):
    username: str = "admin@alloop.localhost"
    password: str = Field(default_factory=lambda: secrets.token_hex(10), repr=False)
    token: str = Field(default_factory=lambda: secrets.token_hex(20), repr=False)


class _Process(BaseModel):
    pid: int
    port: int
    host: str = HOST


class LocalStudio:
    def __init__(self) -> None:
        home = os.environ.get("ALLOOP_HOME")
        self.folder = (Path(home).absolute() if home else user_data_path("alloop")) / "studio"
        self.log = self.folder / "server.log"
        self._record = self.folder / "process.json"

    def login(self) -> Login:
        """Return the owner's login, which is created on first use."""
        path = self.folder / "login.json"
        if not path.exists():
            with replacing(path) as partial:
                partial.touch(mode=0o600)
                partial.write_text(Login().model_dump_json(indent=2))
        return Login.model_validate_json(path.read_bytes())

    def url(self) -> str | None:
        """Return the server's address, or None if it is not running."""
        record = self._recorded()
        host = HOST if record.host == EVERYWHERE else record.host
        return f"http://{host}:{record.port}" if self._process() else None

    def team_url(self) -> str | None:
        """Return the address for other machines, or None unless the server is listening for them."""
        host = self._recorded().host
        if host == HOST or not self._process():
            return None
        return f"http://{socket.gethostname() if host == EVERYWHERE else host}:{self._recorded().port}"

    def start(self, port: int | None = None, host: str | None = None) -> str:
        """Start the server if needed, and return its address.

        Without a `host` it starts on the loopback address, whichever address it had last time.
        """
        if host is not None:
            _check_host(host)
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        with FileLock(self.folder / "start.lock"):
            first = not (self.folder / "data").exists()
            if not self._process():
                python = installed_python()
                self._launch(python, host or HOST, self._free_port(host or HOST, port))
            elif port not in (None, self._recorded().port) or host not in (None, self._recorded().host):
                raise AlloopError(f"Label Studio is running at {self.url()}. Run `alloop studio stop` first.")
            with progress("Starting Label Studio" + (" (a minute or two, the first time)" if first else "")):
                return self._wait_until_up()

    @progress("Stopping Label Studio")
    def stop(self) -> bool:
        """Stop the server, and return whether it was running."""
        process = self._process()
        if process is None:
            return False
        with suppress(psutil.NoSuchProcess):
            process.terminate()
            deadline = time.monotonic() + 30
            # Its port is free only once its last thread has gone.
            while process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1:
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
            # After a reboot, the process id may belong to any other program.
            if str(self.folder / "data") in process.cmdline():
                return process
        return None

    def _free_port(self, host: str, chosen: int | None) -> int:
        # Given a busy port, Label Studio would quietly take another.
        usual = self._recorded().port
        for port in [chosen] if chosen else range(usual, min(usual + 50, 65_536)):
            with suppress(OSError), socket.create_server((host, port)):
                return port
        raise AlloopError(f"Port {chosen or usual} is in use. Name a free one with `--port`.")

    @progress("Waiting for Label Studio")
    def run_python(self, code: str, given: str) -> str:
        """Run code with the server's packages and settings, and return what it prints.

        `given` is its input.
        """
        done = run_captured(
            [installed_python(), "-c", code], input=given, cwd=self.folder, env=self._environment()
        )
        if done.returncode:
            raise AlloopError(f"Label Studio failed:\n{done.stderr.strip()[-500:]}")
        return done.stdout

    def _environment(self) -> dict[str, str]:
        login = self.login()
        # The settings are copied, because alloop's own environment may be upgraded or removed while the
        # server runs.
        settings = self.folder / "settings"
        settings.mkdir(exist_ok=True)
        shutil.copyfile(Path(__file__).with_name("server_settings.py"), settings / "alloop_settings.py")
        return {name: os.environ[name] for name in INHERITED if name in os.environ} | {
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

    def _launch(self, python: Path, host: str, port: int) -> None:
        command = [str(python.with_name("label-studio")), "start", "--no-browser", "--internal-host", host]
        command += ["--port", str(port), "--data-dir", str(self.folder / "data")]
        with self.log.open("wb") as log:
            process = subprocess.Popen(
                command,
                cwd=self.folder,
                env=self._environment(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        with replacing(self._record) as partial:
            partial.write_text(_Process(pid=process.pid, port=port, host=host).model_dump_json())

    def _wait_until_up(self) -> str:
        deadline = time.monotonic() + START_SECONDS
        with httpx.Client(trust_env=False) as http:
            while (url := self.url()) and time.monotonic() < deadline:
                with suppress(httpx.HTTPError):
                    if http.get(f"{url}/health/").is_success:
                        return url
                time.sleep(0.5)
        raise AlloopError(f"Label Studio did not start. The end of {self.log} says why.")


def _check_host(host: str) -> None:
    try:
        socket.create_server((str(ipaddress.IPv4Address(host)), 0)).close()
    except (ValueError, OSError):
        raise UsageError(
            f"{host!r} is not an IPv4 address of this machine. Name one, or {EVERYWHERE} for all of them."
        ) from None
