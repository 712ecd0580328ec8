"""Where in a record the text is: conversations, paths, and several fields."""

import json

import pytest


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def turns(speaker, content, *said):
    return [{speaker: ("user", "assistant")[number % 2], content: text} for number, text in enumerate(said)]


def text_part(text):
    return {"type": "text", "text": text}


IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
CALL = {"role": "assistant", "content": None, "tool_calls": [{"id": "call_1", "function": {"name": "f"}}]}
CHATS = {
    "OpenAI": {"messages": turns("role", "content", "one", "two", "three")},
    "parts": {"messages": turns("role", "content", [text_part("one"), IMAGE, text_part("two")], "three")},
    "tools": {"messages": [CALL, *turns("role", "content", "one", "two", "three")], "tools": [{"type": "function"}]},
    "batch": {"method": "POST", "body": {"model": "m", "messages": turns("role", "content", "one", "two", "three")}},
    "ShareGPT": {"source": "web", "conversations": turns("from", "value", "one", "two", "three")},
    "Anthropic": {
        "system": [text_part("one")],
        "messages": turns(
            "role",
            "content",
            [{"type": "tool_result", "tool_use_id": "t1", "content": [text_part("two")]}],
            [{"type": "tool_use", "id": "t2", "name": "f", "input": {"text": "no"}}, text_part("three")],
        ),
    },
    "Gemini": {"contents": turns("role", "parts", [{"text": "one"}, {"text": "two"}], [{"text": "three"}])},
    "with its prompt": {"prompt": "one", "messages": turns("role", "content", "one", "two", "three")},
    "bare strings": {"dialog": ["one", "two", "three"]},
}


@pytest.mark.parametrize("shape", CHATS)
def test_a_conversation_is_one_document(tool, shape):
    record = {"id": "chat-0", **CHATS[shape]}
    for name, content in {"a.jsonl": lines(record, record), "a.json": json.dumps([record] * 2, indent=1)}.items():
        assert tool.text(tool.write(name, content)) == "one\ntwo\nthree\n\none\ntwo\nthree"
    assert tool("dataset", tool.write("a.json", json.dumps(record, indent=1)))["documents"] == 1


def test_an_empty_conversation_is_left_out_and_counted(tool):
    path = tool.write("a.jsonl", lines({"source": "web", "messages": []}, {"source": "web", **CHATS["OpenAI"]}))
    assert tool.text(path) == "one\ntwo\nthree"
    summary = tool("reading", path)["summary"]
    assert "field: messages; documents: 1;" in summary and "left out as empty: 1." in summary


@pytest.mark.parametrize(
    ("record", "listed"),
    [
        ({"id": "a", "tokens": [1, 2]}, "'id', 'tokens'"),
        ({"title": "a", "page": {"body": "b"}}, "'title', 'page.body'"),
        ({"title": "a", "paragraphs": ["b"]}, "'title', 'paragraphs'"),
        ({"chosen": turns("role", "content", "a"), "rejected": turns("role", "content", "b")}, "'rejected.content'"),
        ({"body": "a", "comments": [{"author": "b", "text": "c"}]}, "'body', 'comments.author', 'comments.text'"),
    ],
)
def test_a_choice_in_doubt_is_refused_with_the_paths(tool, record, listed):
    message = tool.refusal("dataset", tool.write("a.jsonl", lines(record)))
    assert listed in message and "--text-field" in message


def test_no_flag_is_suggested_where_no_field_could_hold_text(tool):
    for name, content in {"a.jsonl": lines({"n": 1}), "a.csv": "n,when\n1,2026-03-01T10:00:00Z\n"}.items():
        message = tool.refusal("dataset", tool.write(name, content))
        assert "None of them holds text" in message and "--text-field" not in message


RECORD = {
    "q": "one",
    "empty": "",
    "page": {"Body": "two", "tags": ["x", "y"]},
    "pairs": [{"in": "a", "out": "b"}, {"in": "c", "out": "d"}],
    "a.b": "dotted",
    "a,b": "comma",
    "chosen": turns("role", "content", "ask", "tell"),
}


@pytest.mark.parametrize(
    ("field", "text"),
    [
        ("page.body", "two"),
        ("page.body, empty,q", "two\none"),
        ("page.tags", "x\ny"),
        ("pairs.in,pairs.out", "a\nb\nc\nd"),
        ("pairs.1.out", "d"),
        ("a.b", "dotted"),
        ("a,b", "comma"),
        ("q,chosen", "one\nask\ntell"),
        ("chosen.content", "ask\ntell"),
    ],
)
def test_paths(tool, field, text):
    assert tool.text(tool.write("a.jsonl", lines(RECORD, RECORD)), text_field=field) == f"{text}\n\n{text}"


@pytest.mark.parametrize(
    ("field", "words"),
    [
        ("page.text", "no field 'page.text' at line 1"),
        ("page", "no string in the field 'page' at line 1"),
        ("q,anser", "no record with the field 'anser'"),
        ("q,,page.body", "lists an empty name"),
    ],
)
def test_a_wrong_path_is_refused(tool, field, words):
    assert words in tool.refusal("dataset", tool.write("a.jsonl", lines(RECORD)), text_field=field)


def test_one_of_several_fields_may_be_missing_from_some_records(tool):
    path = tool.write("a.jsonl", lines({"q": "a", "r": "b"}, {"q": "c", "input": "d", "r": "e"}))
    assert tool.text(path, text_field="q,input,r") == "a\nb\n\nc\nd\ne"


def test_several_columns_of_a_table(tool):
    assert tool.text(tool.write("a.csv", "r,n,q\nb,1,a\nd,2,\n"), text_field="q,r") == "a\nb\n\nd"


def test_an_object_that_wraps_a_list_gives_a_document_for_each_element(tool):
    path = tool.write("a.json", json.dumps({"version": "v1", "data": [{"q": "a", "r": "b"}, {"q": "c", "r": "d"}]}))
    assert tool.text(path, text_field="data.q,data.r") == "a\nb\n\nc\nd"
    path = tool.write("a.json", json.dumps({"version": "v1", "data": [{"id": "a", **CHATS["OpenAI"]}] * 2}))
    assert tool("dataset", path)["documents"] == 2


def test_nesting_far_past_any_path_does_no_harm(tool):
    assert tool.text(tool.write("a.jsonl", '{"x": ' + "[" * 100_000 + "]" * 100_000 + ', "text": "a"}')) == "a"
