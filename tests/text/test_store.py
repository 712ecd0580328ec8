"""Datasets and token files under the spikefit home."""

import hashlib
import itertools
import json
import os
import random
import struct
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def trained(tool):
    """A dataset's id, and the digest of a tokenizer named `mine`."""
    dataset = tool("dataset", tool.write("a.txt", "the cat sat on the mat. " * 50))["id"]
    return dataset, tool("train", dataset=dataset, vocab_size=270, name="mine")["digest"]


def test_a_dataset_is_named_by_its_text_and_outlives_its_file(tool):
    text = "a" + "猫" * 1000
    path = tool.write("a.txt", text)
    dataset = tool("dataset", path)
    assert dataset["digest"] == hashlib.sha256(text.encode()).hexdigest()
    assert (dataset["bytes"], dataset["documents"], dataset["preview"]) == (3001, 1, text[:200])
    path.write_text("edited")
    assert tool.text(dataset=dataset["id"]) == text
    assert tool.all("datasets") == [dataset]

    assert tool("delete_dataset", name=dataset["id"]) > 3001
    assert tool.stored_files() == []
    for name in (dataset["id"], "..", ""):
        assert "no dataset" in tool.refusal("delete_dataset", name=name, kind="not_found")


def test_the_sample_is_the_manual(tool):
    assert (ROOT / "docs/data.md").read_text() in tool.text()


def test_a_large_file_is_read_once_but_never_after_a_change(tool):
    path = tool.write("big.txt", b"\xc3\xa9 words\n" * (2 << 20))
    first = tool("dataset", path)
    record = tool.home / "datasets" / first["id"] / "dataset.json"
    written = record.stat().st_ino, record.stat().st_mtime_ns
    assert tool("dataset", path) == first
    assert (record.stat().st_ino, record.stat().st_mtime_ns) == written
    assert tool("dataset", path, encoding="latin-1")["id"] != first["id"]

    tool("delete_dataset", name=first["id"])
    assert tool("dataset", path) == first

    before = path.stat()
    with path.open("r+b") as file:
        file.seek(9 << 20)
        file.write(b"xx")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert tool("dataset", path)["digest"] == hashlib.sha256(path.read_bytes()).hexdigest()


def test_cached_tokens_load_no_module_and_a_damaged_file_is_made_again(tool, trained):
    dataset, digest = trained
    first = tool("tokens", dataset=dataset, digest=digest)
    assert first["modules"]
    assert tool("tokens", dataset=dataset, digest=digest) == {**first, "modules": False}
    (cached,) = tool.home.rglob("*.tokens")
    whole = cached.read_bytes()
    # A stray byte would shift every id. The other two count impossible numbers of unknown tokens.
    wrong_counts = [whole[:-32] + struct.pack("<q", count) + whole[-24:] for count in (-1, first["count"] + 1)]
    for damaged in (whole[2:], b"\0" + whole, bytes(8) + whole[8:], *wrong_counts):
        cached.write_bytes(damaged)
        assert tool("tokens", dataset=dataset, digest=digest) == first
        assert cached.read_bytes() == whole


def test_stopping_leaves_no_token_file(tool, trained):
    dataset = tool("dataset", tool.write("b.txt", "the cat sat. " * 300_000))["id"]
    before = tool.stored_files()
    tool.env["OMP_NUM_THREADS"] = "1"
    assert tool.refusal("tokens", dataset=dataset, digest=trained[1], stop=1, kind="conflict") == "Stopped."
    assert tool.stored_files() == before


def test_damage_is_refused_by_name_and_adding_again_mends_it(tool, trained):
    dataset, digest = trained
    for path in (tool.home / "datasets" / dataset / "text", tool.home / f"tokenizers/pinned/{digest}/tokenizer.json"):
        path.write_bytes(path.read_bytes().replace(b"t", b"u", 1))
        assert f"{path} is damaged" in tool.refusal("tokens", dataset=dataset, digest=digest, kind="damaged")
        tool("train", tool.folder / "a.txt", vocab_size=270, name="mine")
    assert tool("tokens", dataset=dataset, digest=digest)["count"] > 0


def test_newer_formats_are_refused_by_name(tool, trained):
    dataset, digest = trained
    tool("tokens", dataset=dataset, digest=digest)
    (cached,) = tool.home.rglob("*.tokens")
    cached.write_bytes(cached.read_bytes()[:-16] + struct.pack("<q8s", 99, b"sftokens"))
    assert f"{cached} has format version 99" in tool.refusal("tokens", dataset=dataset, digest=digest, kind="damaged")
    record = cached.with_name("dataset.json")
    record.write_text(json.dumps({"format_version": 99}))
    assert f"{record} has format version 99" in tool.refusal("tokens", dataset=dataset, kind="damaged")


def test_a_pinned_tokenizer_outlives_its_name_until_a_clean(tool, trained):
    dataset, digest = trained
    ids = tool("tokens", dataset=dataset, digest=digest)["ids"]
    assert "already means" in tool.refusal("train", dataset=dataset, vocab_size=260, name="mine", kind="conflict")
    tool.all("delete_tokenizer", name="mine")
    assert tool("vocab_size", name="mine") == -1
    other = tool("train", dataset=dataset, vocab_size=260, name="mine")

    fresh, stale = tool.write("home/datasets/.partial-1", "1"), tool.write("home/datasets/.partial-2", "22")
    os.utime(stale, (0, 0))
    assert tool("clean", dataset=dataset, digest=digest) == 2
    assert tool("clean", digest=digest) > 2 * len(ids)
    assert tool("tokens", dataset=dataset, digest=digest)["ids"] == ids
    tool("clean")
    assert "no stored tokenizer" in tool.refusal("tokens", dataset=dataset, digest=digest, kind="not_found")
    assert fresh.exists() and tool("tokens", dataset=dataset, digest=other["digest"])["count"] > 0


# Past the size up to which a file is checked in full when it is opened.
LARGE = b"".join(b"line %09d of the text\n" % (number * 7919) for number in range(4096)) * 160
DAMAGED_AT = 9 << 20


def zero_a_block(path, offset=DAMAGED_AT):
    """As a failing disk does it, without changing the file's times."""
    before = path.stat()
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(bytes(4096))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def window(tool, first, *words, count=300, **options):
    return bytes(tool("tokens", *words, first=first, count=count, **options)["ids"])


def test_windows_of_any_size_and_place_are_read_through_their_blocks(tool):
    generator = random.Random(7)
    text = bytes(generator.choices(b"abcdefgh", k=3 * 4096 + 5))
    dataset = tool("dataset", tool.write("a.txt", text))["id"]
    edges = [0, 1, 4095, 4096, 4097, 8192, len(text) - 5, len(text)]
    for first, end in itertools.combinations(edges, 2):
        assert window(tool, first, count=end - first, dataset=dataset) == text[first:end]


def test_a_damaged_block_of_a_large_text_is_named_and_reading_the_file_again_mends_it(tool):
    source = tool.write("a.txt", LARGE)
    dataset = tool("dataset", source)["id"]
    stored = tool.home / "datasets" / dataset / "text"
    zero_a_block(stored)
    assert window(tool, 0, dataset=dataset) == LARGE[:300]
    message = tool.refusal("tokens", dataset=dataset, first=DAMAGED_AT - 10, count=20, kind="damaged")
    assert f"{stored} is damaged" in message
    assert window(tool, DAMAGED_AT, source) == LARGE[DAMAGED_AT:][:300]

    # Adding it checks every block, and so does any use after something has written to it.
    zero_a_block(stored)
    tool("dataset", source, use="keep")
    assert stored.read_bytes() == LARGE
    zero_a_block(stored)
    os.utime(stored, (time.time() + 5,) * 2)
    tool("dataset", source)
    assert stored.read_bytes() == LARGE

    zero_a_block(stored.with_name("text.sums"), 0)
    assert window(tool, 0, dataset=dataset) == LARGE[:300]


def test_a_damaged_block_of_a_large_token_file_is_made_again_when_it_is_read(tool):
    dataset = tool("dataset", tool.write("a.txt", LARGE), tool.write("b.txt", "end"))["id"]
    tool("tokens", dataset=dataset, quiet=1)
    (cached,) = tool.home.rglob("*.tokens")
    zero_a_block(cached)
    assert window(tool, 0, dataset=dataset) == LARGE[:300]
    assert not cached.read_bytes().startswith(LARGE)
    assert window(tool, DAMAGED_AT, dataset=dataset) == LARGE[DAMAGED_AT:][:300]
    assert cached.read_bytes().startswith(LARGE)


def test_files_from_before_there_were_checksums_are_checked_once(tool, trained):
    dataset, digest = trained
    ids = tool("tokens", dataset=dataset, digest=digest)["ids"]
    (cached,) = tool.home.rglob("*.tokens")
    cached.write_bytes(b"\0\0" + cached.read_bytes()[2:])
    for path in tool.home.rglob("*.sums"):
        path.unlink()
    assert tool("tokens", dataset=dataset, digest=digest)["ids"] == ids
    assert len(list(tool.home.rglob("*.sums"))) == 2
