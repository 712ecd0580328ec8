import bz2
import gzip
import io
import lzma
import random
import subprocess
import tarfile
import zipfile

import pytest

TEXT = "".join(random.Random(3).choices("abc 猫\n", k=5000))
# Not in the order of their paths.
FILES = {
    "本/b.txt": b"third\r\n",
    "z.jsonl.gz": gzip.compress(b'{"text": "second"}'),
    "__MACOSX/._a.txt": b"\0\5",
    "a.txt": TEXT.encode() + b".",
}


def zstd(data):
    return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout


def as_zip(files, method=zipfile.ZIP_DEFLATED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return out.getvalue()


def as_tar(files, kind=tarfile.PAX_FORMAT, link=None):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=kind) as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(f"./{name}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
        if link:
            entry = tarfile.TarInfo("link.txt")
            entry.type, entry.linkname = link, "./a.txt"
            archive.addfile(entry)
    return out.getvalue()


COMPRESSORS = {"gz": gzip.compress, "zst": zstd, "bz2": bz2.compress, "xz": lzma.compress}
ARCHIVES = {
    "a.zip": lambda: as_zip(FILES),
    "a.tar": lambda: as_tar(FILES),
    "gnu": lambda: as_tar(FILES, tarfile.GNU_FORMAT),
    "a.tgz": lambda: gzip.compress(as_tar(FILES)),
    "a.tar.zst": lambda: zstd(as_tar(FILES)),
    "outer.zip": lambda: as_zip({"inner.tgz": gzip.compress(as_tar(FILES))}),
}


@pytest.mark.parametrize("ending", COMPRESSORS)
def test_compressed_files(tool, ending):
    compress = COMPRESSORS[ending]
    packed = compress(TEXT.encode())
    assert tool.text(tool.write(f"a.txt.{ending}", packed)) == TEXT
    assert tool.text("-", stdin=packed + packed) == TEXT + TEXT
    assert tool.text(tool.write(f"a.csv.{ending}", compress(b"id,text\n1,a\n"))) == "a"
    assert "is empty" in tool.refusal("dataset", tool.write(f"a.{ending}", compress(b"")))
    for size in (1, 5, 12, len(packed) // 2, len(packed) - 1):
        assert f"a.{ending} is cut off" in tool.refusal("dataset", tool.write(f"a.{ending}", packed[:size]))


@pytest.mark.parametrize("name", ARCHIVES)
def test_an_archive_gives_what_its_folder_gives(tool, name):
    for path, content in FILES.items():
        tool.write(f"folder/{path}", content)
    expected = f"{TEXT}.\n\nsecond\n\nthird\n"
    assert tool.text(tool.write(name, ARCHIVES[name]())) == tool.text(tool.folder / "folder") == expected


@pytest.mark.parametrize("name", ARCHIVES)
def test_a_cut_off_archive_is_refused_wherever_it_is_cut(tool, name):
    packed = ARCHIVES[name]().rstrip(b"\0")
    for size in [*range(512, len(packed), 512), len(packed) - 1]:
        assert f"{name} is cut off" in tool.refusal("dataset", tool.write(name, packed[:size]))
    assert tool.stored_files() == []


def test_a_changed_byte_fails_the_checksum(tool):
    stored = {"a.gz": gzip.compress(b"hello", 0), "a.zip": as_zip({"a.txt": "hello"}, zipfile.ZIP_STORED)}
    for name, packed in {**stored, "a.zst": zstd(b"hello")}.items():
        assert "damaged" in tool.refusal("dataset", tool.write(name, packed.replace(b"hello", b"hallo")))


def test_entries_that_are_not_text_are_named(tool):
    assert "p.pdf in a.zip is a PDF" in tool.refusal(
        "dataset", stdin=as_zip({"a.txt": "a", "p.pdf": "%PDF-1.4"}), upload="a.zip", limit=10_000
    )
    document = as_zip({"[Content_Types].xml": "<a/>", "word/document.xml": "<b/>"})
    assert "a.docx is an office document" in tool.refusal("dataset", tool.write("a.docx", document))


def test_links_in_a_tar(tool):
    assert tool.text(tool.write("a.tar", as_tar({"a.txt": b"a"}, link=tarfile.LNKTYPE))) == "a\n\na"
    assert "is a link" in tool.refusal("dataset", tool.write("a.tar", as_tar({"a.txt": b"a"}, link=tarfile.SYMTYPE)))


def test_nesting_has_a_limit(tool):
    packed = b"deep"
    for _ in range(5):
        packed = gzip.compress(packed)
    assert tool.text("-", stdin=packed) == "deep"
    assert "5 levels" in tool.refusal("dataset", "-", stdin=gzip.compress(packed), kind="too_large")


@pytest.mark.parametrize(
    ("body", "options", "words"),
    [
        (b"a" * 20_001, {}, "The upload is over the limit of 20,000 bytes."),
        (gzip.compress(b"a" * 20_001), {}, "once unpacked"),
        (as_zip({f"{i}.gz": gzip.compress(b"a" * 9000) for i in range(3)}), {}, "once unpacked"),
        (as_zip({".hidden": "a" * 20_001, "a.txt": "a"}), {}, "once unpacked"),
        (b"\xe9" * 10_001, {"encoding": "latin-1"}, "as text"),
    ],
    ids=range(5),
)
def test_an_upload_past_its_limit_is_refused_and_leaves_nothing(tool, body, options, words):
    assert words in tool.refusal("dataset", stdin=body, upload="a", limit=20_000, kind="too_large", **options)
    assert tool.stored_files() == []


def test_an_upload_at_its_limit_is_taken_and_its_name_is_only_a_label(tool):
    dataset = tool("dataset", stdin=gzip.compress(b"a" * 20_000), upload="../../x.txt.gz", limit=20_000)
    assert (dataset["bytes"], dataset["name"]) == (20_000, "../../x.txt.gz")
    assert [path.name for path in tool.stored_files()] == ["added", "dataset.json", "text", "text.sums"]
