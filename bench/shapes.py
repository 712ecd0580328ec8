"""Random requests for the forecast's benchmarks."""

import random

Request = dict[str, int | str]


def dense_multiply_adds(request: Request, vocab_size: int = 256) -> int:
    """Of one step's matrices and attention, if spikes were multiplied like any other number."""
    d_model, seq_len = int(request["d_model"]), int(request["seq_len"])
    rows = 1 if request["neuron_type"] in ("ILIF", "ReLU") else int(request["time_steps"])
    per_token = int(request["num_blocks"]) * rows * d_model * (12 * d_model + seq_len) + vocab_size * d_model
    return 3 * int(request["batch_size"]) * seq_len * per_token


def draw(chance: random.Random, least: float, most: float, vocab_size: int = 256) -> Request:
    """Any architecture, neuron, precision and optimizer, with a step of `least` to `most` dense multiply-adds."""
    while True:
        sparse = chance.random() < 0.15
        request: Request = {
            "architecture": "sparse_event_memory" if sparse else "dense_chronospike",
            "neuron_type": chance.choice(["LIF", "LIF", "LIF", "EvoLIF", "Izhikevich", "ILIF", "ILIF", "ReLU"]),
            "precision": chance.choice(["mixed", "mixed", "fp32"]),
            "optimizer": "adamw" if sparse else chance.choice(["adamw", "adamw", "muon"]),
            "d_model": chance.choice([32, 48, 64, 96, 128, 160, 192, 256, 320, 384, 512]),
            "n_heads": chance.choice([1, 2, 4, 4, 8]),
            "num_blocks": chance.randint(1, 6),
            "time_steps": chance.choice([1, 2, 3, 4, 4, 6, 8, 16]),
            "batch_size": chance.choice([1, 2, 4, 6, 8, 12, 16, 32]),
            "seq_len": chance.choice([16, 32, 48, 64, 96, 128, 192, 256, 512]),
        }
        if least <= dense_multiply_adds(request, vocab_size) <= most:
            return request
