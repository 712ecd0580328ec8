"""Limits that docs/ states, just under and just over. The tests of each part have the others."""

import contextlib
import gzip
import json
import resource
import sqlite3
import subprocess
import tarfile

import pytest
from harness import BINARY, TIMEOUT, TINY

MIB = 1 << 20
CAPS = {resource.RLIMIT_DATA: 768 * MIB, resource.RLIMIT_CPU: 30}


def cap(pid=0):
    for kind, limit in CAPS.items():
        resource.prlimit(pid, kind, (limit, limit))


@pytest.fixture
def server(spikefit):
    started = spikefit.serve()
    cap(started.process.pid)
    return started


def test_each_request_field_takes_its_least_and_most_and_nothing_beyond(server):
    # With these, no other field stands in the way.
    lenient = {"architecture": "sparse_event_memory", "batch_size": 65536, "micro_batch_size": 1, "seq_len": 2}
    tried = set()
    for field in server.get("config").json["fields"]:
        name, least, most = field["name"], field["minimum"], field["maximum"]
        if field["type"] == "integer":
            least = max(least, 2) if name == "eval_tokens" else least
            edges = [(least, least - 1), (most, most + 1)]
        elif field["type"] == "number":
            edges = [(least + 1e-9, least) if field["above_minimum"] else (least, least - 1e-9)]
            edges += [] if most is None else [(most, most + 1e-9)]
        else:
            edges = [("名" * 200, "名" * 201)] * (name == "name")
        for inside, outside in edges:
            assert server.post("training-capacity", lenient | {name: inside}).status == 200, (name, inside)
            assert list(server.post("training-capacity", lenient | {name: outside}).detail["fields"]) == [name]
            tried.add(name)
    assert {"d_model", "seed", "connectivity", "name"} <= tried


def test_an_address_and_a_header_may_each_fill_8_kib(server):
    address = "/healthz?".ljust(8192, "&")
    assert [server.get(address + more).status for more in ("", "&")] == [200, 414]
    value = "a" * (8192 - len("X: \r\n"))
    assert [server.get("/healthz", {"X": value + more}).status for more in ("", "a")] == [200, 400]


def test_pages_metrics_and_generation(server):
    job = server.post("train", TINY | {"architecture": "sparse_event_memory"}).json
    metrics = f"jobs/{job['job_id']}/metrics?max_points="
    for path, inside, outside in [("jobs?limit=", 1000, 1001), (metrics, 2, 1), (metrics, 10_000, 10_001)]:
        assert [server.get(f"{path}{value}").status for value in (inside, outside)] == [200, 422], path

    limits, generate = server.get("config").json["limits"], f"models/{job['model_id']}/generate"
    most = {"prompt": "a" * limits["prompt_bytes"], "max_tokens": limits["max_tokens"], "raster": True}
    answer = server.post(generate, most).json
    assert (answer["tokens"], len(answer["raster"]["tokens"])) == (limits["max_tokens"], 256)
    refusal = server.post(generate, {"prompt": most["prompt"] + "a", "max_tokens": most["max_tokens"] + 1})
    assert set(refusal.detail["fields"]) == {"prompt", "max_tokens"}


def test_an_answer_has_up_to_10_000_rows_of_metrics(spikefit, server):
    job_id = server.post("train", TINY).json["job_id"]
    with contextlib.closing(sqlite3.connect(spikefit.home / "store.sqlite")) as store, store:
        rows = [(job_id, step) for step in range(TINY["steps"] + 1, 10_002)]
        store.executemany("INSERT INTO metrics (job_id, step) VALUES (?, ?)", rows)
    pages = [server.get(f"jobs/{job_id}/metrics?after_step={after}").json for after in (1, 0)]
    assert [(len(page["metrics"]), page["more"]) for page in pages] == [(10_000, False), (10_000, True)]


def test_the_command_generates_up_to_a_million_tokens(spikefit, server):
    model = server.post("train", TINY | {"architecture": "sparse_event_memory"}).json["model_id"]
    command = ("generate", model, "--prompt", "a", "--max-tokens")
    assert list(spikefit.json(*command, 1_000_001, code=2)["detail"]["fields"]) == ["max_tokens"]
    assert len(spikefit.popen(*command, 1_000_000).stdout.read(100)) == 100


def record(size):
    return '{"text": "' + "a" * (size - len('{"text": ""}\n')) + '"}\n'


def row(size):
    return "text\n" + "a" * (size - 1) + "\n"


def fields(count):
    return json.dumps({"text": "a"} | {f"f{number}": 0 for number in range(1, count)})


def columns(count):
    return "text" + "," * (count - 1) + "\na" + "," * (count - 1) + "\n"


# Text is read in blocks of 256 KiB, so a record is refused up to one block past its limit.
@pytest.mark.parametrize(
    ("name", "make", "under", "over", "words"),
    [
        ("a.jsonl", record, 64 * MIB, 64 * MIB + (257 << 10), "64 MiB"),
        ("a.csv", row, 64 * MIB, 64 * MIB + (257 << 10), "64 MiB"),
        ("a.jsonl", fields, 4096, 4097, "over 4096 fields"),
        ("a.csv", columns, 16_384, 16_385, "16,384 columns"),
    ],
)
def test_records(server, name, make, under, over, words):
    dataset = server.post(f"datasets?name={name}", make(under)).json
    assert dataset["documents"] == 1
    assert server.delete(f"datasets/{dataset['dataset_id']}").status == 200
    assert words in server.post(f"datasets?name={name}", make(over)).detail["message"]


def test_the_entries_of_an_archive(server):
    def archive(entries):
        thousand, single = (gzip.compress(folder.tobuf() * count) for count in (1000, 1))
        last = gzip.compress(file.tobuf() + b"a".ljust(3 * 512, b"\0"))
        return thousand * ((entries - 1) // 1000) + single * ((entries - 1) % 1000) + last

    folder, file = tarfile.TarInfo("folder"), tarfile.TarInfo("a.txt")
    folder.type, file.size = tarfile.DIRTYPE, 1
    assert server.post("datasets?name=a.tar.gz", archive(1_000_000)).json["bytes"] == 1
    assert "1,000,000 entries" in server.post("datasets?name=a.tar.gz", archive(1_000_001)).detail["message"]


def test_a_stretch_that_a_tokenizer_cannot_take_in_parts(spikefit, server, tmp_path):
    model = {"type": "BPE", "vocab": {"a": 0, "aa": 1, "aaaa": 2}, "merges": [["a", "a"], ["aa", "aa"]]}
    (tmp_path / "tokenizer.json").write_text(json.dumps({"version": "1.0", "model": model}))
    spikefit.json("tokenizer", "add", "tokenizer.json", "--name", "runs")

    def train(size):
        dataset = server.post("datasets?name=a.txt", "a" * size).json["dataset_id"]
        return server.post("train", TINY | {"dataset": dataset, "tokenizer": "runs", "validation_fraction": 0}).json

    assert train(4 * MIB)["state"] == "completed"
    assert "over 4 MiB" in train(4 * MIB + 1024)["error"]["message"]


def test_the_size_of_a_tokenizer_and_of_its_vocabulary(spikefit, tmp_path):
    def add(last_id, size=0):
        model = {"type": "WordLevel", "vocab": {"?": 0, "a": last_id}, "unk_token": "?"}
        path.write_text(json.dumps({"version": "1.0", "model": model}).ljust(size))
        command = [BINARY, "tokenizer", "add", path, "--name", f"of-{size}", "--json"]
        done = subprocess.run(command, env=spikefit.env, preexec_fn=cap, capture_output=True, timeout=TIMEOUT)
        path.unlink()
        return json.loads(done.stdout)

    path = tmp_path / "tokenizer.json"
    assert "4194304" in add(1 << 22)["detail"]["message"].replace(",", "")
    assert add((1 << 22) - 1)["vocab_size"] == 1 << 22
    assert "over the limit" in add(1, 128 * MIB + 1)["detail"]["message"]
    assert add(1, 128 * MIB)["vocab_size"] == 2
