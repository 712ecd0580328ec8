"""Imports point down the list of layers only."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
LAYERS = re.search(r"set\(SPIKEFIT_LAYERS (.*)\)", (ROOT / "CMakeLists.txt").read_text())[1].split()


def imports(folder):
    for path in folder.rglob("*"):
        if path.suffix in {".h", ".cpp", ".cu", ".cuh"}:
            for header in re.findall(r'^\s*#\s*include ["<](.*/.*)[">]', path.read_text(), re.MULTILINE):
                yield path.relative_to(ROOT), header.split("/")[0]


def test_every_folder_is_a_layer():
    assert {path.name for path in (ROOT / "src").iterdir()} == set(LAYERS)


def test_no_layer_imports_one_above_it():
    for rank, layer in enumerate(LAYERS):
        above = {*LAYERS[rank + 1 :], ".."}
        assert [found for found in imports(ROOT / "src" / layer) if found[1] in above] == []


def test_public_headers_import_no_layer():
    assert [found for found in imports(ROOT / "include") if found[1] in LAYERS] == []
