"""Times what the job store adds for a user: a launch, a long list of jobs, and a long run's metrics.

scripts/dev python bench/jobs.py
"""

import json
import os
import sqlite3
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

BINARY = Path(__file__).parents[1] / "build" / "release" / "bin" / "spikefit"
TINY = ["--d-model", "16", "--batch-size", "1", "--seq-len", "8", "--time-steps", "1", "--num-blocks", "4"]


def run(*args: str) -> bytes:
    return subprocess.run([BINARY, *args], capture_output=True, check=True).stdout


def report(label: str, *args: str) -> None:
    times = []
    for _ in range(11):
        began = time.perf_counter()
        run(*args)
        times.append(time.perf_counter() - began)
    print(f"{label:<52}{1000 * statistics.median(times):6.0f} ms")


def copy_job(home: str, job_id: str, copies: int) -> None:
    store = sqlite3.connect(Path(home) / "store.sqlite")
    with store:
        store.executemany(
            "INSERT INTO jobs (job_id, state, record)"
            " SELECT :new, state, replace(record, job_id, :new) FROM jobs WHERE job_id = :old",
            [{"new": f"job-{number:012}", "old": job_id} for number in range(copies)],
        )
    store.close()


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        os.environ |= {"SPIKEFIT_HOME": home, "DEVICE": "cpu", "OMP_NUM_THREADS": "1"}
        report("A whole one-step job of a tiny model", "train", *TINY, "--steps", "1", "--eval-tokens", "8", "--json")
        job_id = json.loads(run("train", *TINY, "--steps", "100000", "--json"))["job_id"]
        copy_job(home, job_id, 10_000)
        report("The newest 50 of 10,000 jobs", "jobs")
        report(
            "100,000 steps' metrics, thinned to 1,000 rows", "jobs", "metrics", job_id, "--max-points=1000", "--json"
        )
        report("100,000 steps' metrics as CSV", "jobs", "metrics", job_id)


if __name__ == "__main__":
    main()
