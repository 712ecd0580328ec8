"""Times each feature through the command line, HTTP, C++ and Python, on a small and a large input.

scripts/dev build release product bench_sdk && PYTHONPATH=python scripts/dev python bench/interfaces.py
"""

import contextlib
import functools
import os
import secrets
import sqlite3
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import callers
import spikefit
from runs import BINARY, ROOT

SMALL = {"d_model": 128, "n_heads": 4, "num_blocks": 4, "time_steps": 4, "batch_size": 12, "seq_len": 64}
LARGE = {"d_model": 512, "n_heads": 8, "num_blocks": 6, "time_steps": 4, "batch_size": 4, "seq_len": 128}
SIZES = {"small": (SMALL, 1), "large": (LARGE, 100)}  # With the text's size in MB.
ROUNDS = 5


class Table:
    def __init__(self) -> None:
        self.cells: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    @contextlib.contextmanager
    def timing(self, row: str, column: str) -> Iterator[None]:
        began = time.perf_counter()
        with contextlib.suppress(NotImplementedError):
            yield
            self.cells[row][column].append(1000 * (time.perf_counter() - began))

    def show(self, columns: list[str]) -> None:
        print(f"| Milliseconds | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
        for row, times in self.cells.items():
            medians = [statistics.median(times[column]) if times[column] else None for column in columns]
            cells = ["" if median is None else f"{median:,.{int(median < 10)}f}" for median in medians]
            print(f"| {row} | {' | '.join(cells)} |")


def write_text(path: Path, size: int) -> Path:
    """The manual over and over, after a line that no cache has seen."""
    manual = "".join(page.read_text() for page in sorted((ROOT / "docs").glob("*.md"))).encode("ascii", "ignore")
    path.write_bytes((secrets.token_hex().encode() + b"\n" + manual * (size // len(manual) + 1))[:size])
    return path


def until(server: callers.Caller, job_id: str, reached: Callable[[dict[str, Any]], bool]) -> Any:
    while not reached(job := server("job", job_id)):
        if job["state"] not in ("starting", "running"):
            raise SystemExit(f"{job_id} ended as {job['state']}: {job['error']}")
        time.sleep(0.005)
    return job


def one_round(call: callers.Caller, server: callers.Caller, timing: Any, size: str, folder: Path) -> str:
    shape, megabytes = SIZES[size]
    request, text = shape | {"eval_tokens": 512}, write_text(folder / "text.txt", megabytes * 10**6)

    def wait(job_id: str, state: str) -> None:
        with contextlib.suppress(NotImplementedError):  # A client of HTTP polls.
            call("wait", job_id)
        until(server, job_id, lambda job: job["state"] == state)

    with timing("`capacity`"):
        call("capacity", request)
    with timing("`train` on a new text, to its first step"):
        job_id = call("start", request | {"steps": 10**6}, text)
        until(server, job_id, lambda job: job["step"] > 0)
    with timing("Cancel, with a checkpoint"):
        call("cancel", job_id)
        wait(job_id, "cancelled")
    step = server("job", job_id)["step"]
    with timing("`resume`, to its next step"):
        call("resume", job_id)
        until(server, job_id, lambda job: job["step"] > step)
    call("cancel", job_id)
    wait(job_id, "cancelled")
    with timing("`train` for 10 steps, to the saved model"):
        job_id = call("start", request | {"steps": 10}, text)
        wait(job_id, "completed")
    model = server("job", job_id)["model_id"]
    with timing("`generate` 200 tokens"):
        call("generate", model, "the", 200)
    sample = write_text(folder / "sample.txt", 10_000)
    with timing("`eval` on 10 kB"):
        call("evaluate", model, sample)
    return str(job_id)


def copy_job(home: Path, job_id: str, copies: int) -> None:
    store = sqlite3.connect(home / "store.sqlite")
    with store:
        store.executemany(
            "INSERT INTO jobs (job_id, state, record)"
            " SELECT :new, state, replace(record, job_id, :new) FROM jobs WHERE job_id = :old",
            [{"new": f"job-{number:012}", "old": job_id} for number in range(copies)],
        )
    store.close()


def stop_jobs(client: spikefit.Client) -> None:
    for job in client.jobs():
        if job["state"] in ("starting", "running"):
            client.wait(client.cancel(job["job_id"])["job_id"])


def main() -> None:
    table = Table()
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        os.environ.pop("SPIKEFIT_URL", None)
        os.environ["SPIKEFIT_TOKEN"] = secrets.token_hex()
        os.environ.update(SPIKEFIT_HOME=f"{folder}/home", DEVICE="cpu", PATH=f"{BINARY.parent}:{os.environ['PATH']}")
        client = stack.enter_context(spikefit.Client())
        stack.callback(stop_jobs, client)
        pipe = subprocess.PIPE
        sdk = stack.enter_context(subprocess.Popen([BINARY.with_name("bench_sdk")], stdin=pipe, stdout=pipe, text=True))
        server = callers.over_http(client.url, os.environ["SPIKEFIT_TOKEN"])
        calls: dict[str, callers.Caller] = {
            "Command line": callers.command_line,
            "HTTP": server,
            "C++": callers.in_cpp(sdk),
            "Python": callers.in_python(client),
        }

        def timing(size: str, column: str, row: str) -> contextlib.AbstractContextManager[None]:
            return table.timing(f"{row}, {size}", column)

        for size in SIZES:
            for column, call in list(calls.items()) * ROUNDS:
                job_id = one_round(call, server, functools.partial(timing, size, column), size, folder)
        copy_job(folder / "home", job_id, 10_000 - len(client.jobs()))
        for column, call in list(calls.items()) * ROUNDS:
            for row, count in (("The newest 50 of 10,000 jobs", 50), ("All 10,000", 10_000)):
                with table.timing(row, column):
                    call("jobs", count)
        table.show(list(calls))


if __name__ == "__main__":
    main()
