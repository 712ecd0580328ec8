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
    (tmp_path / "end.txt").write_text(text[6000:7985])  # Validation reads whole windows only.
    job = jobs.train("all.txt", steps=50, learning_rate=0.01, validation_fraction=0.25)
    scores = spikefit.json("eval", job["model_id"], "end.txt", "--precision", "mixed")
    assert scores["loss"] == pytest.approx(job["validation_loss"], abs=1e-4)
    assert scores["perplexity"] == pytest.approx(math.exp(scores["loss"]))
    assert scores["bits_per_byte"] == pytest.approx(scores["loss"] / math.log(2))
    assert min(scores["synaptic_operations_per_token"], max(scores["firing_rates"].values())) > 0
    assert spikefit.json("eval", job["model_id"], "end.txt", "--seq-len", "2000")["tokens"] == 1984


def test_a_damaged_model_is_refused_by_file_name(spikefit, model, corpus, tmp_path):
    weights = tmp_path / "model" / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-1] + b"\x01")
    for args in (["generate", "model"], ["eval", "model", corpus]):
        assert "model.safetensors" in spikefit.json(*args, code=1)["detail"]["message"]


def test_training_further_inherits_the_structure_and_the_weights(spikefit, model, corpus):
    further = spikefit.json("train", corpus, "--base-model-id", model["model_id"], "--steps", "1", "--seq-len", "16")
    assert [further["request"][name] for name in ("d_model", "time_steps", "batch_size")] == [32, 2, 2]
    assert further["validation_loss"] == pytest.approx(model["validation_loss"], abs=0.1)
    assert spikefit.json("models", "show", further["model_id"])["base_model_id"] == model["model_id"]
    refusal = spikefit.json("train", "--base-model-id", model["model_id"], "--d-model", "64", code=2)
    assert list(refusal["detail"]["fields"]) == ["d_model"]


def test_training_further_takes_omitted_fields_and_the_text_from_the_base(spikefit, jobs, corpus):
    base = jobs.train(corpus, learning_rate=1e-30, steps=30, batch_size=4, seed=3)
    spikefit.json("clean")
    further = spikefit.json("train", "--base-model-id", base["model_id"])
    assert further["request"] == base["request"] | {"base_model_id": base["model_id"]}
    losses = [row["train_loss"] for job in (base, further) for row in jobs.metrics(job)]
    assert len(set(losses[:30]) & set(losses[30:])) < 3

    def request(job, **fields):
        found = spikefit.json("train", "--base-model-id", job["model_id"], *flags(fields))["request"]
        return [found[name] for name in ("steps", "warmup_steps", "micro_batch_size")]

    assert request(base, steps=10, batch_size=8) == [10, 1, 8]
    chosen = jobs.train(corpus, warmup_steps=4, batch_size=4, micro_batch_size=3)
    assert [request(chosen, steps=10), request(chosen, batch_size=2)] == [[10, 4, 3], [5, 4, 2]]

    spikefit.json("datasets", "delete", base["request"]["dataset"])
    refusal = spikefit.json("train", "--base-model-id", base["model_id"], code=2)["detail"]
    assert "no longer stored" in refusal["fields"]["dataset"]


def test_an_epoch_reads_every_window_once(spikefit, jobs, tmp_path):
    # The weights do not move, so the epoch's mean loss is that of the text's 60 consecutive windows.
    (tmp_path / "text").write_text("".join(f"{i * i % 997:>9}\n" for i in range(97))[:961])
    job = jobs.train("text", steps=30, learning_rate=1e-30, validation_fraction=0, precision="fp32")
    mean = sum(row["train_loss"] for row in jobs.metrics(job)) / 30
    assert mean == pytest.approx(spikefit.json("eval", job["model_id"], "text")["loss"], abs=1e-5)


@pytest.fixture
def overfits(spikefit, corpus, tmp_path):
    """Request fields under which the validation loss falls and then rises: that text is the corpus backwards."""
    # Five whole windows, so that validation and `eval` read the same tokens.
    (tmp_path / "backwards.txt").write_bytes(corpus.read_text().encode("ascii", "ignore")[80::-1])
    dataset = spikefit.json("datasets", "add", "backwards.txt")["dataset_id"]
    return {"validation_dataset": dataset, "learning_rate": 0.02, "warmup_steps": 0, "eval_every": 5, "batch_size": 4}


def test_a_validation_dataset_takes_the_place_of_the_held_out_end(spikefit, server, jobs, corpus, overfits):
    job = jobs.train(corpus, **overfits)
    scores = spikefit.json("eval", job["model_id"], "backwards.txt", "--precision", "mixed")
    assert job["validation_loss"] == pytest.approx(scores["loss"], abs=1e-4)
    whole = TINY | overfits | {"dataset": job["request"]["dataset"], "steps": None, "epochs": 1}
    assert server.post("train", whole).json["steps"] == math.ceil(len(corpus.read_bytes()) / (4 * 16))
    further = spikefit.json("train", "--base-model-id", job["model_id"])
    assert further["request"]["validation_dataset"] == overfits["validation_dataset"]

    for fields in ({"validation_dataset": "0123"}, overfits | {"seq_len": 500}):
        assert list(jobs.train(corpus, code=2, **fields)["detail"]["fields"]) == ["validation_dataset"]
    stopped = jobs.cancelled(corpus, **overfits)
    assert server.delete(f"datasets/{overfits['validation_dataset']}").status == 409
    spikefit.json("resume", stopped["job_id"], "--detach")
    jobs.when(stopped["job_id"], lambda job: job["step"] > stopped["step"] + 5 and job["validation_loss"])


def test_the_best_weights_are_a_model_that_outlasts_clean_and_the_job(spikefit, jobs, corpus, overfits):
    job = jobs.train(corpus, steps=150, **overfits)
    lowest = min((row["validation_loss"], row["step"]) for row in jobs.metrics(job) if row["validation_loss"])
    assert (job["best_validation_loss"], job["best_step"]) == lowest
    assert job["best_validation_loss"] < job["validation_loss"] - 0.1
    spikefit.json("clean")
    spikefit.json("jobs", "delete", job["job_id"])
    assert {model["model_id"] for model in spikefit.json("models")["models"]} == {job["model_id"], job["best_model_id"]}
    scores = spikefit.json("eval", job["best_model_id"], "backwards.txt", "--precision", "mixed")
    assert scores["loss"] == pytest.approx(lowest[0], abs=1e-4)

    short = jobs.train(corpus)
    assert (short["best_model_id"], short["best_step"]) == (short["model_id"], short["steps"])


def test_a_stopped_job_has_its_best_model_until_a_better_one_replaces_it(spikefit, jobs, corpus):
    job_id = jobs.start(corpus, eval_every=2, warmup_steps=0, learning_rate=1e-5)
    jobs.when(job_id, lambda job: job["validation_loss"])
    first = spikefit.json("jobs", "cancel", job_id)
    assert (first["state"], first["model_id"]) == ("cancelled", None)
    assert spikefit.json("models", "show", first["best_model_id"])["steps"] == first["best_step"]
    spikefit.json("resume", job_id, "--detach")
    jobs.when(job_id, lambda job: job["step"] > first["step"] + 20)
    second = spikefit.json("jobs", "cancel", job_id)
    assert second["best_step"] > first["best_step"]
    assert [model["model_id"] for model in spikefit.json("models")["models"]] == [second["best_model_id"]]
    assert [path.name for path in spikefit.home.glob("models/*")] == [second["best_model_id"]]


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
