"""Times two one-thread ranks against one process of one thread, on the small preset.

scripts/dev python bench/ranks.py
"""

import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
TRAIN = [str(ROOT / "build/release/bin/spikefit"), "train", "--preset", "small", "--steps", "200", "--device", "cpu"]
LAUNCHES = {"one process": TRAIN, "two ranks": [str(ROOT / "scripts/mpirun"), "-n", "2", *TRAIN, "--distributed"]}


def main() -> None:
    subprocess.run([ROOT / "scripts/mpirun"], check=True)
    speeds: dict[str, list[float]] = {name: [] for name in LAUNCHES}
    with tempfile.TemporaryDirectory() as home:
        env = os.environ | {"SPIKEFIT_HOME": home, "OMP_NUM_THREADS": "1"}
        for _ in range(3):
            for name, command in LAUNCHES.items():
                done = subprocess.run([*command, "--json"], env=env, capture_output=True, text=True)
                if done.returncode != 0:
                    raise SystemExit(done.stderr)
                speeds[name].append(json.loads(done.stdout)["tokens_per_second"])
    for name, runs in speeds.items():
        print(f"{name}: {statistics.median(runs):,.0f} tokens/s ({min(runs):,.0f} to {max(runs):,.0f})")
    one, two = map(statistics.median, speeds.values())
    print(f"two ranks are {two / one:.2f}x one")


if __name__ == "__main__":
    main()
