"""Times spikefit's training beside each mode of the PyTorch reference, and prints the ratios."""

import argparse
import math
import random
import tempfile
from pathlib import Path

from chart import draw_chart
from runs import WORKLOADS, Figures, Runner, Shape

MODES = {"eager": [], "eager-bf16": ["--bf16"], "compiled": ["--compile"], "compiled-bf16": ["--compile", "--bf16"]}


def random_shape(draw: random.Random) -> Shape:
    def size(least: int, most: int) -> int:
        return round(least * math.pow(most / least, draw.random()))

    n_heads, seq_len = draw.choice([1, 2, 4, 8]), size(16, 256)
    batch_size = min(-(-size(256, 2048) // seq_len), 2048 // seq_len)
    d_model = size(64, 768) // n_heads * n_heads
    return Shape(size(256, 50257), d_model, n_heads, size(1, 8), size(2, 20), batch_size, seq_len)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"of {', '.join(WORKLOADS)}; by default the first seven")
    parser.add_argument("--random", type=int, default=0, metavar="N", help="N shapes drawn from --seed instead")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--modes", nargs="+", choices=MODES, default=list(MODES))
    parser.add_argument("--spikingjelly", action="store_true", help="also the same model on SpikingJelly's neurons")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--text", type=Path, help="by default the manual")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg")
    return parser.parse_args()


def compare(runner: Runner, shape: Shape, args: argparse.Namespace) -> tuple[Figures, dict[str, Figures]]:
    """Ours runs before, between and after the peers, and its middle run counts: a machine's speed drifts."""
    steps = shape.steps_for(2e11 if args.device == "cpu" else 2e14, 4)
    ours, peers = [runner.ours(shape, 3 * steps)], {}
    for number, mode in enumerate(args.modes):
        peers[mode] = runner.peer(shape, steps, *MODES[mode])
        if number == (len(args.modes) - 1) // 2:
            ours.append(runner.ours(shape, 3 * steps))
    if args.spikingjelly and shape.neuron_type == "LIF":
        tries = [runner.peer(shape, steps, *flags, script="bench/spikingjelly_peer.py") for flags in ([], ["--bf16"])]
        peers["spikingjelly"] = max(tries, key=lambda figures: figures.tokens_per_second)
    ours.append(runner.ours(shape, 3 * steps))
    speed = sorted(figures.tokens_per_second for figures in ours)[1]
    return Figures(speed, max(figures.peak_mb for figures in ours)), peers


def main() -> None:
    args = parse_arguments()
    draw = random.Random(args.seed)
    shapes = {str(shape): shape for shape in (random_shape(draw) for _ in range(args.random))}
    shapes |= {name: WORKLOADS[name] for name in args.workloads or ([] if shapes else list(WORKLOADS)[:7])}
    speedups = {}
    with tempfile.TemporaryDirectory() as folder:
        runner = Runner(Path(folder), args.text, args.device)
        for name, shape in shapes.items():
            ours, peers = compare(runner, shape, args)
            best = max(peers[mode].tokens_per_second for mode in args.modes)
            leanest = min(peers[mode].peak_mb for mode in args.modes)
            gflops = ours.tokens_per_second * shape.dense_flops_per_token() / 1e9
            speedup, share = ours.tokens_per_second / best, ours.peak_mb / leanest
            print(f"{name}: {speedup:.2f}x the speed in {share:.3f} of the memory; {gflops:,.0f} GFLOP/s as if dense")
            for who, figures in ({"spikefit": ours} | peers).items():
                print(f"  {who:14} {figures.tokens_per_second:11,.0f} tokens/s {figures.peak_mb:9,.0f} MiB", flush=True)
            speedups[name] = {"spikefit": speedup, "PyTorch, best mode": 1.0}
            if "spikingjelly" in peers:
                speedups[name]["SpikingJelly"] = peers["spikingjelly"].tokens_per_second / best
    if args.chart:
        args.chart.write_text(draw_chart(speedups))


if __name__ == "__main__":
    main()
