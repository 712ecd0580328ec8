"""Times capacity queries over HTTP and as a whole process, with the stand-in driver.

scripts/dev build release product stand_in_driver && PYTHONPATH=python scripts/dev python bench/query.py
"""

import contextlib
import json
import os
import secrets
import selectors
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

import spikefit

BUILD = Path(__file__).parents[1] / "build" / "release"
CARD = "GPU-aaaa1111-0000-4000-8000-000000000000 8192 5923 0 0 NVIDIA GeForce RTX 2070\n"
TOO_LARGE: spikefit.Request = {"d_model": 1024, "n_heads": 16, "num_blocks": 16, "batch_size": 32, "seq_len": 512}


def latencies(url: str, request: spikefit.Request, clients: int, count: int, reconnect: bool = False) -> list[float]:
    """Each client asks again as soon as it has its answer. One thread drives all, so none waits for the GIL."""
    body = json.dumps(request)
    head = f"POST /api/language-mode/training-capacity HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}"
    message = f"{head}\r\nAuthorization: Bearer {os.environ['SPIKEFIT_TOKEN']}\r\n\r\n{body}".encode()
    times: list[float] = []
    with selectors.DefaultSelector() as selector:

        def ask(link: socket.socket | None) -> None:
            started = time.perf_counter()
            link = link or socket.create_connection(("127.0.0.1", urlsplit(url).port))
            link.sendall(message)
            selector.register(link, selectors.EVENT_READ, (link, started))

        for _ in range(clients):
            ask(None)
        while selector.get_map():
            for key, _ in selector.select():
                link, started = key.data
                answer = link.recv(1 << 16)
                times.append(time.perf_counter() - started)
                if b'"checked":true' not in answer or not answer.endswith(b"}"):
                    raise SystemExit(f"Not a whole, checked report: {answer!r}")
                selector.unregister(link)
                if reconnect or len(times) >= count:
                    link.close()
                if len(times) < count:
                    ask(None if reconnect else link)
    return times


def whole_process(count: int) -> list[float]:
    times = []
    for _ in range(count):
        started = time.perf_counter()
        subprocess.run(["spikefit", "capacity", "--json"], check=True, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - started)
    return times


def show(case: str, times: list[float]) -> None:
    median, tail = statistics.median(times), statistics.quantiles(times, n=100, method="inclusive")[98]
    print(f"| {case} | {median * 1000:.2f} | {tail * 1000:.2f} |", flush=True)


def measure(client: spikefit.Client) -> None:
    print("| Query | Median, ms | 99th percentile, ms |\n|---|---|---|")
    show("Fits, on `cuda`", latencies(client.url, {}, 1, 2000))
    show("The same, on a new connection each time", latencies(client.url, {}, 1, 2000, reconnect=True))
    show("Fits, on `cpu`", latencies(client.url, {"device": "cpu"}, 1, 2000))
    show("Does not fit, with remedies", latencies(client.url, TOO_LARGE, 1, 500))
    show("`spikefit capacity`, as a whole process", whole_process(100))

    job_id = client.start(client.preset("small") | {"device": "cpu", "steps": 10**9})["job_id"]
    try:
        while (job := client.job(job_id))["step"] == 0:
            if job["error"]:
                raise SystemExit(job["error"]["message"])
            time.sleep(0.1)
        show("32 clients, while a job trains on every core", latencies(client.url, {}, 32, 10000))
    finally:
        client.cancel(job_id)
        client.wait(job_id)


@contextlib.contextmanager
def stand_in_client(cards: str) -> Iterator[spikefit.Client]:
    """A client of a new server and home. `cards` is as tests/stand_in/cards.h reads it."""
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "cards").write_text(cards)
        for name in ("DEVICE", "CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES", "SPIKEFIT_URL"):
            os.environ.pop(name, None)
        os.environ.update(
            SPIKEFIT_HOME=f"{folder}/home",
            SPIKEFIT_TOKEN=secrets.token_hex(),
            STAND_IN_CARDS=f"{folder}/cards",
            LD_LIBRARY_PATH=str(BUILD / "stand-in"),
            PATH=f"{BUILD / 'bin'}:{os.environ['PATH']}",
        )
        with spikefit.Client() as client:
            yield client


def main() -> None:
    with stand_in_client(CARD) as client:
        measure(client)


if __name__ == "__main__":
    main()
