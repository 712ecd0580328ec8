"""Jobs that are stopped, killed, starved of disk, and resumed."""

import contextlib
import json
import os
import random
import resource
import shutil
import signal
import sqlite3
import subprocess
import time

import pytest
from harness import BINARY, ENDLESS, TINY, flags, wait_for


def query(spikefit, sql, *values):
    with contextlib.closing(sqlite3.connect(spikefit.home / "store.sqlite", timeout=60)) as store, store:
        return store.execute(sql, values).fetchall()


def forge(spikefit, job_id, **fields):
    """Rewrites a stored job as if it were still running."""
    fields |= {"state": "running", "ended_at": None}
    ((record,),) = query(spikefit, "SELECT record FROM jobs WHERE job_id = ?", job_id)
    forged = json.dumps(json.loads(record) | fields)
    query(spikefit, "UPDATE jobs SET state = 'running', record = ? WHERE job_id = ?", forged, job_id)


def kill_in_mid_run(spikefit, jobs, job_id):
    """Kills the worker once it has a checkpoint, whatever its speed."""
    (worker,) = spikefit.pids("spikefit-worker")
    while not list(spikefit.home.glob(f"jobs/{job_id}/checkpoints/step-*")):
        os.kill(worker, signal.SIGCONT)
        time.sleep(0.002)
        os.kill(worker, signal.SIGSTOP)
    os.kill(worker, signal.SIGKILL)
    return jobs.ended(job_id)


@pytest.mark.parametrize("recipe", [{}, {"neuron_type": "ILIF", "optimizer": "muon", "dropout": 0.2}], ids=str)
def test_a_killed_run_resumes_to_the_same_bytes_though_its_text_changed(spikefit, jobs, corpus, tmp_path, recipe):
    request = {"steps": 1500, "checkpoint_every": 300, "batch_size": 4} | recipe
    spikefit.env["OMP_NUM_THREADS"] = "2"
    alone = jobs.train(corpus, **request)
    killed = kill_in_mid_run(spikefit, jobs, jobs.start(corpus, "--out", "model", **request))
    assert (killed["state"], killed["resumable"], killed["error"]["kind"]) == ("interrupted", True, "killed")
    assert 0 < killed["checkpoint_step"] < 1500

    corpus.write_text("Something else entirely. " * 500)
    spikefit.json("clean")
    resumed = spikefit.json("resume", killed["job_id"], OMP_NUM_THREADS="1")
    assert (resumed["job_id"], resumed["request"]) == (killed["job_id"], killed["request"])
    assert (tmp_path / "model" / "model.safetensors").read_bytes() == jobs.weights(resumed) == jobs.weights(alone)
    curves = [spikefit.json("jobs", "metrics", job["job_id"])["metrics"] for job in (alone, resumed)]
    assert [(row["step"], row["train_loss"]) for row in curves[0]] == [
        (row["step"], row["train_loss"]) for row in curves[1]
    ]


@pytest.mark.parametrize("how", ["Ctrl-C", "SIGTERM", "SIGTERM to the worker", "cancel"])
def test_stopping_saves_a_checkpoint_of_the_last_step(spikefit, jobs, how):
    train = spikefit.popen("train", "--json", *flags(ENDLESS))
    job = jobs.stepping(wait_for(jobs.all)[0]["job_id"])
    if how == "cancel":
        assert spikefit.json("jobs", "cancel", job["job_id"])["state"] == "cancelled"
    else:
        pid = job["worker_pid"] if "worker" in how else train.pid
        os.kill(pid, signal.SIGINT if how == "Ctrl-C" else signal.SIGTERM)
    ended = json.loads(train.stdout.read())
    assert (train.wait(), ended["state"], ended["error"]) == (1, "cancelled", None)
    assert ended["checkpoint_step"] == ended["step"] >= job["step"]
    assert spikefit.pids() == []


def test_a_job_outlives_a_hang_up_and_a_watcher(spikefit, jobs):
    train = spikefit.popen("train", *flags(ENDLESS))
    job_id = jobs.stepping(wait_for(jobs.all)[0]["job_id"])["job_id"]
    watch = spikefit.popen("jobs", "watch", job_id)
    assert watch.stdout.readline().startswith("step ")
    for process, number in ((train, signal.SIGHUP), (watch, signal.SIGTERM)):
        process.send_signal(number)
        process.communicate()
    step = jobs.show(job_id)["step"]
    assert jobs.when(job_id, lambda job: job["step"] > step)["state"] == "running"


def test_detach_prints_only_the_id_and_holds_no_pipe(spikefit, jobs):
    ours, theirs = os.pipe()
    command = [BINARY, "train", "--detach", *flags(ENDLESS)]
    done = subprocess.run(command, env=spikefit.env, capture_output=True, text=True, pass_fds=[theirs], check=True)
    os.close(theirs)
    with os.fdopen(ours) as pipe:
        assert pipe.read() == ""
    assert jobs.stepping(done.stdout.removesuffix("\n"))["state"] == "running"


def test_a_forced_cancel_ends_the_job_without_a_checkpoint(spikefit, jobs):
    job_id = jobs.stepping(jobs.start())["job_id"]
    job = spikefit.json("jobs", "cancel", job_id, "--force")
    assert (job["state"], job["checkpoint_step"]) == ("cancelled", None)
    wait_for(lambda: not spikefit.pids())


@pytest.mark.parametrize("over_http", [False, True])
def test_a_forced_cancel_ends_a_stopped_worker(spikefit, jobs, over_http):
    job = jobs.stepping(jobs.start())
    server = spikefit.serve()
    os.kill(job["worker_pid"], signal.SIGSTOP)
    if over_http:
        ended = server.post(f"jobs/{job['job_id']}/cancel?force=true").json
    else:
        ended = spikefit.json("jobs", "cancel", job["job_id"], "--force")
    assert (ended["state"], ended["error"]) == ("cancelled", None)
    spikefit.wait_for_workers()


def test_a_forced_cancel_kills_a_worker_that_does_not_answer(spikefit, tmp_path):
    # A copy of the installation, whose worker hangs.
    programs = tmp_path / "bin"
    programs.mkdir()
    for name in ("spikefit", "spikefit-probe"):
        shutil.copy(BINARY.with_name(name), programs)
    os.mkfifo(tmp_path / "silence")
    (programs / "spikefit-worker").write_text(f"#!/bin/sh\nread line < {tmp_path}/silence\n")
    (programs / "spikefit-worker").chmod(0o755)
    command = [programs / "spikefit", "train", "--detach", "--json"]
    job = json.loads(subprocess.run(command, env=spikefit.env, capture_output=True, check=True).stdout)
    try:
        ended = spikefit.json("jobs", "cancel", job["job_id"], "--force")
        assert (ended["state"], ended["error"]) == ("cancelled", None)
    finally:
        os.close(os.open(tmp_path / "silence", os.O_RDWR))


@pytest.mark.parametrize("target", ["command", "worker"])
def test_sigusr1_saves_a_checkpoint_and_the_job_goes_on(spikefit, jobs, target):
    train = spikefit.popen("train", *flags(ENDLESS | {"checkpoint_every": 10**9}))
    job = jobs.stepping(wait_for(jobs.all)[0]["job_id"])
    os.kill(train.pid if target == "command" else job["worker_pid"], signal.SIGUSR1)
    later = jobs.when(job["job_id"], lambda now: now["ended_at"] or 0 < (now["checkpoint_step"] or 0) < now["step"])
    assert (later["state"], train.poll()) == ("running", None)


def test_a_crash_is_told_from_a_kill(jobs):
    job = jobs.stepping(jobs.start())
    os.kill(job["worker_pid"], signal.SIGSEGV)
    crashed = jobs.ended(job["job_id"])
    assert crashed["state"] == "interrupted"
    assert "Segmentation fault" in crashed["error"]["message"]


def test_of_two_resumes_one_wins(spikefit, jobs):
    job = jobs.cancelled()
    both = [spikefit.popen("resume", job["job_id"], "--detach") for _ in range(2)]
    assert sorted(process.wait() for process in both) == [0, 2]
    assert len(spikefit.pids("spikefit-worker")) == 1
    jobs.when(job["job_id"], lambda now: now["step"] > job["step"])


def test_only_a_live_job_is_cancelled_and_only_an_unfinished_one_resumed(spikefit, jobs):
    done, live = jobs.train()["job_id"], jobs.start()
    for args in (["resume", done], ["resume", live], ["jobs", "cancel", done], ["jobs", "delete", live]):
        assert spikefit.json(*args, code=2)["detail"]["kind"] == "conflict"


def test_a_reused_process_id_fools_no_one_and_other_hosts_are_not_judged(spikefit, jobs):
    here, elsewhere = jobs.cancelled()["job_id"], jobs.cancelled()["job_id"]
    forge(spikefit, here, worker_pid=os.getpid())
    forge(spikefit, elsewhere, host="another-host")
    assert [job["state"] for job in jobs.all()] == ["running", "interrupted"]
    refusal = spikefit.json("resume", elsewhere, code=2)["detail"]
    assert refusal["kind"] == "conflict"
    assert "another-host" in refusal["message"] and f"jobs cancel {elsewhere} --force" in refusal["message"]
    assert spikefit.json("jobs", "cancel", elsewhere, "--force")["state"] == "interrupted"


def test_a_job_killed_on_another_host_is_interrupted_once_its_heartbeat_is_old(spikefit, jobs):
    job = jobs.stepping(jobs.start())
    os.kill(job["worker_pid"], signal.SIGKILL)
    spikefit.wait_for_workers()
    forge(spikefit, job["job_id"], host="another-host")
    assert jobs.show(job["job_id"])["state"] == "running"
    os.utime(spikefit.home / "jobs" / job["job_id"] / "heartbeat", (time.time() - 200,) * 2)
    ended = jobs.ended(job["job_id"])
    assert (ended["state"], ended["error"]["message"]) == ("interrupted", "The worker on another-host is gone.")


def test_fifty_kills_lose_no_job_and_leave_no_lock(spikefit, jobs):
    dice = random.Random(0)
    accepted = set()
    server = spikefit.serve()
    for _ in range(50):
        with contextlib.closing(server.connect()) as connection:
            connection.request("POST", "/api/language-mode/train/start", json.dumps(TINY | {"checkpoint_every": 1}))
            victim = dice.choice(["server", "worker"])
            if victim == "worker":
                job = json.load(connection.getresponse())
                accepted.add(job["job_id"])
            time.sleep(dice.expovariate(1 / 0.02))
            if victim == "server":
                server.process.kill()
                server.process.wait()
                with contextlib.suppress(Exception):
                    accepted.add(json.load(connection.getresponse())["job_id"])
                server = spikefit.serve()
            elif job["worker_pid"] in spikefit.pids("spikefit-worker"):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(job["worker_pid"], signal.SIGKILL)
    found = wait_for(lambda: all(job["ended_at"] for job in jobs.all()) and jobs.all())
    assert accepted <= {job["job_id"] for job in found}
    assert {job["state"] for job in found} == {"completed", "interrupted"}
    assert query(spikefit, "PRAGMA integrity_check") == [("ok",)]
    finished = [spikefit.json("resume", job["job_id"]) if job["resumable"] else job for job in found]
    assert len({jobs.weights(job) for job in finished}) == 1


def test_a_full_disk_leaves_the_last_checkpoint_whole(spikefit, jobs):
    job = jobs.cancelled(d_model=256, checkpoint_every=50)
    done = subprocess.run(
        [BINARY, "resume", job["job_id"], "--json"],
        env=spikefit.env,
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20)),
    )
    failed = json.loads(done.stdout)
    assert (done.returncode, failed["state"], failed["error"]["kind"]) == (1, "failed", "disk_full")
    assert failed["checkpoint_step"] == job["checkpoint_step"]
    assert spikefit.json("generate", job["job_id"], "--max-tokens", "3")["tokens"] == 3


def test_a_run_that_diverges_saves_no_model(spikefit, jobs):
    job = jobs.train("--out", "model", learning_rate=1e30, steps=50, code=1)
    assert (job["state"], job["error"]["kind"], job["model_id"]) == ("failed", "diverged", None)
    assert not (spikefit.home.parent / "model").exists()


def test_a_model_survives_losing_its_destination(spikefit, jobs, tmp_path):
    job_id = jobs.start("--out", "model", steps=5000)
    (worker,) = spikefit.pids("spikefit-worker")
    os.kill(worker, signal.SIGSTOP)
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "config.json").write_text("precious")
    os.kill(worker, signal.SIGCONT)
    job = jobs.ended(job_id)
    assert (job["state"], (tmp_path / "model" / "config.json").read_text()) == ("failed", "precious")
    assert "never overwrites" in spikefit.json("resume", job_id, code=2)["detail"]["message"]
    (tmp_path / "model" / "config.json").unlink()
    assert spikefit.json("resume", job_id)["state"] == "completed"
    assert (tmp_path / "model" / "model.safetensors").read_bytes() == jobs.weights(job)


def test_two_live_jobs_cannot_share_a_destination(jobs):
    first = jobs.start("--out", "model")
    assert first in jobs.train("--out", "./model/", code=2)["detail"]["fields"]["out"]


def test_a_newer_or_damaged_store_is_refused_by_name(spikefit, jobs):
    jobs.train()
    assert query(spikefit, "PRAGMA journal_mode") != [("wal",)]
    query(spikefit, "PRAGMA user_version = 99")
    assert "store.sqlite has format version 99" in spikefit.json("jobs", code=1)["detail"]["message"]
    (spikefit.home / "store.sqlite").write_text("not a database " * 100)
    assert spikefit.json("jobs", code=1)["detail"]["kind"] == "damaged"
