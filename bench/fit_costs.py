"""Fits the CPU's times for each kind of work, and prints them for src/capacity/cost.cpp.

scripts/dev build release bench_work && scripts/dev python bench/fit_costs.py
"""

import json
import random
import subprocess
from typing import Any

import numpy as np
from numpy.typing import NDArray
from runs import BINARY
from shapes import draw

SHAPES = 300


def measure(count: int) -> list[dict[str, Any]]:
    chance = random.Random(1)
    requests = []
    for _ in range(count):
        vocab_size = chance.choice([256, 256, 256, 256, 2048, 8192, 30522])
        requests.append(draw(chance, 2e7, 2e10, vocab_size) | {"vocab_size": vocab_size, "threads": 1})
    lines = "".join(json.dumps(request) + "\n" for request in requests)
    done = subprocess.run([BINARY.with_name("bench_work")], input=lines, capture_output=True, text=True, check=True)
    return [json.loads(line) | {"request": each} for line, each in zip(done.stdout.splitlines(), requests, strict=True)]


def fit(rows: list[dict[str, Any]]) -> NDArray[np.float64]:
    """The seconds for each kind, none below zero, with the least squared relative error. Validations count less."""
    steps = np.array([np.array(row["step"]) / row["step_seconds"] for row in rows])
    validations = np.array([np.array(row["validation"]) / row["validation_seconds"] for row in rows])
    work = np.concatenate([steps, 0.4 * validations])
    wanted = np.concatenate([np.ones(len(rows)), np.full(len(rows), 0.4)])
    scale = np.maximum(work.max(axis=0), 1)
    used = work.max(axis=0) > 0
    while True:
        seconds = np.zeros(len(scale))
        seconds[used] = np.linalg.lstsq((work / scale)[:, used], wanted)[0]
        if seconds.min() >= 0:
            return np.asarray(seconds / scale, dtype=np.float64)
        used[seconds.argmin()] = False


def main() -> None:
    measured = measure(SHAPES)
    for precision in ("mixed", "fp32"):
        rows = [row for row in measured if row["request"]["precision"] == precision]
        seconds = fit(rows)
        errors = [abs(np.dot(row["step"], seconds) / row["step_seconds"] - 1) for row in rows]
        print(f"{precision}: nine steps in ten are within {np.quantile(errors, 0.9):.0%}. Picoseconds, by WorkKind:")
        print(", ".join(f"{1e12 * each:.3g}" for each in seconds))


if __name__ == "__main__":
    main()
