import json
import os
import subprocess
from pathlib import Path

import pytest

PROGRAM = Path(__file__).parents[2] / "build/release/bin/text_tool"


class Tool:
    """Calls the text layer, in a home and a Hugging Face cache of the test's own."""

    def __init__(self, folder, hub_cache):
        self.folder = folder
        self.home = folder / "home"
        self.env = {**os.environ, "HF_HOME": str(hub_cache), "OMP_NUM_THREADS": "3"}
        for name in ("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_TOKEN", "HF_TOKEN_PATH"):
            self.env.pop(name, None)

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def run(self, status, command, *words, stdin=b"", **options):
        arguments = [PROGRAM, self.home, command, *map(str, words), *(f"{k}={v}" for k, v in options.items())]
        done = subprocess.run(arguments, input=stdin, capture_output=True, env=self.env, timeout=300)
        assert done.returncode in ((0, 1) if status is None else (status,)), done.stdout[:1000]
        assert done.stderr == b""
        return [json.loads(line) for line in done.stdout.splitlines()]

    def all(self, *words, **options):
        return self.run(0, *words, **options)

    def __call__(self, *words, **options):
        return self.run(0, *words, **options)[0]

    def text(self, *paths, **options):
        """What the byte tokenizer's ids spell."""
        return bytes(self("tokens", *paths, **options)["ids"]).decode()

    def refusal(self, *words, kind="invalid_request", **options):
        (error,) = self.run(1, *words, **options)
        assert error["kind"] == kind, error
        return error["message"]

    def stored_files(self):
        return sorted(path.relative_to(self.home) for path in self.home.rglob("*") if path.is_file())


@pytest.fixture(scope="session")
def hub_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("huggingface")


@pytest.fixture
def tool(tmp_path, hub_cache):
    return Tool(tmp_path, hub_cache)


@pytest.fixture
def cases():
    return Path(__file__).with_name("cases")
