"""Launches that race for the same memory, and what a worker does when nobody could check."""

import json
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

from harness import BINARY, ENDLESS, H100, HUGE, RTX_2070, TINY, Spikefit, flags, wait_for

# About 100 MiB.
MEDIUM = ENDLESS | {"d_model": 512, "num_blocks": 2}


def launch_sixteen(spikefit, tmp_path, request):
    """Whether each was admitted, and the jobs of both homes. Half go over HTTP."""
    with Spikefit(tmp_path / "other-home") as other:
        other.env = spikefit.env | {"SPIKEFIT_HOME": str(other.home)}
        homes = [spikefit, other]
        servers = [home.serve() for home in homes]

        def launch(index):
            if index < 8:
                return {202: True, 422: False}[servers[index % 2].post("train/start", request).status]
            return {0: True, 3: False}[homes[index % 2].run("train", "--detach", *flags(request)).returncode]

        with ThreadPoolExecutor(16) as pool:
            admitted = list(pool.map(launch, range(16)))

        def settled():
            jobs = [job for home in homes for job in home.json("jobs")["jobs"]]
            return all(job["state"] != "starting" for job in jobs) and jobs

        return admitted, wait_for(settled), [path for home in homes for path in home.home.glob("jobs/*")]


def test_of_sixteen_launches_where_one_fits_one_is_admitted(spikefit, small_host, tmp_path):
    report = spikefit.json("capacity", *flags(MEDIUM))
    small_host(report["required_mb"] + report["planned_mb"] / 2)
    admitted, jobs, folders = launch_sixteen(spikefit, tmp_path, MEDIUM)
    assert (admitted.count(True), [job["state"] for job in jobs], len(folders)) == (1, ["running"], 1)


def test_of_sixteen_launches_where_all_fit_all_are_admitted(spikefit, tmp_path):
    admitted, jobs, _ = launch_sixteen(spikefit, tmp_path, TINY)
    assert (admitted, len(jobs)) == ([True] * 16, 16)
    assert {job["state"] for job in jobs} <= {"running", "completed"}


def test_a_launch_waits_for_the_lock_but_a_refusal_does_not(spikefit, driver, jobs):
    with socket.socket(socket.AF_UNIX) as lock:
        wait_for(lambda: try_bind(lock, RTX_2070.uuid))
        waiting = spikefit.popen("train", "--detach", *flags(TINY))
        assert spikefit.run("train", *flags(HUGE)).returncode == 3
        wait_for(lambda: list(spikefit.home.glob("lock")))
        assert (jobs.all(), waiting.poll()) == ([], None)
    assert waiting.wait() == 0
    assert len(jobs.all()) == 1


def try_bind(lock, device):
    try:
        lock.bind(f"\0spikefit/admission/{device}")
    except OSError:
        return False
    return True


def test_wait_asks_again_with_the_same_request(spikefit, small_host, jobs):
    small_host(100)
    waiting = spikefit.popen("train", "--wait", *flags(TINY))
    assert waiting.stderr.readline().startswith("Does not fit on the CPU")
    assert jobs.all() == []
    small_host(2000)
    assert waiting.wait() == 0
    assert jobs.all()[0]["request"].items() >= TINY.items()


def test_resume_passes_the_gate_again(spikefit, small_host, jobs):
    job = jobs.cancelled()
    small_host(100)
    assert spikefit.json("resume", job["job_id"], code=3)["detail"]["request"] == job["request"]
    assert jobs.all() == [job]


def test_an_unchecked_launch_fails_cleanly_and_unchanged(jobs):
    no_gpu = jobs.train(device="cuda", code=1)
    too_big = jobs.train(architecture="sparse_event_memory", **HUGE, code=1)
    assert [job["error"]["kind"] for job in (no_gpu, too_big)] == ["cuda_unavailable", "out_of_memory"]
    assert [(job["state"], job["step"], job["capacity"]["checked"]) for job in jobs.all()] == [("failed", 0, False)] * 2
    assert (no_gpu["request"]["device"], too_big["request"]["d_model"]) == ("cuda", HUGE["d_model"])


def test_generation_fails_cleanly_without_memory(spikefit, small_host, jobs):
    model = jobs.train()["model_id"]
    small_host(1)
    assert spikefit.json("generate", model, code=1)["detail"]["kind"] == "out_of_memory"


def test_a_worker_is_pinned_to_the_card_that_was_checked(spikefit, driver, tmp_path):
    driver.set([RTX_2070, H100])
    # A copy of the installation, whose worker only says what it was given and dies.
    programs = tmp_path / "bin"
    programs.mkdir()
    for name in ("spikefit", "spikefit-probe"):
        shutil.copy(BINARY.with_name(name), programs)
    (programs / "spikefit-worker").write_text('#!/bin/sh\necho "$CUDA_VISIBLE_DEVICES"\n')
    (programs / "spikefit-worker").chmod(0o755)
    env = spikefit.env | {"NVIDIA_VISIBLE_DEVICES": H100.uuid}
    job = json.loads(subprocess.run([programs / "spikefit", "train", "--json"], env=env, capture_output=True).stdout)
    assert (job["state"], job["capacity"]["gpu_uuid"]) == ("interrupted", H100.uuid)
    assert job["error"]["message"].endswith(f"after printing: {H100.uuid}")
