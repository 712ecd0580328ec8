"""What can be done with a job's results, and what is kept for how long."""

import csv
import io
import math
import tarfile

import pytest
from harness import TINY, flags


@pytest.fixture
def model(jobs, corpus):
    return jobs.train(corpus, "--out", "model", steps=300, learning_rate=0.02, d_model=32)


def test_a_model_writes_the_same_by_id_job_folder_and_http(spikefit, server, model):
    options = {"prompt": "発火 ", "max_tokens": 101, "seed": 7}
    text = server.post(f"models/{model['model_id']}/generate", options).json["text"]
    assert "発火" in text or "膜電位" in text
    for name in (model["model_id"], model["job_id"], "model"):
        assert spikefit.run("generate", name, *flags(options)).stdout == f"発火 {text}\n"
    fresh = spikefit.json("generate", "model")
    assert fresh["text"] == spikefit.json("generate", "model", "--seed", fresh["seed"])["text"] != text


def test_the_limit_cuts_no_character_in_two(spikefit, model):
    greedy = ["generate", "model", "--prompt", "the 膜", "--temperature", "0", "--max-tokens"]
    assert [spikefit.json(*greedy, count)["text"] for count in (2, 3, 4)] == ["", "電", "電"]


def test_the_raster_has_every_token_and_time_step(server, model):
    answer = server.post(f"models/{model['job_id']}/generate", {"max_tokens": 9, "raster": True}).json
    assert "".join(answer["raster"]["tokens"]) == answer["text"]
    whole = [layer for layer in answer["raster"]["layers"] if layer["shown"] == layer["channels"]]
    assert sum(layer["firing_rate"] for layer in whole) > 0
    for layer in whole:
        assert len(layer["spikes"]) == 16 * 9 * TINY["time_steps"]
        fired = int(layer["spikes"], 16).bit_count()
        assert fired == pytest.approx(layer["firing_rate"] * 9 * TINY["time_steps"] * layer["channels"])


def test_eval_of_the_held_out_text_gives_the_validation_loss(spikefit, jobs, tmp_path):
    text = "".join(f"{number} squared is {number**2}. " for number in range(400))[:8000]
    (tmp_path / "all.txt").write_text(text)
    (tmp_path / "end.txt").write_text(text[6000:])
    job = jobs.train("all.txt", steps=50, learning_rate=0.01, validation_fraction=0.25)
    scores = spikefit.json("eval", job["model_id"], "end.txt")
    assert scores["loss"] == pytest.approx(job["validation_loss"], abs=1e-4)
    assert scores["perplexity"] == pytest.approx(math.exp(scores["loss"]))
    assert scores["bits_per_byte"] == pytest.approx(scores["loss"] / math.log(2))
    assert min(scores["synaptic_operations_per_token"], max(scores["firing_rates"].values())) > 0
    assert spikefit.json("eval", job["model_id"], "end.txt", "--seq-len", "300")["tokens"] == 1800
    assert (
        "seq_len" in spikefit.json("eval", job["model_id"], "end.txt", "--seq-len", "2000", code=2)["detail"]["message"]
    )


def test_a_damaged_model_is_refused_by_file_name(spikefit, model, corpus, tmp_path):
    weights = tmp_path / "model" / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-1] + b"\x01")
    for args in (["generate", "model"], ["eval", "model", corpus]):
        assert "model.safetensors" in spikefit.json(*args, code=1)["detail"]["message"]


def test_training_further_inherits_the_structure_and_the_weights(spikefit, model, corpus):
    further = spikefit.json("train", corpus, "--base-model-id", model["model_id"], "--steps", "1", "--seq-len", "16")
    assert [further["request"][name] for name in ("d_model", "time_steps", "batch_size")] == [32, 2, 16]
    assert further["validation_loss"] == pytest.approx(model["validation_loss"], abs=0.1)
    assert spikefit.json("models", "show", further["model_id"])["base_model_id"] == model["model_id"]
    refusal = spikefit.json("train", "--base-model-id", model["model_id"], "--d-model", "64", code=2)
    assert list(refusal["detail"]["fields"]) == ["d_model"]


def test_a_job_keeps_its_own_copy_of_a_base_checkpoint(spikefit, jobs):
    base = jobs.cancelled()["job_id"]
    child = jobs.start(base_model_id=base)
    spikefit.json("jobs", "delete", base)
    jobs.stepping(child)
    spikefit.json("jobs", "cancel", child)
    spikefit.json("resume", child, "--detach")
    assert jobs.stepping(child)["request"]["base_model_id"] == base


def test_what_an_unfinished_job_needs_cannot_be_deleted(spikefit, server, jobs, model, corpus):
    job = jobs.cancelled(corpus, base_model_id=model["model_id"], d_model=32)
    needed = [f"datasets/{job['request']['dataset']}", f"models/{model['model_id']}"]
    assert [server.delete(path).status for path in needed] == [409, 409]
    spikefit.json("jobs", "delete", job["job_id"])
    assert [server.delete(path).status < 300 for path in needed] == [True, True]
    assert [server.get(path).status for path in needed] == [404, 404]
    assert jobs.show(model["job_id"])["model_id"] is None
    assert list(spikefit.home.glob("models/*")) == []


def test_a_model_outlives_its_job_and_downloads_whole(spikefit, server, model, tmp_path):
    spikefit.json("jobs", "delete", model["job_id"])
    spikefit.json("models", "export", model["model_id"], "again")
    with tarfile.open(fileobj=io.BytesIO(server.get(f"models/{model['model_id']}/download").body)) as archive:
        files = {member.name: archive.extractfile(member).read() for member in archive}
    for folder in ("model", "again"):
        assert files == {
            f"{model['model_id']}/{path.name}": path.read_bytes() for path in (tmp_path / folder).iterdir()
        }
    (listed,) = spikefit.json("models")["models"]
    assert listed["parameters"] == model["capacity"]["parameters"]


def test_a_job_pins_its_tokenizer_and_a_model_carries_it(spikefit, jobs, corpus, tmp_path):
    made = spikefit.json("tokenizer", "train", corpus, "--vocab-size", "280", "--name", "words")
    assert made in spikefit.json("tokenizer")["tokenizers"]
    stopped = jobs.cancelled(corpus, tokenizer="words")
    done = jobs.train(corpus, "--out", "model", tokenizer="words")
    spikefit.json("tokenizer", "delete", "words")
    spikefit.json("clean")
    spikefit.json("resume", stopped["job_id"], "--detach")
    jobs.when(stopped["job_id"], lambda job: job["step"] > stopped["step"])
    assert jobs.train(corpus, base_model_id=done["model_id"])["capacity"]["vocab_size"] == made["vocab_size"]
    assert spikefit.json("capacity", "--tokenizer", "model/tokenizer.json")["vocab_size"] == made["vocab_size"]

    scores = spikefit.json("eval", "model", corpus)
    bits = scores["loss"] * scores["tokens"] / math.log(2)
    assert scores["bits_per_byte"] == pytest.approx(bits / len(corpus.read_bytes()), rel=0.01)
    (tmp_path / "short.txt").write_text("the " * 6)
    assert "seq_len" in jobs.train("short.txt", tokenizer="model/tokenizer.json", code=2)["detail"]["message"]


def test_metrics_come_in_pages_thinned_or_as_csv(spikefit, server, model):
    path = f"jobs/{model['job_id']}/metrics"
    whole = server.get(path).json
    rows = whole["metrics"]
    assert [row["step"] for row in rows] == list(range(1, 301))
    assert list(rows[0]["firing_rates"]) == whole["layers"]
    assert rows[-1]["validation_loss"] == model["validation_loss"]
    assert server.get(f"{path}?after_step=298").json["metrics"] == rows[298:]

    thinned = spikefit.json("jobs", "metrics", model["job_id"], "--max-points", "7")["metrics"]
    assert [row["step"] for row in thinned] == [43, 86, 129, 172, 215, 258, 300]
    assert thinned[1]["train_loss"] == pytest.approx(sum(row["train_loss"] for row in rows[43:86]) / 43)
    assert thinned[-1]["validation_loss"] == model["validation_loss"]
    table = list(csv.DictReader(io.StringIO(spikefit.run("jobs", "metrics", model["job_id"]).stdout)))
    assert [float(row["train_loss"]) for row in table] == [row["train_loss"] for row in rows]


def test_clean_keeps_checkpoints_and_text_when_the_store_is_lost(spikefit, jobs, tmp_path):
    (tmp_path / "text").write_text("The text of a job that was stopped. " * 50)
    jobs.cancelled("text")
    spikefit.wait_for_workers()
    (spikefit.home / "store.sqlite").unlink()
    assert spikefit.json("clean")["freed_bytes"] == 0
    spikefit.json("datasets", "add", "text")
    spikefit.json("clean")
    assert list(spikefit.home.glob("jobs/*/checkpoints/*/model.safetensors"))


def test_clean_frees_only_what_no_job_needs(spikefit, jobs, tmp_path):
    for name in ("done", "stopped", "added"):
        (tmp_path / name).write_text(f"The text that was {name}. " * 50)
    done = jobs.train("done", checkpoint_every=2)
    stopped = jobs.cancelled("stopped")
    ids = {stopped["request"]["dataset"], spikefit.json("datasets", "add", "added")["dataset_id"]}
    never_listed = spikefit.home / "jobs" / ("job-" + done["job_id"].removeprefix("job-")[::-1])
    users_own = [spikefit.home / "jobs" / name for name in ("train.sbatch", "job-1/notes.txt", "job-sweep-lr-001/log")]
    for path in (never_listed / "lock", *users_own):
        path.parent.mkdir(exist_ok=True)
        path.write_text("left")

    freed = spikefit.json("clean")
    assert min(freed["checkpoint_bytes"], freed["text_bytes"], freed["leftover_bytes"]) > 0
    assert [path.exists() for path in (never_listed, *users_own)] == [False, True, True, True]
    assert {dataset["dataset_id"] for dataset in spikefit.json("datasets")["datasets"]} == ids
    assert {path.parts[-3] for path in spikefit.home.glob("jobs/*/checkpoints/*")} == {stopped["job_id"]}
    assert [spikefit.run("generate", job["job_id"]).returncode for job in (done, stopped)] == [0, 0]
    assert spikefit.json("clean")["freed_bytes"] == 0
