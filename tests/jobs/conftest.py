"""Fixtures for the tests of commands and jobs."""

import random

import pytest
from harness import BUILD, TINY, flags, wait_for


@pytest.fixture
def corpus(tmp_path):
    """A file of a few thousand words, some of them Japanese."""
    words = ["spike", "leak", "fire", "reset", "the", "neuron", "発火", "膜電位", "and", "again\n"]
    path = tmp_path / "corpus.txt"
    path.write_text(" ".join(random.Random(0).choices(words, k=3000)))
    return path


class Jobs:
    """Shorthand for the commands that tests give again and again. Keyword arguments are request fields."""

    def __init__(self, spikefit):
        self.spikefit = spikefit

    def train(self, *args, code=0, **fields):
        return self.spikefit.json("train", *args, *flags(TINY | fields), code=code)

    def start(self, *args, **fields):
        """The id of a job that runs until it is stopped."""
        return self.train(*args, "--detach", **{"steps": 10**9} | fields)["job_id"]

    def all(self):
        return self.spikefit.json("jobs")["jobs"]

    def show(self, job_id):
        return self.spikefit.json("jobs", "show", job_id)

    def when(self, job_id, condition):
        return wait_for(lambda: condition(job := self.show(job_id)) and job)

    def stepping(self, job_id):
        return self.when(job_id, lambda job: job["state"] == "running" and job["step"] > 0)

    def ended(self, job_id):
        return self.when(job_id, lambda job: job["ended_at"])

    def cancelled(self, *args, **fields):
        job_id = self.stepping(self.start(*args, **fields))["job_id"]
        return self.spikefit.json("jobs", "cancel", job_id)

    def metrics(self, job):
        return self.spikefit.json("jobs", "metrics", job["job_id"])["metrics"]

    def weights(self, job):
        return (self.spikefit.home / "models" / job["model_id"] / "model.safetensors").read_bytes()


@pytest.fixture
def jobs(spikefit):
    return Jobs(spikefit)


@pytest.fixture
def small_host(spikefit, tmp_path):
    """Call it with the MiB that the host should seem to have free before any job starts."""
    budget = tmp_path / "free-mb"
    spikefit.env |= {"LD_PRELOAD": str(BUILD / "stand-in" / "libsmall_host.so"), "SMALL_HOST": str(budget)}

    def set_free(mb):
        budget.with_suffix(".new").write_text(str(round(mb)))
        budget.with_suffix(".new").replace(budget)

    set_free(2000)
    return set_free
