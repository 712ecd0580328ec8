"""The home folder when things go wrong: a lost, damaged, locked, full or read-only store, and what `clean` may take."""

import contextlib
import ctypes
import json
import os
import shlex
import shutil
import signal
import sqlite3
import stat
import subprocess

import pytest
from harness import BINARY, TIMEOUT, TINY, flags, wait_for


def open_store(spikefit):
    return contextlib.closing(sqlite3.connect(spikefit.home / "store.sqlite", timeout=TIMEOUT, isolation_level=None))


def change(spikefit, sql, *values):
    with open_store(spikefit) as store:
        store.execute(sql, values)


def files(folder):
    return {path: path.stat().st_size for path in folder.rglob("*") if path.is_file()}


def dataset_ids(spikefit):
    return {dataset["dataset_id"] for dataset in spikefit.json("datasets")["datasets"]}


@pytest.fixture
def texts(tmp_path):
    for name in ("done", "stopped", "added", "unused"):
        (tmp_path / name).write_text(f"The text that was {name}. " * 50)


def test_clean_frees_only_what_no_job_or_model_needs(spikefit, server, jobs, texts):
    done = jobs.train("done", checkpoint_every=2)
    spikefit.json("models", "delete", jobs.train("unused")["model_id"])
    stopped = jobs.cancelled("stopped")
    ids = {job["request"]["dataset"] for job in (done, stopped)} | {
        spikefit.json("datasets", "add", "added")["dataset_id"]
    }
    never_listed = spikefit.home / "jobs" / ("job-" + done["job_id"].removeprefix("job-")[::-1])
    users_own = [spikefit.home / "jobs" / name for name in ("train.sbatch", "job-1/notes.txt", "job-sweep-lr-001/log")]
    for path in (never_listed / "lock", *users_own):
        path.parent.mkdir(exist_ok=True)
        path.write_text("left")

    before = files(spikefit.home)
    planned = spikefit.json("clean", "--dry-run")
    assert server.post("clean?dry_run=true").json == planned
    assert f"jobs/{done['job_id']}/checkpoints\n" in spikefit.run("clean", "--dry-run").stdout
    assert files(spikefit.home) == before

    freed = spikefit.json("clean")
    assert freed == planned | {"dry_run": False}
    assert freed["freed_bytes"] == sum(before[path] for path in before.keys() - files(spikefit.home).keys())
    assert min(freed["checkpoint_bytes"], freed["text_bytes"], freed["leftover_bytes"]) > 0
    assert [path.exists() for path in (never_listed, *users_own)] == [False, True, True, True]
    assert dataset_ids(spikefit) == ids
    assert {path.parts[-3] for path in spikefit.home.glob("jobs/*/checkpoints/*")} == {stopped["job_id"]}
    assert [spikefit.run("generate", job["job_id"]).returncode for job in (done, stopped)] == [0, 0]
    assert server.post("clean").json["freed_bytes"] == 0


def test_clean_keeps_the_best_checkpoint_of_a_job_from_before_best_models(spikefit, jobs):
    job = jobs.train(checkpoint_every=2, learning_rate=0.01)
    change(spikefit, "UPDATE jobs SET record = json_set(json_remove(record, '$.best_step'), '$.validation_loss', 9)")
    spikefit.json("clean")
    assert [path.name for path in spikefit.home.glob(f"jobs/{job['job_id']}/checkpoints/*")] == ["step-000000004"]


def test_a_lost_store_is_made_again_from_the_folders(spikefit, jobs, texts):
    jobs.train("done")
    stopped = jobs.cancelled("stopped")
    spikefit.json("datasets", "add", "added")
    spikefit.wait_for_workers()

    def everything():
        return {job["job_id"]: job for job in jobs.all()}, spikefit.json("models"), dataset_ids(spikefit)

    before = everything()
    (spikefit.home / "store.sqlite").unlink()
    assert spikefit.json("clean")["freed_bytes"] == 0
    assert everything() == before
    spikefit.json("resume", stopped["job_id"], "--detach")
    jobs.when(stopped["job_id"], lambda job: job["step"] > stopped["step"])


@pytest.mark.parametrize("damage", ["substr(record, 1, 40)", "'[]'", "json_set(record, '$.request.d_model', -1)"])
def test_a_damaged_job_shows_as_such_and_breaks_nothing_else(spikefit, jobs, texts, damage):
    done = jobs.train("done")
    bad = jobs.cancelled("stopped")["job_id"]
    added = spikefit.json("datasets", "add", "added")["dataset_id"]
    change(spikefit, f"UPDATE jobs SET record = {damage} WHERE job_id = ?", bad)

    assert [(job["damaged"], job["resumable"]) for job in jobs.all()] == [(True, False), (False, False)]
    assert spikefit.run("jobs").stdout.splitlines()[1].split()[:3] == [bad, "-", "damaged"]
    assert spikefit.json("resume", bad, code=1)["detail"]["kind"] == "damaged"
    spikefit.json("clean")
    spikefit.json("datasets", "delete", added)
    spikefit.json("models", "delete", done["model_id"])
    jobs.train(base_model_id=bad)
    spikefit.json("jobs", "delete", bad)
    assert not (spikefit.home / "jobs" / bad).exists()


def test_a_damaged_model_entry_is_read_from_its_folder_or_shows_as_damaged(spikefit, jobs):
    ruined, _ = jobs.train()["model_id"], jobs.train()
    before = spikefit.json("models")["models"]
    change(spikefit, "UPDATE models SET summary = '{'")
    assert spikefit.json("models")["models"] == before
    shutil.rmtree(spikefit.home / "models" / ruined)
    assert [model["damaged"] for model in spikefit.json("models")["models"]] == [False, True]
    assert "damaged" in spikefit.run("models").stdout
    spikefit.json("clean")
    spikefit.json("models", "delete", ruined)
    assert spikefit.json("models")["models"] == before[:1]


@pytest.mark.parametrize("mode", [0o755, 0o1777])
def test_a_home_that_already_existed_shows_nothing_to_others(spikefit, jobs, texts, mode):
    spikefit.home.mkdir()
    spikefit.home.chmod(mode)
    (spikefit.home / "notes").touch()
    jobs.train("done", checkpoint_every=2)
    for path in files(spikefit.home):
        way = [path, *(folder for folder in path.parents if folder.is_relative_to(spikefit.home))]
        assert path.name == "notes" or any(part.stat().st_mode & 0o077 == 0 for part in way), path
    # A folder with the sticky bit is everybody's.
    assert stat.S_IMODE(spikefit.home.stat().st_mode) == (0o700 if mode == 0o755 else mode)


def test_a_job_trains_on_while_another_process_keeps_the_store_locked(spikefit, jobs):
    job_id = jobs.stepping(jobs.start(checkpoint_every=100))["job_id"]

    def saved():
        return max((int(path.name[5:]) for path in spikefit.home.glob("jobs/*/checkpoints/step-*")), default=0)

    with open_store(spikefit) as store:
        store.execute("BEGIN EXCLUSIVE")
        before = saved()
        wait_for(lambda: saved() >= before + 500)
    job = spikefit.json("jobs", "cancel", job_id)
    assert job["state"] == "cancelled"
    assert len(spikefit.run("jobs", "metrics", job_id).stdout.splitlines()) == 1 + job["step"]


def obey_file_modes():
    """Takes from root, in the program that this process runs next, its right to write any file."""
    drop_capability, override_modes = 24, 1
    ctypes.CDLL(None).prctl(drop_capability, override_modes, 0, 0, 0)


def test_a_read_only_home_lists_its_jobs_and_models(spikefit, jobs):
    jobs.train()
    os.kill(jobs.stepping(jobs.start())["worker_pid"], signal.SIGKILL)
    spikefit.wait_for_workers()

    def read(command):
        done = subprocess.run(
            [BINARY, command, "--json"], env=spikefit.env, capture_output=True, preexec_fn=obey_file_modes
        )
        assert done.returncode == 0, done.stdout
        return json.loads(done.stdout)[command]

    subprocess.run(["chmod", "-R", "a-w", spikefit.home], check=True)
    try:
        assert [job["ended_at"] is not None for job in read("jobs")] == [True, True]
        assert len(read("models")) == 1
    finally:
        subprocess.run(["chmod", "-R", "u+w", spikefit.home], check=True)


def test_a_kill_among_the_last_renames_into_out_does_not_block_resume(spikefit, jobs, tmp_path):
    job = jobs.train("--out", "model")
    out = tmp_path / "model"
    whole = files(out)
    (out / ".partial-0123").mkdir()
    for name in ("artifact_manifest.json", "model.safetensors"):
        (out / name).rename(out / ".partial-0123" / name)
    change(spikefit, "UPDATE jobs SET state = 'interrupted', record = json_set(record, '$.state', 'interrupted')")

    (out / "model.safetensors").write_text("the user's own")
    assert "already holds files" in spikefit.json("resume", job["job_id"], code=2)["detail"]["message"]
    (out / "model.safetensors").unlink()
    assert spikefit.json("resume", job["job_id"])["state"] == "completed"
    assert files(out) == whole


def test_a_name_cannot_reverse_or_hide_in_a_table(spikefit, jobs):
    jobs.train(name="a\u202eb\u2066c\u200bd\u2028 発火 👩\u200d🔬")
    for command in ("jobs", "models"):
        assert "a\\u202eb\\u2066c\\u200bd\\u2028 発火 👩\u200d🔬" in spikefit.run(command).stdout


@pytest.fixture
def on_small_disk(spikefit):
    """Runs a shell script with the home on a disk of this many MiB, and gives the JSON of each line that it prints."""
    spikefit.home.mkdir()
    mount = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    probe = [*mount, 'mount -t tmpfs none "$SPIKEFIT_HOME"']
    if not shutil.which("unshare") or subprocess.run(probe, env=spikefit.env, capture_output=True).returncode != 0:
        pytest.skip("This host does not let a user mount a disk.")

    def run(mb, script):
        start = f'mount -t tmpfs -o size={mb}m none "$SPIKEFIT_HOME"; PATH={shlex.quote(str(BINARY.parent))}:$PATH\n'
        done = subprocess.run([*mount, start + script], env=spikefit.env, capture_output=True, timeout=TIMEOUT)
        assert done.returncode == 0, done.stdout + done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    return run


@pytest.mark.parametrize("journal", ["kept", "lost"])
def test_a_job_can_be_deleted_on_a_full_disk(on_small_disk, journal):
    train = shlex.join(flags(TINY | {"steps": 1500, "checkpoint_every": 1000}))
    _, deleted, listed = on_small_disk(
        4,
        f"""
        spikefit train {train} --json
        cd "$SPIKEFIT_HOME"
        {"rm store.sqlite-journal" if journal == "lost" else ""}
        cat /dev/zero > filler || true
        spikefit jobs delete $(ls jobs) --json
        spikefit jobs --json
        """,
    )
    assert (list(deleted), listed["jobs"]) == (["deleted"], [])


def test_a_run_is_refused_unless_the_disk_has_the_room_that_it_reports(spikefit, on_small_disk, corpus, tmp_path):
    # The loss on the corpus backwards soon rises, so the run keeps all that it can: an old checkpoint and a best model.
    backwards = tmp_path / "backwards.txt"
    backwards.write_text(corpus.read_text()[40::-1])
    request = flags(TINY | {"d_model": 128, "steps": 60, "checkpoint_every": 2, "learning_rate": 0.005})
    disk_mb = spikefit.json("capacity", *request)["disk_mb"]
    add = f"spikefit datasets add {shlex.quote(str(backwards))} >&2"
    train = shlex.join(["spikefit", "train", str(corpus), "--json", *request])
    train += ' --validation-dataset $(ls "$SPIKEFIT_HOME/datasets")'
    refusal, listed = on_small_disk(int(disk_mb), f"{add}; ! {train}; spikefit jobs --json")
    assert (refusal["detail"]["kind"], listed["jobs"]) == ("disk_full", [])

    job, used = on_small_disk(int(disk_mb) + 2, f'{add}; {train}; du -sk "$SPIKEFIT_HOME" | cut -f1')
    assert (job["state"], job["capacity"]["disk_mb"]) == ("completed", disk_mb)
    assert job["best_model_id"] != job["model_id"]
    assert 0.6 * disk_mb < used / 1024 < disk_mb


def test_a_model_that_cannot_fit_the_disk_of_out_is_refused(on_small_disk, tmp_path):
    elsewhere = shlex.quote(str(tmp_path / "other"))
    (refusal,) = on_small_disk(
        1, f'out="$SPIKEFIT_HOME"; SPIKEFIT_HOME={elsewhere}; ! spikefit train --out "$out" --json'
    )
    assert refusal["detail"]["code"] == "out_disk_too_small"
