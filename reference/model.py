"""The models of docs/models.md in PyTorch: the oracle for values and gradients, and the peer for speed.

Activations are (time_steps, batch, seq_len, channels). State-dict keys are the tensor names of
model.safetensors.
"""

import math
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

ENCODE_GAIN = 1.5
SCORE_GAIN = 4.0
READ_GAIN = 2.0
LEAK = {"LIF": 0.5, "EvoLIF": 230 / 256, "Izhikevich": 0.5}


@dataclass(frozen=True)
class Config:
    vocab_size: int = 256
    architecture: str = "dense_chronospike"
    d_model: int = 128
    n_heads: int = 4
    num_blocks: int = 2
    time_steps: int = 4
    neuron_type: str = "LIF"
    connectivity: float = 0.25


def lif(current: Tensor) -> Tensor:
    v = torch.zeros_like(current[0], dtype=torch.float32)
    margins = []
    for i in current:
        u = 0.5 * v + i
        margins.append(u - 1)
        v = u * (u < 1)
    return torch.stack(margins)


def evo_lif(current: Tensor) -> Tensor:
    v = torch.zeros_like(current[0], dtype=torch.float32)
    margins = []
    for i in current:
        u = (torch.floor(v * (230 / 256)) + torch.round(1024 * i.float())).clamp(-32768, 32767)
        margins.append(u / 1024 - 1)
        v = u * (u < 1024)
    return torch.stack(margins)


def izhikevich(current: Tensor) -> Tensor:
    v = torch.full_like(current[0], -65, dtype=torch.float32)
    w = torch.full_like(v, -13)
    margins = []
    for i in current:
        u = (v + (0.04 * v + 5) * v + 140 - w + 40 * i.float()).clamp(min=-80)
        margins.append((u - 30) / 95)
        w = w + 0.02 * (0.2 * v - w) + 8 * (u >= 30)
        v = torch.where(u >= 30, -65, u)
    return torch.stack(margins)


DYNAMICS = {"LIF": lif, "EvoLIF": evo_lif, "Izhikevich": izhikevich}


class Fire(torch.autograd.Function):
    """Input currents to spikes. Every neuron type shares the surrogate backward pass."""

    @staticmethod
    def forward(ctx: Any, current: Tensor, neuron_type: str) -> Tensor:
        margin = DYNAMICS[neuron_type](current).to(current.dtype)
        ctx.leak = LEAK[neuron_type]
        ctx.save_for_backward(margin)
        return (margin >= 0).to(current.dtype)

    @staticmethod
    def backward(ctx: Any, grad_spikes: Tensor) -> tuple[Tensor, None]:
        (margin,) = ctx.saved_tensors
        later = torch.zeros_like(margin[0], dtype=torch.float32)
        grads = []
        for t in reversed(range(len(margin))):
            z = margin[t].float()
            later = grad_spikes[t] / (1 + 16 * z * z) + ctx.leak * (z < 0) * later
            grads.append(later.to(margin.dtype))
        return torch.stack(grads[::-1]), None


def rms_norm(x: Tensor) -> Tensor:
    return F.rms_norm(x, (x.shape[-1],), eps=1e-5)


def encode(x: Tensor, neuron_type: str) -> Tensor:
    """Spikes of the residual stream; the first half of the channels arrives one token late."""
    spikes = Fire.apply(ENCODE_GAIN * rms_norm(x), neuron_type)
    half = x.shape[-1] // 2
    return torch.cat([F.pad(spikes[..., :-1, :half], (0, 0, 1, 0)), spikes[..., half:]], -1)


def linear(inputs: int, outputs: int, std: float) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=std)
    nn.init.zeros_(layer.bias)
    return layer


def residual_std(config: Config) -> float:
    return 0.02 * math.sqrt(2 / config.num_blocks)


class DenseBlock(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        d = config.d_model
        self.config = config
        self.qkv = linear(d, 3 * d, 1.5 / math.sqrt(d))
        self.out = linear(d, d, residual_std(config))
        self.up = linear(d, 4 * d, 1.5 / math.sqrt(d))
        self.down = linear(4 * d, d, residual_std(config))

    def forward(self, x: Tensor) -> Tensor:
        steps, batch, length, d = x.shape
        heads, neuron = self.config.n_heads, self.config.neuron_type
        qkv = Fire.apply(self.qkv(encode(x, neuron)), neuron)
        q, k, v = qkv.view(steps * batch, length, 3, heads, d // heads).permute(2, 0, 3, 1, 4)
        position = torch.arange(length, device=x.device)
        lag = position[:, None] - position
        slope = 2 ** (-6 * torch.arange(heads, device=x.device) / heads)
        decay = (-slope[:, None, None] * lag).masked_fill(lag < 0, -math.inf)
        scale = SCORE_GAIN / math.sqrt(d // heads)
        read = F.scaled_dot_product_attention(q, k, v, attn_mask=decay[None].to(q.dtype), scale=scale)
        x = x + self.out(Fire.apply(READ_GAIN * read.transpose(1, 2).reshape(x.shape), neuron))
        return x + self.down(Fire.apply(self.up(encode(x, neuron)), neuron))


class SparseLinear(nn.Module):
    """Each output reads a fixed random subset of the inputs."""

    def __init__(self, inputs: int, outputs: int, connectivity: float, std: float) -> None:
        super().__init__()
        fan_in = math.ceil(connectivity * inputs)
        self.inputs = inputs
        self.weight = nn.Parameter(torch.randn(outputs, fan_in) * std * math.sqrt(inputs / fan_in))
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.register_buffer("index", torch.rand(outputs, inputs).argsort()[:, :fan_in].sort().values.int())

    def forward(self, spikes: Tensor) -> Tensor:
        dense = self.weight.new_zeros(len(self.weight), self.inputs).scatter(1, self.index.long(), self.weight)
        return F.linear(spikes, dense, self.bias)


class EventMemoryBlock(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        d = config.d_model
        self.config = config
        self.up = SparseLinear(d, 4 * d, config.connectivity, 1.5 / math.sqrt(d))
        self.down = SparseLinear(4 * d, d, config.connectivity, residual_std(config))

    def forward(self, x: Tensor) -> Tensor:
        neuron = self.config.neuron_type
        current = self.up(encode(x, neuron))
        channel = torch.arange(current.shape[-1], device=x.device)
        keep = 1 - 2.0 ** -(channel % 8 - 3).clamp(min=0)
        trace, traces = torch.zeros_like(current[:, :, 0]), []
        for token in current.unbind(2):
            trace = keep * trace + (1 - keep * keep).sqrt() * token
            traces.append(trace)
        return x + self.down(Fire.apply(torch.stack(traces, 2), neuron))


BLOCKS = {"dense_chronospike": DenseBlock, "sparse_event_memory": EventMemoryBlock}


class SpikingEvoTextLM(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.embedding = nn.Embedding(config.vocab_size, config.d_model)
        nn.init.normal_(self.embedding.weight, std=0.1)
        self.blocks = nn.ModuleList(BLOCKS[config.architecture](config) for _ in range(config.num_blocks))
        self.readout_mix = nn.Parameter(torch.zeros(1))
        self.readout_gain = nn.Parameter(torch.ones(config.d_model))
        self.head = linear(config.d_model, config.vocab_size, 0.02)

    def forward(self, tokens: Tensor) -> Tensor:
        embedded = self.embedding(tokens)
        x = embedded.expand(self.config.time_steps, -1, -1, -1)
        for block in self.blocks:
            x = block(x)
        return self.head(self.readout_gain * rms_norm(x.mean(0) + self.readout_mix * embedded))

    def loss(self, windows: Tensor) -> Tensor:
        """Mean next-token cross-entropy of (batch, seq_len + 1) token windows."""
        return F.cross_entropy(self(windows[:, :-1]).flatten(0, 1), windows[:, 1:].flatten())
