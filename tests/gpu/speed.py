"""The parts of the GPU check that measure speed. Each docstring is printed in the report."""

import csv
import dataclasses
import json
import statistics
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path

from harness import flags

PROFILED_STEPS = 6
# A first guess at the peer's memory, as a multiple of ours. If it still runs out, the batch is halved again.
PEER_MEMORY = 2.5


def halved(shape):
    return dataclasses.replace(shape, batch_size=shape.batch_size // 2)


def fitted(host, shape, times_ours):
    """The shape, with its batch halved until this many times its plan fits the card. None if one window does not."""
    free_mb = host.settled_free_mb()
    while shape.batch_size > 0:
        options = [*shape.flags(), *flags({"tokenizer": host.tokenizer(shape.vocab_size)})]
        report = json.loads(host.run("capacity", *options, "--json").stdout)
        if report["optimizer_mb"] + times_ours * report["activation_mb"] + report["reserve_mb"] < free_mb / 1.05:
            return shape
        shape = halved(shape)
    return None


def run_both(host, shape):
    """Our figures and the peer's in each of its modes, or None if the peer runs out of memory."""

    def shown(label, figures):
        host.note(f"        {label:26} {figures.tokens_per_second:10,.0f} tokens/s {figures.peak_mb:8,.0f} MiB")
        return figures

    host.note(f"{shape} {shape.neuron_type}")
    ours = shown("spikefit", host.runner().ours(shape, host.timed_steps))
    peers = []
    for mode in host.peer_modes:
        label = " ".join(["PyTorch", *mode])
        try:
            peers.append(shown(label, host.runner(host.torch_device).peer(shape, host.timed_steps // 2, *mode)))
        except RuntimeError as error:
            if "OutOfMemoryError" not in str(error):
                raise
            host.note(f"        {label} ran out of memory.")
            return None
    return ours, peers


def compare(host, workload):
    for whole in host.workloads(workload):
        shape = fitted(host, whole, PEER_MEMORY)
        while shape and not (figures := run_both(host, shape)):
            shape = halved(shape) if shape.batch_size > 1 else None
        if shape is None:
            host.aim(False, f"{whole} {whole.neuron_type} is not measured: at any batch, PyTorch needs a larger card")
            continue
        if shape != whole:
            host.note(f"        Both took a batch of {shape.batch_size}, not {whole.batch_size}, so that PyTorch fits.")
        ours, peers = figures
        faster = ours.tokens_per_second / max(peer.tokens_per_second for peer in peers)
        leaner = ours.peak_mb / min(peer.peak_mb for peer in peers)
        host.aim(faster >= 2, f"{faster:.2f}x the speed of its fastest mode; the goal is 2")
        host.aim(leaner <= 0.5, f"{leaner:.2f} of the memory of its leanest mode; the goal is 0.5")


def benchmark(host):
    """The base preset with 30,522 tokens, beside PyTorch in bf16. Neither's memory counts the context.
    A card older than Ampere only emulates bf16, so there the ratio flatters spikefit."""
    compare(host, host.base)


def large(host):
    """The same as `benchmark`, for a model of width 1,024 with 16 blocks."""
    compare(host, host.large)


def read_profile(path):
    """The launches, bytes, flops and seconds of one step, by operation and kernel. A launch's time is its median."""
    with path.open(newline="") as file:
        runs = defaultdict(list)
        for row in csv.DictReader(file, delimiter="\t"):
            runs[row["program"], row["launch"]].append(row)
    totals = defaultdict(Counter)
    # A program that ran less often is no part of a step.
    for rows in (rows for rows in runs.values() if len(rows) >= PROFILED_STEPS):
        seconds = statistics.median(float(row["seconds"]) for row in rows[1:])
        first = rows[0]
        figures = {"launches": 1, "bytes": int(first["bytes"]), "flops": int(first["flops"]), "seconds": seconds}
        totals[f"{first['operation']}: {first['kernel']}"].update(figures)
    return totals


def show_profile(host, totals, ceilings):
    for total in totals.values():
        total["floor"] = max(
            total["bytes"] / ceilings["bytes_per_second"], total["flops"] / ceilings["flops_per_second"]
        )
    step = sum(totals.values(), Counter())
    host.note(f"{'':42} {'launches':>8} {'ms':>8} {'share':>6} {'GB':>8} {'GFLOP':>9} {'floor ms':>9} {'x floor':>8}")
    for name, total in [*sorted(totals.items(), key=lambda item: -item[1]["seconds"]), ("the whole step", step)]:
        time = f"{1000 * total['seconds']:8.3f} {total['seconds'] / step['seconds']:6.1%}"
        work = f"{total['bytes'] / 1e9:8.3f} {total['flops'] / 1e9:9.1f}"
        floor = f"{1000 * total['floor']:9.3f} {total['seconds'] / total['floor']:8.1f}"
        host.note(f"{name:42} {total['launches']:8} {time} {work} {floor}")


def profile(host):
    """Each kernel's time in one step. Its floor is the time that its bytes, or else its flops, take at the ceilings
    that PyTorch reaches on this card. Timing adds a gap to each launch, so the step is also run without it."""
    command = [sys.executable, Path(__file__).with_name("ceilings.py"), host.torch_device, str(host.ceiling_size)]
    ceilings = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    copies, multiplies = ceilings["bytes_per_second"] / 1e9, ceilings["flops_per_second"] / 1e12
    host.note(f"The ceilings are {copies:,.0f} GB/s, read plus written, and {multiplies:,.1f} TFLOP/s in 16 bits.")
    for name, workload in {"base": host.base, "large": host.large}.items():
        for whole in host.workloads(workload):
            if (shape := fitted(host, whole, 1)) is None:
                host.note(f"\n{whole} {whole.neuron_type} does not fit this card.")
                continue
            speed = host.runner().ours(shape, host.timed_steps // 2).tokens_per_second
            path = host.section.report.beside(f"-{name}-{shape.neuron_type}.tsv")
            path.unlink(missing_ok=True)
            host.runner().ours(shape, PROFILED_STEPS, SPIKEFIT_CUDA_PROFILE=str(path))
            step_ms = 1000 * shape.batch_size * shape.seq_len / speed
            host.note(f"\n{shape} {shape.neuron_type}: {step_ms:.2f} ms a step. {path.name} has every launch.")
            show_profile(host, read_profile(path), ceilings)
