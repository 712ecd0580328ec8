"""Times preparing a corpus against Python's tokenizers, on a seeded text of Zipf-distributed words.

scripts/dev build release text_tool && scripts/dev python bench/corpus.py
"""

import argparse
import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

TOOL = Path(__file__).parents[1] / "build/release/bin/text_tool"

# Only the calls to encode_batch are timed: not loading, reading, or getting the ids out.
PEER = """
import json, sys, time, tokenizers
tokenizer = tokenizers.Tokenizer.from_file(sys.argv[1])
if hasattr(tokenizer, "compile"):
    tokenizer = tokenizer.compile()
seconds = 0
with open(sys.argv[2], encoding="utf-8") as file:
    while lines := file.readlines(8 << 20):
        start = time.perf_counter()
        tokenizer.encode_batch(lines, add_special_tokens=False)
        seconds += time.perf_counter() - start
print(json.dumps({"version": tokenizers.__version__, "seconds": seconds}))
"""


def write_corpus(path: Path, megabytes: int) -> None:
    """Paragraphs of 500 words, drawn from 200,000 with weights 1/rank."""
    generator = random.Random(0)
    starts = ["", "b", "c", "d", "f", "h", "l", "m", "n", "p", "r", "s", "t", "w", "st", "th", "pr"]
    syllables = [a + b + c for a in starts for b in "aeiou" for c in ["", "n", "r", "s", "t", "l"]]
    words = ["".join(generator.choices(syllables, k=1 + (rank > 300) + (rank > 30_000))) for rank in range(200_000)]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))
    sentences = [
        (" ".join(generator.choices(words, cum_weights=weights, k=20)).capitalize() + ". ").encode()
        for _ in range(100_000)
    ]
    with path.open("wb") as file:
        while file.tell() < megabytes * 10**6:
            file.write(b"".join(generator.choices(sentences, k=25)) + b"\n")
        os.fsync(file.fileno())


def measure(*command: str | Path) -> tuple[Any, float, float]:
    """A process's JSON output, its seconds and its peak resident MiB."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{command[0]} failed: {output.decode()}")
    return json.loads(output), time.perf_counter() - start, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--mb", type=int, default=1000, help="the size of the corpus")
    parser.add_argument("--tokenizer", default="openai-community/gpt2")
    parser.add_argument("--peer", nargs="*", default=[sys.executable], help="Pythons that have tokenizers installed")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory(dir=TOOL.parents[1]) as scratch:
        home, corpus = Path(scratch, "home"), Path(scratch, "corpus.txt")
        # In a process of its own, since a child's peak memory starts from its parent's.
        if (child := os.fork()) == 0:
            write_corpus(corpus, options.mb)
            os._exit(0)
        os.waitpid(child, 0)
        megabytes = corpus.stat().st_size / 1e6
        tokenizer = f"tokenizer={options.tokenizer}"
        file, _, _ = measure(TOOL, home, "files", tokenizer)

        result, ours, peak = measure(TOOL, home, "tokens", "quiet=1", tokenizer, corpus)
        print(f"{megabytes:,.0f} MB, {result['count']:,} tokens, {len(os.sched_getaffinity(0))} cores")
        print(f"spikefit, first run:  {ours:7.2f} s {megabytes / ours:6.1f} MB/s {peak:5.0f} MiB")
        _, again, peak = measure(TOOL, home, "tokens", "quiet=1", tokenizer, corpus)
        print(f"spikefit, second run: {again:7.3f} s {'':11} {peak:5.0f} MiB")
        for python in options.peer:
            peer, whole, peak = measure(python, "-c", PEER, file, corpus)
            seconds = peer["seconds"]
            print(
                f"encode_batch {peer['version']:8} {seconds:7.2f} s {megabytes / seconds:6.1f} MB/s {peak:5.0f} MiB; "
                f"spikefit is {seconds / ours:.2f}x as fast, or {whole / ours:.2f}x its whole process"
            )


if __name__ == "__main__":
    main()
