"""Runs the real binary as users do: the command, its server, and a stand-in NVIDIA driver."""

import contextlib
import http.client
import json
import os
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("SPIKEFIT_BUILD", ROOT / "build" / "release"))
BINARY = BUILD / "bin" / "spikefit"
API = "/api/language-mode"
TIMEOUT = 120

# A request that trains in a moment, and one that fits nowhere.
TINY = {"d_model": 16, "n_heads": 2, "num_blocks": 1, "time_steps": 2, "batch_size": 2, "seq_len": 16, "steps": 5}
HUGE = {"d_model": 16384, "n_heads": 16, "num_blocks": 256}
ENDLESS = TINY | {"steps": 10**9}


def flags(request):
    return [text for name, value in request.items() for text in ("--" + name.replace("_", "-"), str(value))]


def wait_for(condition, timeout=TIMEOUT):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout} s"
        time.sleep(0.02)
    return value


@dataclass(frozen=True)
class Card:
    uuid: str
    name: str
    total_mb: int
    free_mb: int
    memory_error: int = 0
    holders: tuple = ()  # (pid, MiB, name)


RTX_2070 = Card("GPU-aaaa1111-0000-4000-8000-000000000000", "NVIDIA GeForce RTX 2070", 8192, 5923)
H100 = Card("GPU-bbbb2222-0000-4000-8000-000000000001", "NVIDIA H100 80GB HBM3", 81559, 80000)


class Driver:
    """The cards that the libraries of tests/stand_in show. They can change while a server runs."""

    UNSET = ("DEVICE", "CUDA_VISIBLE_DEVICES")

    def __init__(self, path, cards):
        self.path = path
        self.env = {"LD_LIBRARY_PATH": str(BUILD / "stand-in"), "STAND_IN_CARDS": str(path)}
        self.set(cards)

    def set(self, cards, cuda_order=None, **faults):
        """`faults` maps a library function to "hang", "crash", "slow" or an error code."""
        lines = [f"fault {function} {what}" for function, what in faults.items()]
        for index, card in enumerate(cards):
            place = cuda_order.index(index) if cuda_order else index
            lines.append(f"{card.uuid} {card.total_mb} {card.free_mb} {place} {card.memory_error} {card.name}")
            lines += [f"holder {pid} {mb} {name}" for pid, mb, name in card.holders]
        self.path.with_suffix(".new").write_text("\n".join(lines) + "\n")
        self.path.with_suffix(".new").replace(self.path)


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def detail(self):
        return self.json["detail"]


class Connection(http.client.HTTPConnection):
    """Sends the token with each request, unless `headers` gives another Authorization, or None for none."""

    def __init__(self, address, token):
        super().__init__(address, timeout=TIMEOUT)
        self.token = token

    def request(self, method, url, body=None, headers=None):
        headers = {"Authorization": f"Bearer {self.token}"} | (headers or {})
        super().request(method, url, body, {name: value for name, value in headers.items() if value is not None})


class Server:
    """A running `spikefit serve`. A path that starts with "/" is at the root; any other is under the API."""

    def __init__(self, process, log, env):
        self.process, self.log = process, log
        line = process.stdout.readline()
        assert line.startswith("listening on "), line + log.read_text()
        self.url = line.split()[-1]
        self.port = int(self.url.rsplit(":", 1)[1])
        self.token = env.get("SPIKEFIT_TOKEN") or Path(env["SPIKEFIT_HOME"], "token").read_text().strip()
        self.authorization = f"Authorization: Bearer {self.token}\r\n"  # For requests that are written by hand.

    def connect(self):
        return Connection(self.url.removeprefix("http://"), self.token)

    def call(self, method, path, body=None, headers=None):
        """A dict is sent as JSON, and any other body as it is."""
        with contextlib.closing(self.connect()) as connection:
            data = json.dumps(body) if isinstance(body, dict) else body
            connection.request(method, path if path.startswith("/") else f"{API}/{path}", data, headers or {})
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())

    def get(self, path, headers=None):
        return self.call("GET", path, None, headers)

    def post(self, path, body=None, headers=None):
        return self.call("POST", path, body, headers)

    def delete(self, path):
        return self.call("DELETE", path)

    def job_when(self, job_id, condition):
        return wait_for(lambda: condition(job := self.get(f"jobs/{job_id}").json) and job)

    def ended(self, job_id):
        return self.job_when(job_id, lambda job: job["state"] not in ("starting", "running"))


class Spikefit:
    """The command with its own home. Keyword arguments are environment variables; None unsets one."""

    def __init__(self, home):
        self.home = home
        self.processes = []
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("SPIKEFIT_", "CUDA_", "NVIDIA_", "HF_"))
        }
        self.env = inherited | {
            "SPIKEFIT_HOME": str(home),
            "HF_HOME": str(home.parent / "hf"),
            "HF_HUB_OFFLINE": "1",
            "OMP_NUM_THREADS": "1",
            # A host's real GPU stays out of the tests.
            "DEVICE": "cpu",
            "CUDA_VISIBLE_DEVICES": "",
        }

    def _options(self, env):
        merged = {name: str(value) for name, value in (self.env | env).items() if value is not None}
        return {"env": merged, "cwd": self.home.parent, "text": True}

    def run(self, *args, input="", **env):
        command = [BINARY, *map(str, args)]
        return subprocess.run(command, input=input, capture_output=True, timeout=TIMEOUT, **self._options(env))

    def json(self, *args, code=0, **env):
        """What the command prints under --json. It must exit with `code`."""
        done = self.run(*args, "--json", **env)
        assert done.returncode == code, done.stdout + done.stderr
        return json.loads(done.stdout)

    def popen(self, *args, stderr=subprocess.PIPE, **env):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": stderr}
        self.processes.append(subprocess.Popen([BINARY, *map(str, args)], **streams, **self._options(env)))
        return self.processes[-1]

    def serve(self, *, port=0, **env):
        log = self.home.parent / f"{self.home.name}-server-{len(self.processes)}.log"
        with log.open("w") as file:
            return Server(self.popen("serve", "--port", port, stderr=file, **env), log, self.env | env)

    def pids(self, program="spikefit"):
        """The live processes with this home whose program's name starts with `program`."""
        found = []
        for folder in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                named = (folder / "exe").readlink().name.startswith(program)
                if named and f"SPIKEFIT_HOME={self.home}".encode() in (folder / "environ").read_bytes().split(b"\0"):
                    found.append(int(folder.name))
        return found

    def wait_for_workers(self):
        wait_for(lambda: not self.pids("spikefit-worker"))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            with process:
                process.kill()
        # Workers outlive whoever started them. A queue's runner and its workers also start each other.
        wait_for(lambda: not self._kill_all())

    def _kill_all(self):
        pids = self.pids()
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return pids
