"""The engine against the PyTorch reference, on the same weights and batch. DEVICE=cuda tests that back end."""

import dataclasses
import functools
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from harness import BUILD
from muon import Muon

import model as reference

DEVICE = os.environ.get("DEVICE", "cpu")
FLAGS = set(Path("/proc/cpuinfo").read_text().split())
# What oneDNN is capped to, the flags that it needs, and the vector target that must then be chosen.
ISAS = [
    pytest.param(isa, target, marks=pytest.mark.skipif(not needs <= FLAGS, reason=f"this processor lacks {isa}"))
    for isa, needs, target in [
        ("SSE41", set(), "SSE2"),
        ("AVX2", {"avx2"}, "AVX2"),
        ("AVX512_CORE", {"avx512bw"}, "AVX3"),
        ("ALL", {"avx512_bf16", "avx512_vbmi2"}, "AVX3_ZEN4" if "AuthenticAMD" in FLAGS else "AVX3"),
    ]
]
if DEVICE != "cpu":
    ISAS = [("ALL", None)]
TOLERANCES = {"fp32": (0.001, 0.999), "mixed": (0.01, 0.98)}
# For the gradient of each tensor: the least cosine, and how far its norm may be off.
TENSOR_TOLERANCES = {"fp32": (0.99, 0.05), "mixed": (0.9, 0.15)}
ODD = {"d_model": 75, "n_heads": 3, "num_blocks": 2, "time_steps": 3, "batch_size": 7, "seq_len": 45, "vocab_size": 301}
SPARSE = {"architecture": "sparse_event_memory", "connectivity": 0.3}
NEURONS = [*reference.DYNAMICS, "ILIF", "ReLU"]
COUNTS = {"neuron_type": "ILIF"}


@functools.cache
def expected(items):
    """A model whose every tensor matters, its batch, its loss, and the loss and gradients of a first training step."""
    shape = dict(items)
    torch.manual_seed(0)
    names = {field.name for field in dataclasses.fields(reference.Config)}
    model = reference.SpikingEvoTextLM(reference.Config(**{name: shape[name] for name in names & shape.keys()}))
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.dim() == 1:
                parameter += 0.05 * torch.randn_like(parameter)
    # Zipf's law, as in text. The gradient of uniform tokens is only noise: the reference's own under bf16 autocast
    # has a cosine of 0.89 with it.
    frequency = 1 / (1 + torch.randperm(shape["vocab_size"])) ** 1.3
    windows = torch.multinomial(frequency.expand(shape["batch_size"], -1), shape["seq_len"] + 1, replacement=True)
    loss = model.loss(windows, torch.tensor(reference.dropout_key(0, 1)))
    loss.backward()
    return model, windows, model.loss(windows).item(), loss.item()


class Probe:
    def __init__(self, folder, shape, isa="ALL", threads=2, windows=None, **request):
        self.folder = folder
        self.model, self.windows, self.loss, self.training_loss = expected(tuple(shape.items()))
        for name, tensor in self.model.state_dict().items():
            tensor.numpy().tofile(folder / name)
        (self.windows if windows is None else windows).int().numpy().tofile(folder / "windows")
        request |= shape | {"device": DEVICE}
        vocab_size = request.pop("vocab_size")
        command = [BUILD / "bin" / "oracle_probe", json.dumps(request), str(vocab_size), str(threads), folder]
        self.figures = json.loads(subprocess.check_output(command, env=os.environ | {"ONEDNN_MAX_CPU_ISA": isa}))

    def read(self, name, dtype=np.float32):
        return torch.from_numpy(np.fromfile(self.folder / name, dtype))

    def tensors(self, suffix):
        return {name: self.read(f"{name}.{suffix}").view_as(like) for name, like in self.model.named_parameters()}

    def logits(self):
        return self.read("logits").view(self.windows.shape[1] - 1, -1)

    def check(self, precision):
        loss_within, least_cosine = TOLERANCES[precision]
        step = self.figures["steps"][0]
        assert step["loss"] == pytest.approx(self.training_loss, abs=loss_within)
        for loss in (self.figures["validation_loss"], self.figures["evaluation_loss"]):
            assert loss == pytest.approx(self.loss, abs=loss_within)
        ours = self.tensors("gradient1")
        theirs = {name: parameter.grad for name, parameter in self.model.named_parameters()}
        assert cosine(joined(ours), joined(theirs)) >= least_cosine
        assert step["gradient_norm"] == pytest.approx(joined(theirs).norm().item(), rel=1 - least_cosine + 0.002)
        tensor_cosine, tensor_norm_within = TENSOR_TOLERANCES[precision]
        assert {name: value for name in ours if (value := cosine(ours[name], theirs[name])) < tensor_cosine} == {}
        assert {name: tensor.norm().item() for name, tensor in ours.items()} == pytest.approx(
            {name: tensor.norm().item() for name, tensor in theirs.items()}, rel=tensor_norm_within
        )
        assert self.figures["parameters"] == len(joined(theirs))


def joined(tensors):
    return torch.cat([tensor.flatten() for tensor in tensors.values()]).double()


def cosine(a, b):
    return F.cosine_similarity(a.flatten().double(), b.flatten().double(), dim=0, eps=1e-30).item()


@pytest.mark.parametrize(("isa", "target"), ISAS)
@pytest.mark.parametrize("precision", TOLERANCES)
@pytest.mark.parametrize("neuron_type", NEURONS)
@pytest.mark.parametrize("architecture", [{}, SPARSE], ids=["dense", "sparse"])
def test_loss_and_gradients(tmp_path, architecture, neuron_type, precision, isa, target):
    probe = Probe(tmp_path, ODD | architecture | {"neuron_type": neuron_type}, isa, precision=precision)
    # On other makers' processors, Highway decides whether its Zen 4 target applies.
    assert DEVICE != "cpu" or probe.figures["target"] in {target, "AVX3_ZEN4" if isa == "ALL" else target}
    probe.check(precision)


SETTINGS = {"threshold": 0.8, "firing_penalty": 3.0, "dropout": 0.2}


@pytest.mark.parametrize(("isa", "target"), ISAS)
@pytest.mark.parametrize("precision", TOLERANCES)
@pytest.mark.parametrize(
    "model", [{"leak": 0.7}, COUNTS, COUNTS | SPARSE, {"neuron_type": "ReLU"}], ids=["LIF", "ILIF", "sparse", "ReLU"]
)
def test_all_settings_together(tmp_path, model, precision, isa, target):
    Probe(tmp_path, ODD | SETTINGS | model, isa, precision=precision).check(precision)


@pytest.mark.parametrize("setting", [{name: value} for name, value in (SETTINGS | {"leak": 0.9}).items()], ids=str)
def test_each_setting_changes_the_gradient_as_the_references_does(tmp_path, setting):
    probe = Probe(tmp_path, ODD | setting, precision="fp32")
    probe.check("fp32")
    without = {name: parameter.grad for name, parameter in expected(tuple(ODD.items()))[0].named_parameters()}
    assert cosine(joined(probe.tensors("gradient1")), joined(without)) < 0.99


SHAPES = {
    "small": {"d_model": 128, "n_heads": 4, "num_blocks": 4, "time_steps": 4, "batch_size": 12, "seq_len": 64},
    "least": {"d_model": 8, "n_heads": 8, "num_blocks": 1, "time_steps": 1, "batch_size": 40, "seq_len": 2},
    "long": {"d_model": 40, "n_heads": 4, "num_blocks": 1, "time_steps": 2, "batch_size": 1, "seq_len": 700},
    "wide": {"d_model": 530, "n_heads": 5, "num_blocks": 1, "time_steps": 2, "batch_size": 9, "seq_len": 33},
    "slow": {"d_model": 33, "n_heads": 1, "num_blocks": 1, "time_steps": 64, "batch_size": 3, "seq_len": 17},
    "words": {"d_model": 31, "n_heads": 1, "vocab_size": 5003},
}


@pytest.mark.parametrize("precision", TOLERANCES)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("neurons", [{}, COUNTS | {"time_steps": 7}], ids=["LIF", "ILIF"])
def test_other_shapes(tmp_path, neurons, shape, precision):
    Probe(tmp_path, ODD | SHAPES[shape] | neurons, threads=3, precision=precision).check(precision)


@pytest.mark.parametrize("micro_batch_size", [1, 3])
@pytest.mark.parametrize("threads", [1, 3])
def test_micro_batches_give_the_same_masks_and_gradient(tmp_path, threads, micro_batch_size):
    Probe(tmp_path, ODD | SETTINGS, threads=threads, precision="fp32", micro_batch_size=micro_batch_size).check("fp32")


@pytest.mark.parametrize("grad_clip", [0.05, 0])
@pytest.mark.parametrize("architecture", [{}, SPARSE], ids=["dense", "sparse"])
def test_clipping_and_adamw(tmp_path, architecture, grad_clip):
    probe = Probe(tmp_path, ODD | architecture, learning_rate=0.01, weight_decay=0.3, grad_clip=grad_clip)
    weights = {name: parameter.detach().clone() for name, parameter in probe.model.named_parameters()}
    groups = [{"params": [w], "weight_decay": 0.3 * (w.dim() > 1)} for w in weights.values()]
    optimizer = torch.optim.AdamW(groups, lr=0.01, betas=(0.9, 0.99))
    for step in (1, 2):
        for name, gradient in probe.tensors(f"gradient{step}").items():
            weights[name].grad = gradient
        assert torch.nn.utils.clip_grad_norm_(weights.values(), grad_clip or np.inf) > 0.05
        optimizer.step()
    torch.testing.assert_close(probe.tensors("updated"), weights, rtol=1e-5, atol=1e-6)
    assert probe.figures["steps"][1]["loss"] < probe.figures["steps"][0]["loss"] - 0.1


@pytest.mark.parametrize("threads", [1, 2, 4])
@pytest.mark.parametrize(("precision", "least_cosine"), [("fp32", 0.99999), ("mixed", 0.99)])
def test_muon(tmp_path, precision, least_cosine, threads):
    request = {"optimizer": "muon", "learning_rate": 0.01, "weight_decay": 0.3, "grad_clip": 0.05}
    probe = Probe(tmp_path, ODD | COUNTS, threads=threads, precision=precision, **request)
    first = {name: parameter.detach() for name, parameter in probe.model.named_parameters()}
    weights = {name: tensor.clone() for name, tensor in first.items()}
    matrices = {name for name in weights if name.startswith("blocks.") and weights[name].dim() == 2}
    groups = [{"params": [w], "weight_decay": 0.3 * (w.dim() > 1)} for n, w in weights.items() if n not in matrices]
    optimizers = [
        Muon([weights[name] for name in matrices], 0.01, 0.3, bf16=False),
        torch.optim.AdamW(groups, lr=0.01, betas=(0.9, 0.99)),
    ]
    for step in (1, 2):
        for name, gradient in probe.tensors(f"gradient{step}").items():
            weights[name].grad = gradient
        assert torch.nn.utils.clip_grad_norm_(weights.values(), 0.05) > 0.05
        for optimizer in optimizers:
            optimizer.step()
    for name, updated in probe.tensors("updated").items():
        ours, theirs = updated - first[name], weights[name] - first[name]
        assert cosine(ours, theirs) >= least_cosine, name
        assert ours.norm().item() == pytest.approx(theirs.norm().item(), rel=0.02 if precision == "mixed" else 1e-4)


@pytest.mark.parametrize("architecture", [{}, SPARSE, SHAPES["long"]], ids=["dense", "sparse", "long"])
@pytest.mark.parametrize("neuron_type", ["LIF", "ILIF", "ReLU"])
def test_cached_generation_gives_the_logits_of_a_whole_pass(tmp_path, neuron_type, architecture):
    probe = Probe(tmp_path, ODD | architecture | {"neuron_type": neuron_type}, precision="fp32")
    torch.testing.assert_close(probe.logits(), probe.model(probe.windows[:1, :-1])[0].detach(), rtol=0, atol=1e-4)


@pytest.mark.parametrize("precision", TOLERANCES)
@pytest.mark.parametrize("architecture", [{}, SPARSE], ids=["dense", "sparse"])
def test_no_output_depends_on_a_later_token(tmp_path, architecture, precision):
    """Generation cannot see later tokens, so a whole pass that has its losses has not seen them either."""
    probe = Probe(tmp_path, ODD | architecture | {"batch_size": 1}, precision=precision)
    loss = F.cross_entropy(probe.logits().double(), probe.windows[0, 1:]).item()
    # On a card the two take different kernels. In mixed, training also rounds each logit to bf16, by up to 2^-9 of its
    # size, and a loss moves by at most twice what its logits do. In fp32 they only add in another order.
    rounding = 2**-9 if precision == "mixed" else ODD["d_model"] * 2**-24
    within = 2e-6 if DEVICE == "cpu" else 2 * rounding * probe.logits().abs().max().item()
    assert probe.figures["steps"][0]["loss"] == pytest.approx(loss, abs=within)


@pytest.mark.parametrize("architecture", [{}, SPARSE], ids=["dense", "sparse"])
@pytest.mark.parametrize("neurons", [{}, COUNTS], ids=["LIF", "ILIF"])
def test_firing_rates_and_synaptic_operations(tmp_path, neurons, architecture):
    probe = Probe(tmp_path, ODD | architecture | neurons, precision="fp32")
    rates, operations = [], []

    def count(layer, inputs):
        rates.append(inputs[0].mean().item())
        operations.append(rates[-1] * ODD["time_steps"] * layer.weight.numel())

    hooks = [layer.register_forward_pre_hook(count) for block in probe.model.blocks for layer in block.children()]
    probe.model(probe.windows[:, :-1])
    for hook in hooks:
        hook.remove()
    step = probe.figures["steps"][0]
    # No matrix reads q, k and v.
    read = [rate for number, rate in enumerate(step["firing_rates"]) if architecture or number % 5 != 1]
    assert read == pytest.approx(rates, abs=1e-3)
    assert step["synaptic_operations"] == pytest.approx(sum(operations), rel=2e-3)


@pytest.mark.parametrize("architecture", [{}, SPARSE], ids=["dense", "sparse"])
def test_initial_weights_have_the_references_distribution(tmp_path, architecture):
    probe = Probe(tmp_path, ODD | architecture)
    fresh = reference.SpikingEvoTextLM(probe.model.config).state_dict()
    for name, theirs in fresh.items():
        ours = probe.read(f"{name}.initial", theirs.numpy().dtype).view_as(theirs)
        if theirs.dim() == 1:
            assert torch.equal(ours, theirs), name
        else:
            spread = theirs.float().std().item()
            assert ours.float().std().item() == pytest.approx(spread, rel=0.05), name
            assert ours.float().mean().item() == pytest.approx(theirs.float().mean().item(), abs=0.1 * spread), name
