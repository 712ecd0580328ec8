"""JSON Lines, CSV, TSV and Parquet.

The Parquet files hold DOCUMENTS, as pyarrow writes them. named.parquet has the columns id, url and Text, a null, two
row groups and page checksums. unnamed.parquet has a list of strings, a binary column and `body`, under zstd.
stream.arrow, file.feather (LZ4) and nested.parquet hold one table in two batches: DOCUMENTS and a null as large strings
(`text`), a dictionary (`coded`), string views (`view`), in a struct (`page.body`) and in chats with parts (`messages`).
"""

import csv
import io
import json
import random
from pathlib import Path

import pytest

DOCUMENTS = ['First, a line; with "quotes".', "二つ目の文書です。\nSecond line", "third 🙂"]
CLEAN = "\n\n".join(DOCUMENTS)
FILES = Path(__file__).parent / "files"


def json_lines(field="text", documents=DOCUMENTS, **more):
    return "".join(json.dumps({"id": i, field: text, **more}) + "\n" for i, text in enumerate(documents))


def table(field="text", delimiter=",", documents=DOCUMENTS, **more):
    out = io.StringIO()
    rows = [["id", field, *more], *([i, text, *more.values()] for i, text in enumerate(documents))]
    csv.writer(out, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return out.getvalue()


FORMATS = {
    "a.jsonl": json_lines,
    "a.csv": table,
    "semicolons.CSV": lambda *field, **more: table(*field, delimiter=";", **more),
    "a.tsv": lambda *field, **more: table(*field, delimiter="\t", **more),
}
SAVED = {
    "clean": lambda text: text,
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n \n", 1) + "\n\n",
    "no final newline": lambda text: text.rstrip("\n"),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("field", ["text", "body"])
def test_each_way_of_saving_gives_the_clean_text(tool, name, saved, field):
    assert tool.text(tool.write(name, SAVED[saved](FORMATS[name](field)))) == CLEAN


@pytest.mark.parametrize("name", FORMATS)
def test_the_choice_of_field(tool, name):
    assert tool.text(tool.write(name, FORMATS[name](" TEXT", url="here"))) == CLEAN
    two = tool.write(name, FORMATS[name]("body", url="here"))
    assert tool.text(two, text_field="Body") == CLEAN
    for options in ({}, {"text_field": "content"}):
        message = tool.refusal("dataset", two, **options)
        assert "Its fields are: 'id', 'body', 'url'" in message
        assert name in message and "--text-field" in message


@pytest.mark.parametrize("name", FORMATS)
def test_records_of_any_size_cross_the_ends_of_blocks(tool, name):
    generator = random.Random(2)
    sizes = [generator.randrange(300) for _ in range(3000)] + [400_000, 3]
    documents = ["".join(generator.choices('ab ,;\t"\n\\猫]}', k=size)) + "." for size in sizes]
    assert tool.text(tool.write(name, FORMATS[name](documents=documents))) == "\n\n".join(documents)


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array(tool, indent):
    array = json.dumps([{"text": text, "more": [{"text": "],"}]} for text in DOCUMENTS], indent=indent)
    assert tool.text(tool.write("a.json", array)) == CLEAN
    assert "cut off" in tool.refusal("dataset", tool.write("a.json", array[:-1]))


def test_nulls_and_empty_values_are_skipped(tool):
    documents = [None, DOCUMENTS[0], "", None, *DOCUMENTS[1:]]
    for name, make in FORMATS.items():
        for field in ("text", "body"):
            assert tool.text(tool.write(name, make(field, documents=documents))) == CLEAN


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('{"text": "cut', "broken JSON at line 5"),
        ('{"text": "a"} {"text": "b"}', "broken JSON at line 5"),
        ('{"text": "\\ud800"}', "broken JSON at line 5"),
        ('{"text": "\\udc00 \\ud800\\u0041"}', "broken JSON at line 5"),
        ('{"text": "\\u12g4"}', "broken JSON at line 5"),
        ('{"text": "\\x41"}', "broken JSON at line 5"),
        ('{"text": "a\tb"}', "broken JSON at line 5"),
        ('"bare"', "line 5: each record must be an object"),
        ("[" * 100_000, "line 5: each record must be an object"),
        ('{"text": 3}', "no string in the field 'text' at line 5"),
        ('{"text": "a", "text": "b"}', "more than one field 'text' at line 5"),
        ('{"title": "a"}', "its text in 'title' at line 5"),
        ('{"id": 1}', "no field 'text' at line 5"),
    ],
    ids=range(13),
)
def test_a_bad_json_line_is_refused_by_number(tool, line, words):
    assert words in tool.refusal("dataset", tool.write("a.jsonl", f"{json_lines()}\n{line}\n{json_lines()}"))


def test_a_record_past_the_limit_is_refused(tool):
    path = tool.write("a.jsonl", json_lines() + '{"text": "' + "a" * (65 << 20))
    assert "line 4 that is over the limit of 64 MiB" in tool.refusal("dataset", path, kind="too_large")
    path.unlink()


@pytest.mark.parametrize("title", ["My corpus\n", "My corpus;;\n;;\n", "sep=;\n", '"Reviews; 2026"\n\n'])
def test_titles_above_a_header_are_skipped(tool, title):
    assert tool.text(tool.write("a.csv", title + table(delimiter=";", url="here"))) == CLEAN


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("Corpus\nid;body\n1;one\n2;two\n", "seems to be a title"),
        ("Corpus,\n,\nid,body\n1,one\n", "seems to be a title"),
        ("Corpus\ntext\none\n", "'text' below a title"),
        ("1,hello there\n2,goodbye\n", "seems to be a title or data"),
        ("This file has no header.\nNor this.\n", "seems to be a title or data"),
        ('id,text\n1,"a\nb"\n2,one, two\n', "line 4 whose number of cells is 3, not its header's 2"),
        ('id, text\n1, "a"\n', "spaces between its delimiters and quotes"),
        ('id,text\n1,a\n2,"cut off\n', "line 3 that is never closed"),
        ("id,text\n", "is empty"),
    ],
)
def test_a_doubtful_table_is_refused(tool, content, words):
    assert words in tool.refusal("dataset", tool.write("a.csv", content))


def test_options_settle_a_doubtful_table(tool):
    assert tool.text(tool.write("a.csv", "Corpus\ntext\none\n"), text_field="text") == "one"
    assert tool.text(tool.write("a.csv", "text\none, two\n"), delimiter="tab") == "one, two"
    assert tool.text(tool.write("a.csv", "id:text\n1:a,b\n"), delimiter=":") == "a,b"


def test_a_space_after_each_delimiter_is_not_text(tool):
    assert tool.text(tool.write("a.csv", "id, text\n1, one\n2,  two\n")) == "one\n\n two"


def test_a_table_past_the_limit_on_columns_is_refused(tool):
    path = tool.write("a.csv", "text" + "," * 16_384 + "\na\n")
    assert "16,384 columns" in tool.refusal("dataset", path, kind="too_large")


def test_a_cell_that_says_text_is_not_a_header(tool):
    assert tool.text(tool.write("a.csv", "id,word\n1,plain\n2,text\n3,here\n")) == "plain\n\ntext\n\nhere"


def test_parquet(tool):
    assert tool.text(FILES / "named.parquet") == CLEAN
    assert tool.text(FILES / "unnamed.parquet", text_field="body") == CLEAN
    assert "'tags', 'body'" in tool.refusal("dataset", FILES / "unnamed.parquet")
    assert tool.text(FILES / "named.parquet", text_field="url") == "a\n\nb\n\nc\n\nd"
    assert "'id', 'url', 'Text'" in tool.refusal("dataset", FILES / "named.parquet", text_field="id")
    data = (FILES / "named.parquet").read_bytes()
    for broken in (data[:-20], data.replace(b"third", b"thirs"), b"words"):
        assert "a.parquet is cut off or damaged" in tool.refusal("dataset", tool.write("a.parquet", broken))


@pytest.mark.parametrize("name", ["stream.arrow", "file.feather", "nested.parquet"])
def test_each_kind_of_column(tool, name):
    data = (FILES / name).read_bytes()
    assert tool.text(tool.write("no ending", data)) == CLEAN
    for field in ("coded", "view", "page.body"):
        assert tool.text(FILES / name, text_field=field) == CLEAN
    assert tool.text(FILES / name, text_field="messages") == "\n\n".join(f"Q\n{text}" for text in DOCUMENTS)
    assert tool.text(FILES / name, text_field="page.body,text") == "\n\n".join(f"{a}\n{a}" for a in DOCUMENTS)
    assert "'page.body'" in tool.refusal("dataset", FILES / name, text_field="vector")
    assert "cut off or damaged" in tool.refusal("dataset", tool.write(name, data[:-20]))


def test_an_arrow_file_with_a_changed_byte_is_read_or_refused(tool):
    data, generator = (FILES / "stream.arrow").read_bytes(), random.Random(5)
    assert "damaged" in tool.refusal("dataset", tool.write("a.arrow", data.replace(b"third", b"th\xffrd")))
    for _ in range(15):
        changed = bytearray(data)
        changed[generator.randrange(len(data))] = generator.randrange(256)
        answer = tool.run(None, "dataset", tool.write("a.arrow", changed), text_field="messages,coded")[0]
        assert answer.get("kind", "invalid_request") == "invalid_request"


@pytest.mark.parametrize(
    "cells",
    [
        ['"Shut it," he said.', "Nobody moved."],
        ['"Then I will', "The rain began.", 'do it."'],
        ['"Never closed', "and more"],
        ['"Yes."', "No."],
        ['He said "go".', '"Well, why?"'],
        ["plain"] * 40_000 + ['"Late," she said.'],
    ],
    ids=range(6),
)
def test_quote_marks_in_a_tsv_survive_whether_a_script_or_a_spreadsheet_wrote_it(tool, cells):
    joined = "id\ttext\n" + "".join(f"{i}\t{cell}\n" for i, cell in enumerate(cells))
    assert tool.text(tool.write("a.tsv", joined)) == "\n\n".join(cells)
    assert tool.text(tool.write("a.tsv", table(delimiter="\t", documents=cells))) == "\n\n".join(cells)


def test_a_tsv_with_every_cell_quoted_or_with_both_kinds_of_quote(tool):
    assert tool.text(tool.write("a.tsv", '"id"\t"text"\n"1"\t"Yes."\n')) == "Yes."
    mixed = tool.write("a.tsv", 'id\ttext\n1\t"a\nb"\n2\t"Go," he said.\n')
    assert "closing quote at line 4" in tool.refusal("dataset", mixed)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("time", ["2026-03-01T10:00:00Z", "2026-03-01 10:00:00.25+09:00", "2026-03-01 10:00:00 UTC"])
def test_a_timestamp_is_not_text(tool, name, time):
    assert tool.text(tool.write(name, FORMATS[name]("body", created=time))) == CLEAN


def test_pythons_nan_and_infinity(tool):
    records = [{"text": "NaN, Infinity", "x": [float("inf"), -float("inf")]}, {"text": float("nan")}, {"text": "b"}]
    for content in (json.dumps(records, indent=1), "\n".join(map(json.dumps, records))):
        assert tool.text(tool.write("a.json", content)) == "NaN, Infinity\n\nb"


def test_indented_objects_one_after_another(tool):
    content = "".join(json.dumps({"text": text, "x": {"y": "}"}}, indent=2) + "\n" for text in DOCUMENTS)
    assert tool.text(tool.write("a.json", content)) == tool.text("-", stdin=content.encode()) == CLEAN
    assert "broken JSON at line 8" in tool.refusal("dataset", tool.write("a.json", content.replace('line",', "line,")))


@pytest.mark.parametrize("name", ["a.txt", "a.jsonl.00", "a.csv", "a.json", "a.dat"])
def test_the_options_hold_whatever_the_name(tool, name):
    assert tool.text(tool.write(name, json_lines("body", url="here")), text_field="body") == CLEAN
    assert tool.text(tool.write(name, table("body", url="here")), text_field="body") == CLEAN
    assert tool.text(tool.write(name, table(delimiter=":")), delimiter=":") == CLEAN
    assert "no field 'body'" in tool.refusal("dataset", tool.write(name, "Once upon\na time.\n"), text_field="body")
    assert "Leave --delimiter out" in tool.refusal("dataset", tool.write(name, json_lines()), delimiter=";")


@pytest.mark.parametrize("name", ["a.jsonl.00", "a.jsonl.aa", "a.jsonl-00000-of-00002", "a.jsonl.txt", "a.csv.1"])
def test_a_numbered_part_has_the_format_of_the_whole(tool, name):
    assert tool.text(tool.write(name, table() if ".csv" in name else json_lines())) == CLEAN


@pytest.mark.parametrize("escaped", [True, False])
def test_json_strings_read_as_python_wrote_them(tool, escaped):
    generator = random.Random(11)
    letters = 'u"\\/\b\f\n\r\t\x01\x7f\x80é\u07ff\u0800猫\ud7ff\ue000\uffff\U00010000🙂\U0010ffff{}:,'
    documents = ["".join(generator.choices(letters, k=generator.randrange(20))) + "." for _ in range(500)]
    records = ({text: {text: 1}, "text": text} for text in documents)
    content = "\n".join(json.dumps(record, ensure_ascii=escaped) for record in records).replace("/", "\\/")
    assert tool.text(tool.write("a.jsonl", content)) == "\n\n".join(documents)


def test_broken_json_is_refused_as_that_under_text_field_too(tool):
    path = tool.write("a.jsonl", "# A comment\n" + json_lines())
    assert "broken JSON at line 1" in tool.refusal("dataset", path, text_field="text")
