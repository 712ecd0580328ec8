"""Times `score` on many sentences against the PyTorch reference, on the same weights and threads.

scripts/dev build release product && PYTHONPATH=reference scripts/dev python bench/score.py

spikefit's time is the whole command: starting, reading the file, loading the model and printing. The peer's is only
its loop over batches that are already tokenized, sorted by length and padded, after it has warmed up and compiled.
Each of its modes is first tried on an even sample of the batches, and the best then scores all the sentences.
"""

import argparse
import itertools
import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from runs import BINARY, ROOT
from safetensors.torch import load_file
from torch import Tensor

from model import Config, SpikingEvoTextLM

SEQ_LEN = 128  # Every sentence fits one window, so both sides do the same work.
BATCH_TOKENS = (512, 2048, 8192)
SAMPLE_TOKENS = 16384
PADDING = -100

Batch = tuple[list[int], Tensor, Tensor]  # The sentences' numbers, their inputs and their targets.
Scorer = Callable[[Tensor, Tensor], Tensor]


def spikefit(*args: object) -> Any:
    done = subprocess.run([BINARY, *map(str, args), "--device", "cpu", "--json"], capture_output=True, check=True)
    return json.loads(done.stdout)


def sentences_of_the_manual(count: int) -> list[bytes]:
    """Those of 16 to 129 bytes, repeated as often as it takes. Neither side remembers a sentence that it has seen."""
    text = " ".join(" ".join(page.read_text().split()) for page in sorted((ROOT / "docs").glob("*.md")))
    found = [each.encode() for each in re.split(r"(?<=[.?!]) ", text)]
    return list(itertools.islice(itertools.cycle(each for each in found if 16 <= len(each) <= SEQ_LEN + 1), count))


def batches_of(sentences: list[bytes], tokens: int) -> list[Batch]:
    left = sorted(range(len(sentences)), key=lambda number: -len(sentences[number]))
    batches = []
    while left:
        length = len(sentences[left[0]])
        numbers, left = left[: tokens // length], left[tokens // length :]
        padded = torch.tensor([[*sentences[each], *[PADDING] * (length - len(sentences[each]))] for each in numbers])
        batches.append((numbers, padded[:, :-1].clamp(min=0), padded[:, 1:].contiguous()))
    return batches


def run_peer(scorer: Scorer, bf16: bool, batches: list[Batch]) -> tuple[float, dict[int, float]]:
    """The seconds that it took, and each sentence's log-likelihood."""
    scores: dict[int, float] = {}
    start = time.perf_counter()
    with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16, enabled=bf16):
        for numbers, inputs, targets in batches:
            scores.update(zip(numbers, scorer(inputs, targets).tolist(), strict=True))
    return time.perf_counter() - start, scores


def best_mode(eager: Scorer, sentences: list[bytes], compiles: bool) -> tuple[Scorer, bool, list[Batch]]:
    tried = []
    modes = {"eager": eager} | ({"compiled": torch.compile(eager, dynamic=True)} if compiles else {})
    batchings = {tokens: batches_of(sentences, tokens) for tokens in BATCH_TOKENS}
    for (mode, scorer), bf16, (tokens, batches) in itertools.product(modes.items(), (False, True), batchings.items()):
        every = max(1, len(batches) * tokens // SAMPLE_TOKENS)
        sample = batches[every // 2 :: every]
        run_peer(scorer, bf16, sample)
        speed = sum(int((targets != PADDING).sum()) for *_, targets in sample) / run_peer(scorer, bf16, sample)[0]
        print(
            f"reference, {mode}, {'bf16' if bf16 else 'fp32'}, batches of {tokens}: {speed:,.0f} tokens/s", flush=True
        )
        tried.append((speed, (scorer, bf16, batches)))
    return max(tried, key=lambda each: each[0])[1]


def run_ours(model: Path, file: Path, precision: str) -> tuple[float, list[float]]:
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        scores = spikefit("score", model, file, "--lines", "--seq-len", SEQ_LEN, "--precision", precision)["scores"]
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), [score["log_likelihood"] for score in scores]


def compare(folder: Path, options: argparse.Namespace) -> None:
    model, file = folder / "model", folder / "sentences.txt"
    spikefit("train", "--preset", "small", "--neuron-type", options.neuron_type, "--steps", 200, "--out", model)
    sentences = sentences_of_the_manual(options.sentences)
    file.write_bytes(b"\n".join(sentences))
    tokens = sum(len(each) - 1 for each in sentences)
    print(f"{len(sentences):,} sentences, {tokens:,} tokens, {torch.get_num_threads()} threads", flush=True)
    reference = SpikingEvoTextLM(Config(num_blocks=4, neuron_type=options.neuron_type))
    reference.load_state_dict(load_file(model / "model.safetensors"))

    def eager(inputs: Tensor, targets: Tensor) -> Tensor:
        losses = F.cross_entropy(reference(inputs).flatten(0, 1), targets.flatten(), reduction="none")
        return -losses.view_as(targets).sum(1)

    peer_seconds, _ = run_peer(*best_mode(eager, sentences, not options.no_compile))
    print(f"reference, best mode: {peer_seconds:.2f} s, {tokens / peer_seconds:,.0f} tokens/s", flush=True)
    _, expected = run_peer(eager, False, batches_of(sentences[:200], BATCH_TOKENS[1]))
    for precision in ("fp32", "mixed"):
        seconds, scores = run_ours(model, file, precision)
        gaps = [abs(scores[number] - score) for number, score in expected.items()]
        print(
            f"spikefit, {precision}: {seconds:.2f} s, {tokens / seconds:,.0f} tokens/s, {peer_seconds / seconds:.1f}x; "
            f"from the reference in fp32 by {statistics.median(gaps):.5f} nats, and at most {max(gaps):.5f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sentences", type=int, default=10_000)
    parser.add_argument("--neuron-type", default="LIF")
    parser.add_argument("--no-compile", action="store_true", help="try only the eager modes")
    with tempfile.TemporaryDirectory() as name:
        os.environ["SPIKEFIT_HOME"] = str(Path(name) / "home")
        compare(Path(name), parser.parse_args())


if __name__ == "__main__":
    main()
