"""The GPU check on the host harness, at tiny sizes, so that a fault in the check is found without spending a card."""

import contextlib
import dataclasses
import os
import re
import tempfile
from pathlib import Path
from typing import ClassVar

from harness import H100, TINY, Driver
from host import Host
from module import MODULE
from runs import Runner, Shape

# Takes the options that the check gives compute-sanitizer, and runs the program.
SANITIZER = """#!/bin/sh
while case $1 in --tool | --error-exitcode | --kernel-name | --report-api-errors) ;; *) false ;; esac; do shift 2; done
exec "$@"
"""


class CrampedRunner(Runner):
    """Its peer has room for two windows only."""

    def peer(self, shape, *arguments):
        if shape.batch_size > 2:
            raise RuntimeError("torch.OutOfMemoryError")
        return super().peer(shape, *arguments)


class Rehearsal(Host):
    torch_device = "cpu"
    base, large = Shape(300, 16, 2, 1, 2, 4, 8), Shape(256, 8, 1, 1, 1, 2, 8)
    neuron_types = ("ILIF",)
    peer_modes = (("--bf16",),)
    timed_steps = 6
    ceiling_size = 64
    trained: ClassVar = TINY | {"steps": 30, "learning_rate": 0.03, "validation_fraction": 0.00005}
    trained_loss_share = 1.4
    scale_learning_rate = 0.01
    resumed: ClassVar = TINY | {"batch_size": 6, "seq_len": 2, "time_steps": 1, "steps": 10, "validation_fraction": 0}
    settling_seconds = 0
    memory_requests = 1
    memory_sizes: ClassVar = {name: [8] for name in ("d_model", "seq_len", "batch_size")} | {"num_blocks": [1]}
    only_kernels, only_reference = "*Forward.Logits/*", "test_other_shapes and least and ILIF"

    @staticmethod
    @contextlib.contextmanager
    def machine(arguments):
        with tempfile.TemporaryDirectory() as folder:
            sanitizer = Path(folder) / "compute-sanitizer"
            sanitizer.write_text(SANITIZER)
            sanitizer.chmod(0o755)
            os.environ.pop("CUDA_VISIBLE_DEVICES", None)
            os.environ |= Driver(Path(folder) / "cards", [H100]).env
            os.environ["LD_LIBRARY_PATH"] = str(arguments.rehearse.resolve() / "stand-in")
            os.environ["PATH"] = f"{folder}:{os.environ['PATH']}"
            yield

    @staticmethod
    def heading(_card):
        return "A rehearsal on the host harness. No GPU took part, and no figure below says anything about one."

    def architectures(self):
        return self.arguments.architectures

    def runner(self, device="cuda"):
        return CrampedRunner(self.folder, self.text(), device)

    def module_to_install(self, _compiled):
        return self.arguments.rehearse / "cuda-on-host" / "lib" / MODULE

    @contextlib.contextmanager
    def filled(self):
        driver = Driver(Path(os.environ["STAND_IN_CARDS"]), [dataclasses.replace(H100, free_mb=20)])
        try:
            yield
        finally:
            driver.set([H100])

    def free_mb(self):
        """The harness's card is the workers' own memory."""
        statuses = [Path(f"/proc/{pid}/status").read_text() for pid in self.pids("spikefit-worker")]
        resident_kb = sum(int(size) for status in statuses for size in re.findall(r"VmRSS:\s+(\d+)", status))
        return super().free_mb() - resident_kb / 1024
