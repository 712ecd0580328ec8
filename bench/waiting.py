"""Measures a queue of 1,000 entries that wait for memory: what it costs, and how soon the next one starts.

scripts/dev build release product stand_in_driver && scripts/dev python bench/waiting.py

The card is the tests' stand-in, whose free memory is a number in a file. Its jobs fail at once, as it runs nothing.
"""

import contextlib
import os
import random
import sqlite3
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

BUILD = Path(__file__).parents[1] / "build" / "release"
WATCHED_SECONDS = 20


def run(*args: str) -> float:
    began = time.perf_counter()
    subprocess.run([BUILD / "bin" / "spikefit", *args], capture_output=True, check=True)
    return time.perf_counter() - began


def processes(home: Path) -> list[Path]:
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if f"SPIKEFIT_HOME={home}".encode() in (folder / "environ").read_bytes().split(b"\0"):
                found.append(folder)
    return found


def processor_seconds(folders: list[Path]) -> float:
    threads = [thread for folder in folders for thread in (folder / "task").iterdir()]
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9


def count_jobs(home: Path) -> int:
    with contextlib.closing(sqlite3.connect(home / "store.sqlite", timeout=60)) as store:
        return int(store.execute("SELECT count(*) FROM jobs").fetchone()[0])


def measure(home: Path, cards: Path) -> None:
    card = f"GPU-{uuid.uuid4()}"

    def set_free(mb: int) -> None:
        cards.with_suffix(".new").write_text(f"{card} 8192 {mb} 0 0 Stand-in\n")
        cards.with_suffix(".new").replace(cards)

    set_free(0)
    seeds = ",".join(map(str, range(1000)))
    print(f"Adding 1,000 entries as a sweep: {run('sweep', 'add', '--name=bench', f'--vary=seed={seeds}'):.2f} s")
    print(f"Listing them: {run('queue'):.2f} s")
    time.sleep(3)
    folders = processes(home)
    before = processor_seconds(folders)
    time.sleep(WATCHED_SECONDS)
    share = (processor_seconds(folders) - before) / WATCHED_SECONDS
    print(f"While they wait: {share:.2%} of a core, in {[(each / 'comm').read_text().strip() for each in folders]}")

    delays = []
    for _ in range(5):
        jobs, began = count_jobs(home), time.perf_counter()
        set_free(8000)
        while count_jobs(home) == jobs:
            time.sleep(0.01)
        delays.append(time.perf_counter() - began)
        set_free(0)
        # By then the runner looks as seldom as it ever does.
        time.sleep(3 + random.random())
    print(f"From room to the next job: at most {max(delays):.2f} s in {len(delays)} tries")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        home, cards = Path(folder, "home"), Path(folder, "cards")
        os.environ.pop("CUDA_VISIBLE_DEVICES", None)
        os.environ |= {"SPIKEFIT_HOME": str(home), "DEVICE": "cuda", "STAND_IN_CARDS": str(cards)}
        os.environ["LD_LIBRARY_PATH"] = str(BUILD / "stand-in")
        try:
            measure(home, cards)
        finally:
            run("sweep", "remove", "bench")
        while processes(home):
            time.sleep(0.1)


if __name__ == "__main__":
    main()
