"""Times how soon the `quick` preset reaches the validation loss of a plain transformer in PyTorch."""

import argparse
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from chart import Curve, draw_curves
from runs import WORKLOADS, Runner
from training import MODES

RIVAL = ["--transformer", "--optimizer", "muon", "--learning-rate", "0.006"]
RIVAL_STEPS = 2000
TRIAL_STEPS = 30
# Each is a run of its own, since the learning rate's schedule depends on the number of steps.
LADDER = [250, 350, 500, 700, 1000, 1400, 2000, 2800, 4000]


def rival(runner: Runner, modes: list[str]) -> tuple[str, float, float]:
    """Its fastest mode, with the seconds and loss of a whole run. Start-up, compiling and validation are left out."""
    shape = WORKLOADS["small"]
    speeds = {mode: runner.peer(shape, TRIAL_STEPS, *RIVAL, *MODES[mode]).tokens_per_second for mode in modes}
    best = max(speeds, key=lambda mode: speeds[mode])
    figures = runner.peer(shape, RIVAL_STEPS, *RIVAL, *MODES[best])
    assert figures.validation_loss is not None
    return best, RIVAL_STEPS * shape.batch_size * shape.seq_len / figures.tokens_per_second, figures.validation_loss


def ours(runner: Runner, target: float) -> Iterator[tuple[int, float, float]]:
    """The steps, seconds and loss of ever longer runs, until one past the first that reaches the target.

    The seconds are those of the whole command, from reading the text to saving the model.
    """
    reached = False
    for steps in LADDER:
        began = time.perf_counter()
        loss = runner.train("--preset", "quick", "--steps", str(steps))["validation_loss"]
        yield steps, time.perf_counter() - began, loss
        if reached:
            return
        reached = loss <= target


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", nargs="+", type=Path)
    parser.add_argument("--modes", nargs="+", choices=MODES, default=list(MODES))
    parser.add_argument("--chart", type=Path, metavar="FILE.svg")
    args = parser.parse_args()
    panels: dict[str, dict[str, Curve]] = {}
    for text in args.texts:
        with tempfile.TemporaryDirectory() as folder:
            runner = Runner(Path(folder), text, "cpu", validates=True)
            mode, rival_seconds, target = rival(runner, args.modes)
            print(f"{text.name}\n  transformer, {mode}: {target:.3f} in {rival_seconds:.1f} s", flush=True)
            curve: Curve = []
            for steps, seconds, loss in ours(runner, target):
                print(f"  quick, {steps:,} steps: {loss:.3f} in {seconds:.1f} s", flush=True)
                curve.append((seconds, loss))
        shares = [seconds / rival_seconds for seconds, loss in curve if loss <= target]
        print(f"  reached in {shares[0]:.2f} of the time" if shares else "  not reached", flush=True)
        panels[text.name] = {"spikefit, quick": curve, "PyTorch, transformer": [(rival_seconds, target)]}
    if args.chart:
        args.chart.write_text(draw_curves(panels))


if __name__ == "__main__":
    main()
