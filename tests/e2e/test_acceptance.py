"""The policy's acceptance criteria 1 to 4, over HTTP. The page's tests hold the fifth."""

import hashlib
import json

import pytest
from harness import H100, HUGE, RTX_2070, TINY

# Too much for the RTX 2070's 5,923 MiB, and little for an H100.
LARGE = {"d_model": 1024, "n_heads": 16, "num_blocks": 16, "batch_size": 32, "seq_len": 512}
ENGLISH = (
    "The current GPU free memory cannot start the requested LanguageModel configuration. "
    "The configuration has not been changed."
)
JAPANESE = "現在の GPU 空きメモリでは、指定された LanguageModel 構成を開始できません。構成は変更されていません。"


def test_criterion_1_an_insufficient_configuration_is_rejected_with_its_batch_size_unchanged(driver, server):
    report = server.post("training-capacity", LARGE).json
    assert (report["checked"], report["fits"]) == (True, False)
    assert any(remedy["field"] == "batch_size" for remedy in report["remedies"]), "a smaller batch would have fitted"

    refusal = server.post("train/start", LARGE)
    assert refusal.status == 422
    assert refusal.detail["request"].items() >= LARGE.items()
    assert refusal.detail["capacity"] == report
    assert server.get("jobs").json["jobs"] == []


def test_criterion_2_the_estimate_and_the_run_use_the_submitted_seq_len(server):
    request = TINY | {"seq_len": 301, "steps": None, "epochs": 1, "validation_fraction": 0}
    report = server.post("training-capacity", request).json
    assert report["effective_seq_len"] == 301
    assert report["planned_mb"] > server.post("training-capacity", request | {"seq_len": 64}).json["planned_mb"]

    # An epoch's length shows how many tokens each step really took.
    dataset = server.post("datasets?name=a.txt", b"ab" * (301 * 7 - 10)).json["dataset_id"]
    job = server.post("train", request | {"dataset": dataset}).json
    assert (job["state"], job["step"]) == ("completed", 7)
    assert job["request"]["seq_len"] == job["capacity"]["effective_seq_len"] == 301
    assert job["capacity"]["planned_mb"] == report["planned_mb"]
    assert server.get(f"models/{job['model_id']}").json["request"]["seq_len"] == 301


@pytest.mark.parametrize("route", ["train", "train/start"])
def test_criterion_3_an_insufficient_launch_is_422_with_structured_capacity(driver, server, route):
    answer = server.post(route, LARGE)
    assert answer.status == 422
    assert answer.detail["message"] == ENGLISH
    report = answer.detail["capacity"]
    known = {"checked": True, "fits": False, "gpu_index": 0, "gpu_name": RTX_2070.name, "effective_seq_len": 512}
    assert report.items() >= (known | {"available_mb": 5923.0, "reserve_mb": 512.0}).items()
    assert report["required_mb"] == pytest.approx(1.05 * (report["optimizer_mb"] + report["activation_mb"]) + 512)
    assert report["required_mb"] > report["available_mb"]
    assert server.get("jobs").json["jobs"] == []


def test_criterion_4_the_same_request_is_allowed_on_a_gpu_with_enough_free_memory(driver, spikefit):
    assert spikefit.serve().post("train/start", LARGE).status == 422

    driver.set([H100])
    server = spikefit.serve()
    answer = server.post("train/start", LARGE)
    assert answer.status == 202
    assert answer.json["request"].items() >= LARGE.items()
    assert answer.json["capacity"].items() >= {"fits": True, "gpu_uuid": H100.uuid}.items()
    assert server.get(answer.headers["Location"]).json["job_id"] == answer.json["job_id"]


def test_the_refusal_is_in_the_language_that_the_client_prefers(server):
    for languages, sentence in {
        "ja": JAPANESE,
        "ja-JP,ja;q=0.9,en;q=0.8": JAPANESE,
        "fr, JA, en": JAPANESE,
        "en-US,en;q=0.9,ja;q=0.8": ENGLISH,
        "en, ja": ENGLISH,
        "ja;q=0": ENGLISH,
        "jam": ENGLISH,
    }.items():
        assert server.post("train/start", HUGE, {"Accept-Language": languages}).detail["message"] == sentence, languages


def test_1000_queries_leave_the_stored_state_unchanged(driver, spikefit, server, tmp_path):
    assert server.post("train", TINY | {"device": "cpu"}).json["state"] == "completed"
    spikefit.wait_for_workers()

    def state():
        paths = [path for path in tmp_path.rglob("*") if path != server.log]
        return {
            path: (path.stat().st_mtime_ns, path.is_file() and hashlib.sha256(path.read_bytes()).digest())
            for path in paths
        }

    before = state()
    requests = [{}, LARGE, {"device": "cpu"}, {"tokenizer": "nobody/nothing"}, {"architecture": "sparse_event_memory"}]
    connection = server.connect()
    for count in range(1000):
        connection.request("POST", "/api/language-mode/training-capacity", json.dumps(requests[count % 5]))
        assert json.load(connection.getresponse())["fits"] == [True, False, True, None, None][count % 5]
    connection.close()
    assert state() == before


def test_the_largest_request_gets_a_true_refusal(server):
    fields = {field["name"]: field for field in server.get("config").json["fields"]}
    largest = {name: field["maximum"] for name, field in fields.items() if field["size"]}
    report = server.post("training-capacity?gpu_free_mb=80000&gpu_total_mb=81559", largest).json
    assert (report["fits"], report["remedies"]) == (False, [])
    assert report["parameters"] == 2 * 256 * 16384 + 256 + 16384 + 1 + 256 * (12 * 16384**2 + 9 * 16384)
    assert report["activation_mb"] > 65536 * 32768 * 64 * 16384 * 256 / 8 / 2**20


def test_an_imagined_card_plans_for_cuda_and_cannot_launch(driver, server):
    real = server.post("training-capacity", LARGE).json
    imagined = server.post("training-capacity?gpu_free_mb=80000&gpu_total_mb=81559", LARGE | {"device": "cpu"}).json
    assert imagined.items() >= {"hypothetical": True, "fits": True, "device": "cuda", "gpu_uuid": None}.items()
    assert imagined["planned_mb"] == real["planned_mb"]
    for query in ("gpu_free_mb=1", "gpu_free_mb=2&gpu_total_mb=1", "gpu_free_mb=nan&gpu_total_mb=1"):
        assert server.post(f"training-capacity?{query}", {}).status == 422
    assert "gpu_free_mb" in server.post("train/start?gpu_free_mb=80000&gpu_total_mb=81559", LARGE).detail["fields"]


def test_sparse_is_unchecked_with_its_planned_size(driver, server):
    report = server.post("training-capacity", HUGE | {"architecture": "sparse_event_memory"}).json
    assert (report["checked"], report["fits"], report["remedies"]) == (False, None, [])
    assert "sparse_event_memory" in report["reason"]
    assert report["planned_mb"] > report["available_mb"] == 5923
