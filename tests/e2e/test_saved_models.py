"""The PyTorch reference reads what spikefit saves, and spikefit reads what PyTorch saves."""

import dataclasses
import hashlib
import json

import pytest
import torch
from harness import flags
from safetensors.torch import load_file, save_file

from model import Config, SpikingEvoTextLM
from train import evaluate

TEXT = "".join(f"Neuron {i % 7} leaks {i % 3} times, then fires.\n" for i in range(150))
REQUEST = {"d_model": 30, "n_heads": 3, "time_steps": 3, "batch_size": 4, "seq_len": 19, "learning_rate": 0.01}


def reference(folder):
    saved = json.loads((folder / "config.json").read_text())
    fields = saved["request"] | {"vocab_size": saved["vocab_size"]}
    model = SpikingEvoTextLM(Config(**{field.name: fields[field.name] for field in dataclasses.fields(Config)}))
    tensors = load_file(folder / "model.safetensors")
    assert {name: tensor.dtype for name, tensor in tensors.items()} == {
        name: tensor.dtype for name, tensor in model.state_dict().items()
    }
    model.load_state_dict(tensors)
    return model


@torch.no_grad()
def log_likelihood(model, text, seq_len):
    tokens = torch.tensor([list(text.encode())])
    windows = (tokens[:, start : start + seq_len + 1] for start in range(0, tokens.shape[1] - 1, seq_len))
    return -sum(model.loss(window).item() * (window.shape[1] - 1) for window in windows)


@pytest.mark.parametrize("architecture", ["dense_chronospike", "sparse_event_memory"])
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 0.001), ("mixed", 0.01)])
def test_the_reference_loads_a_saved_model_and_gives_the_same_loss(
    spikefit, tmp_path, architecture, precision, tolerance
):
    (tmp_path / "text.txt").write_text(TEXT)
    request = REQUEST | {"architecture": architecture, "precision": precision, "steps": 40}
    job = spikefit.json("train", "text.txt", "--out", "model", *flags(request))
    folder = tmp_path / "model"
    model = reference(folder)
    tokens = torch.tensor(list(TEXT.encode()))
    assert job["validation_loss"] < 3
    assert job["validation_loss"] == pytest.approx(evaluate(model, tokens[-(len(tokens) // 10) :], 19), abs=tolerance)

    # PyTorch writes the tensors in another order.
    save_file(model.state_dict(), folder / "model.safetensors")
    manifest = json.loads((folder / "artifact_manifest.json").read_text())
    manifest["files"]["model.safetensors"] = hashlib.sha256((folder / "model.safetensors").read_bytes()).hexdigest()
    (folder / "artifact_manifest.json").write_text(json.dumps(manifest))
    scored = spikefit.json("eval", "model", "text.txt", "--seq-len", 33)
    assert scored["loss"] == pytest.approx(-log_likelihood(model, TEXT, 33) / (len(TEXT) - 1), abs=0.001)

    # A model that was trained in `mixed` is scored in `fp32` too.
    lines = [TEXT[start : 2 * start + 2].replace("\n", " ") for start in range(0, 80, 7)]
    (tmp_path / "lines.txt").write_text("\n".join(lines))
    scores = spikefit.json("score", "model", "lines.txt", "--lines", "--seq-len", 33)["scores"]
    expected = [log_likelihood(model, line, 33) for line in lines]
    assert [score["log_likelihood"] for score in scores] == pytest.approx(expected, abs=0.001)
