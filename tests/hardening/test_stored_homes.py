"""Every version must open each home in homes/. They are never edited: a new format adds one, with make_home.py."""

import contextlib
import hashlib
import json
import shutil
import sqlite3
import struct
from pathlib import Path

import pytest

HOMES = Path(__file__).with_name("homes")
NEWER = 99


@pytest.fixture(params=sorted(path.name for path in HOMES.iterdir()))
def stored(request, spikefit):
    """Copies a home to where `spikefit` looks, and gives what its own version made of it."""
    shutil.copytree(HOMES / request.param / "home", spikefit.home)
    return json.loads((HOMES / request.param / "expected.json").read_text())


def holds(found, expected):
    """Later versions may add keys."""
    if isinstance(expected, dict):
        return all(key in found and holds(found[key], value) for key, value in expected.items())
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(holds, found, expected, strict=True))
    return found == expected


def cancelled(stored):
    return next(job for job in stored["jobs"] if job["state"] == "cancelled")


def text_of(spikefit):
    return next(spikefit.home.glob("datasets/*/text"))


def test_it_lists_the_same_and_its_weights_give_the_same_loss(spikefit, stored):
    for kind in ("jobs", "datasets", "models"):
        assert holds(spikefit.json(kind)[kind], stored[kind]), kind
    for model, loss in stored["losses"].items():
        assert spikefit.json("eval", model, text_of(spikefit))["loss"] == pytest.approx(loss, abs=0.001)


def test_its_cancelled_job_goes_on_from_its_checkpoint(stored, server):
    job_id, step = cancelled(stored)["job_id"], cancelled(stored)["checkpoint_step"]
    before = server.get(f"jobs/{job_id}/metrics").json["metrics"]
    assert server.post(f"jobs/{job_id}/resume").status == 202
    assert server.job_when(job_id, lambda job: job["step"] > step or job["ended_at"])["state"] == "running"
    after = server.get(f"jobs/{job_id}/metrics").json["metrics"]
    assert len(before) == step and after[:step] == before
    # Nearer to where it stopped than to where it began.
    assert after[step]["train_loss"] < (before[0]["train_loss"] + before[-1]["train_loss"]) / 2


@pytest.mark.parametrize("store_is_lost", [False, True])
def test_clean_leaves_its_datasets_and_models(spikefit, stored, store_is_lost):
    # Without its job and its model, only the store or the dataset's own folder says that the user added it.
    if store_is_lost:
        (spikefit.home / "store.sqlite").unlink()
    spikefit.json("clean")
    assert {model["model_id"] for model in spikefit.json("models")["models"]} == {
        m["model_id"] for m in stored["models"]
    }
    assert cancelled(stored)["job_id"] in [job["job_id"] for job in spikefit.json("jobs")["jobs"]]
    spikefit.json("jobs", "delete", cancelled(stored)["job_id"])
    spikefit.json("models", "delete", *(model["model_id"] for model in stored["models"]))
    spikefit.json("clean")
    assert holds(spikefit.json("datasets")["datasets"], stored["datasets"])


def make_newer(path):
    if path.suffix == ".sqlite":
        with contextlib.closing(sqlite3.connect(path)) as store:
            store.execute(f"PRAGMA user_version = {NEWER}")
    elif path.suffix == ".tokens":
        path.write_bytes(path.read_bytes()[:-16] + struct.pack("<q8s", NEWER, b"sftokens"))
    else:
        old = hashlib.sha256(path.read_bytes()).hexdigest()
        path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": NEWER}))
        if path.name == "config.json":
            manifest = path.with_name("artifact_manifest.json")
            manifest.write_text(manifest.read_text().replace(old, hashlib.sha256(path.read_bytes()).hexdigest()))


@pytest.mark.parametrize(
    ("pattern", "command"),
    [
        ("store.sqlite", "jobs"),
        ("datasets/*/dataset.json", "datasets show {dataset}"),
        ("datasets/*/*.tokens", "resume {job}"),
        ("tokenizers/words.json", "capacity --tokenizer words"),
        ("tokenizers/pinned/*/about.json", "resume {job}"),
        ("models/*/artifact_manifest.json", "generate {model} --prompt the"),
        ("models/*/config.json", "generate {model} --prompt the"),
        ("jobs/*/**/artifact_manifest.json", "resume {job}"),
        ("jobs/*/**/config.json", "resume {job}"),
    ],
)
def test_a_newer_format_is_refused_by_version_and_left_as_it_is(spikefit, stored, pattern, command):
    (path,) = spikefit.home.glob(pattern)
    make_newer(path)
    content = path.read_bytes()
    dataset, model = stored["datasets"][0]["dataset_id"], stored["models"][0]["model_id"]
    done = spikefit.run(*command.format(job=cancelled(stored)["job_id"], dataset=dataset, model=model).split())
    assert done.returncode == 1
    assert f"{path} has format version {NEWER}" in done.stderr.replace("format_version", "format version")
    assert path.read_bytes() == content


def test_a_lost_store_is_not_made_again_from_a_newer_record(spikefit):
    shutil.copytree(HOMES / "2" / "home", spikefit.home)
    (spikefit.home / "store.sqlite").unlink()
    make_newer(path := next(spikefit.home.glob("jobs/*/job.json")))
    done = spikefit.run("jobs")
    assert done.returncode == 1 and f"{path} has format version {NEWER}" in done.stderr
