"""Two ranks under the mpirun of the MPI that the module was built against."""

import contextlib
import json
import os
import re
import resource
import signal
import sqlite3
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from harness import BINARY, BUILD, ENDLESS, H100, RTX_2070, TIMEOUT, TINY, flags, wait_for
from safetensors.torch import load_file

WRAPPER = re.search(r"^SPIKEFIT_MPICXX:FILEPATH=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)[1]
# Shared memory only, on however few cores, and as any user.
SETTINGS = {
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,sm",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}


def launch(spikefit, *args, second=()):
    """Starts two ranks. `second` is a command that the second one runs under."""
    command = [BINARY, *map(str, args), "--distributed", "--json"]
    process = subprocess.Popen(
        [Path(WRAPPER).with_name("mpirun"), "-n", "1", *command, ":", "-n", "1", *second, *command],
        env=spikefit.env | SETTINGS,
        cwd=spikefit.home.parent,
        text=True,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    spikefit.processes.append(process)
    return process


def answer(process, code=0):
    out, errors = process.communicate(timeout=TIMEOUT)
    assert process.returncode == code, out + errors
    return json.loads(out)


def jobs(spikefit):
    return spikefit.json("jobs")["jobs"]


def pid_of(spikefit, rank):
    mark = f"OMPI_COMM_WORLD_RANK={rank}".encode()
    return next(pid for pid in spikefit.pids() if mark in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"))


def checkpoints(spikefit, job_id="*"):
    return sorted(spikefit.home.glob(f"jobs/{job_id}/checkpoints/step-*"))


def cosine(first, second):
    return torch.cosine_similarity(first.double().flatten(), second.double().flatten(), 0, eps=1e-30).item()


@pytest.mark.parametrize("architecture", ["dense_chronospike", "sparse_event_memory"])
@pytest.mark.parametrize(("precision", "loss_within", "least_cosine"), [("fp32", 0.001, 0.999), ("mixed", 0.01, 0.98)])
def test_two_ranks_match_one_process(spikefit, tmp_path, architecture, precision, loss_within, least_cosine):
    # The held-out end has 15 windows, so that the last batch of them is short on one rank.
    (tmp_path / "text.txt").write_text("".join(f"{i * i % 997:>9}\n" for i in range(250)))
    request = TINY | {"architecture": architecture, "precision": precision, "num_blocks": 2, "batch_size": 6}
    request |= {"micro_batch_size": 2, "steps": 2, "checkpoint_every": 1, "grad_clip": 0}
    alone = spikefit.json("train", "text.txt", *flags(request))
    # The second rank has no home to read.
    homeless = ("env", f"SPIKEFIT_HOME={tmp_path / 'text.txt' / 'home'}")
    shared = answer(launch(spikefit, "train", "text.txt", *flags(request), second=homeless))
    assert (shared["state"], shared["capacity"]["ranks"], shared["request"]) == ("completed", 2, alone["request"])
    assert len(jobs(spikefit)) == 2
    for figure in ("train_loss", "validation_loss"):
        assert shared[figure] == pytest.approx(alone[figure], abs=loss_within)

    # After one step without clipping, Adam's first moment is a tenth of the gradient.
    one, two = (
        load_file(checkpoints(spikefit, job["job_id"])[0] / "first_moment.safetensors") for job in (alone, shared)
    )
    whole_one, whole_two = (torch.cat([gradient[name].flatten() for name in one]) for gradient in (one, two))
    assert cosine(whole_one, whole_two) >= least_cosine
    assert whole_two.norm() / whole_one.norm() == pytest.approx(1, abs=0.01)
    if precision == "fp32":
        assert [name for name in one if cosine(one[name], two[name]) < 0.99] == []


def test_an_epoch_on_two_ranks_reads_every_window_once(spikefit, tmp_path):
    # The weights do not move, so the epoch's mean loss is that of the text's 60 consecutive windows.
    (tmp_path / "text.txt").write_text("".join(f"{i * i % 997:>9}\n" for i in range(97))[:961])
    dataset = spikefit.json("datasets", "add", "text.txt")["dataset_id"]
    request = TINY | {"dataset": dataset, "validation_dataset": dataset, "batch_size": 6, "steps": 10}
    job = answer(launch(spikefit, "train", *flags(request | {"learning_rate": 1e-30, "precision": "fp32"})))
    rows = spikefit.json("jobs", "metrics", job["job_id"])["metrics"]
    assert sum(row["train_loss"] for row in rows) / 10 == pytest.approx(job["validation_loss"], abs=1e-5)


def test_two_ranks_validate_their_best_weights_in_full(spikefit, tmp_path):
    text = "".join(f"neuron {i % 7} leaks, then fires.\n" for i in range(60))
    (tmp_path / "text.txt").write_text(text)
    (tmp_path / "backwards.txt").write_text(text[160::-1])  # Ten whole windows, which `eval` reads alike.
    request = TINY | {"steps": 180, "eval_every": 5, "learning_rate": 0.02, "precision": "fp32"}
    request["validation_dataset"] = spikefit.json("datasets", "add", "backwards.txt")["dataset_id"]
    job = answer(launch(spikefit, "train", "text.txt", *flags(request)))
    assert job["best_step"] < job["steps"]
    loss = spikefit.json("eval", job["best_model_id"], "backwards.txt")["loss"]
    assert job["best_validation_loss"] == pytest.approx(loss, abs=1e-4)


def test_a_batch_that_the_ranks_cannot_share_is_refused(spikefit):
    detail = answer(launch(spikefit, "train", *flags(TINY | {"batch_size": 3})), code=2)["detail"]
    assert "2 does not divide 3" in detail["fields"]["batch_size"]
    assert jobs(spikefit) == []


def test_one_rank_short_of_memory_stops_both_before_a_job_exists(spikefit, driver):
    driver.set([H100, replace(RTX_2070, free_mb=600)])
    detail = answer(launch(spikefit, "train", *flags(TINY)), code=3)["detail"]
    assert re.match(r"Rank 1 on .* does not fit GPU 1, so no rank has started", detail["message"])
    assert (detail["capacity"]["gpu_uuid"], detail["capacity"]["available_mb"]) == (RTX_2070.uuid, 600)
    assert jobs(spikefit) == []


def test_a_rank_takes_the_one_card_that_its_launcher_gave_it(spikefit, driver):
    driver.set([replace(H100, free_mb=600), RTX_2070])
    spikefit.env["CUDA_VISIBLE_DEVICES"] = "1"
    process = launch(spikefit, "train", *flags(TINY), second=("env", "CUDA_VISIBLE_DEVICES=0"))
    assert re.match(r"Rank 1 on .* does not fit GPU 0,", answer(process, code=3)["detail"]["message"])


def test_ranks_that_share_a_card_are_checked_together(spikefit, driver):
    one = spikefit.json("capacity", "--ranks", 2, *flags(TINY))
    assert "communication" in [part["name"] for part in one["breakdown"]]
    driver.set([replace(RTX_2070, free_mb=int(one["required_mb"]) + 1)])
    assert spikefit.json("capacity", "--ranks", 2, *flags(TINY))["fits"]
    detail = answer(launch(spikefit, "train", *flags(TINY)), code=3)["detail"]
    assert "which 2 ranks share" in detail["message"]
    # The second rank adds its plan and its CUDA context.
    assert detail["capacity"]["required_mb"] == pytest.approx(one["required_mb"] + 1.05 * one["planned_mb"] + 512)


def test_a_rank_that_cannot_allocate_fails_the_job_by_name(spikefit):
    request = {"d_model": 1024, "num_blocks": 4, "batch_size": 2, "seq_len": 8, "steps": 1}
    job = answer(launch(spikefit, "train", *flags(request), second=("prlimit", f"--data={512 << 20}")), code=1)
    assert (job["state"], job["step"], job["error"]["kind"]) == ("failed", 0, "out_of_memory")
    assert job["error"]["message"].startswith("Rank 1 on ")


def test_divergence_is_recorded_and_ends_every_rank(spikefit):
    job = answer(launch(spikefit, "train", *flags(TINY | {"learning_rate": 1e300})), code=1)
    assert job["error"]["kind"] == "diverged"
    wait_for(lambda: not spikefit.pids())


def test_a_full_disk_is_recorded_and_ends_every_rank(spikefit):
    process = launch(spikefit, "train", *flags(ENDLESS | {"d_model": 256, "checkpoint_every": 2}))
    wait_for(lambda: any(checkpoints(spikefit)))
    resource.prlimit(pid_of(spikefit, 0), resource.RLIMIT_FSIZE, (2 << 20, 2 << 20))
    assert answer(process, code=1)["error"]["kind"] == "disk_full"
    wait_for(lambda: not spikefit.pids())


def test_a_signal_to_any_rank_saves_a_checkpoint(spikefit):
    process = launch(spikefit, "train", *flags(ENDLESS | {"checkpoint_every": 10**9}))
    wait_for(lambda: any(job["step"] for job in jobs(spikefit)))
    os.kill(pid_of(spikefit, 1), signal.SIGUSR1)
    saved = wait_for(lambda: jobs(spikefit)[0]["checkpoint_step"])
    assert wait_for(lambda: (now := jobs(spikefit)[0])["step"] > saved and now)["state"] == "running"
    os.kill(pid_of(spikefit, 1), signal.SIGTERM)
    job = answer(process, code=1)
    assert (job["state"], job["checkpoint_step"]) == ("cancelled", job["step"])

    # A failure that rank 0 alone meets ends the other too.
    weights = checkpoints(spikefit, job["job_id"])[-1] / "model.safetensors"
    whole = weights.read_bytes()
    weights.write_bytes(whole[:-1])
    assert answer(launch(spikefit, "resume", job["job_id"]), code=1)["error"]["kind"] == "damaged"
    weights.write_bytes(whole)

    # The batch is global, so one process can go on with it.
    spikefit.json("resume", job["job_id"], "--detach")
    later = wait_for(lambda: (now := jobs(spikefit)[0])["step"] > job["step"] and now)
    assert later["capacity"]["ranks"] == 1


def test_a_job_resumed_on_more_ranks_takes_their_share_of_the_cores(spikefit):
    def threads():
        with contextlib.closing(sqlite3.connect(spikefit.home / "store.sqlite", timeout=60)) as store:
            return json.loads(store.execute("SELECT record FROM jobs").fetchone()[0])["threads"]

    job_id = spikefit.json("train", "--detach", *flags(ENDLESS), OMP_NUM_THREADS=16)["job_id"]
    spikefit.json("jobs", "cancel", job_id, "--force")
    assert threads() == 16
    process = launch(spikefit, "resume", job_id)
    wait_for(lambda: jobs(spikefit)[0]["state"] == "running")
    assert threads() == 1
    assert len(list(Path(f"/proc/{pid_of(spikefit, 1)}/task").iterdir())) < 16
    spikefit.json("jobs", "cancel", job_id)
    answer(process, code=1)


@pytest.mark.parametrize("rank", [0, 1])
def test_a_killed_rank_leaves_nothing_behind_and_the_run_resumes(spikefit, tmp_path, rank):
    request = flags(TINY | {"d_model": 64, "batch_size": 16, "seq_len": 256, "steps": 120, "checkpoint_every": 7})
    process = launch(spikefit, "train", "--out", "broken", *request)
    wait_for(lambda: any(checkpoints(spikefit)))
    os.kill(pid_of(spikefit, rank), signal.SIGKILL)
    assert process.wait(TIMEOUT) != 0
    wait_for(lambda: not spikefit.pids())
    (job,) = jobs(spikefit)
    assert job["state"] == "interrupted"

    # Either of these would wait for a lock that was left behind, for longer than the time-out.
    assert answer(launch(spikefit, "resume", job["job_id"]))["state"] == "completed"
    answer(launch(spikefit, "train", "--out", "whole", *request))
    whole, broken = ((tmp_path / name / "model.safetensors").read_bytes() for name in ("whole", "broken"))
    assert whole == broken


def test_a_launcher_of_another_mpi_is_refused(spikefit):
    refused = spikefit.json("train", "--distributed", *flags(TINY), code=1, PMI_SIZE=2, **SETTINGS)
    assert "MPI sees only this one" in refused["detail"]["message"]
    assert jobs(spikefit) == []
