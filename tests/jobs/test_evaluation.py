"""eval, score and the end of a generation, through the command line, HTTP and the Python client."""

import json
import math

import pytest
from spikefit import Client
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers

FIRES = {"steps": 120, "learning_rate": 0.02, "d_model": 32, "batch_size": 4}


def write_records(path, texts):
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    return path


def bits(figures):
    return figures["loss"] * figures["tokens"] / math.log(2)


def test_every_token_but_the_first_is_scored_alike_in_every_interface(spikefit, server, jobs, corpus, tmp_path):
    model = jobs.train(corpus, **FIRES)["model_id"]
    before = sorted(spikefit.home.rglob("datasets/**/*"))
    client = Client(server.url, token=server.token)
    texts = ["fire", "the 膜電位 and the leak and the spike again", "x", "reset 発火"]
    records = write_records(tmp_path / "texts.jsonl", texts)
    (tmp_path / "lines.txt").write_bytes("\r\n".join([*texts[:2], "", *texts[2:]]).encode())

    scores = spikefit.json("score", model, records)["scores"]
    assert [score["tokens"] for score in scores] == [len(text.encode()) - 1 for text in texts]
    assert server.post(f"models/{model}/score", {"texts": texts}).json["scores"] == client.score(model, texts) == scores
    nothing = {"log_likelihood": 0, "tokens": 0}
    assert spikefit.json("score", model, "lines.txt", "--lines")["scores"] == [*scores[:2], nothing, *scores[2:]]
    assert spikefit.run("score", model, records).stdout.splitlines()[1] == f"{scores[0]['log_likelihood']:.4f}\t3"

    # The long text has three windows, and overlap gives its tokens more to go on.
    alone, overlapped = (client.evaluate(model, texts[1], stride=stride) for stride in (None, 3))
    assert (alone["precision"], alone["tokens"], alone["words"]) == ("fp32", overlapped["tokens"], 9)
    assert alone["loss"] * alone["tokens"] == pytest.approx(-scores[1]["log_likelihood"], abs=1e-3)
    assert alone["word_perplexity"] == pytest.approx(math.exp(-scores[1]["log_likelihood"] / 9), rel=1e-3)
    assert client.evaluate(model, texts[1], precision="mixed")["loss"] != alone["loss"] != overlapped["loss"]
    whole = spikefit.json("eval", model, records)
    assert whole["tokens"] == len("\n\n".join(texts).encode()) - 1
    assert client.evaluate(model, texts)["loss"] == whole["loss"]
    assert sorted(spikefit.home.rglob("datasets/**/*")) == before

    dataset = client.upload(records)["dataset_id"]
    assert client.evaluate(model, dataset=dataset)["loss"] == whole["loss"]
    assert client.score(model, dataset=dataset) == scores
    # These are too many for one body.
    many = client.score(model, ["猫" * 500, "fire"] * 400, seq_len=64)
    assert len(many) == 800 and many[-1] == pytest.approx(scores[0], abs=1e-3)


def test_bad_options_name_their_field(spikefit, server, jobs, corpus):
    model = jobs.train(corpus)["model_id"]
    for route, body, field in [
        ("score", {}, "texts"),
        ("score", {"texts": "one"}, "texts"),
        ("score", {"texts": ["a"], "dataset": "0123"}, "texts"),
        ("score", {"texts": ["a"], "lines": True}, "lines"),
        ("evaluate", {"texts": ["abc"], "stride": 17}, "stride"),
        ("evaluate", {"texts": ["abc"], "precision": "fp8"}, "precision"),
        ("generate", {"stop": [""]}, "stop"),
        ("generate", {"stop": [1]}, "stop"),
    ]:
        answer = server.post(f"models/{model}/{route}", body)
        assert (answer.status, list(answer.detail["fields"])) == (422, [field]), body
    assert server.post(f"models/{model}/evaluate", {"texts": ["a"]}).detail["code"] == "nothing_to_predict"
    assert server.post(f"models/{model}/evaluate", {"dataset": "0123"}).status == 404
    assert server.post(f"models/{model}/score", {"texts": []}).json["scores"] == []
    assert list(spikefit.json("eval", model, corpus, "--stride", 0, code=2)["detail"]["fields"]) == ["stride"]


def test_bits_per_byte_is_given_only_where_the_tokens_give_the_text_back(spikefit, jobs, tmp_path):
    texts = [f"The 猫 number {i} sat.<|endoftext|>" if i % 7 == 0 else f"吾輩 {i} は 薔薇\n" for i in range(1500)]
    records = write_records(tmp_path / "texts.jsonl", texts)
    size = spikefit.json("datasets", "add", records)["bytes"]
    spikefit.json("tokenizer", "train", records, "--vocab-size", 260, "--name", "lossless")
    job = jobs.train(records, "--out", "lossless", tokenizer="lossless", validation_fraction=0.4)
    figures = spikefit.json("eval", "lossless", records)
    assert figures["bits_per_byte"] == pytest.approx(bits(figures) / (size - len("T")), rel=1e-9)
    assert job["bits_per_byte"] / job["validation_loss"] == pytest.approx(bits(figures) / size / figures["loss"], 0.01)
    # A held-out end may start anywhere, even within a character.
    for fraction in (0.01, 0.01005, 0.0101, 0.01015):
        assert jobs.train(records, tokenizer="lossless", steps=1, validation_fraction=fraction)["bits_per_byte"]
    job = jobs.train(records, "--validation", records, tokenizer="lossless", eval_tokens=10**6)
    assert job["bits_per_byte"] == pytest.approx(spikefit.json("eval", job["model_id"], records)["bits_per_byte"], 0.01)

    # This one knows no Japanese, and forgets case without any token being unknown.
    lossy = Tokenizer(
        models.BPE({text: id for id, text in enumerate(["?", *"thenumbrsa. 0123456789"])}, [], unk_token="?")
    )
    lossy.normalizer, lossy.decoder = normalizers.Lowercase(), decoders.Fuse()
    lossy.save(str(tmp_path / "lossy.json"))
    job = jobs.train(records, "--out", "lossy", tokenizer="lossy.json")
    assert job["bits_per_byte"] is None and job["unknown_token_share"] > 0.3
    for text, unknown, expected in [("the 猫", 0.2, False), ("THE sun", 0, False), ("the sun", 0, True)]:
        (tmp_path / "one.txt").write_text(text)
        figures = spikefit.json("eval", "lossy", "one.txt")
        assert (figures["unknown_token_share"], figures["bits_per_byte"] is not None) == (unknown, expected)
    assert "do not give this text back" in spikefit.run("eval", "lossy", records).stdout


@pytest.mark.parametrize("neuron_type", ["LIF", "EvoLIF", "Izhikevich", "ILIF", "ReLU"])
def test_operations_add_up_and_only_spiking_neurons_have_rates(spikefit, server, jobs, corpus, neuron_type):
    job = jobs.train(corpus, neuron_type=neuron_type)
    figures = server.post(f"models/{job['model_id']}/evaluate", {"texts": ["spike " * 8 + "."]}).json
    own, twin = figures["operations_per_token"], figures["non_spiking_twin"]
    assert twin["operations_per_token"]["multiply_accumulates"] == 12 * 16 * 16 + 2 * 16 * 8.5 + 256 * 16
    assert twin["energy_pj_per_token"] == pytest.approx(4.6 * twin["operations_per_token"]["multiply_accumulates"])
    assert figures["energy_pj_per_token"] == pytest.approx(0.9 * own["accumulates"] + 4.6 * own["multiply_accumulates"])
    assert job["bits_per_byte"] == pytest.approx(job["validation_loss"] / math.log(2))
    raster = server.post(f"models/{job['model_id']}/generate", {"max_tokens": 2, "raster": True}).json["raster"]
    if neuron_type == "ReLU":
        assert own == twin["operations_per_token"]
        assert figures["firing_rates"] is figures["synaptic_operations_per_token"] is raster is None
        assert not any(row["firing_rates"] for row in jobs.metrics(job))
        return
    attention = figures["firing_rates"]["blocks.0.qkv"] * 2 * (2 * 16 * 8.5)
    assert own["parts"]["attention"] == {"accumulates": pytest.approx(attention), "multiply_accumulates": 0}
    assert own["accumulates"] == pytest.approx(figures["synaptic_operations_per_token"] + attention)
    assert own["multiply_accumulates"] == 256 * 16 and attention > 0 and raster["layers"]


def test_generation_ends_at_the_end_token_or_a_stop_text(spikefit, server, jobs, tmp_path):
    words = Tokenizer(models.WordLevel({word: id for id, word in enumerate(["</s>", "one", "two", "three", "four"])}))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    words.save(str(tmp_path / "words.json"))
    records = write_records(tmp_path / "texts.jsonl", ["one two three four"] * 100)
    model = jobs.train(records, tokenizer="words.json", **FIRES)["model_id"]
    client = Client(server.url, token=server.token)

    def written(*flags, **options):
        answer = client.generate(model, "one", temperature=0, max_tokens=6, **options)
        printed = spikefit.run("generate", model, "--prompt", "one", "--temperature", 0, "--max-tokens", 6, *flags)
        assert printed.stdout == f"one{answer['text']}\n"
        return answer["text"], answer["finish_reason"]

    assert written() == (" two three four", "end_token")
    assert written("--ignore-eos", ignore_eos=True) == (" two three four </s> one two", "length")
    assert written("--stop", "four", "--stop", "o thr", stop=["four", "o thr"]) == (" tw", "stop")
    # What was held back, in case it began the stop text, is not lost.
    assert written("--stop", "four five", stop="four five") == (" two three four", "end_token")
