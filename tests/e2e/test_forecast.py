"""Forecasts and `disk`. The stored speed is set by hand wherever a figure is compared, so nothing here is timed."""

import json

import pytest
from harness import H100, RTX_2070, TINY, flags

LONG = TINY | {"steps": 1000, "validation_fraction": 0}


def forecast(spikefit, request, *args, **env):
    return spikefit.json("capacity", *flags(request), *args, **env)["estimated_seconds"]


def set_speeds(spikefit, *changes):
    """Replaces the speeds with changed copies of the newest. Each has 10 ms steps and no overhead unless it says."""
    path = spikefit.home / "speeds.json"
    stored = json.loads(path.read_text())
    usual = stored["speeds"][0] | {"step_seconds": 0.01, "steps": 1000, "overhead_seconds": 0}
    speeds = [usual | each | {"request": usual["request"] | each.get("request", {})} for each in changes]
    path.write_text(json.dumps(stored | {"speeds": speeds}))


@pytest.fixture
def trained(spikefit):
    return spikefit.json("train", *flags(TINY), "--name", "first")


def test_a_forecast_needs_a_job_on_the_same_kind_of_device(driver, spikefit):
    on_cpu = TINY | {"device": "cpu"}
    assert forecast(spikefit, on_cpu) is None and not spikefit.home.exists()
    first = spikefit.json("train", *flags(on_cpu))
    assert first["capacity"]["estimated_seconds"] is None
    spikefit.json("jobs", "delete", first["job_id"])
    assert spikefit.json("train", *flags(on_cpu))["capacity"]["estimated_seconds"] > 0
    assert "time, about" in spikefit.run("capacity", *flags(on_cpu)).stdout
    assert forecast(spikefit, on_cpu, OMP_NUM_THREADS=2) is None
    assert forecast(spikefit, TINY) is None

    driver.set([RTX_2070, H100])
    set_speeds(spikefit, {"device_kind": f"{H100.name}; mixed; ranks=1", "request": {"device": "cuda"}})
    assert [forecast(spikefit, LONG | {"gpu": gpu}) for gpu in (0, 1)] == [None, pytest.approx(10)]
    assert forecast(spikefit, LONG, "--gpu-free-mb", 9000, "--gpu-total-mb", 9000) is None


def test_a_forecast_follows_the_work(spikefit, trained, tmp_path):
    set_speeds(spikefit, {"overhead_seconds": 3})
    assert forecast(spikefit, LONG) == pytest.approx(13)
    set_speeds(spikefit, {})
    assert forecast(spikefit, LONG | {"steps": 3000}) == pytest.approx(30)
    for name in ("d_model", "num_blocks", "time_steps", "batch_size", "seq_len"):
        assert 11 < forecast(spikefit, LONG | {name: 2 * LONG[name]}) < 40, name
    validated = LONG | {"validation_fraction": 0.1}
    assert 10 < forecast(spikefit, validated) < forecast(spikefit, validated | {"eval_every": 1})

    (tmp_path / "text.txt").write_text("a" * 3200)
    dataset = spikefit.json("datasets", "add", "text.txt")["dataset_id"]
    by_epochs = {name: value for name, value in LONG.items() if name != "steps"} | {"epochs": 7}
    assert forecast(spikefit, by_epochs | {"dataset": dataset}) == pytest.approx(7)  # 100 steps of 32 tokens in each.
    assert forecast(spikefit, by_epochs | {"dataset": "missing"}) is None


def test_the_most_similar_job_counts_most(spikefit, trained):
    wide = {"d_model": 512, "num_blocks": 4}
    set_speeds(spikefit, {"request": wide, "step_seconds": 1}, {})
    assert forecast(spikefit, LONG) == pytest.approx(10, rel=0.05)
    assert forecast(spikefit, LONG | wide) == pytest.approx(1000, rel=0.05)


def test_a_server_sees_new_speeds_and_writes_none(spikefit, trained, server):
    path = spikefit.home / "speeds.json"
    for seconds in (0.01, 0.025):
        set_speeds(spikefit, {"step_seconds": seconds})
        before = path.stat().st_mtime_ns
        assert server.post("training-capacity", LONG).json["estimated_seconds"] == pytest.approx(1000 * seconds)
        assert path.stat().st_mtime_ns == before


def test_damaged_speeds_give_no_forecast_until_the_next_job(spikefit, trained):
    path = spikefit.home / "speeds.json"
    whole = path.read_text()
    for change in ({"step_seconds": 0}, {"threads": 0}, {"ranks": 3}, {"vocab_size": -1}, {"request": {"d_model": 0}}):
        path.write_text(whole)
        set_speeds(spikefit, change)
        assert forecast(spikefit, LONG) is None, change
    for text in ("", "[]", whole[:-9]):
        path.write_text(text)
        assert forecast(spikefit, LONG) is None
    spikefit.json("train", *flags(TINY))
    assert forecast(spikefit, LONG) > 0


def test_disk_accounts_for_every_byte(spikefit):
    assert spikefit.json("disk").items() >= {"total_bytes": 0, "largest": []}.items() and not spikefit.home.exists()
    job = spikefit.json("train", *flags(TINY), "--name", "first", "--checkpoint-every", 2)
    spikefit.wait_for_workers()
    usage = spikefit.json("disk")

    def size(folder):
        return sum(path.stat().st_size for path in (spikefit.home / folder).rglob("*") if path.is_file())

    keys = {"total_bytes": ".", "job_bytes": "jobs", "model_bytes": "models", "text_bytes": "datasets"}
    assert {key: usage[key] for key in keys} == {key: size(folder) for key, folder in keys.items()}
    model = f"models/{job['model_id']}"
    assert {"path": model, "name": "first", "bytes": size(model)} in usage["largest"]
    sizes = [item["bytes"] for item in usage["largest"]]
    assert sizes == sorted(sizes, reverse=True) and sum(sizes) == usage["total_bytes"]
    assert spikefit.json("disk", "--limit", 2)["largest"] == usage["largest"][:2]
    assert model in spikefit.run("disk").stdout
    assert usage["cleanable_bytes"] == spikefit.json("clean")["freed_bytes"] > 0
