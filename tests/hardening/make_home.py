"""Writes a small home, and what this version makes of it, as a new folder for test_stored_homes.py."""

import argparse
import contextlib
import json
import shutil
import sqlite3
import tempfile
from pathlib import Path

from harness import Spikefit

WORDS = ["?", "the", "neuron", "leaks", "fires", "発火"]
TOKENIZER = {
    "version": "1.0",
    "pre_tokenizer": {"type": "Whitespace"},
    "model": {"type": "WordLevel", "vocab": {word: i for i, word in enumerate(WORDS)}, "unk_token": "?"},
}
REQUEST = {"d_model": 8, "n_heads": 2, "num_blocks": 1, "time_steps": 2, "batch_size": 2, "seq_len": 8}
REQUEST |= {"tokenizer": "words", "precision": "fp32", "learning_rate": 0.05, "warmup_steps": 0}


def fill(spikefit):
    """Leaves a completed sparse job with its model, and a cancelled dense one with its checkpoint."""
    spikefit.home.with_name("tokenizer.json").write_text(json.dumps(TOKENIZER))
    spikefit.json("tokenizer", "add", "tokenizer.json", "--name", "words")
    server = spikefit.serve()
    dataset = server.post("datasets?name=words.txt", ("the neuron leaks the neuron fires 発火\n" * 30).encode()).json
    request = REQUEST | {"dataset": dataset["dataset_id"]}
    completed = server.post("train", request | {"architecture": "sparse_event_memory", "steps": 20}).json
    # Long windows make slow steps, and so few rows of metrics.
    slow = request | {"steps": 10**9, "batch_size": 4096, "seq_len": 16}
    job_id = server.post("train/start", slow).json["job_id"]
    server.job_when(job_id, lambda job: job["step"] >= 10)
    server.post(f"jobs/{job_id}/cancel")
    server.ended(job_id)
    spikefit.wait_for_workers()
    return dataset["dataset_id"], [completed["model_id"], job_id]


def forget_the_machine(home):
    with contextlib.closing(sqlite3.connect(home / "store.sqlite", isolation_level=None)) as store:
        store.execute("UPDATE jobs SET record = json_set(record, '$.host', 'elsewhere', '$.worker_pid', NULL)")
        store.execute("PRAGMA page_size = 1024")
        store.execute("VACUUM")
    for path in home.glob("jobs/*/job.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"host": "elsewhere", "worker_pid": None}) + "\n")
    for pattern in ("token", "lock", "worker.log", "*-journal"):
        for path in home.rglob(pattern):
            path.unlink()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    out = parser.parse_args().folder
    with tempfile.TemporaryDirectory() as scratch, Spikefit(Path(scratch) / "home") as program:
        dataset_id, models = fill(program)
        forget_the_machine(program.home)
        shutil.copytree(program.home, out / "home")
        text = program.home / "datasets" / dataset_id / "text"
        expected = {kind: program.json(kind)[kind] for kind in ("jobs", "datasets", "models")}
        expected["losses"] = {model: program.json("eval", model, text)["loss"] for model in models}
        (out / "expected.json").write_text(json.dumps(expected, ensure_ascii=False) + "\n")
