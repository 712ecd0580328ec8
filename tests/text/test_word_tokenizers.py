"""The word-level tokenizer, and the tokenizer files that are refused with advice."""

import random

import pytest
import spikefit as sdk
from harness import TINY, flags
from tokenizers import Tokenizer


def stored(spikefit):
    (path,) = (spikefit.home / "tokenizers" / "pinned").glob("*/tokenizer.json")
    return Tokenizer.from_file(str(path))


def test_each_word_is_a_token_and_each_line_ends_in_eos(spikefit, tmp_path):
    draw = random.Random(0)
    words = ["<unk>", "N", "n't", "@-@", "発火", "u.s.", *(f"w{i}" for i in range(9000))]
    spaces = [" ", " ", "  ", "\t", "\u3000", "\xa0"]
    # It is longer than one of the pieces in which a text is read.
    lines = ["".join(word + draw.choice(spaces) for word in draw.choices(words, k=i % 30)) for i in range(1, 4000)]
    text = "".join(f" {line}\n" for line in lines)
    (tmp_path / "text.txt").write_text(text)
    # This is how papers count Penn Treebank and WikiText.
    expected = [word for line in lines for word in [*line.split(), "<eos>"]]

    made = spikefit.json("tokenizer", "train", "text.txt", "--kind", "word", "--name", "words")
    assert made["vocab_size"] == len(set(expected)) > 8192
    assert stored(spikefit).encode(text).tokens == expected
    job = spikefit.json("train", "text.txt", *flags(TINY | {"tokenizer": "words"}))
    assert job["unknown_token_share"] == pytest.approx(expected.count("<unk>") / len(expected))


def test_a_limit_keeps_the_commonest_words(spikefit, server, tmp_path):
    (tmp_path / "text.txt").write_text("c b a b\nc d b\n")
    client = sdk.Client(server.url, token=server.token)
    dataset_id = client.upload(tmp_path / "text.txt")["dataset_id"]
    assert client.train_tokenizer(dataset_id, kind="word", vocab_size=5, name="few")["name"] == "few"
    assert stored(spikefit).get_vocab() == {"<eos>": 0, "<unk>": 1, "b": 2, "c": 3, "a": 4}
    with pytest.raises(sdk.InvalidRequest, match="vocab_size must be from 3"):
        client.train_tokenizer(dataset_id, kind="word", vocab_size=2)


@pytest.mark.parametrize(("name", "advice"), [("spiece.model", "save_pretrained"), ("vocab.txt", "MeCab")])
def test_other_formats_are_refused_with_what_to_do(spikefit, tmp_path, name, advice):
    (tmp_path / "japanese").mkdir()
    (tmp_path / "japanese" / name).write_text("[PAD]\n")
    for command in (["tokenizer", "add", "japanese"], ["train", "--tokenizer", f"japanese/{name}"]):
        done = spikefit.run(*command)
        assert (done.returncode, advice in done.stderr, f"japanese/{name}" in done.stderr) == (2, True, True)
