"""Times cached generation against the PyTorch reference on the same weights, and with a large vocabulary.

scripts/dev build release product && PYTHONPATH=reference scripts/dev python bench/generate.py
"""

import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer, models, pre_tokenizers

from model import Config, SpikingEvoTextLM

BINARY = Path(__file__).parents[1] / "build" / "release" / "bin" / "spikefit"
SEQ_LEN = 64
LARGE_VOCABULARY = 250_002


def spikefit(*args: object) -> Any:
    done = subprocess.run([BINARY, *map(str, args), "--device", "cpu", "--json"], capture_output=True, check=True)
    return json.loads(done.stdout)


def ours(model: Path, tokens: int, *options: object) -> float:
    command = ("generate", model, "--prompt", "the", "--max-tokens", tokens, "--seed", 0, *options)
    return float(statistics.median(spikefit(*command)["tokens_per_second"] for _ in range(5)))


@torch.inference_mode()
def peer(forward: Any, bf16: bool) -> float:
    """It has no cache, so each token takes a pass over the last window."""
    window = torch.tensor([list(b"spikefit " * 8)[:SEQ_LEN]])
    seconds = []
    for _ in range(150):
        start = time.perf_counter()
        with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
            logits = forward(window)[:, -1].float()
        window = torch.cat([window[:, 1:], torch.multinomial((logits / 0.8).softmax(-1), 1)], 1)
        seconds.append(time.perf_counter() - start)
    return 1 / statistics.median(seconds[50:])


def compare(folder: Path) -> None:
    model = folder / "small"
    spikefit("train", "--preset", "small", "--steps", 200, "--out", model)
    reference = SpikingEvoTextLM(Config(num_blocks=4))
    reference.load_state_dict(load_file(model / "model.safetensors"))
    best = 0.0
    for mode, forward in (("eager", reference), ("compiled", torch.compile(reference))):
        for bf16 in (False, True):
            best = max(best, speed := peer(forward, bf16))
            print(f"reference, {mode}, {'bf16' if bf16 else 'fp32'}: {speed:,.0f} tokens/s", flush=True)
    for tokens in (SEQ_LEN, 200, 1000):
        speed = ours(model, tokens)
        print(f"spikefit, {tokens} tokens: {speed:,.0f} tokens/s, {speed / best:.1f}x the best", flush=True)


def large_vocabulary(folder: Path) -> None:
    words = {"the": 0} | {f"w{index}": index for index in range(1, LARGE_VOCABULARY)}
    tokenizer = Tokenizer(models.WordLevel(words, unk_token="the"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "words.json"))
    model = folder / "large"
    spikefit("train", "--preset", "small", "--tokenizer", folder / "words.json", "--steps", 1, "--out", model)
    for options in (("--temperature", 0), (), ("--top-k", 50), ("--top-p", 0.9)):
        label = " ".join(map(str, options)) or "default sampling"
        print(f"spikefit, {LARGE_VOCABULARY:,} words, {label}: {ours(model, 50, *options):,.0f} tokens/s", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        os.environ["SPIKEFIT_HOME"] = str(Path(name) / "home")
        compare(Path(name))
        large_vocabulary(Path(name))


if __name__ == "__main__":
    main()
