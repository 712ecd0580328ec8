"""The text layer as the commands use it."""

import gzip
import json

TINY = ["--d-model", 16, "--seq-len", 8, "--batch-size", 2, "--steps", 2, "--device", "cpu"]


def test_the_default_request_with_bert_has_the_policys_parameter_count(spikefit, hub_cache):
    report = spikefit.json("capacity", "--tokenizer", "google-bert/bert-base-uncased", HF_HOME=str(hub_cache))
    assert (report["vocab_size"], report["parameters"]) == (30_522, 8_239_803)


def test_from_packed_records_to_a_model_that_carries_its_tokenizer(spikefit, tmp_path):
    corpus, model = tmp_path / "a.jsonl.gz", tmp_path / "model"
    lines = (json.dumps({"body": f"猫 number {i} sat on the mat.", "url": "here"}) for i in range(100))
    corpus.write_bytes(gzip.compress("\r\n".join(lines).encode("utf-16")))
    text = [corpus, "--text-field", "body"]
    assert "'body', 'url'" in spikefit.json("train", corpus, *TINY, code=2)["detail"]["message"]

    assert spikefit.json("tokenizer", "train", *text, "--vocab-size", 280, "--name", "mine")["vocab_size"] == 280
    job = spikefit.json("train", *text, *TINY, "--tokenizer", "mine", "--out", model)
    assert (job["state"], job["unknown_token_share"]) == ("completed", 0)

    elsewhere = {"SPIKEFIT_HOME": str(tmp_path / "elsewhere")}
    assert 0 < spikefit.json("eval", model, *text, **elsewhere)["bits_per_byte"] < 8
    assert spikefit.run("generate", model, "--prompt", "猫 number", "--max-tokens", 5, **elsewhere).returncode == 0
