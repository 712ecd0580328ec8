"""Plain text, encodings, folders and pipes."""

import codecs
import os
import random
import re

import pytest

TEXT = "A first line.\n\n吾輩は猫である。\\ ~\nthe end\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("bom", "codec", "option"),
    [
        (b"", "utf-8", ""),
        (codecs.BOM_UTF8, "utf-8", ""),
        (codecs.BOM_UTF8, "utf-8", "Shift_JIS"),
        (codecs.BOM_UTF16_LE, "utf-16-le", ""),
        (codecs.BOM_UTF16_BE, "utf-16-be", ""),
        (codecs.BOM_UTF32_LE, "utf-32-le", ""),
        (b"", "utf-16-le", "utf-16le"),
        (b"", "cp932", "Shift_JIS"),
        (b"", "euc_jp", "euc_jp"),
        (b"", "iso2022_jp", "ISO-2022-JP"),
    ],
)
def test_encodings_and_line_endings_give_the_clean_text(tool, bom, codec, option, newline):
    path = tool.write("a.txt", bom + TEXT.replace("\n", newline).encode(codec))
    assert tool.text(path, encoding=option) == TEXT


@pytest.mark.parametrize("codec", ["utf-8", "utf-16"])
@pytest.mark.parametrize("shift", range(6))
def test_characters_and_crlf_survive_the_ends_of_blocks(tool, codec, shift):
    text = "x" * shift + "🙂\n" * 50_000
    assert tool.text(tool.write("a.txt", text.replace("\n", "\r\n").encode(codec))) == text


def test_shift_jis_has_the_windows_additions(tool):
    assert tool.text(tool.write("a.txt", "①髙".encode("cp932")), encoding="shift_jis") == "①髙"


def test_a_missing_final_newline_is_not_added(tool):
    assert tool.text(tool.write("a.txt", "no newline")) == "no newline"


def test_invalid_bytes_are_refused_where_python_finds_them(tool):
    generator = random.Random(1)
    faults = [b"\xff", b"\xc0\x80", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"\xe3\x81", b"\x80"]
    for fault in faults * 3:
        data = "猫 cat\n".encode() * generator.randrange(1, 70_000) + fault + generator.choice([b"", b"more text\n"])
        with pytest.raises(UnicodeDecodeError) as expected:
            data.decode()
        start = expected.value.start
        line = data.count(b"\n", 0, start) + 1
        message = tool.refusal("dataset", tool.write("bad.txt", data))
        assert f"bad.txt is not valid UTF-8 at line {line} (byte offset {start})" in message
        assert "--encoding" in message
    assert tool.stored_files() == []


@pytest.mark.parametrize("tail", [b"\x82 more", b"\x82"])
def test_bytes_invalid_in_a_named_encoding_are_refused(tool, tail):
    message = tool.refusal("dataset", tool.write("a.txt", b"ok\nok" + tail), encoding="Shift_JIS")
    assert "not valid Shift_JIS at line 2 (byte offset 5)" in message


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("paper.txt", b"%PDF-1.4\nall ASCII\n", "paper.txt is a PDF"),
        ("a.png", b"\x89PNG\r\n\x1a\n", "a.png is a PNG"),
        ("a.rtf", b"{\\rtf1 words}", "a.rtf is an RTF"),
        ("a.bin", b"abc\n\x00\x01", "a.bin is binary"),
        ("wide.txt", "no mark".encode("utf-16-le"), "--encoding UTF-16LE"),
        ("none.txt", b"", "none.txt is empty"),
        ("mark.txt", codecs.BOM_UTF8, "mark.txt is empty"),
    ],
)
def test_what_is_not_text_is_refused_by_name(tool, name, content, words):
    assert words in tool.refusal("dataset", tool.write(name, content), encoding="latin-1")


def test_bad_options_and_paths_are_refused(tool):
    path = tool.write("a.txt", TEXT)
    assert "'klingon' is unknown" in tool.refusal("dataset", path, encoding="klingon")
    assert "one ASCII character" in tool.refusal("dataset", path, delimiter=";;")
    assert "gone.txt: No such file" in tool.refusal("dataset", path, tool.folder / "gone.txt")
    assert "is a device" in tool.refusal("dataset", "/dev/zero")


def test_a_folder_is_read_in_bytewise_order_with_one_blank_line_between_documents(tool):
    files = {"a/z.txt": "4", "a.txt": "3\n\n", "B.txt": "1", "a-b.txt": "2\n", "é.txt": "5\n", "empty.txt": ""}
    for name, content in {**files, ".DS_Store": "\0", ".git/HEAD": "x", "Thumbs.db": "\0"}.items():
        tool.write(f"corpus/{name}", content)
    result = tool("tokens", tool.folder / "corpus")
    assert bytes(result["ids"]) == b"1\n\n2\n\n3\n\n4\n\n5\n"
    assert result["text_bytes"] == len(result["ids"])
    assert not result["modules"]


def test_named_files_keep_their_order(tool):
    assert tool.text(tool.write("b.txt", "b"), tool.write("a.txt", "a")) == "b\n\na"


def test_a_folder_that_cannot_be_read_whole_is_refused(tool):
    folder = tool.write("corpus/a.txt", TEXT).parent
    (folder / "loop").symlink_to(folder)
    assert "symbolic links" in tool.refusal("dataset", folder)
    (folder / "loop").unlink()
    os.mkfifo(folder / "pipe")
    assert "pipe is a pipe" in tool.refusal("dataset", folder)
    (folder / "pipe").unlink()
    tool.write("corpus/\x1b[2Jb.pdf", "%PDF-1.7")
    assert "/?[2Jb.pdf is a PDF" in tool.refusal("dataset", folder)


@pytest.mark.parametrize("path", ["-", "/dev/stdin"])
def test_standard_input(tool, path):
    assert tool.text(path, stdin=TEXT.encode()) == TEXT
    assert tool.text(path, stdin=b'{"text": "a"}\n{"text": "b"}') == "a\n\nb"
    assert tool.text(path, stdin=b"n,body\n1,a\n", text_field="body") == "a"
    assert tool.text(path, stdin=b"{not JSON}\n") == "{not JSON}\n"


@pytest.mark.parametrize("name", ["UTF-16LE", "UTF-16BE", "UTF-32LE", "UTF-32BE"])
def test_the_encoding_that_a_refusal_suggests_gives_the_text(tool, name):
    text = "Un café, please. 猫\n"
    path = tool.write("a.txt", text.encode(name))
    assert tool.refusal("dataset", path).endswith(f"--encoding {name}.")
    assert tool.text(path, encoding=name) == text
    other = "UTF-16" if name == "UTF-16LE" else "UTF-16LE"
    assert tool.refusal("dataset", path, encoding=other).endswith(f"--encoding {name}.")


@pytest.mark.parametrize(
    "content", ["吾輩は猫である。\n".encode("utf-16-be"), b"abc\0\1\2", "café noir".encode("latin-1")]
)
def test_no_encoding_is_suggested_without_evidence(tool, content):
    assert not re.search(r"--encoding \w", tool.refusal("dataset", tool.write("a.txt", content)))
