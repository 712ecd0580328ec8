"""What a part of the GPU check works with: the command, other programs, and the card's own memory figure."""

import contextlib
import dataclasses
import os
import signal
import subprocess
import sys
import sysconfig
import threading
import time
from pathlib import Path
from typing import ClassVar

from harness import ROOT, Spikefit, flags, wait_for
from runs import WORKLOADS, Runner, padded_byte_tokenizer

LIVE = ("starting", "running")
FILLER = """
import sys, torch
held = torch.empty(torch.cuda.mem_get_info()[0] - (1 << 30), dtype=torch.uint8, device="cuda")
print("filled", flush=True)
sys.stdin.read()
"""


class OutOfTime(BaseException):
    """Raised in a part when its time is up. It is no Exception, so that nothing in the part catches it."""


def end_group(process):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


class Host(Spikefit):
    """Unlike the tests' command, this one sees the card. Its attributes are the sizes that a rehearsal shrinks."""

    torch_device = "cuda"
    base, large = WORKLOADS["base"], WORKLOADS["large"]
    neuron_types = ("LIF", "ILIF")
    peer_modes = (("--bf16", "--compile"), ("--bf16",))
    timed_steps = 40
    ceiling_size = 8192
    trained: ClassVar = {"preset": "base", "steps": 500}
    # The trained model's loss must be under this share of the loss that the bytes' frequencies alone give.
    trained_loss_share = 0.75
    scale_learning_rate = 0.0006
    resumed: ClassVar = {"preset": "small", "steps": 2000}
    settling_seconds = 0.2
    memory_requests = 20
    memory_sizes: ClassVar = {
        "d_model": [64, 200, 256, 384, 512, 1000],
        "num_blocks": [1, 2, 4, 8],
        "time_steps": [1, 4, 8, 20],
        "batch_size": [4, 9, 16, 32],
        "seq_len": [33, 64, 256, 1000],
    }
    # These narrow the C++ tests, and the reference tests.
    only_kernels, only_reference = None, "test"

    def __init__(self, folder, section, arguments, card):
        super().__init__(folder / "home")
        self.folder, self.section, self.arguments, self.card = folder, section, arguments, card
        self.env = os.environ | {"SPIKEFIT_HOME": str(self.home), "DEVICE": "cuda", "HF_HUB_OFFLINE": "1"}
        self.groups = []
        self.failed = self.missed = False
        self.ends = None  # When the part's time is up, on the monotonic clock.

    def __exit__(self, *_):
        for process in self.groups:
            if process.returncode is None:
                end_group(process)
        super().__exit__()

    @staticmethod
    def machine(_arguments):
        """Sets up, for the whole check, what its programs run on."""
        return contextlib.nullcontext()

    @staticmethod
    def heading(card):
        if card is None:
            return "This host has no GPU."
        return f"{card['gpu_name']}, with {card['available_mb']} of {card['total_mb']} MiB free."

    def architectures(self):
        """None stands for all that the module supports."""
        return self.arguments.architectures or ("native" if self.card else None)

    def module_to_install(self, compiled):
        return compiled

    def note(self, line):
        self.section.add(line)

    def expect(self, condition, line):
        """Records the line either way, and goes on, since time on a card is short."""
        self.failed |= not condition
        self.note(("ok      " if condition else "FAILED  ") + line)
        return condition

    def aim(self, condition, line):
        """Likewise, for a goal of speed or memory."""
        self.missed |= not condition
        self.note(("ok      " if condition else "MISSED  ") + line)

    def start(self, command, **env):
        """Another program. It and its children end with the part."""
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        options = {"cwd": ROOT, "env": self.env | env, "errors": "replace", "start_new_session": True}
        process = subprocess.Popen(command, **options, **streams)
        self.processes.append(process)
        self.groups.append(process)
        return process

    def passes(self, label, *command, share=1.0, **env):
        """Runs a program, whose output streams to the report. It may take this share of the time that is left."""
        process = self.start(command, **env)
        timer = threading.Timer(share * (self.ends - time.monotonic()), end_group, [process])
        if share < 1:
            timer.start()
        try:
            for line in process.stdout:
                self.section.add_output(line.rstrip())
            passed = process.wait() == 0
            stopped = timer.finished.is_set()
        finally:
            timer.cancel()
        self.section.drop_output(keep_last=1 if passed else 100)
        return self.expect(
            passed, label + (", which was stopped when its time was up" if stopped and not passed else "")
        )

    def text(self):
        """Real text that every host with Python has, unless the user named some."""
        if self.arguments.text:
            return self.arguments.text.resolve()
        path = self.folder / "python.txt"
        if not path.exists():
            sources = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
            path.write_text("".join(source.read_text("utf-8") for source in sources), "utf-8")
        return path

    def runner(self, device="cuda"):
        return Runner(self.folder, self.text(), device)

    def tokenizer(self, vocab_size):
        path = self.folder / f"bytes-{vocab_size}.json"
        path.write_text(padded_byte_tokenizer(vocab_size))
        return path

    def workloads(self, shape):
        return [dataclasses.replace(shape, neuron_type=neuron_type) for neuron_type in self.neuron_types]

    @contextlib.contextmanager
    def filled(self):
        """Meanwhile another process holds all but 1 GiB of the card."""
        filler = self.start([sys.executable, "-W", "ignore", "-c", FILLER])
        assert (line := filler.stdout.readline()) == "filled\n", line + filler.stdout.read()
        yield
        filler.communicate()
        self.settled_free_mb()

    def job_when(self, job_id, condition):
        """The job once the condition holds, or once it has ended."""

        def reached():
            job = self.json("jobs", "show", job_id)
            return (condition(job) or job["state"] not in LIVE) and job

        return wait_for(reached)

    def launch(self, request, step, *more):
        """The job once it has taken this step, or has ended."""
        job_id = self.json("train", *flags(request), *more, "--detach")["job_id"]
        job = self.job_when(job_id, lambda job: job["step"] >= step)
        assert job["state"] in (*LIVE, "completed"), f"The job has ended as {job['state']}: {job['error']}"
        return job

    def cancel(self, job, *options):
        """The job afterwards. It may have ended by itself first."""
        self.run("jobs", "cancel", job["job_id"], *options)
        self.wait_for_workers()
        return self.json("jobs", "show", job["job_id"])

    def free_mb(self):
        return next(card["available_mb"] for card in self.json("devices")["devices"] if card["selected"])

    def settled_free_mb(self):
        """The driver takes a moment to get back what an ended process held."""
        readings = [self.free_mb()]
        while len(readings) < 3 or len(set(readings[-3:])) > 1:
            assert len(readings) < 100, f"The card's free memory keeps changing: {readings[-5:]}"
            time.sleep(self.settling_seconds)
            readings.append(self.free_mb())
        return readings[-1]
