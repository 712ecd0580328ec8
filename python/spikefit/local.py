"""A server of the client's own, for when it is given no address."""

import contextlib
import os
import shutil
import subprocess
import tempfile
import threading
import weakref
from pathlib import Path

from . import home
from .errors import Unreachable


def find_program() -> str:
    """The `spikefit` that was installed with this package, else the one on PATH."""
    found = shutil.which("spikefit", path=Path(__file__).parent / "bin") or shutil.which("spikefit")
    if found is None:
        raise Unreachable("There is no spikefit command on PATH to start. Install it, or give the client an address.")
    return found


def _stop(process: subprocess.Popen[str], owner: int) -> None:
    if os.getpid() == owner:  # A forked child leaves its parent's server alone.
        with process:
            process.terminate()


class LocalServer:
    """Starts on first use, and again if it has ended, as it does on Ctrl-C. Its jobs outlive it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[str] | None = None
        self._stops = contextlib.ExitStack()
        self._url = ""
        self._token: str | None = None
        weakref.finalize(self, self._stops.close)

    def url_and_token(self) -> tuple[str, str | None]:
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self._start()
            return self._url, self._token

    def close(self) -> None:
        with self._lock:
            self._stops.close()

    def _start(self) -> None:
        self._stops.close()
        with tempfile.TemporaryFile("a+") as log:
            command = [find_program(), "serve", "--port", "0"]
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log, text=True)
            self._stops.callback(_stop, process, os.getpid())
            line = process.stdout.readline() if process.stdout else ""
            if not line.startswith("listening on "):
                self._stops.close()
                log.seek(0)
                raise Unreachable(f"spikefit serve did not start: {log.read().strip()}")
        self._process, self._url = process, line.split()[-1]
        self._token = os.environ.get("SPIKEFIT_TOKEN") or home.stored_token()
