"""What a part of the GPU check works with: the command, other programs, and the card's own memory figure."""

import os
import subprocess
import time

from harness import BUILD, Spikefit, flags, wait_for

LIVE = ("starting", "running")


class Host(Spikefit):
    """Unlike the tests' command, this one sees the card. It collects a part's lines for the report."""

    def __init__(self, folder):
        super().__init__(folder / "home")
        self.folder = folder
        self.env = os.environ | {"SPIKEFIT_HOME": str(self.home), "DEVICE": "cuda", "HF_HUB_OFFLINE": "1"}
        self.lines = []
        self.failed = False

    def note(self, line):
        print(line, flush=True)
        self.lines.append(line)

    def expect(self, condition, line):
        """Records the line either way, and goes on, since time on a card is short."""
        self.failed |= not condition
        self.note(("ok      " if condition else "FAILED  ") + line)
        return condition

    def start(self, command, **env):
        """Another program, which ends with the part."""
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self.processes.append(subprocess.Popen(command, cwd=BUILD, env=self.env | env, text=True, **streams))
        return self.processes[-1]

    def passes(self, label, *command, **env):
        process = self.start(command, **env)
        lines = process.communicate()[0].splitlines()
        passed = process.returncode == 0
        return self.expect(passed, f"{label}: " + "\n".join(lines[-1 if passed else -150 :]))

    def job_when(self, job_id, condition):
        """The job once the condition holds, or once it has ended."""

        def reached():
            job = self.json("jobs", "show", job_id)
            return (condition(job) or job["state"] not in LIVE) and job

        return wait_for(reached)

    def launch(self, request, step, *more):
        """A job that is still running, from this step on."""
        job_id = self.json("train", *flags(request), *more, "--detach")["job_id"]
        job = self.job_when(job_id, lambda job: job["step"] >= step)
        assert job["state"] in LIVE, f"The job has ended as {job['state']}: {job['error']}"
        return job

    def cancel(self, job, *options):
        self.json("jobs", "cancel", job["job_id"], *options)
        self.wait_for_workers()
        return self.json("jobs", "show", job["job_id"])

    def free_mb(self):
        return next(card["available_mb"] for card in self.json("devices")["devices"] if card["selected"])

    def settled_free_mb(self):
        """The driver takes a moment to get back what an ended process held."""
        readings = [self.free_mb()]
        while len(readings) < 3 or len(set(readings[-3:])) > 1:
            assert len(readings) < 100, f"The card's free memory keeps changing: {readings[-5:]}"
            time.sleep(0.2)
            readings.append(self.free_mb())
        return readings[-1]
