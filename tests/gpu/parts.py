"""The parts of the GPU check. Each docstring is printed in the report."""

import json
import random
import sys

from harness import BUILD, TINY, flags
from runs import WORKLOADS, Runner

TESTS = BUILD / "bin" / "test_cuda"
SPARSE = {"architecture": "sparse_event_memory"}
BASE = WORKLOADS["base"]
RESUMED = {"preset": "small", "steps": 8000}
FILLER = """
import sys, torch
held = torch.empty(torch.cuda.mem_get_info()[0] - (1 << 30), dtype=torch.uint8, device="cuda")
print("filled", flush=True)
sys.stdin.read()
"""


def build(host):
    """The module, compiled with this host's toolkit."""
    folder = BUILD / "build"
    options = ["-G", "Ninja", f"-DCMAKE_LIBRARY_OUTPUT_DIRECTORY={BUILD / 'lib'}"]
    if host.passes("configure", "cmake", "-S", BUILD / "src/backend/cuda", "-B", folder, *options):
        host.passes("compile", "cmake", "--build", folder)


def kernels(host):
    """Every operation, and whole steps, against the CPU's: in fp32, in mixed, and with fp16 forced."""
    host.passes("kernels", TESTS, "--gtest_brief=1")


def reference(host):
    """The whole model against the PyTorch reference."""
    pytest = [sys.executable, "-m", "pytest", "--tb=short", "tests/oracle"]
    alone = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    host.passes("as it runs", *pytest, **alone)
    host.passes("with fp16 forced", *pytest, "-k", "mixed", SPIKEFIT_CUDA_FP16="1", **alone)


def sanitizer(host):
    """The same kernels under compute-sanitizer. The checks of shared memory and barriers skip cuBLASLt's."""
    for tool in ("memcheck", "racecheck", "synccheck"):
        # The module checks each status itself, and cuBLASLt makes calls that it expects to fail.
        ours = ["--report-api-errors", "no"] if tool == "memcheck" else ["--kernel-name", "kns=each_item"]
        command = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1", *ours]
        host.passes(tool, *command, TESTS, "--gtest_brief=1", "--gtest_filter=-*/fp16")


def varied_requests(host, count):
    draw = random.Random(0)
    choices = {
        "architecture": ["dense_chronospike"] * 3 + [SPARSE["architecture"]],
        "d_model": [64, 200, 256, 384, 512, 1000],
        "n_heads": [1, 2, 4, 8],
        "num_blocks": [1, 2, 4, 8],
        "time_steps": [1, 4, 8, 20],
        "batch_size": [4, 9, 16, 32],
        "micro_batch_size": [2, 4, 32],
        "seq_len": [33, 64, 256, 1000],
        "neuron_type": ["LIF", "EvoLIF", "Izhikevich"],
        "precision": ["mixed", "mixed", "fp32"],
    }
    most_mb = min(host.free_mb() / 2, 16384)
    while count > 0:
        request = {name: draw.choice(values) for name, values in choices.items()}
        request["micro_batch_size"] = min(request["micro_batch_size"], request["batch_size"])
        if json.loads(host.run("capacity", *flags(request), "--json").stdout)["planned_mb"] < most_mb:
            count -= 1
            yield request


def memory(host):
    """The fall in the card's free memory, against the plan plus the context, which the smallest job shows."""

    def measure(request):
        before = host.settled_free_mb()
        job = host.launch(request | {"steps": 10**9}, 3)
        taken = before - host.free_mb()
        host.cancel(job, "--force")
        return job["capacity"]["planned_mb"], taken, job["peak_memory_mb"]

    planned, taken, _ = measure(TINY)
    context = taken - planned
    host.expect(0 < context < 1024, f"the context takes {context:.0f} MiB")
    for request in varied_requests(host, 20):
        planned, taken, recorded = measure(request)
        gap = taken - planned - context
        figures = f"planned {planned:7.0f}, taken {taken:7.0f}, gap {gap:+5.0f}, recorded {recorded:7.0f} MiB"
        close = abs(gap) <= max(2, 0.01 * (planned + context))
        host.expect(close and planned <= recorded <= taken + 2, f"{figures}: {' '.join(flags(request))}")


def refusal(host):
    """With the card filled by another process, a dense request is refused and an unchecked one fails at its start."""
    request = flags({"preset": "base", "steps": 3})
    host.json("capacity", *request)
    filler = host.start([sys.executable, "-W", "ignore", "-c", FILLER])
    assert (line := filler.stdout.readline()) == "filled\n", line + filler.stdout.read()
    report = host.json("train", *request, code=3)["detail"]["capacity"]
    host.expect(report["fits"] is False, f"needs {report['required_mb']:.0f} MiB, of {report['available_mb']:.0f} free")
    host.expect(host.json("jobs")["jobs"] == [], "no job was made")
    error = host.json("train", *request, *flags(SPARSE), code=1)["error"]
    host.expect(error["kind"] == "out_of_memory", f"sparse: {error['kind']}: {error['message']}")
    filler.communicate()
    host.settled_free_mb()
    host.expect(host.json("train", *request)["state"] == "completed", "the same request trains once the card is free")


def resume(host):
    """A run that is cancelled and resumed gives the same model, byte for byte. That model then generates."""
    for name, changes in {"dense": {}, "micro-batches": {"micro_batch_size": 5}, "sparse": SPARSE}.items():
        whole, broken = host.folder / f"{name}-whole", host.folder / f"{name}-broken"
        ended = host.json("train", *flags(RESUMED | changes), "--out", whole)
        stopped = host.cancel(host.launch(RESUMED | changes, 1, "--out", broken))
        host.json("resume", stopped["job_id"])
        same = (whole / "model.safetensors").read_bytes() == (broken / "model.safetensors").read_bytes()
        figures = f"resumed from step {stopped['step']} of {stopped['steps']}; loss {ended['train_loss']:.3f}"
        host.expect(same and 0 < stopped["step"] < stopped["steps"], f"{name}: {figures}")
        text = host.json("generate", whole, "--prompt", "The ", "--max-tokens", 60)["text"]
        host.expect(text != "", f"{name} wrote {text!r}")


def scale(host):
    """The base preset, whose products take other kernels than the tests' do: twice alike, and close to fp32."""
    runner = Runner(host.folder, None, "cuda")

    def train(name, *more, **env):
        # In halves, so that fp32 fits a card of 8 GiB.
        request = {"micro_batch_size": BASE.batch_size // 2, "learning_rate": 0.0006, "out": host.folder / name}
        runner.ours(BASE, 10, *flags(request), *more, **env)
        newest = host.json("jobs")["jobs"][0]
        return [row["train_loss"] for row in host.json("jobs", "metrics", newest["job_id"])["metrics"]]

    exact = train("fp32", "--precision", "fp32")
    host.expect(exact[-1] < exact[0] - 0.2, f"fp32 goes from a loss of {exact[0]:.3f} to {exact[-1]:.3f}")
    for name, forced in {"mixed": "0", "again": "0", "fp16": "1"}.items():
        gaps = [abs(a - b) for a, b in zip(train(name, SPIKEFIT_CUDA_FP16=forced), exact, strict=True)]
        figures = f"{gaps[0]:.4f} from fp32 at first, and at most {max(gaps):.4f}"
        host.expect(gaps[0] <= 0.01 and max(gaps) <= 0.04, f"{name}: {figures}")
    models = {(host.folder / name / "model.safetensors").read_bytes() for name in ("mixed", "again")}
    host.expect(len(models) == 1, "two runs give the same model")


def benchmark(host):
    """The base preset with 30,522 tokens, beside PyTorch's best mode. Neither's memory counts the context."""
    runner = Runner(host.folder, None, "cuda")

    def shown(label, figures):
        host.note(f"{label:28} {figures.tokens_per_second:10,.0f} tokens/s {figures.peak_mb:8,.0f} MiB")
        return figures

    ours = shown("spikefit", runner.ours(BASE, 200))
    peers = []
    for mode in (["--bf16", "--compile"], ["--bf16"], ["--compile"], []):
        label = " ".join(["PyTorch", *mode])
        try:
            peers.append(shown(label, runner.peer(BASE, 30, *mode)))
        except RuntimeError as error:
            host.expect("OutOfMemoryError" in str(error), f"{label} did not run: {error}")
    assert peers, "PyTorch ran in no mode."
    faster = ours.tokens_per_second / max(peer.tokens_per_second for peer in peers)
    leaner = ours.peak_mb / min(peer.peak_mb for peer in peers)
    host.expect(faster >= 2, f"{faster:.2f}x the speed of its fastest mode; the goal is 2")
    host.expect(leaner <= 0.5, f"{leaner:.2f} of the memory of its leanest mode; the goal is 0.5")


PARTS = {
    part.__name__: part for part in (build, kernels, reference, sanitizer, memory, refusal, resume, scale, benchmark)
}
