"""Hugging Face's `transformers` loads an exported model, and agrees with spikefit."""

import pytest
import torch
from harness import flags
from transformers import AutoModelForCausalLM, AutoTokenizer, dynamic_module_utils

TEXT = "".join(f"Neuron {i % 7} leaks {i % 3} times, then 発火 Ā.\n" for i in range(60))
SEQ_LEN = 16
REQUEST = {"d_model": 24, "n_heads": 2, "num_blocks": 2, "time_steps": 3, "batch_size": 4, "seq_len": SEQ_LEN}
REQUEST |= {"steps": 30, "learning_rate": 0.01, "threshold": 0.9, "dropout": 0.1, "precision": "fp32"}


@pytest.fixture
def export(spikefit, tmp_path, monkeypatch):
    """Trains a model, and gives it and its tokenizer as `transformers` loads them."""
    monkeypatch.setattr(dynamic_module_utils, "HF_MODULES_CACHE", str(tmp_path.parent / "hf-modules"))
    (tmp_path / "text.txt").write_text(TEXT)

    def export(**fields):
        spikefit.json("train", "text.txt", "--out", "model", *flags(REQUEST | fields))
        spikefit.json("models", "export", "model", "hf", "--format", "transformers")
        return [
            kind.from_pretrained(tmp_path / "hf", trust_remote_code=True)
            for kind in (AutoModelForCausalLM, AutoTokenizer)
        ]

    return export


def loss_on(model, ids):
    """Of every token but the first, in consecutive windows. The last window is padded."""
    windows = [torch.tensor(ids[start : start + SEQ_LEN + 1]) for start in range(0, len(ids) - 1, SEQ_LEN)]
    batch = torch.nn.utils.rnn.pad_sequence(windows, batch_first=True, padding_value=-1)
    tokens = batch.clamp(min=0)
    return model(input_ids=tokens, attention_mask=batch >= 0, labels=tokens).loss.item()


@pytest.mark.parametrize("architecture", ["dense_chronospike", "sparse_event_memory"])
@pytest.mark.parametrize("neuron_type", ["LIF", "EvoLIF", "Izhikevich", "ILIF", "ReLU"])
def test_the_loss_is_that_of_eval(spikefit, export, architecture, neuron_type):
    model, tokenizer = export(architecture=architecture, neuron_type=neuron_type)
    scored = spikefit.json("eval", "model", "text.txt")
    ids = tokenizer(TEXT)["input_ids"][: scored["tokens"] + 1]
    assert scored["loss"] < 4
    assert loss_on(model, ids) == pytest.approx(scored["loss"], abs=0.002)


@pytest.mark.parametrize("kind", ["byte", "bpe", "word"])
def test_a_padded_batch_generates_and_scores_as_each_row_alone(spikefit, export, tmp_path, kind):
    if kind != "byte":
        spikefit.json("tokenizer", "train", "text.txt", "--kind", kind, "--vocab-size", 270, "--name", kind)
    model, tokenizer = export(tokenizer=kind)
    scored = spikefit.json("eval", "model", "text.txt")
    ids = tokenizer(TEXT)["input_ids"][: scored["tokens"] + 1]
    assert loss_on(model, ids) == pytest.approx(scored["loss"], abs=0.002)
    if kind == "byte":
        characters = "".join(map(chr, range(0x180))) + "発火"
        assert tokenizer(characters)["input_ids"] == list(characters.encode())
        assert tokenizer.decode(list(characters.encode())) == characters

    prompts = ["Neuron 1 leaks 2 times, then 発火 Ā.\nNeuron", "Neuron 3"]
    batch = tokenizer(prompts, padding=True, return_tensors="pt")
    alone = [tokenizer(prompt, return_tensors="pt")["input_ids"] for prompt in prompts]
    summed = sum(model(row, labels=row).loss.item() * (row.numel() - 1) for row in alone)
    count = sum(row.numel() - 1 for row in alone)
    assert model(**batch, labels=batch["input_ids"]).loss.item() == pytest.approx(summed / count, abs=1e-4)

    written = model.generate(**batch, max_new_tokens=3, do_sample=False, use_cache=True)
    for prompt, row in zip(prompts, tokenizer.batch_decode(written, skip_special_tokens=True), strict=True):
        text = spikefit.json("generate", "model", "--prompt", prompt, "--max-tokens", 3, "--temperature", 0)["text"]
        assert text
        # spikefit leaves out a character that the limit cuts in two.
        assert row.rstrip("\ufffd").split() == (prompt + text).split()

    # A step of training there, and back again.
    model.train()(**batch, labels=batch["input_ids"]).loss.backward()
    torch.optim.SGD(model.parameters(), lr=0.1).step()
    model.save_pretrained(tmp_path / "tuned")
    tokenizer.save_pretrained(tmp_path / "tuned")
    tuned = spikefit.json("eval", spikefit.json("models", "import", "tuned")["model_id"], "text.txt")["loss"]
    assert tuned != scored["loss"]
    assert loss_on(model.eval(), ids) == pytest.approx(tuned, abs=0.002)
