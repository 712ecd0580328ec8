"""Which GPU is checked and how much of it is free, through the real probe and a stand-in driver."""

import json
import os
import pwd
import signal
import socket
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from harness import ENDLESS, H100, ROOT, RTX_2070, TINY, Card, flags, wait_for

CASES = json.loads((ROOT / "tests/stand_in/gpu-selection.json").read_text())
FULL = replace(RTX_2070, free_mb=300)
THIRD = replace(RTX_2070, uuid="GPU-cccc3333-0000-4000-8000-000000000002", free_mb=8000)


def report(server):
    answer = server.post("training-capacity", {})
    assert answer.status == 200
    return answer.json


@pytest.mark.parametrize("case", CASES["cases"], ids=lambda case: case["why"])
def test_selection(driver, spikefit, case):
    host = CASES["hosts"][case["host"]]
    cards = [Card(**card) for card in host["cards"]]
    driver.set(cards, host["cuda_order"])
    found = json.loads(spikefit.run("capacity", "--json", **case["env"]).stdout)
    assert (found["device"], found["gpu_index"]) == ("cuda", case["expect"])
    if case["expect"] is None:
        assert (found["checked"], found["fits"], found["available_mb"]) == (False, None, None)
        assert found["reason"] and found["planned_mb"] > 0
    else:
        card = cards[case["expect"]]
        assert (found["gpu_uuid"], found["gpu_name"]) == (card.uuid, card.name)
        assert (found["available_mb"], found["total_mb"]) == (card.free_mb, card.total_mb)


def test_eight_cards_are_never_summed(driver, spikefit):
    driver.set([replace(H100, uuid=H100.uuid[:-1] + str(index)) for index in range(8)])
    server = spikefit.serve()
    found = server.post("train/start", {"d_model": 4096, "n_heads": 32, "num_blocks": 32}).detail["capacity"]
    assert found["available_mb"] == H100.free_mb < found["required_mb"] < 8 * H100.free_mb
    assert [card["selected"] for card in server.get("devices").json["devices"]] == [True] + [False] * 7


def test_free_memory_and_holders_are_read_afresh(driver, server):
    assert report(server).items() >= {"available_mb": 5923, "fits": True, "processes": []}.items()
    driver.set([replace(RTX_2070, free_mb=300, holders=((7, -1, "Xorg"), (4242, 5623, "py\x1b[2Jthon")))])
    holders = [{"pid": 4242, "name": "py?[2Jthon", "used_mb": 5623}, {"pid": 7, "name": "Xorg", "used_mb": None}]
    assert report(server).items() >= {"available_mb": 300, "fits": False, "processes": holders}.items()
    assert server.get("devices").json["devices"][0]["processes"] == holders


def test_the_third_process_call_serves_where_the_second_fails(driver, spikefit):
    driver.set([replace(RTX_2070, holders=((4242, 100, "python"),))], nvmlDeviceGetComputeRunningProcesses_v2=13)
    assert spikefit.json("capacity")["processes"] == [{"pid": 4242, "name": "python", "used_mb": 100}]


def test_a_mig_slice_is_checked_by_its_own_memory(driver, spikefit):
    piece = Card("MIG-cccc3333-0000-4000-8000-000000000000", "NVIDIA H100 MIG 1g.10gb", 9984, 9000)
    driver.set([RTX_2070, replace(H100, memory_error=4), piece])
    found = spikefit.json("capacity", CUDA_VISIBLE_DEVICES=piece.uuid)
    assert (found["gpu_uuid"], found["gpu_index"], found["available_mb"]) == (piece.uuid, 1, 9000)


def test_the_first_memory_call_serves_where_the_second_fails(driver, spikefit):
    driver.set([RTX_2070], nvmlDeviceGetMemoryInfo_v2=999)
    assert spikefit.json("capacity")["available_mb"] == 5923


def test_the_default_device_follows_the_driver_and_never_free_memory(driver, spikefit):
    driver.set([replace(RTX_2070, free_mb=0)])
    assert spikefit.json("capacity", code=3)["device"] == "cuda"
    assert spikefit.json("capacity", DEVICE="cpu")["device"] == "cpu"
    assert "DEVICE" in spikefit.json("capacity", code=2, DEVICE="tpu")["detail"]["message"]

    driver.set([], cuInit=34)  # The toolkit's stub library, which is no driver.
    assert spikefit.json("capacity").items() >= {"device": "cpu", "checked": True, "gpu_index": None}.items()
    assert "no NVIDIA driver" in spikefit.json("capacity", "--device", "cuda")["reason"]


@pytest.mark.parametrize(
    ("function", "fault", "words"),
    [
        ("cuInit", "crash", "The CUDA driver crashed"),
        ("cuInit", 803, "error 803"),
        ("nvmlInit_v2", "crash", "NVML crashed"),
        ("nvmlInit_v2", 18, "NVML cannot start"),
        ("nvmlDeviceGetMemoryInfo_v2", "crash", "NVML crashed"),
    ],
)
def test_a_failing_driver_is_unchecked_until_it_recovers(driver, spikefit, function, fault, words):
    driver.set([RTX_2070], **{function: fault})
    server = spikefit.serve()
    found = report(server)
    assert (found["device"], found["checked"], found["fits"]) == ("cuda", False, None)
    assert words in found["reason"]
    driver.set([RTX_2070])
    wait_for(lambda: report(server)["checked"])


def test_a_driver_that_hangs_at_start_is_unchecked_and_leaves_no_process(driver, spikefit):
    driver.set([RTX_2070], cuInit="hang", nvmlInit_v2="hang")
    assert "did not answer within 4 seconds" in spikefit.json("capacity")["reason"]
    assert spikefit.pids() == []


def test_a_driver_that_is_slow_to_start_is_heard_later(driver, spikefit):
    driver.set([RTX_2070], cuInit="slow")
    server = spikefit.serve()
    wait_for(lambda: report(server)["checked"])


def test_a_hung_read_does_not_hang_the_server(driver, server):
    driver.set([RTX_2070], nvmlDeviceGetMemoryInfo_v2="hang")
    with ThreadPoolExecutor(40) as pool:
        queries = [pool.submit(report, server) for _ in range(40)]
        assert server.post("training-capacity", {"device": "cpu"}).json["checked"]
        assert all("NVML did not answer" in query.result()["reason"] for query in queries)
    driver.set([RTX_2070])
    wait_for(lambda: report(server)["checked"])


def test_a_killed_helper_is_replaced_and_none_outlives_the_server(driver, spikefit, server):
    assert report(server)["checked"]
    for pid in spikefit.pids("spikefit-probe"):
        os.kill(pid, signal.SIGKILL)
    wait_for(lambda: not spikefit.pids("spikefit-probe"))
    wait_for(lambda: report(server)["checked"])
    assert spikefit.pids("spikefit-probe")
    server.process.kill()
    wait_for(lambda: not spikefit.pids())


def test_gpu_chooses_among_the_visible_cards(driver, spikefit):
    driver.set([FULL, H100, THIRD], [2, 1, 0])
    server = spikefit.serve()
    for gpu, index in ((None, 2), (0, 0), ("1", 1), (FULL.uuid, 0), (H100.uuid[:8].upper(), 1), ("any", 1)):
        found = server.post("training-capacity", {"gpu": gpu}).json
        assert (found["gpu_index"], found["fits"]) == (index, index != 0)
        others = [(card["gpu_index"], card["fits"]) for card in found["other_gpus"]]
        assert others == [(other, other != 0) for other in (2, 1, 0) if other != index]
    for bad in ({"gpu": 3}, {"gpu": -1}, {"gpu": 1.5}, {"gpu": True}, {"gpu": "GPU-dddd"}, {"gpu": 0, "device": "cpu"}):
        assert list(server.post("train/start", bad).detail["fields"]) == ["gpu"], bad
    assert "gpu" in server.post("training-capacity?ranks=2", {"gpu": 1}).detail["fields"]
    assert spikefit.json("capacity", "--gpu", 1, DEVICE="cpu")["device"] == "cuda"
    assert server.get("jobs").json["jobs"] == []


@pytest.mark.parametrize("variable", ["CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES"])
def test_a_hidden_card_is_neither_offered_nor_taken(driver, spikefit, variable):
    driver.set([FULL, H100, THIRD])
    env = {variable: "0,2"}
    assert spikefit.json("capacity", code=3, **env)["other_gpus"] == [
        {"gpu_index": 2, "gpu_uuid": THIRD.uuid, "gpu_name": THIRD.name, "available_mb": 8000, "fits": True}
    ]
    assert [spikefit.json("capacity", "--gpu", gpu, **env)["gpu_uuid"] for gpu in ("any", 2)] == [THIRD.uuid] * 2
    for hidden in (1, H100.uuid):
        assert "(0, 2)" in spikefit.json("train", "--gpu", hidden, code=2, **env)["detail"]["fields"]["gpu"]
    assert [card["visible"] for card in spikefit.json("devices", **env)["devices"]] == [True, False, True]


def test_a_refusal_offers_other_cards_before_smaller_sizes(driver, spikefit):
    driver.set([replace(RTX_2070, free_mb=1500), replace(THIRD, free_mb=300), H100])
    done = spikefit.run("train", "--preset", "base", "--num-blocks", 24)
    said = done.stdout + done.stderr
    assert done.returncode == 3 and said.index("--gpu 2") < said.index("Any one of these") and "--gpu 1" not in said

    driver.set([FULL, H100])
    said = spikefit.run("capacity").stdout
    assert "The reserve alone, 512 MiB" in said and "--gpu 1" in said and "lower several" not in said
    driver.set([RTX_2070])
    assert [note["code"] for note in spikefit.json("capacity")["notes"]] == ["reserve_is_most"]
    assert spikefit.json("capacity", "--preset", "base", "--num-blocks", 24, code=3)["notes"] == []


def test_a_sparse_report_says_when_the_plan_is_larger_than_what_is_free(driver, spikefit):
    driver.set([FULL, H100])
    sparse = ("capacity", "--architecture", "sparse_event_memory")
    assert "larger" not in spikefit.json(*sparse)["reason"]
    found = spikefit.json(*sparse, "--preset", "large")
    assert (found["checked"], found["available_mb"], found["other_gpus"][0]["fits"]) == (False, 300, None)
    assert "larger than the 300 MiB that is free" in found["reason"]


@pytest.mark.parametrize("fault", ["hang", "crash"])
def test_a_broken_card_does_not_spoil_the_check_of_another(driver, spikefit, fault):
    driver.set([RTX_2070, H100, THIRD], **{H100.uuid: fault})
    server = spikefit.serve()
    assert [card["available_mb"] for card in server.get("devices").json["devices"]] == [5923, None, 8000]
    found = report(server)
    assert found["fits"] and [(card["gpu_index"], card["fits"]) for card in found["other_gpus"]] == [
        (1, None),
        (2, True),
    ]
    assert server.post("training-capacity", {"gpu": "any"}).json["gpu_index"] == 2


def test_a_job_keeps_its_gpu_until_a_resume_gives_another(driver, spikefit):
    """A stand-in card cannot train, so each of these workers fails once it has been admitted."""
    driver.set([FULL, H100, THIRD])
    server = spikefit.serve()
    job_id = server.post("train/start", TINY | {"gpu": 2}).json["job_id"]

    def card():
        job = server.ended(job_id)
        return job["request"]["gpu"], job["capacity"]["gpu_index"]

    assert card() == (2, 2)
    spikefit.json("resume", job_id, code=1)
    assert card() == (2, 2)
    assert server.post(f"jobs/{job_id}/resume?gpu=0").detail["kind"] == "does_not_fit"
    assert list(server.post(f"jobs/{job_id}/resume?gpu=7").detail["fields"]) == ["gpu"]
    assert card() == (2, 2)
    spikefit.json("resume", job_id, "--gpu", "any", code=1)
    assert card() == ("any", 1)
    assert "GPU 1" in spikefit.run("jobs").stdout


def test_any_moves_on_when_the_card_that_it_waited_for_has_filled(driver, spikefit):
    own = replace(H100, uuid=f"GPU-{uuid.uuid4()}")  # No other test shares its lock.
    driver.set([RTX_2070, own])
    with socket.socket(socket.AF_UNIX) as lock:
        lock.bind(f"\0spikefit/admission/{own.uuid}")
        launch = spikefit.popen("train", *flags(TINY), "--gpu", "any", "--json")
        assert launch.stderr.readline()
        driver.set([RTX_2070, replace(own, free_mb=5000)])
    assert json.load(launch.stdout)["capacity"]["gpu_index"] == 0


def test_devices_names_the_jobs_of_any_home_and_jobs_name_their_owner(driver, spikefit, tmp_path):
    job = spikefit.json("train", *flags(ENDLESS), "--device", "cpu", "--detach")
    owners = [entry.pw_name for entry in pwd.getpwall() if entry.pw_uid == os.geteuid()] or [str(os.geteuid())]
    assert job["owner"] == owners[0] and job["version"] in spikefit.run("--version").stdout
    driver.set([replace(RTX_2070, holders=((job["worker_pid"], 900, "spikefit-worker"), (os.getpid(), 5, "python")))])
    for home in (spikefit.home, tmp_path / "other"):
        worker, other = spikefit.json("devices", SPIKEFIT_HOME=home)["devices"][0]["processes"]
        assert (worker["job_id"], worker["owner"], "job_id" in other) == (job["job_id"], job["owner"], False)
    assert f"{job['job_id']} of {job['owner']}" in spikefit.run("devices").stdout
