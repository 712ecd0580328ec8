"""Times spikefit's training beside each mode of the PyTorch reference, and prints the ratios."""

import argparse
import math
import random
import statistics
import subprocess
import tempfile
from pathlib import Path

from chart import draw_chart
from runs import WORKLOADS, Figures, Runner, Shape

MODES = {"eager": [], "eager-bf16": ["--bf16"], "compiled": ["--compile"], "compiled-bf16": ["--compile", "--bf16"]}
NEURONS = ["LIF", "EvoLIF", "Izhikevich", "ILIF", "ReLU"]
# A drawn shape asks no more of the peer than the wide workload does, and compiles no longer than the policy workload.
MOST_FLOPS = 3e11
MOST_UNROLLED = 40
# Where a processor only emulates bf16, a whole run would take many minutes. So bf16 first gets a trial of two steps.
TRIAL_STEPS = 2
CLEARLY_SLOWER = 4
START_SECONDS = 30


def random_shape(draw: random.Random, neuron_type: str) -> Shape:
    def size(least: int, most: int) -> int:
        return round(least * math.pow(most / least, draw.random()))

    n_heads = draw.choice([1, 2, 4, 8])
    d_model = size(64, 1024) // n_heads * n_heads
    while True:  # The width stays, so that the limits do not favour narrow models.
        seq_len = size(16, 256)
        batch_size = min(-(-size(256, 2048) // seq_len), 2048 // seq_len)
        sizes = (size(256, 50257), d_model, n_heads, size(1, 8), size(2, 20), batch_size, seq_len)
        shape = Shape(*sizes, neuron_type=neuron_type)
        flops = shape.dense_flops_per_token() * batch_size * seq_len
        if flops <= MOST_FLOPS and shape.num_blocks * shape.rows_per_token() <= MOST_UNROLLED:
            return shape


def random_shapes(count: int, seed: int) -> dict[str, Shape]:
    """The neuron types take turns."""
    draw = random.Random(seed)
    shapes = [random_shape(draw, NEURONS[number % len(NEURONS)]) for number in range(count)]
    return {f"{shape} {shape.neuron_type}": shape for shape in shapes}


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


def show(who: str, figures: Figures, remark: str = "") -> None:
    row = f"  {who:26} {figures.tokens_per_second:11,.0f} tokens/s {figures.peak_mb:9,.0f} MiB  {remark}"
    print(row.rstrip(), flush=True)


def bf16_is_hopeless(runner: Runner, shape: Shape, peers: dict[str, Figures]) -> bool:
    """If it is, the trial joins `peers`: it may still be the leanest mode."""
    too_slow = peers["eager"].tokens_per_second / CLEARLY_SLOWER
    seconds = START_SECONDS + TRIAL_STEPS * shape.batch_size * shape.seq_len / too_slow
    dropped = "so the bf16 modes are left out"
    try:
        figures = runner.within(seconds).peer(shape, TRIAL_STEPS, "--bf16")
    except subprocess.TimeoutExpired:
        print(f"  eager-bf16 did not make {TRIAL_STEPS} steps in {seconds:.0f} s, {dropped}", flush=True)
        return True
    if figures.tokens_per_second >= too_slow:
        return False
    peers["eager-bf16"] = figures
    show("eager-bf16", figures, f"in a trial of {TRIAL_STEPS} steps, {dropped}")
    return True


def spikingjelly(runner: Runner, shape: Shape, steps: int, modes: list[str]) -> float | None:
    """The speed of its best mode that runs."""
    speeds = []
    for mode in modes:
        try:
            figures = runner.peer(shape, steps, *MODES[mode], script="bench/spikingjelly_peer.py")
        except RuntimeError as error:
            print(f"  SpikingJelly, {mode} does not run: {str(error).splitlines()[-1]}", flush=True)
            continue
        show(f"SpikingJelly, {mode}", figures)
        speeds.append(figures.tokens_per_second)
    return max(speeds, default=None)


def compare(runner: Runner, shape: Shape, args: argparse.Namespace) -> dict[str, float]:
    """Prints each run as it ends, and returns the speeds relative to the reference's best mode.

    Ours runs before, between and after the peers, and its middle run counts: a machine's speed drifts.
    """
    steps = shape.steps_for(2e11 if args.device == "cpu" else 2e14, 4)
    ours: list[Figures] = []
    peers: dict[str, Figures] = {}

    def run_ours() -> None:
        ours.append(runner.ours(shape, 3 * steps))
        show("spikefit", ours[-1])

    def run_peer(mode: str) -> None:
        peers[mode] = runner.peer(shape, steps, *MODES[mode])
        show(mode, peers[mode])

    run_ours()
    modes = [mode for mode in MODES if mode in args.modes]
    run_peer(modes[0])
    in_fp32 = [mode for mode in modes if "--bf16" not in MODES[mode]]
    if args.device == "cpu" and "eager" in peers and modes != in_fp32 and bf16_is_hopeless(runner, shape, peers):
        modes = in_fp32
    run_ours()
    for mode in modes[1:]:
        run_peer(mode)
    run_ours()
    jelly = spikingjelly(runner, shape, steps, modes) if args.spikingjelly and shape.neuron_type == "LIF" else None

    speed = statistics.median(figures.tokens_per_second for figures in ours)
    best = max(figures.tokens_per_second for figures in peers.values())
    share = max(figures.peak_mb for figures in ours) / min(figures.peak_mb for figures in peers.values())
    gflops = speed * shape.dense_flops_per_token() / 1e9
    print(
        f"  {speed / best:.2f}x the speed in {share:.3f} of the memory; {gflops:,.0f} GFLOP/s as if dense", flush=True
    )
    return {"spikefit": speed / best, "PyTorch, best mode": 1.0} | ({"SpikingJelly": jelly / best} if jelly else {})


def main() -> None:
    args = parse_arguments()
    shapes = random_shapes(args.random, args.seed)
    shapes |= {name: WORKLOADS[name] for name in args.workloads or ([] if shapes else list(WORKLOADS)[:7])}
    if left_out := [mode for mode in MODES if mode not in args.modes]:
        print(f"Modes that were not asked for: {', '.join(left_out)}")
    speedups = {}
    with tempfile.TemporaryDirectory() as folder:
        runner = Runner(Path(folder), args.text, args.device)
        for name, shape in shapes.items():
            print(name, flush=True)
            speedups[name] = compare(runner, shape, args)
            if args.chart:
                args.chart.write_text(draw_chart(speedups))


if __name__ == "__main__":
    main()
