"""Fetching, against a stand-in hub on this machine."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import try_to_load_from_cache

COMMIT = "1" * 40
TOKENIZER = {"version": "1.0", "model": {"type": "WordLevel", "vocab": {"?": 0, "a": 1, "E": 2}, "unk_token": "?"}}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.tokens.add(self.headers["Authorization"])
        if hub.stalled:
            hub.done.wait()
            return
        revision, name = self.path.split("/")[-2:]
        content = (hub.files if revision in ("main", hub.commit) else hub.earlier.get(revision, {})).get(name)
        hub.asked.append((name, time.monotonic()))
        status, headers = hub.faults[name].pop(0) if hub.faults.get(name) else (hub.status, hub.headers)
        self.send_response(302 if hub.moved_to else status or (200 if content else 404))
        for header in headers.items():
            self.send_header(*header)
        self.send_header("Location", f"{hub.moved_to}{self.path}")
        self.send_header("X-Repo-Commit", hub.commit)
        self.send_header("Content-Length", len(content or "") + hub.missing_bytes)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write((content or "").encode())

    def do_HEAD(self):
        self.do_GET()

    def log_message(self, *_):
        pass


@pytest.fixture
def start_hub():
    hubs = []

    def start():
        hub = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        hub.files = {"tokenizer.json": json.dumps(TOKENIZER), "special_tokens_map.json": '{"eos_token": "E"}'}
        hub.tokens, hub.status, hub.moved_to, hub.missing_bytes, hub.stalled = set(), None, None, 0, False
        hub.commit, hub.earlier, hub.faults, hub.headers, hub.asked = COMMIT, {}, {}, {}, []
        hub.done, hub.url = threading.Event(), f"http://127.0.0.1:{hub.server_port}"
        threading.Thread(target=hub.serve_forever, args=(0.01,)).start()
        hubs.append(hub)
        return hub

    yield start
    for hub in hubs:
        hub.done.set()
        hub.shutdown()
        hub.server_close()


@pytest.fixture
def hub(tool, start_hub):
    hub = start_hub()
    tool.env.update(HF_ENDPOINT=hub.url + "/", HF_HOME=str(tool.folder / "hf"), no_proxy="127.0.0.1")
    return hub


def test_a_fetch_fills_the_standard_cache_and_then_needs_no_hub(tool, hub):
    info = tool("fetch", name="lab/model")
    assert (info["vocab_size"], info["source"], tool("vocab_size", name="lab/model")) == (3, "hub", 3)
    assert try_to_load_from_cache("lab/model", "tokenizer.json", cache_dir=tool.folder / "hf/hub")
    hub.status = 500
    assert tool("fetch", name="lab/model") == info
    tool.home = tool.folder / "another home"
    assert tool("fetch", name="lab/model") == info
    path = tool.write("a.txt", "a")
    assert tool("tokens", path, path, tokenizer="lab/model")["ids"] == [1, 2, 1]


def test_the_access_token_goes_to_the_hub_alone(tool, hub, start_hub):
    storage = start_hub()
    hub.moved_to = storage.url
    tool.write("hf/token", "saved\n")
    tool("fetch", name="one")
    tool.env["HF_TOKEN"] = "given"
    tool("fetch", name="two")
    assert (hub.tokens, storage.tokens) == ({"Bearer saved", "Bearer given"}, {None})


@pytest.mark.parametrize(
    ("change", "kind", "words"),
    [
        ({"files": {}}, "invalid_request", "has no tokenizer.json"),
        ({"status": 401}, "invalid_request", "HF_TOKEN"),
        ({"status": 503}, "unavailable", "HTTP 503"),
        ({"status": 429, "headers": {"Retry-After": 900}}, "unavailable", "Try again in 900 s"),
        ({"status": 429, "headers": {"RateLimit": '"resolvers";r=0;t=280'}}, "unavailable", "Try again in 280 s"),
        ({"missing_bytes": 9}, "unavailable", "9 bytes"),
        ({"files": {"tokenizer.json": "<html>Sign in</html>"}}, "unavailable", "is not JSON"),
        ({"stalled": True}, "unavailable", "slow"),
    ],
)
def test_a_failed_fetch_says_why_and_stores_nothing(tool, hub, change, kind, words):
    vars(hub).update(change)
    if hub.stalled:
        tool.env["HF_HUB_ETAG_TIMEOUT"] = "1"
    message = tool.refusal("fetch", name="lab/model", kind=kind)
    assert "'lab/model'" in message and words in message
    assert tool.stored_files() == [] and not (tool.folder / "hf").exists()


@pytest.mark.parametrize(("name", "advice"), [("spiece.model", "save_pretrained"), ("vocab.txt", "MeCab")])
def test_a_model_with_another_format_is_refused_with_what_to_do(tool, hub, name, advice):
    hub.files = {name: "[PAD]"}
    message = tool.refusal("fetch", name="lab/model")
    assert message.startswith(f"lab/model/{name} is") and advice in message


def test_offline_mode_asks_nothing(tool, hub):
    tool.env["HF_HUB_OFFLINE"] = "1"
    assert "HF_HUB_OFFLINE" in tool.refusal("fetch", name="openai-community/gpt2", kind="unavailable")
    assert hub.tokens == set()


def separator(tool):
    path = tool.write("a.txt", "a")
    return tool("tokens", path, path, tokenizer="lab/model")["ids"][1]


@pytest.mark.parametrize(("status", "kind"), [(403, "invalid_request"), (429, "unavailable")])
def test_only_a_404_means_that_a_config_is_absent(tool, hub, status, kind):
    hub.files["tokenizer_config.json"] = '{"eos_token": "?"}'
    # The second time, tokenizer.json comes from the cache.
    hub.faults["tokenizer_config.json"] = [(status, {"Retry-After": 900})] * 2
    for _ in range(2):
        assert "tokenizer_config.json" in tool.refusal("fetch", name="lab/model", kind=kind)
        assert tool.stored_files() == []
    tool.env["HF_HUB_OFFLINE"] = "1"
    assert "is not cached" in tool.refusal("fetch", name="lab/model", kind="unavailable")
    del tool.env["HF_HUB_OFFLINE"]
    assert separator(tool) == 0


def test_a_busy_hub_is_asked_again_after_the_wait_that_it_names(tool, hub):
    hub.faults = {"tokenizer.json": [(429, {"Retry-After": 1})], "special_tokens_map.json": [(502, {})]}
    assert separator(tool) == 2
    assert hub.asked[1][1] - hub.asked[0][1] >= 1


def cache_tokenizer_alone(tool, commit):
    tool.write("hf/hub/models--lab--model/refs/main", commit)
    tool.write(f"hf/hub/models--lab--model/snapshots/{commit}/tokenizer.json", json.dumps(TOKENIZER))


def test_a_cached_tokenizer_gets_the_config_of_its_own_commit(tool, hub):
    cache_tokenizer_alone(tool, "2" * 40)
    assert "no longer has the commit" in tool.refusal("fetch", name="lab/model", kind="unavailable")
    hub.earlier["2" * 40] = {"tokenizer.json": json.dumps(TOKENIZER), "tokenizer_config.json": '{"eos_token": "?"}'}
    assert separator(tool) == 0


@pytest.mark.parametrize("path", ["$HOME/cache", "${HOME}/cache", "~/cache"])
def test_variables_in_the_caches_path_are_expanded(tool, hub, path):
    tool.env.update(HOME=str(tool.folder), HF_HOME=path)
    tool("fetch", name="lab/model")
    assert try_to_load_from_cache("lab/model", "tokenizer.json", cache_dir=tool.folder / "cache/hub")


def test_a_damaged_copy_of_a_fetched_tokenizer_is_made_again(tool, hub):
    pinned = tool.home / "tokenizers/pinned" / tool("fetch", name="lab/model")["digest"]
    for name in ("tokenizer.json", "tokenizer_config.json", "about.json"):
        whole = (pinned / name).read_bytes()
        (pinned / name).write_bytes(b"")
        assert separator(tool) == 2
        assert (pinned / name).read_bytes() == whole
