"""One timed training run, of spikefit or of a peer, in a process of its own."""

import copy
import dataclasses
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
BINARY = Path(os.environ.get("SPIKEFIT_BUILD", ROOT / "build" / "release")) / "bin" / "spikefit"


@dataclass(frozen=True)
class Shape:
    vocab_size: int
    d_model: int
    n_heads: int
    num_blocks: int
    time_steps: int
    batch_size: int
    seq_len: int
    architecture: str = "dense_chronospike"
    neuron_type: str = "LIF"
    connectivity: float = 0.25

    def flags(self) -> list[str]:
        """All but the vocabulary size."""
        fields = list(dataclasses.asdict(self).items())[1:]
        return [text for name, value in fields for text in ("--" + name.replace("_", "-"), str(value))]

    def rows_per_token(self) -> int:
        return 1 if self.neuron_type in {"ILIF", "ReLU"} else self.time_steps

    def dense_flops_per_token(self) -> int:
        """Of the matrices, forward and backward, if spikes were multiplied like any other number."""
        block = 12 if self.architecture == "dense_chronospike" else 8
        return 6 * self.d_model * (block * self.d_model * self.num_blocks * self.rows_per_token() + self.vocab_size)

    def steps_for(self, flops: float, least: int) -> int:
        return max(least, min(20 * least, round(flops / self.dense_flops_per_token() / self.batch_size / self.seq_len)))

    def __str__(self) -> str:
        sizes = f"{self.d_model}/{self.n_heads}/{self.num_blocks}"
        return f"V{self.vocab_size} {sizes} T{self.time_steps} {self.batch_size}x{self.seq_len}"


@dataclass(frozen=True)
class Figures:
    tokens_per_second: float
    peak_mb: float  # The process's resident size; on cuda, what it took from the card besides its context.
    optimizer_mb: float = 0
    validation_loss: float | None = None


WORKLOADS = {
    "small": Shape(256, 128, 4, 4, 4, 12, 64),
    "policy": Shape(30522, 128, 4, 2, 20, 8, 64),
    "wide": Shape(30522, 512, 8, 6, 4, 4, 128),
    "long": Shape(256, 256, 4, 4, 4, 1, 1024),
    "sparse": Shape(256, 128, 4, 4, 4, 12, 64, "sparse_event_memory"),
    "counts": Shape(256, 128, 4, 4, 4, 12, 64, neuron_type="ILIF"),
    "relu": Shape(256, 128, 4, 4, 4, 12, 64, neuron_type="ReLU"),
    "base": Shape(30522, 512, 8, 6, 4, 32, 256),
    "large": Shape(30522, 1024, 16, 16, 4, 16, 1024),
}


def padded_byte_tokenizer(vocab_size: int) -> str:
    """A tokenizer.json with one token for each byte and the rest unused, which is what the peer trains on."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = iter(range(256, 512))
    symbols = [chr(byte if byte in printable else next(others)) for byte in range(256)]
    vocabulary = {symbols[n] if n < 256 else f"unused{n}": n for n in range(vocab_size)}
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": True}
    model = {"type": "BPE", "vocab": vocabulary, "merges": []}
    parts = {"normalizer": None, "pre_tokenizer": byte_level, "post_processor": None, "decoder": byte_level}
    return json.dumps({"version": "1.0", "added_tokens": [], "model": model} | parts)


class Runner:
    def __init__(self, folder: Path, text: Path | None, device: str, validates: bool = False) -> None:
        """`folder` is scratch space. With no text it uses the manual. `validates` has the peer report its loss."""
        self.validates = validates
        self.seconds: float | None = None
        self.folder, self.device, self.text = folder, device, text or folder / "text.txt"
        if text is None:
            pages = [*sorted((ROOT / "docs").glob("*.md")), *sorted((ROOT / "reference").glob("*.py"))]
            self.text.write_bytes(b"".join(page.read_bytes() for page in pages) * 8)

    def within(self, seconds: float) -> "Runner":
        """A runner that ends a command after this time, and raises subprocess.TimeoutExpired."""
        limited = copy.copy(self)
        limited.seconds = seconds
        return limited

    def _json(self, command: list[str], env: dict[str, str]) -> Any:
        done = subprocess.run(
            command, env=os.environ | env, capture_output=True, text=True, check=False, timeout=self.seconds
        )
        if done.returncode != 0:
            raise RuntimeError(f"{' '.join(command)} failed: {(done.stdout + done.stderr)[-2000:]}")
        return json.loads(done.stdout)

    def spikefit(self, *arguments: str, **env: str) -> Any:
        return self._json([str(BINARY), *arguments, "--json"], env | {"SPIKEFIT_HOME": str(self.folder / "home")})

    def train(self, *flags: str, **env: str) -> Any:
        """The finished job of `spikefit train` on the text."""
        return self.spikefit("train", str(self.text), "--device", self.device, *flags, **env)

    def ours(self, shape: Shape, steps: int, *flags: str, **env: str) -> Figures:
        """Through the command line. The speed is the mean over all steps but the first."""
        command = [*shape.flags(), "--steps", str(steps), "--validation-fraction", "0", *flags]
        if shape.vocab_size != 256:
            tokenizer = self.folder / f"bytes-{shape.vocab_size}.json"
            tokenizer.write_text(padded_byte_tokenizer(shape.vocab_size))
            command += ["--tokenizer", str(tokenizer)]
        job = self.train(*command, **env)
        capacity = job["capacity"]
        assert capacity["vocab_size"] == shape.vocab_size
        peak_mb = capacity["planned_mb"] if self.device == "cuda" else job["peak_memory_mb"]
        return Figures(job["tokens_per_second"], peak_mb, capacity["optimizer_mb"])

    def peer(
        self,
        shape: Shape,
        steps: int,
        *flags: str,
        script: str = "reference/train.py",
        **env: str,
    ) -> Figures:
        """The speed is that of the median step, after the first third."""
        command = [sys.executable, str(ROOT / script), str(self.text), *shape.flags(), "--steps", str(steps), *flags]
        command += ["--vocab-size", str(shape.vocab_size), "--device", self.device]
        command += [] if self.validates else ["--skip-validation"]
        paths = filter(None, [str(ROOT / "reference"), os.environ.get("PYTHONPATH")])
        figures = self._json(command, env | {"PYTHONPATH": os.pathsep.join(paths)})
        peak_mb = figures["peak_device_mb" if self.device == "cuda" else "peak_rss_mb"]
        return Figures(figures["tokens_per_second"], peak_mb, validation_loss=figures["validation_loss"])
