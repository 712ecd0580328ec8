"""Which GPU is checked and how much of it is free, through the real probe and a stand-in driver."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from harness import H100, ROOT, RTX_2070, Card, wait_for

CASES = json.loads((ROOT / "tests/stand_in/gpu-selection.json").read_text())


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
