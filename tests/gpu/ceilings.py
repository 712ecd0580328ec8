"""ceilings.py DEVICE SIZE: prints how fast PyTorch can copy memory and multiply 16-bit matrices there."""

import json
import statistics
import sys
import time

import torch

device, size = sys.argv[1], int(sys.argv[2])
native_bf16 = device != "cuda" or torch.cuda.get_device_capability()[0] >= 8


def seconds_of(work):
    """The median of five rounds, after one to warm up. Reading a result waits for the card."""
    rounds = []
    for _ in range(6):
        started = time.perf_counter()
        for _ in range(10):
            result = work()
        result.view(-1)[0].item()
        rounds.append((time.perf_counter() - started) / 10)
    return statistics.median(rounds[1:])


source = torch.randn(4 * size * size, device=device)
copy = torch.empty_like(source)
left, right = torch.randn(2, size, size, device=device).to(torch.bfloat16 if native_bf16 else torch.float16)
figures = {
    "bytes_per_second": 2 * source.nbytes / seconds_of(lambda: copy.copy_(source)),
    "flops_per_second": 2 * size**3 / seconds_of(lambda: left @ right),
}
print(json.dumps(figures))
