"""The routes, their errors, and the OpenAPI document that describes them."""

import csv
import gzip
import io
import json
import random
import re
import tarfile
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest
from harness import API, ENDLESS, HUGE, TINY, wait_for

JSON_ROUTES = ["training-capacity", "train", "train/start"]


class Described:
    """Calls a server, and holds each answer to the OpenAPI document, with no key left undescribed."""

    def __init__(self, server):
        self.server = server
        self.document = server.get("/openapi.json").json
        for schema in self.document["components"]["schemas"].values():
            jsonschema.Draft202012Validator.check_schema(schema)
            schema["additionalProperties"] = False
        self.unused = {(method, path) for path, methods in self.document["paths"].items() for method in methods}

    def __call__(self, method, route, body=None, *, id="", query="", status=200):
        path = route if route.startswith("/") else f"{API}/{route}"
        answer = self.server.call(method.upper(), path.format(id=id) + query, body)
        assert answer.status == status, answer.body
        self.unused.discard((method, path))
        responses = self.document["paths"][path][method]["responses"]
        assert status >= 400 or str(status) in responses
        media_type = answer.headers.get_content_type()
        schema = responses.get(str(status), responses["default"])["content"][media_type]["schema"]
        if media_type != "application/json":
            return answer.body
        jsonschema.Draft202012Validator(schema | {"components": self.document["components"]}).validate(answer.json)
        return answer.json


def test_every_route_does_its_job_as_documented(driver, spikefit):
    call = Described(spikefit.serve(DEVICE="cpu"))
    for route in ("/healthz", "/metrics", "/openapi.json", "config", "devices", "disk", "tokenizers"):
        call("get", route)
    assert call("post", "tokenizers", {"name": "byte"})["vocab_size"] == 256
    assert call("post", "training-capacity", HUGE | {"device": "cuda"})["fits"] is False
    call("post", "train", HUGE, status=422)

    dataset = call("post", "datasets", "春はあけぼの。\n".encode() * 200, query="?name=%E6%9E%95.txt", status=201)
    assert (dataset["name"], dataset["preview"][:3]) == ("枕.txt", "春はあ")
    assert call("get", "datasets/{id}", id=dataset["dataset_id"]) == dataset
    assert dataset in call("get", "datasets")["datasets"]
    words = call("post", "datasets/{id}/tokenizer", id=dataset["dataset_id"], query="?kind=word", status=201)
    assert words["vocab_size"] == 3

    job = call("post", "train", TINY | {"dataset": dataset["dataset_id"]})
    assert job["state"] == "completed"
    assert call("get", "jobs/{id}", id=job["job_id"]) == job
    rows = call("get", "jobs/{id}/metrics", id=job["job_id"], query="?after_step=2")["metrics"]
    assert [row["step"] for row in rows] == [3, 4, 5]
    table = call("get", "jobs/{id}/metrics", id=job["job_id"], query="?after_step=2&format=csv")
    assert [int(row["step"]) for row in csv.DictReader(io.StringIO(table.decode()))] == [3, 4, 5]
    assert call.server.get(f"jobs/{job['job_id']}/metrics?after_step=2", {"Accept": "text/csv"}).body == table
    call("post", "jobs/{id}/cancel", id=job["job_id"], status=409)

    model = job["model_id"]
    assert call("get", "models")["models"] == [call("get", "models/{id}", id=model)]
    text = call("post", "models/{id}/generate", {"prompt": "春", "max_tokens": 9, "raster": True}, id=model)
    assert text["tokens"] == 9 and text["raster"]["layers"]
    figures = call("post", "models/{id}/evaluate", {"dataset": dataset["dataset_id"]}, id=model)
    assert figures["tokens"] == dataset["bytes"] - 1
    assert call("post", "models/{id}/score", {"texts": ["春は"]}, id=model)["scores"][0]["tokens"] == 5
    tar = call("get", "models/{id}/download", id=model)
    with tarfile.open(fileobj=io.BytesIO(tar)) as archive:
        assert any(name.endswith("model.safetensors") for name in archive.getnames())
    assert call("post", "models", tar, status=201)["request"] == job["request"]

    entry = call("post", "queue", ENDLESS, status=202)["entry_id"]
    queued = wait_for(lambda: call("get", "queue/{id}", id=entry)["job_id"])
    call("delete", "queue/{id}", id=entry, status=409)
    sweep = {"name": "a b", "request": TINY, "vary": {"seed": [1, "2"], "dropout": [0, 0.5]}}
    entries = call("post", "sweeps", sweep, status=202)["entry_ids"]
    assert [each["entry_id"] for each in call("get", "queue")["entries"]] == [entry, *entries]
    assert call("delete", "queue/{id}", id=entries[0]) == {"deleted": entries[0]}
    assert [row["waiting"] for row in call("get", "sweeps/{id}", id="a%20b")["rows"]] == [2, 1]
    assert call("get", "sweeps/{id}", id="a%20b", query="?format=csv").startswith(b"sweep,dropout,runs,")
    assert call("get", "sweeps")["sweeps"] == [{"name": "a b", "entries": 3, "waiting": 3}]
    assert call("delete", "sweeps/{id}", id="a%20b")["removed"] == 3
    assert "--array=0-3" in call("post", "slurm-array", sweep)["script"]
    for bad in ({}, sweep | {"name": "a/b"}, sweep | {"vary": {"seed": 1}}, sweep | {"vary": {"seed": []}}, b"[]"):
        call("post", "sweeps", bad, status=422)
    call("post", "queue", HUGE, status=422)
    call("post", "jobs/{id}/cancel", id=queued)
    call.server.ended(queued)
    assert [each["job_id"] for each in call("get", "jobs", query="?state=cancelled")["jobs"]] == [queued]
    call("delete", "jobs/{id}", id=queued)

    endless = call("post", "train/start", ENDLESS, status=202)["job_id"]
    assert [each["job_id"] for each in call("get", "jobs", query="?limit=1&offset=1")["jobs"]] == [job["job_id"]]
    call("delete", "jobs/{id}", id=endless, status=409)
    call("post", "jobs/{id}/cancel", id=endless)
    assert call.server.ended(endless)["state"] == "cancelled"
    call("post", "jobs/{id}/resume", id=endless, status=202)

    for route, id in (("jobs", job["job_id"]), ("models", model), ("datasets", dataset["dataset_id"])):
        assert call("delete", route + "/{id}", id=id) == {"deleted": id}
        call("get", route + "/{id}", id=id, status=404)
    assert call("post", "clean", query="?dry_run=true")["dry_run"]
    assert call.unused == set()


@pytest.mark.parametrize(("route", "kind"), [("train/start", "job"), ("queue", "entry")])
def test_a_launch_with_a_key_happens_once(server, route, kind):
    request, address = TINY | {"device": "cpu"}, f"{route}?key=0123456789ab"
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda _: server.post(address, request).json, range(4)))
    assert [answer[f"{kind}_id"] for answer in answers] == [f"{kind}-0123456789ab"] * 4
    job_id = wait_for(lambda: server.post(address, request).json["job_id"])
    assert server.ended(job_id)["state"] == "completed"
    assert server.post(address, request | {"seed": 1}).detail["code"] == "key_reused"
    assert server.post(f"{route}?key=../../etc/pw", request).detail["code"] == "bad_key"
    assert server.get("jobs").json["total"] == 1


def test_a_thinned_row_says_where_its_validation_loss_was_measured(server):
    job_id = server.post("train", TINY | {"device": "cpu", "steps": 12, "eval_every": 5}).json["job_id"]
    rows = server.get(f"jobs/{job_id}/metrics?max_points=3").json["metrics"]
    assert [(row["step"], row["validation_step"]) for row in rows] == [(4, None), (8, 5), (12, 12)]


def test_the_report_objects_to_just_the_texts_that_a_launch_refuses(server):
    records = b'{"text": "a b c d e f g h"}\n' * 3
    dataset = server.post("datasets?name=short.jsonl", records).json["dataset_id"]
    bpe, word = (server.post(f"datasets/{dataset}/tokenizer?kind={kind}").json["name"] for kind in ("bpe", "word"))
    for tokenizer in ("byte", bpe, word):
        request = TINY | {"device": "cpu", "tokenizer": tokenizer, "dataset": dataset, "validation_fraction": 0}

        def objections(fields):
            notes = server.post("training-capacity", fields).json["notes"]
            return [note["arguments"]["cause"] for note in notes if note["code"] == "text_unusable"]

        refusal = server.post("train/start", request | {"seq_len": 64}).detail
        assert [cause["message"] for cause in objections(request | {"seq_len": 64})] == [refusal["message"]]
        assert objections(request | {"seq_len": int(refusal["arguments"]["tokens"]) - 1}) == []
    assert objections(request | {"dataset": "0123456789abcdef"})[0]["code"] == "request_dataset_not_found"


def test_the_request_schema_has_the_servers_own_limits(server):
    schema = server.get("/openapi.json").json["components"]["schemas"]["Request"]
    assert schema["properties"]["d_model"].items() >= {"minimum": 8, "maximum": 16384, "default": 128}.items()
    for name, field in schema["properties"].items():
        for value in (field.get("minimum", 0) - 1, field.get("maximum", -2) + 1, True, [], "a\tb"):
            assert not jsonschema.Draft202012Validator(field).is_valid(value), (name, value)
            assert name in server.post("training-capacity", {name: value}).detail["fields"], (name, value)


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b"", 422, "not valid JSON"),
        (b'{"d_model": 12', 422, "not valid JSON"),
        (b'{"d_model": NaN}', 422, "not valid JSON"),
        (b'{"name": "\xff"}', 422, "not valid JSON"),
        (b'{"seed": 1, "seed": 2}', 422, "twice"),
        (b"[]", 422, "object"),
        (b"[" * 32 + b"]" * 32, 422, "object"),
        (b"[" * 33 + b"]" * 33, 422, "nested past 32"),
        (b"[" * 2**20, 422, "nested past 32"),
        (b"{}" + b" " * (2**20 - 1), 413, "1 MiB"),
        (b" " * 2**24, 413, "1 MiB"),
        ([b" " * 2**16] * 17, 413, "1 MiB"),
    ],
    ids=range(12),
)
def test_a_bad_body_gets_the_error_and_makes_no_job(server, body, status, words):
    for route in JSON_ROUTES:
        answer = server.post(route, body)
        assert answer.status == status, route
        assert words in answer.detail["message"], route
        assert ("fields" in answer.detail) == (status == 422)
    assert server.get("jobs").json["jobs"] == []


def test_a_body_may_fill_its_limit_under_any_content_type(server):
    body = b"{}" + b" " * (2**20 - 2)
    assert server.post("training-capacity", body, {"Content-Type": "application/x-www-form-urlencoded"}).status == 200
    assert server.post("training-capacity", [b"{", b"}"]).status == 200


def test_a_path_may_end_with_a_slash(server):
    assert server.get("jobs/").json["jobs"] == []


def test_bad_fields_are_named(server):
    answer = server.post("train/start", {"n_heads": 3, "seq_len": 64.5, "batch_size": None, "d_modle": 8})
    assert answer.status == 422
    assert answer.detail["fields"].keys() == {"n_heads", "seq_len", "batch_size", "d_modle"}
    assert "d_model" in answer.detail["fields"]["d_modle"]
    said = answer.detail["field_messages"]
    assert {name: each["message"] for name, each in said.items()} == answer.detail["fields"]
    assert (answer.detail["code"], answer.detail["arguments"]) == ("several_fields", said)
    assert (said["seq_len"]["code"], said["seq_len"]["arguments"]["value"]) == ("invalid_value", "64.5")
    assert said["seq_len"]["arguments"]["valid"]["arguments"] == {"minimum": "2", "maximum": "32,768"}


@pytest.mark.parametrize(
    ("method", "path", "headers", "status"),
    [
        ("GET", "nothing", {}, 404),
        ("GET", "jobs/..%2F..%2Ftoken", {}, 404),
        ("GET", "jobs%2F", {}, 404),
        ("GET", "/openapi-json", {}, 404),
        ("POST", "a" * 8000, {}, 404),
        ("TRACE", "jobs", {}, 405),
        ("GET", "models/%2Fetc/download", {}, 404),
        ("GET", "datasets/%00%FF", {}, 404),
        ("GET", "jobs/x/metrics?format=csv", {}, 404),
        ("PUT", "jobs", {}, 405),
        ("POST", "/", {}, 405),
        ("QUERY", "jobs", {}, 405),
        ("GET", "jobs", {"X-Long": "a" * 9000}, 400),
        ("GET", "jobs?" + "a" * 9000, {}, 414),
        ("GET", "jobs?limit=0", {}, 422),
        ("GET", "jobs?limit=1.5", {}, 422),
        ("GET", "jobs?limit=1&limit=2", {}, 422),
        ("GET", "jobs?limt=1", {}, 422),
        ("POST", "datasets", {}, 422),
        ("POST", "datasets?name=a.txt", {"Content-Type": "multipart/form-data; boundary=x"}, 415),
        ("POST", "datasets?name=a.txt", {"Content-Length": str(2**50)}, 413),
        ("POST", "training-capacity", {"Content-Encoding": "gzip"}, 415),
    ],
    ids=range(22),
)
def test_a_bad_call_gets_the_error(server, method, path, headers, status):
    answer = server.call(method, path, None, headers)
    assert answer.status == status
    assert answer.detail["message"].endswith(".")


def test_no_mix_of_values_is_a_server_error(server):
    names = [field["name"] for field in server.get("config").json["fields"]]
    values = [
        0,
        1,
        -1,
        8,
        64,
        2**63,
        1e308,
        0.5,
        "",
        "64",
        "1e999",
        "lif",
        "cuda",
        "a/b",
        "\0",
        "é" * 300,
        None,
        {},
        [],
    ]
    rng = random.Random(5)
    statuses = set()
    for _ in range(500):
        request = {name: rng.choice(values) for name in rng.sample(names, rng.randint(1, 2))}
        statuses.add(server.post("training-capacity", json.dumps(request)).status)
    assert {200, 422} <= statuses <= {200, 404, 422}


def test_the_page_is_served_compressed_and_confined(server):
    page = server.get("/")
    assert page.headers.get_content_type() == "text/html"
    assert page.headers["Content-Security-Policy"].startswith("default-src 'self'")
    assert gzip.decompress(server.get("/", {"Accept-Encoding": "br, gzip"}).body) == page.body
    assert server.get("/", {"Accept-Encoding": "gzip;q=0", "Range": "bytes=0-1"}).body == page.body
    script = server.get("/" + re.search(r'assets/[^"]+\.js', page.body.decode())[0])
    assert "javascript" in script.headers["Content-Type"]
    assert "immutable" in script.headers["Cache-Control"]


def test_prometheus_gets_calls_by_route_and_jobs_by_state(driver, server):
    server.post("train", TINY | {"device": "cpu"})
    server.get("jobs/one")
    server.get("jobs/two")
    lines = server.get("/metrics").body.decode().splitlines()
    assert f'spikefit_http_requests_total{{route="GET {API}/jobs/{{id}}",status="404"}} 2' in lines
    assert 'spikefit_jobs{state="completed"} 1' in lines
    assert any(line.startswith("spikefit_memory_available_bytes") and line.endswith(f" {5923 << 20}") for line in lines)
