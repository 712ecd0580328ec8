"""Trains one model with each kind of neuron and each firing penalty, and prints the table of docs/models.md."""

import argparse
import statistics
import tempfile
from pathlib import Path

from runs import Runner

BASE = ["--preset", "quick", "--time-steps", "4", "--steps", "400"]
WIDTHS = {"qkv": 3, "up": 4}  # In units of d_model, so that every neuron counts alike. The other layers have 1.
ROWS = [
    *(["--neuron-type", name] for name in ("ReLU", "LIF", "EvoLIF", "Izhikevich", "ILIF")),
    ["--neuron-type", "ILIF", "--time-steps", "16"],
    *(["--neuron-type", "ILIF", "--firing-penalty", penalty] for penalty in ("0.3", "1", "3")),
    ["--neuron-type", "LIF", "--firing-penalty", "1"],
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path)
    with tempfile.TemporaryDirectory() as folder:
        runner = Runner(Path(folder), parser.parse_args().text, "cpu")
        print(
            "| `neuron_type` | `time_steps` | `firing_penalty` | Loss | Firing rate | Tokens/s |\n" + "|---" * 6 + "|"
        )
        for flags in ROWS:
            job = runner.train(*BASE, *flags)
            rates = runner.spikefit("jobs", "metrics", job["job_id"])["metrics"][-1]["firing_rates"] or {}
            settings = [job["request"][name] for name in ("neuron_type", "time_steps", "firing_penalty")]
            widths = [WIDTHS.get(layer.rpartition(".")[2], 1) for layer in rates]
            rate = f"{statistics.fmean(rates.values(), widths):.1%}" if rates else ""
            cells = ["`{}` | {} | {:g}".format(*settings), f"{job['validation_loss']:.3f}", rate]
            print("|", " | ".join(cells), f"| {job['tokens_per_second']:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
