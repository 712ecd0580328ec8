"""Trains one job in a new home, then compares the forecast with the wall time of random requests on the CPU.

scripts/dev build release product && scripts/dev python bench/forecast.py [SEED] [SHAPES]
"""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from runs import BINARY
from shapes import Request, draw

SECONDS_EACH = 1.0
TOLERANCE = 0.25


def ask(home: Path, command: str, request: Request) -> Any:
    flags = [text for name, value in request.items() for text in ("--" + name.replace("_", "-"), str(value))]
    env = os.environ | {"SPIKEFIT_HOME": str(home), "DEVICE": "cpu"}
    return json.loads(
        subprocess.run([BINARY, command, *flags, "--json"], env=env, capture_output=True, check=True).stdout
    )


def main(seed: int = 0, shapes: int = 20) -> None:
    chance = random.Random(f"forecast {seed}")
    errors = []
    with tempfile.TemporaryDirectory() as folder:
        first, home = Path(folder, "first"), Path(folder, "home")
        ask(first, "train", {"steps": 250})
        print("| Request | Forecast, s | Wall time, s | Error |\n|---|---|---|---|")
        for _ in range(shapes):
            # Each request is judged by the first job alone.
            shutil.copytree(first, home)
            request = draw(chance, 1e8, 2e10)
            short, long = (ask(home, "capacity", request | {"steps": n})["estimated_seconds"] for n in (1000, 2000))
            request["steps"] = max(5, round(1000 * SECONDS_EACH / (long - short)))
            forecast = ask(home, "capacity", request)["estimated_seconds"]
            started = time.perf_counter()
            ask(home, "train", request)
            taken = time.perf_counter() - started
            errors.append(forecast / taken - 1)
            name = " ".join(map(str, request.values()))
            print(f"| {name} | {forecast:.2f} | {taken:.2f} | {errors[-1]:+.0%} |", flush=True)
            shutil.rmtree(home)
    within = sum(abs(error) <= TOLERANCE for error in errors)
    print(f"{within} of {shapes} are within {TOLERANCE:.0%}.")
    sys.exit(within < 0.9 * shapes)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
