"""Times what the job store adds for a user: a launch, and a long run's metrics.

scripts/dev python bench/jobs.py
"""

import json
import os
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


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        os.environ |= {"SPIKEFIT_HOME": home, "DEVICE": "cpu", "OMP_NUM_THREADS": "1"}
        report("A whole one-step job of a tiny model", "train", *TINY, "--steps", "1", "--eval-tokens", "8", "--json")
        job_id = json.loads(run("train", *TINY, "--steps", "100000", "--json"))["job_id"]
        report(
            "100,000 steps' metrics, thinned to 1,000 rows", "jobs", "metrics", job_id, "--max-points=1000", "--json"
        )
        report("100,000 steps' metrics as CSV", "jobs", "metrics", job_id)


if __name__ == "__main__":
    main()
