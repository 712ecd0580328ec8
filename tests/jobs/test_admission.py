"""Launches that race for the same memory, and what a worker does when nobody could check."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from harness import API, BINARY, ENDLESS, H100, HUGE, RTX_2070, TINY, Spikefit, flags, wait_for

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


@pytest.fixture
def card(driver):
    """A card whose lock no other test shares."""
    own = replace(RTX_2070, uuid=f"GPU-{uuid.uuid4()}")
    driver.set([own])
    return own


def hold_lock(card):
    lock = socket.socket(socket.AF_UNIX)
    lock.bind(f"\0spikefit/admission/{card.uuid}")
    lock.listen()
    return lock


def waiters(card):
    """The tickets in the line for the card's lock."""
    rows = [line.split() for line in Path("/proc/net/unix").read_text(errors="replace").splitlines()]
    return {row[-1] for row in rows if f"{card.uuid}/waiting/" in row[-1]}


def test_a_launch_waits_for_the_lock_and_says_for_whom_but_a_refusal_does_not(spikefit, card, jobs):
    with hold_lock(card):
        waiting = spikefit.popen("train", "--detach", *flags(TINY))
        assert spikefit.run("train", *flags(HUGE)).returncode == 3
        assert any(line.startswith(f"Waiting for process {os.getpid()} of ") for line in waiting.stderr)
        assert (jobs.all(), waiting.poll()) == ([], None)
    assert waiting.wait() == 0
    assert len(jobs.all()) == 1


def test_a_launch_whose_client_has_left_never_starts(spikefit, card, jobs):
    server = spikefit.serve()
    with hold_lock(card):
        with contextlib.closing(server.connect()) as connection:
            connection.request("POST", f"{API}/train/start", json.dumps(TINY))
            wait_for(lambda: waiters(card))
        wait_for(lambda: not waiters(card))
    assert jobs.all() == []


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


def test_an_unchecked_launch_fails_cleanly_and_unchanged(small_host, jobs):
    small_host(100)
    no_gpu = jobs.train(device="cuda", code=1)
    too_big = jobs.train(architecture="sparse_event_memory", d_model=512, code=1)
    assert [job["error"]["kind"] for job in (no_gpu, too_big)] == ["cuda_unavailable", "out_of_memory"]
    assert [(job["state"], job["step"], job["capacity"]["checked"]) for job in jobs.all()] == [("failed", 0, False)] * 2
    assert (no_gpu["request"]["device"], too_big["request"]["d_model"]) == ("cuda", 512)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_model_that_does_not_fit_is_refused_as_a_launch_is(spikefit, driver, small_host, jobs, corpus, device):
    model = jobs.train(device="cpu")["model_id"]
    small_host(300)
    driver.set([H100, replace(RTX_2070, free_mb=300)])
    spikefit.env["NVIDIA_VISIBLE_DEVICES"] = RTX_2070.uuid
    answer = spikefit.serve().post(f"models/{model}/generate", {"device": device})
    assert answer.status == 422
    commands = [("generate", model), ("eval", model, corpus)]
    for detail in [answer.detail, *(spikefit.json(*args, "--device", device, code=3)["detail"] for args in commands)]:
        report = detail["capacity"]
        assert (detail["kind"], report["device"], report["available_mb"]) == ("does_not_fit", device, 300)
        assert report["gpu_uuid"] == (RTX_2070.uuid if device == "cuda" else None)
        assert report["required_mb"] == pytest.approx(1.05 * report["planned_mb"] + 512)
    assert "Free some memory" in spikefit.run("generate", model, "--device", device).stderr


def test_generation_and_evaluation_wait_for_the_lock(spikefit, card, jobs, corpus):
    model = jobs.train(device="cpu")["model_id"]
    with hold_lock(card):
        both = [spikefit.popen(*args, "--json") for args in (("generate", model), ("eval", model, corpus))]
        assert all(any(line.startswith("Waiting for process") for line in process.stderr) for process in both)
    # The stand-in driver runs nothing.
    assert [json.load(process.stdout)["detail"]["kind"] for process in both] == ["cuda_unavailable"] * 2


@pytest.mark.parametrize("leaver", ["client", "server"])
def test_the_server_generates_in_a_pinned_child_that_ends_with_the_call(spikefit, driver, card, jobs, leaver):
    model = jobs.train(device="cpu")["model_id"]
    driver.set([card, H100])
    server = spikefit.serve()

    def children():
        return set(spikefit.pids()) - set(spikefit.pids("spikefit-")) - {server.process.pid}

    with hold_lock(card), contextlib.closing(server.connect()) as connection:
        connection.request("POST", f"{API}/models/{model}/generate", json.dumps({"device": "cuda"}))
        wait_for(lambda: waiters(card))
        (child,) = children()
        assert f"CUDA_VISIBLE_DEVICES={card.uuid}" in Path(f"/proc/{child}/environ").read_text().split("\0")
        assert Path(f"/proc/{child}/oom_score_adj").read_text() == "1000\n"
        connection.close() if leaver == "client" else server.process.kill()
        wait_for(lambda: not children())


def test_a_failed_generation_on_cuda_leaves_no_driver_in_the_server(spikefit, card, jobs):
    model = jobs.train(device="cpu")["model_id"]
    server = spikefit.serve()
    answer = server.post(f"models/{model}/generate", {"device": "cuda"})
    assert (answer.status, answer.detail["kind"]) == (424, "cuda_unavailable")
    assert "libcuda" not in Path(f"/proc/{server.process.pid}/maps").read_text()


def test_a_launch_waits_for_a_slow_driver(spikefit, driver):
    driver.set([replace(RTX_2070, free_mb=0)], cuInit="slow")
    assert spikefit.json("train", *flags(TINY), code=3)["detail"]["capacity"]["checked"]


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
