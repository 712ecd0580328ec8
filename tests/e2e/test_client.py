"""The Python client, against the real server."""

import os
import pickle
import runpy
import subprocess
import sys
import tarfile

import numpy
import pytest
import spikefit as sdk
from harness import BINARY, ENDLESS, HUGE, ROOT, TIMEOUT, TINY, wait_for


@pytest.fixture
def client(spikefit, server, monkeypatch):
    monkeypatch.setenv("SPIKEFIT_HOME", str(spikefit.home))
    monkeypatch.delenv("SPIKEFIT_TOKEN", raising=False)
    return sdk.Client(server.url)


def test_the_example_starts_its_own_server_and_stops_it(spikefit):
    env = spikefit.env | {"PYTHONPATH": str(ROOT / "python"), "PATH": f"{BINARY.parent}:{os.environ['PATH']}"}
    command = [sys.executable, ROOT / "examples" / "check_and_train.py"]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=TIMEOUT)
    assert done.returncode == 0, done.stderr
    assert all(words in done.stdout for words in ("Refused: it needs", "fits: True", "step 50: loss", "Sample:"))
    wait_for(lambda: not spikefit.pids())


def test_the_generated_types_are_current(server):
    sources = runpy.run_path(str(ROOT / "scripts" / "generate_types.py"))["sources"]
    for path, text in sources(server.get("/openapi.json").json).items():
        assert path.read_text() == text, "run scripts/generate_types.py"


def test_a_refusal_carries_the_report_and_the_untouched_request(client):
    request = HUGE | {"batch_size": "64"}
    with pytest.raises(sdk.DoesNotFit) as caught:
        client.train(request)
    for refusal in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert refusal.request == request == HUGE | {"batch_size": "64"}
        assert refusal.capacity["fits"] is False
    assert client.jobs() == []


def test_each_failure_has_its_type(spikefit, client):
    with pytest.raises(sdk.InvalidRequest) as invalid:
        client.capacity({"n_heads": numpy.int64(3)})
    assert "3 does not divide" in invalid.value.fields["n_heads"]
    assert (invalid.value.code, invalid.value.arguments) == ("heads_do_not_divide", {"n_heads": "3", "d_model": "128"})
    assert invalid.value.field_messages["n_heads"]["code"] == "heads_do_not_divide"
    with pytest.raises(sdk.NotFound):
        client.job("../config")
    with pytest.raises(sdk.JobFailed) as failed:
        client.train(TINY | {"device": "cuda"})
    assert failed.value.job["error"]["kind"] == "cuda_unavailable"
    assert failed.value.code == failed.value.job["error"]["code"]

    guarded = spikefit.serve(SPIKEFIT_TOKEN="s3cret")
    with pytest.raises(sdk.AccessDenied):
        sdk.Client(guarded.url).jobs()
    assert len(sdk.Client(guarded.url, token="s3cret").jobs()) == 1
    guarded.process.kill()
    guarded.process.wait()
    with pytest.raises(sdk.Unreachable):
        sdk.Client(guarded.url).jobs()


def test_from_a_file_to_a_downloaded_model(client, tmp_path):
    path = tmp_path / "a & b.txt"
    path.write_text("春はあけぼの。\n" * 200, encoding="shift_jis")
    dataset = client.upload(path, encoding="Shift_JIS")
    assert (dataset["name"], dataset["preview"][:2]) == ("a & b.txt", "春は")

    seen = []
    job = client.train(client.preset("small") | TINY | {"dataset": dataset["dataset_id"]}, seen.append)
    assert seen[-1] == job == client.jobs()[0]
    assert [row["step"] for row in client.metrics(job["job_id"], after_step=3)] == [4, 5]
    model = job["model_id"]
    assert client.models() == [client.model(model)]
    assert (
        client.generate(model, "春", max_tokens=5, seed=1)["text"]
        == client.generate(model, "春", max_tokens=5, seed=1)["text"]
    )

    client.download(model, tmp_path / "model.tar")
    with tarfile.open(tmp_path / "model.tar") as archive:
        assert any(name.endswith("config.json") for name in archive.getnames())
    with pytest.raises(FileExistsError):
        client.download(model, path)
    client.delete_model(model)
    with pytest.raises(sdk.NotFound):
        client.download(model, tmp_path / "gone.tar")
    assert not (tmp_path / "gone.tar").exists() and not list(tmp_path.glob(".partial-*"))


def test_clean_and_its_dry_run(client):
    client.train(TINY | {"checkpoint_every": 2})
    planned = client.clean(dry_run=True)["checkpoint_bytes"]
    usage = client.disk(limit=1)
    assert usage["job_bytes"] >= planned and len(usage["largest"]) == 1
    assert planned > 0
    assert [client.clean()["checkpoint_bytes"] for _ in range(2)] == [planned, 0]


def test_cancel_and_resume(client):
    job_id = client.start(ENDLESS)["job_id"]
    with pytest.raises(sdk.Conflict):
        client.delete_job(job_id)
    client.cancel(job_id)
    assert client.wait(job_id)["state"] == "cancelled"
    with pytest.raises(sdk.InvalidRequest, match="device cannot be cpu"):
        client.resume(job_id, gpu=0)
    assert client.resume(job_id)["state"] in ("starting", "running")


def test_the_queue_and_sweeps(client):
    first = client.enqueue(ENDLESS)
    job_id = wait_for(lambda: client.entry(first["entry_id"])["job_id"])
    second = client.enqueue(TINY)
    assert [entry["position"] for entry in client.queue()["entries"]] == [None, 1]
    client.remove_entry(second["entry_id"])
    with pytest.raises(sdk.DoesNotFit):
        client.enqueue(HUGE)

    name, vary = "夜 100%?", {"seed": numpy.arange(2), "neuron_type": "ILIF"}
    assert client.add_sweep(name, TINY, vary, parallel=2)["combinations"] == 2
    wait_for(lambda: client.sweep(name)["rows"][0]["runs"] == 2)
    assert len(client.jobs(sweep=name, name=name, state="completed")) == 2
    assert [job["job_id"] for job in client.jobs() if not job["request"]["name"]] == [job_id]
    assert client.sweep_csv(name).splitlines()[1].startswith(f'"{name}",ILIF,2,')
    assert (client.remove_sweep(name), client.sweeps()) == (0, [{"name": name, "entries": 2, "waiting": 0}])
    assert "--array=0-1" in client.slurm_array(name, TINY, vary)
