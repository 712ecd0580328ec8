"""Each message code names one sentence, and the page can say it in Japanese."""

import json
import re
from collections import defaultdict

from harness import ROOT

SOURCES = {
    path.relative_to(ROOT): re.sub(r"^\s*//.*", "", path.read_text(), flags=re.MULTILINE)
    for path in sorted((ROOT / "src").rglob("*"))
    if path.suffix in {".h", ".cpp", ".cu", ".cuh"}
}
JAPANESE = json.loads((ROOT / "web" / "src" / "i18n" / "ja-sentences.json").read_text())
ENGLISH = json.loads((ROOT / "web" / "src" / "i18n" / "en-sentences.json").read_text())
LITERAL = re.compile(r'"(?:[^"\\]|\\.)*"')
TOKEN = re.compile(rf"{LITERAL.pattern}|'(?:[^'\\]|\\.)'|.", re.DOTALL)


def arguments_at(text, start):
    """The arguments of the call whose opening parenthesis ends at `start`."""
    found, depth = [""], 0
    for token in (match[0] for match in TOKEN.finditer(text, start)):
        depth += (token in "([{") - (token in ")]}")
        if depth < 0:
            break
        if token == "," and depth == 0:
            found.append("")
        else:
            found[-1] += token
    return [argument.strip() for argument in found]


def uses():
    """(code, sentence, file) for each call of a function that takes a Sentence: message(), fail() and their kin."""
    places = defaultdict(set)  # Where each such function takes its sentence. The code comes just before it.
    for text in SOURCES.values():
        for name, earlier in re.findall(r"(\w+)\(([^()]*)\bSentence<", text):
            places[name].add(earlier.count(","))
    for path, text in SOURCES.items():
        for call in re.finditer(rf"\b({'|'.join(places)})\(", text):
            given = arguments_at(text, call.end())
            for place in places[call[1]]:
                if place < len(given) and given[place].startswith('"'):
                    assert re.fullmatch(r'"[a-z][a-z0-9_]*"', given[place - 1]), f"{path}: {given} has no literal code"
                    yield given[place - 1][1:-1], "".join(each[1:-1] for each in LITERAL.findall(given[place])), path


def names_in(sentence):
    return set(re.findall(r"\{(\w+)", sentence.replace("{{", "")))


USES = list(uses())


def test_a_code_has_one_sentence():
    sentences = defaultdict(set)
    for code, sentence, _ in USES:
        sentences[code].add(sentence)
    assert sentences["steps_and_epochs"] == {"Give steps or epochs, not both."}
    assert {code: found for code, found in sentences.items() if len(found) > 1} == {}


def test_the_page_has_japanese_for_every_code_but_the_command_lines_own():
    needed = {code: sentence for code, sentence, path in USES if path.parts[1] != "cli"}
    assert {code: sentence for code, sentence in needed.items() if code not in JAPANESE} == {}
    assert JAPANESE.keys() - needed.keys() == set()
    assert [code for code, sentence in needed.items() if not names_in(JAPANESE[code]) <= names_in(sentence)] == []


def test_the_page_rewords_each_sentence_that_names_a_flag():
    sentences = {code: sentence for code, sentence, path in USES if path.parts[1] in {"text", "request", "train"}}
    with_flags = {code for code, sentence in sentences.items() if re.search(r" --[a-z]", sentence)}
    assert "invalid_bytes" in with_flags
    assert with_flags - ENGLISH.keys() == {"mpi_launcher_mismatch"}  # The page starts no ranks.
    originals = {code: sentence for code, sentence, _ in USES}
    assert [code for code, text in ENGLISH.items() if not names_in(text) <= names_in(originals[code])] == []
