"""Token ids against Python's tokenizers, on the real files of well-known models."""

import functools
import json
import random
import shutil
from pathlib import Path

import pytest
from huggingface_hub import constants, hf_hub_download
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

SEPARATORS = {
    "openai-community/gpt2": "<|endoftext|>",
    "google-bert/bert-base-uncased": "[SEP]",
    "FacebookAI/xlm-roberta-base": "</s>",
}
ENGLISH = [
    "The",
    "cat's",
    "spiking",
    "neurons",
    "don't",
    "fire",
    "naïve",
    "Café",
    "in",
    "1234567",
    "well-known",
    "U.S.",
]
JAPANESE = ["吾輩は", "猫である", "名前", "まだ無い", "ｶﾞｷﾞ", "スパイク", "か\u3099", "ＡＢＣ", "。", "、", "𠮷"]
EMOJI = ["🙂", "👩‍👩‍👧", "🇯🇵", "❤️", "👍🏽"]
SPACES = [" "] * 12 + ["  ", "\n", "\n\n", " \n ", "\t", "\u3000", "\xa0", ", ", ""]


@functools.cache
def corpus():
    """Pieces are 256 KiB, so each kind of text here has a cut in it."""
    generator = random.Random(4)

    def part(words, spaces, size):
        chosen = [generator.choice(words) + generator.choice(spaces) for _ in range(size // 3)]
        return "".join(chosen).encode()[:size].decode(errors="ignore")

    special = [*SEPARATORS.values(), "<mask>", "x" * 120]
    mixed = part(ENGLISH + JAPANESE + EMOJI + special, SPACES, 280_000)
    return mixed + part(JAPANESE, [""], 270_000) + part(EMOJI, [""], 200_000) + "a" * 50_001 + " the  end \n"


@pytest.fixture
def peer(hub_cache, monkeypatch):
    # A host may set this to years, so that its cache is always asked. The library's HTTP client overflows on that.
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", min(constants.HF_HUB_ETAG_TIMEOUT, 600))
    return lambda name: Tokenizer.from_file(hf_hub_download(name, "tokenizer.json", cache_dir=hub_cache / "hub"))


def encode(tokenizer, text):
    return tokenizer.encode(text, add_special_tokens=False).ids


def assert_same(ours, theirs):
    first = next((i for i, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b), None)
    assert (first, len(ours)) == (None, len(theirs))


def add(tool, tokenizer, **config):
    folder = tool.write("own/tokenizer.json", tokenizer.to_str()).parent
    tool.write("own/tokenizer_config.json", json.dumps(config))
    return tool("add", folder)


def words_tokenizer(vocab):
    tokenizer = Tokenizer(models.WordLevel(vocab, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return tokenizer


@pytest.mark.parametrize("name", SEPARATORS)
def test_ids_and_streamed_text_equal_pythons(tool, peer, name):
    tool("fetch", name=name)
    python = peer(name)
    documents = [" starts with a space", corpus(), "Last."]
    separator = [python.token_to_id(SEPARATORS[name])]
    first, second, third = (encode(python, text) for text in documents)
    ours = tool("tokens", *(tool.write(f"{i}.txt", text) for i, text in enumerate(documents)), tokenizer=name)
    assert_same(ours["ids"], first + separator + second + separator + third)

    prompt = "Hello, 世界"
    ids = encode(python, prompt + " and the unbelievable 猫 is 🙂👍🏽 here.")
    start = len(encode(python, prompt))
    streamed = tool("stream", *ids[start:], tokenizer=name, prompt=prompt)
    assert streamed["prompt"] == ids[:start]
    assert python.decode(ids[:start], False) + "".join(streamed["parts"]) == python.decode(ids, False)


@pytest.mark.parametrize("prefix", ["normalizer", "byte level"])
def test_cuts_are_exact_where_each_call_would_add_a_space(tool, prefix):
    text = corpus()
    python = Tokenizer(models.BPE())
    if prefix == "byte level":
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        python.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=True)
    else:
        # As in Llama 2: the whole text is one word, so merges cross spaces.
        alphabet = list(set(text))
        python.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    lines = [text[at : at + 100] for at in range(0, len(text), 1000)]
    python.train_from_iterator(lines, trainers.BpeTrainer(vocab_size=600, initial_alphabet=alphabet))
    ours = tool("tokens", tool.write("a.txt", text), digest=add(tool, python)["digest"])
    assert_same(ours["ids"], encode(python, text))


def test_a_run_that_cannot_be_cut_is_refused(tool):
    path = tool.write("a.txt", "a" * (5 << 20))
    assert "over 4 MiB, near 'aaaa" in tool.refusal("tokens", path, tokenizer="openai-community/gpt2", kind="too_large")


def test_the_table_of_well_known_names_matches_the_real_files(tool, peer):
    byte, *known = tool.all("tokenizers")
    assert (byte["name"], byte["vocab_size"]) == ("byte", 256)
    assert set(SEPARATORS) <= {entry["name"] for entry in known}
    for entry in known:
        assert tool("vocab_size", name=entry["name"]) == entry["vocab_size"] == peer(entry["name"]).get_vocab_size()
    assert tool("vocab_size", name="some/other") == -1
    assert not tool.home.exists()
    for entry in known:
        assert tool("fetch", name=entry["name"])["vocab_size"] == entry["vocab_size"]


def test_saved_truncation_and_padding_are_ignored_and_unknown_tokens_are_counted(tool):
    python = words_tokenizer({"?": 0, "a": 1})
    python.add_tokens(["added"])
    python.enable_truncation(2)
    python.enable_padding(length=50)
    info = add(tool, python)
    ours = tool("tokens", tool.write("a.txt", "a b added a"), tokenizer=info["name"])
    assert (info["vocab_size"], ours["ids"], ours["unknown_share"]) == (3, [1, 0, 2, 1], 0.25)


def test_ids_with_gaps_count_in_the_vocabulary(tool):
    info = add(tool, words_tokenizer({"?": 0, "a": 70_000}))
    assert (info["vocab_size"], tool("tokens", "-", stdin=b"a", digest=info["digest"])["ids"]) == (70_001, [70_000])


@pytest.mark.parametrize(
    ("config", "between"),
    [({}, 4), ({"sep_token": "S", "eos_token": None}, 2), ({"sep_token": "S", "eos_token": {"content": "E"}}, 3)],
)
def test_the_token_between_documents_goes_with_a_model(tool, config, between):
    digest = add(tool, words_tokenizer({"?": 0, "a": 1, "S": 2, "E": 3, "</s>": 4}), **config)["digest"]
    model = tool.folder / "model"
    model.mkdir()
    for file in tool.all("files", digest=digest):
        shutil.copy(file, model / Path(file).name)
    path = tool.write("a.txt", "a")
    assert tool("tokens", path, path, folder=model)["ids"] == [1, between, 1]
    assert not tool("tokens", path, path, digest=digest)["modules"]


def test_with_no_such_token_a_blank_line_is_tokenized(tool):
    digest = add(tool, Tokenizer(models.BPE({"a": 0, "\n": 1, "\n\n": 2}, [("\n", "\n")])))["digest"]
    assert tool("tokens", tool.write("a.txt", "a\n"), tool.write("b.txt", "a"), digest=digest)["ids"] == [0, 2, 0]


@pytest.mark.parametrize(
    "content", ["", "[]", "{}", "<html>", b"\xff", '{"model": {"type": "WordLevel", "vocab": {"a": 4000000000}}}']
)
def test_a_bad_tokenizer_file_is_refused_by_name(tool, content):
    assert "bad.json cannot be used as a tokenizer.json" in tool.refusal("add", tool.write("bad.json", content))
    assert tool.stored_files() == []


def test_bad_names_are_refused(tool):
    path = tool.write("t.json", words_tokenizer({"?": 0}).to_str())
    assert "tokenizer" in tool.refusal("add", path, name="../up")
    for name in ("byte", "gpt2"):
        assert "standard tokenizer" in tool.refusal("add", path, name=name, kind="conflict")


def test_training_learns_the_merges_that_python_learns(tool):
    documents = [corpus()[at : at + 60].replace("<|endoftext|>", "") for at in range(0, 150_000, 60)]
    path = tool.write("a.jsonl", "\n".join(json.dumps({"text": text}) for text in documents))
    info = tool("train", path, vocab_size=700)
    ours = Tokenizer.from_file(tool("files", digest=info["digest"]))

    python = Tokenizer(models.BPE())
    python.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    options = {"special_tokens": ["<|endoftext|>"], "initial_alphabet": pre_tokenizers.ByteLevel.alphabet()}
    python.train_from_iterator(documents, trainers.BpeTrainer(vocab_size=700, **options))
    assert json.loads(ours.to_str())["model"] == json.loads(python.to_str())["model"]
    assert info["vocab_size"] == 700

    unseen = "Ünseen ☃ text\n"
    assert ours.decode(tool("tokens", "-", stdin=unseen.encode(), tokenizer=info["name"])["ids"]) == unseen
    assert "from 257" in tool.refusal("train", path, vocab_size=256)


def test_streaming_holds_back_fallback_bytes(tool):
    python = Tokenizer(models.BPE({f"<0x{byte:02X}>": byte for byte in range(256)}, [], byte_fallback=True))
    python.decoder = decoders.ByteFallback()
    parts = tool("stream", *"猫🙂".encode(), prompt="é", digest=add(tool, python)["digest"])["parts"]
    assert parts == ["", "", "猫", "", "", "", "🙂", ""]


def test_streamed_bytes_come_as_whole_characters(tool):
    assert tool("stream", *"a猫".encode(), 0xE7)["parts"] == ["a", "", "", "猫", "", "\ufffd"]
    generator = random.Random(5)
    data = b"".join(generator.choice([b"a", "猫🙂".encode(), generator.randbytes(1)]) for _ in range(2000))
    assert "".join(tool("stream", *data, prompt="é")["parts"]) == data.decode(errors="replace")
