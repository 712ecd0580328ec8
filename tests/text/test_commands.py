"""The text layer as the commands use it."""

import gzip
import json

import pytest
from spikefit import Client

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


def write_splits(folder):
    folder.mkdir()
    (folder / "README.md").write_text("A card.")
    for split in ("train", "validation", "test"):
        (folder / f"{split}.jsonl").write_text((json.dumps({"text": f"Some {split} text. " * 5}) + "\n") * 2)
    return folder


def test_a_launch_says_what_it_took_and_validates_on_the_split(spikefit, tmp_path):
    folder = write_splits(tmp_path / "set")
    done = spikefit.run("train", folder, *TINY)
    job = spikefit.json("jobs")["jobs"][0]
    assert job["text_summary"] + "\n" in done.stdout
    assert job["text_summary"] == (
        f"Text: {folder} (files: 1; field: text; documents: 2; bytes: 172). "
        "Left out: README.md, test.jsonl (files: 2). "
        f"Held out for validation: {folder} (validation split) (files: 1; field: text; documents: 2; bytes: 222)."
    )
    named = spikefit.json("train", folder / "train.jsonl", "--validation", folder / "validation.jsonl", *TINY)
    assert (named["request"], named["validation_loss"]) == (job["request"], job["validation_loss"])
    scored = spikefit.json("eval", job["model_id"], folder)
    assert scored["text_summary"].endswith("bytes: 222). Left out: README.md, test.jsonl, train.jsonl (files: 3).")

    asked = spikefit.json("train", folder, "--validation-fraction", 0.25, *TINY)
    assert asked["request"]["validation_dataset"] is None
    assert asked["text_summary"].endswith("validation.jsonl (files: 3). Held out for validation: the last 25%.")


def test_validation_files_may_repeat_and_are_read_with_the_text_flags(spikefit, tmp_path):
    paths = [tmp_path / name for name in ("a.txt", "b.txt", "c.txt")]
    for path in paths:
        path.write_text(f"id;body\n{path.stem};The words that are in {path.name}.\n")
    flags = ["--validation", paths[2], f"--validation={paths[1]}", "--text-field", "body"]
    job = spikefit.json("train", paths[0], *flags, *TINY)
    held_out = spikefit.json("datasets", "show", job["request"]["validation_dataset"])
    assert held_out["preview"] == "The words that are in c.txt.\n\nThe words that are in b.txt."


def test_an_uploaded_folder_keeps_its_validation_split_for_any_launch(spikefit, server, tmp_path):
    client = Client(server.url, token=server.token)
    dataset = client.upload(write_splits(tmp_path / "set"))
    assert (dataset["files"], dataset["text_field"], dataset["left_out"]) == (1, "text", "README.md, test.jsonl")
    assert "Held out for validation: set.tar (validation split)" in dataset["summary"]
    spikefit.json("clean")
    request = {"dataset": dataset["dataset_id"], "d_model": 16, "seq_len": 8, "steps": 2, "device": "cpu"}
    job = client.train(request)
    assert job["request"]["validation_dataset"] == dataset["validation_dataset"]
    assert job["text_summary"] == dataset["summary"]

    # A launch on the same text leaves the added dataset as it was.
    spikefit.json("train", tmp_path / "set/train.jsonl", *TINY)
    assert dataset in client.datasets()
    client.delete_dataset(dataset["validation_dataset"])
    assert server.post("train/start", request).detail["code"] == "validation_split_gone"


@pytest.mark.parametrize("damage", ["", '{"format_version": 2}'])
def test_a_damaged_record_shows_as_that_and_harms_nothing_else(spikefit, tmp_path, damage):
    ids = []
    for name in ("bad", "good"):
        (tmp_path / name).write_text(f"the {name} cat sat on the mat. " * 20)
        ids.append(spikefit.json("datasets", "add", tmp_path / name)["dataset_id"])
        spikefit.json("tokenizer", "train", tmp_path / name, "--vocab-size", 260 + len(ids), "--name", name)
    for record in (spikefit.home / "datasets" / ids[0] / "dataset.json", spikefit.home / "tokenizers/bad.json"):
        record.write_text(damage)

    spikefit.json("clean")
    assert len(list(spikefit.home.glob("tokenizers/pinned/*"))) == 2
    listed = spikefit.json("datasets")["datasets"]
    assert [(each["dataset_id"], each["damaged"]) for each in listed] == [(ids[1], False), (ids[0], True)]
    assert "dataset.json" in listed[1]["error"]
    assert [each["name"] for each in spikefit.json("tokenizer", "list")["tokenizers"] if each["damaged"]] == ["bad"]
    for command, names in {"datasets": ids[::-1], "tokenizer": ["good", "bad"]}.items():
        assert "(damaged)" in spikefit.run(command, "list").stdout
        assert spikefit.run(command, "delete", *names).returncode == 0
        assert "(damaged)" not in spikefit.run(command, "list").stdout


def test_an_emptied_tokenizer_is_named_before_a_job_exists(spikefit, tmp_path):
    text = tmp_path / "a.txt"
    text.write_text("the cat sat on the mat. " * 50)
    make = ["tokenizer", "train", text, "--vocab-size", 260, "--name", "mine"]
    spikefit.json(*make)
    first = spikefit.json("train", text, "--tokenizer", "mine", *TINY)
    (pinned,) = spikefit.home.glob("tokenizers/pinned/*/tokenizer.json")
    pinned.write_text("")
    refusal = spikefit.json("train", text, "--tokenizer", "mine", *TINY, code=1)["detail"]
    assert f"{pinned} is damaged" in refusal["message"] and spikefit.json("jobs")["total"] == 1
    spikefit.json(*make)
    assert spikefit.json("train", text, "--tokenizer", "mine", *TINY)["train_loss"] == first["train_loss"]
