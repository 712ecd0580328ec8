"""The models of docs/models.md in PyTorch: the oracle for values and gradients, and the peer for speed.

Activations are (time_steps, batch, seq_len, channels); under ILIF and ReLU the first axis has length 1.
State-dict keys are the tensor names of model.safetensors.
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
COUNT_GAIN = 0.5
DROPOUT_STREAM = 2**61
FIXED_LEAK = {"EvoLIF": 230 / 256, "Izhikevich": 0.5}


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
    threshold: float = 1.0
    leak: float = 0.5
    dropout: float = 0.0
    firing_penalty: float = 0.0


def lif(current: Tensor, leak: float) -> Tensor:
    v = torch.zeros_like(current[0], dtype=torch.float32)
    margins = []
    for i in current:
        u = leak * v + i
        margins.append(u - 1)
        v = u * (u < 1)
    return torch.stack(margins)


def evo_lif(current: Tensor, leak: float) -> Tensor:
    v = torch.zeros_like(current[0], dtype=torch.float32)
    margins = []
    for i in current:
        u = (torch.floor(v * leak) + torch.round(1024 * i.float())).clamp(-32768, 32767)
        margins.append(u / 1024 - 1)
        v = u * (u < 1024)
    return torch.stack(margins)


def izhikevich(current: Tensor, _leak: float) -> Tensor:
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
    """Input currents to spikes, one time step after another. These neurons share the surrogate backward pass."""

    @staticmethod
    def forward(ctx: Any, current: Tensor, neuron_type: str, leak: float) -> Tensor:
        margin = DYNAMICS[neuron_type](current, leak).to(current.dtype)
        ctx.leak = leak
        ctx.save_for_backward(margin)
        return (margin >= 0).to(current.dtype)

    @staticmethod
    def backward(ctx: Any, grad_spikes: Tensor) -> tuple[Tensor, None, None]:
        (margin,) = ctx.saved_tensors
        later = torch.zeros_like(margin[0], dtype=torch.float32)
        grads = []
        for t in reversed(range(len(margin))):
            z = margin[t].float()
            later = grad_spikes[t] / (1 + 16 * z * z) + ctx.leak * (z < 0) * later
            grads.append(later.to(margin.dtype))
        return torch.stack(grads[::-1]), None, None


class Count(torch.autograd.Function):
    """The share of time steps in which a neuron fires when its current is steady.

    It starts at half its threshold, does not leak, and loses one threshold with each spike.
    """

    @staticmethod
    def forward(ctx: Any, current: Tensor, time_steps: int) -> Tensor:
        charge = time_steps * current.float()
        ctx.save_for_backward((charge > 0) & (charge < time_steps + 0.5))
        return ((charge + 0.5).floor().clamp(0, time_steps) / time_steps).to(current.dtype)

    @staticmethod
    def backward(ctx: Any, grad_rate: Tensor) -> tuple[Tensor, None]:
        (in_range,) = ctx.saved_tensors
        return grad_rate * in_range, None


def dropout_key(seed: int, step: int) -> int:
    """What the masks of one step, counted from 1, are drawn from. The mixing function is SplitMix64's."""
    bits, low = 0, 2**64 - 1
    for coordinate in (seed, DROPOUT_STREAM, step):
        bits = (bits + coordinate + 0x9E3779B97F4A7C15) & low
        bits = ((bits ^ bits >> 30) * 0xBF58476D1CE4E5B9) & low
        bits = ((bits ^ bits >> 27) * 0x94D049BB133111EB) & low
        bits ^= bits >> 31
    return bits % 2**32


def mix_bits(bits: Tensor) -> Tensor:
    """Chris Wellons's 32-bit hash "lowbias32", on the low half of int64."""
    low = 2**32 - 1
    bits = bits & low
    bits = ((bits ^ bits >> 16) * 0x7FEB352D) & low
    bits = ((bits ^ bits >> 15) * (0x846CA68B - 2**32)) & low
    return bits ^ bits >> 16


def dropout_mask(key: Tensor, layer: int, shape: torch.Size, rate: float) -> Tensor:
    """True for the neurons that are kept, by (window, position, channel). spikefit draws the same masks."""
    bits = mix_bits(key + layer)
    for size in shape:
        bits = mix_bits(bits[..., None] + torch.arange(size, device=key.device))
    return bits >= int(rate * 2**32)


class Neurons:
    """The neurons of one forward pass. It tallies their spikes for the firing penalty."""

    def __init__(self, config: Config, key: Tensor | None = None) -> None:
        """Dropout needs a `key`, which holds a dropout_key()."""
        self.config, self.key, self.drops = config, key, 0
        self.layers: list[Tensor] = []

    def __call__(self, current: Tensor) -> Tensor:
        kind = self.config.neuron_type
        if self.config.threshold != 1:
            current = current / self.config.threshold
        if kind == "ReLU":
            spikes = F.relu(COUNT_GAIN * current)
        elif kind == "ILIF":
            spikes = Count.apply(COUNT_GAIN * current, self.config.time_steps)
        else:
            spikes = Fire.apply(current, kind, FIXED_LEAK.get(kind, self.config.leak))
        self.layers.append(spikes)
        return spikes

    def drop(self, spikes: Tensor) -> Tensor:
        """Silences some neurons for all of a token's time steps."""
        if self.key is None or not self.config.dropout:
            return spikes
        kept = dropout_mask(self.key, self.drops, spikes.shape[1:], self.config.dropout)
        self.drops += 1
        return spikes * kept / (1 - self.config.dropout)

    def firing_rate(self) -> Tensor:
        total = torch.stack([spikes.float().sum() for spikes in self.layers]).sum()
        return total / sum(spikes.numel() for spikes in self.layers)


def rms_norm(x: Tensor) -> Tensor:
    return F.rms_norm(x, (x.shape[-1],), eps=1e-5)


def encode(x: Tensor, fire: Neurons) -> Tensor:
    """Spikes of the residual stream; the first half of the channels arrives one token late."""
    spikes = fire(ENCODE_GAIN * rms_norm(x))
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

    def forward(self, x: Tensor, fire: Neurons) -> Tensor:
        steps, batch, length, d = x.shape
        heads = self.config.n_heads
        qkv = fire(self.qkv(encode(x, fire)))
        q, k, v = qkv.view(steps * batch, length, 3, heads, d // heads).permute(2, 0, 3, 1, 4)
        position = torch.arange(length, device=x.device)
        lag = position[:, None] - position
        slope = 2 ** (-6 * torch.arange(heads, device=x.device) / heads)
        decay = (-slope[:, None, None] * lag).masked_fill(lag < 0, -math.inf)
        scale = SCORE_GAIN / math.sqrt(d // heads)
        read = F.scaled_dot_product_attention(q, k, v, attn_mask=decay[None].to(q.dtype), scale=scale)
        x = x + self.out(fire.drop(fire(READ_GAIN * read.transpose(1, 2).reshape(x.shape))))
        return x + self.down(fire.drop(fire(self.up(encode(x, fire)))))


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
        self.up = SparseLinear(d, 4 * d, config.connectivity, 1.5 / math.sqrt(d))
        self.down = SparseLinear(4 * d, d, config.connectivity, residual_std(config))

    def forward(self, x: Tensor, fire: Neurons) -> Tensor:
        current = self.up(encode(x, fire))
        channel = torch.arange(current.shape[-1], device=x.device)
        keep = 1 - 2.0 ** -(channel % 8 - 3).clamp(min=0)
        trace, traces = torch.zeros_like(current[:, :, 0]), []
        for token in current.unbind(2):
            trace = keep * trace + (1 - keep * keep).sqrt() * token
            traces.append(trace)
        return x + self.down(fire.drop(fire(torch.stack(traces, 2))))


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

    def forward(self, tokens: Tensor, fire: Neurons | None = None) -> Tensor:
        fire = fire or Neurons(self.config)
        embedded = self.embedding(tokens)
        x = embedded.expand(fire.config.time_steps if fire.config.neuron_type in DYNAMICS else 1, -1, -1, -1)
        for block in self.blocks:
            x = block(x, fire)
        return self.head(self.readout_gain * rms_norm(x.mean(0) + self.readout_mix * embedded))

    def loss(self, windows: Tensor, key: Tensor | None = None) -> Tensor:
        """Mean next-token cross-entropy of (batch, seq_len + 1) token windows. The penalty is in its gradient only.

        A training step passes its dropout_key() as `key`. Without one there is no dropout.
        """
        fire = Neurons(self.config, key)
        loss = F.cross_entropy(self(windows[:, :-1], fire).flatten(0, 1), windows[:, 1:].flatten())
        if not self.config.firing_penalty:
            return loss
        rate = fire.firing_rate()
        return loss + self.config.firing_penalty * (rate - rate.detach())
