"""Times spikefit's training as one thing at a time changes: to see that cost follows work, and to find slow corners."""

import argparse
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from runs import WORKLOADS, Figures, Runner, Shape

SMALL, SPARSE = WORKLOADS["small"], WORKLOADS["sparse"]
LONG = replace(SMALL, batch_size=1, seq_len=1024)
SHAPES: dict[str, Shape] = {
    "small": SMALL,
    "batch 1": replace(SMALL, batch_size=1),
    "batch 3": replace(SMALL, batch_size=3),
    "batch 120": replace(SMALL, batch_size=120),
    "seq_len 1,024": LONG,
    "seq_len 10,240": replace(LONG, seq_len=10240),
    "d_model 200": replace(SMALL, d_model=200),
    "d_model 768": replace(SMALL, d_model=768, n_heads=6),
    "head size 16": replace(SMALL, n_heads=8),
    "head size 128": replace(SMALL, n_heads=1),
    "time_steps 1": replace(SMALL, time_steps=1),
    "time_steps 32": replace(SMALL, time_steps=32),
    "vocabulary 250,002": replace(SMALL, vocab_size=250002),
    "EvoLIF": replace(SMALL, neuron_type="EvoLIF"),
    "Izhikevich": replace(SMALL, neuron_type="Izhikevich"),
    **{f"sparse, connectivity {share}": replace(SPARSE, connectivity=share) for share in (0.05, 0.25, 1.0)},
    **{f"sparse, seq_len {length:,}": replace(SPARSE, batch_size=1, seq_len=length) for length in (1024, 4096, 16384)},
}
# Of the small workload: ours and the peer's flags, and the environment of both.
SETTINGS: dict[str, tuple[list[str], list[str], dict[str, str]]] = {
    "fp32": (["--precision", "fp32"], [], {}),
    "AVX2 only": (
        [],
        [],
        {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"},
    ),
    "one thread": ([], ["--bf16"], {"OMP_NUM_THREADS": "1"}),
    "600 steps at rate 0.002": (["--learning-rate", "0.002"], ["--bf16"], {}),
}


def two_at_once(run: Callable[[], Figures]) -> float:
    with ThreadPoolExecutor(2) as pool:
        return sum(done.result().tokens_per_second for done in [pool.submit(run), pool.submit(run)])


def growth(runner: Runner) -> None:
    """Whole commands, each on a text that no cache holds."""
    text, original = runner.text.read_bytes(), runner.text
    for number, (megabytes, steps) in enumerate([(100, 100), (100, 1000), (1000, 100)]):
        runner.text = runner.folder / f"grown-{number}.txt"
        with runner.text.open("wb") as file:
            file.writelines([b"%d\n" % number, *[text] * (megabytes * 10**6 // len(text))])
        began = time.perf_counter()
        peak_mb = runner.ours(SMALL, steps).peak_mb
        print(f"{steps:,} steps on {megabytes:,} MB: {time.perf_counter() - began:.1f} s, {peak_mb:,.0f} MiB")
        runner.text.unlink()
    runner.text = original


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--text", type=Path, help="by default the manual")
    parser.add_argument("--peer", action="store_true", help="also time the reference under each setting, compiled")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        runner = Runner(Path(folder), args.text, "cpu")
        print(f"{'':28} {'tokens/s':>9} {'GFLOP/s as if dense':>20} {'peak MiB':>9} {'optimizer MiB':>14}")
        for name, shape in SHAPES.items():
            ours = runner.ours(shape, shape.steps_for(5e11, 3))
            gflops = ours.tokens_per_second * shape.dense_flops_per_token() / 1e9
            sizes = f"{ours.peak_mb:9,.0f} {ours.optimizer_mb:14,.2f}"
            print(f"{name:28} {ours.tokens_per_second:9,.0f} {gflops:20,.0f} {sizes}", flush=True)
        for name, (flags, peer_flags, env) in SETTINGS.items():
            ours = runner.ours(SMALL, 600 if "600" in name else 40, *flags, **env)
            line = f"{name:28} {ours.tokens_per_second:9,.0f} {'':20} {ours.peak_mb:9,.0f}"
            if args.peer:
                peer = runner.peer(SMALL, 12, "--compile", *peer_flags, **env)
                line += f"   {ours.tokens_per_second / peer.tokens_per_second:.1f}x the peer"
            print(line, flush=True)
        shared = two_at_once(lambda: runner.ours(SMALL, 200))
        line = f"{'two jobs, in all':28} {shared:9,.0f}"
        if args.peer:
            peers = two_at_once(lambda: runner.peer(SMALL, 60, "--compile", "--bf16"))
            line += f"   {shared / peers:.1f}x two peers"
        print(line, flush=True)
        growth(runner)


if __name__ == "__main__":
    main()
