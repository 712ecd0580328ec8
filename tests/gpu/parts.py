"""The parts of the GPU check that test behaviour. Each docstring is printed in the report."""

import json
import math
import random
import sys
from collections import Counter

from harness import BINARY, BUILD, TINY, flags

TESTS = BUILD / "bin" / "test_cuda"
SPARSE = {"architecture": "sparse_event_memory"}


def kernels(host):
    """Every operation, and whole steps, against the CPU's: in fp32, in mixed, and with fp16 forced."""
    host.passes("kernels", TESTS, f"--gtest_filter={host.only_kernels or '*'}")


def byte_entropy(data):
    return -sum(count / len(data) * math.log(count / len(data)) for count in Counter(data).values())


def train(host):
    """A real run: the base preset learns a text, and its model then writes."""
    model = host.folder / "model"
    request = flags(host.trained)
    if not host.passes(f"train {' '.join(request)}", BINARY, "train", host.text(), *request, "--out", model):
        return
    job = host.json("jobs")["jobs"][0]
    host.expect(job["request"]["device"] == "cuda", f"it ran on {job['request']['device']}")
    memory = f"{job['peak_memory_mb']:,.0f} MiB, of which {job['capacity']['planned_mb']:,.0f} were planned"
    host.note(f"        {job['tokens_per_second']:,.0f} tokens/s in {memory}")
    with host.text().open("rb") as text:
        entropy = byte_entropy(text.read(1 << 22))
    losses = f"its validation loss is {job['validation_loss']:.3f}; the bytes' frequencies alone give {entropy:.3f}"
    host.expect(job["validation_loss"] < host.trained_loss_share * entropy, losses)
    written = host.json("generate", model, "--prompt", "The ", "--max-tokens", 100)["text"]
    host.expect(written != "", f"it wrote {written!r}")


def reference(host):
    """The whole model against the PyTorch reference."""
    pytest = [sys.executable, "-m", "pytest", "--tb=short", "-vv", "tests/oracle"]
    alone = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    host.passes("as it runs", *pytest, "-k", host.only_reference, share=0.7, **alone)
    host.passes("with fp16 forced", *pytest, "-k", f"{host.only_reference} and mixed", SPIKEFIT_CUDA_FP16="1", **alone)


def sanitizer(host):
    """The mixed kernels under compute-sanitizer. It sees an overrun only past the end of the one allocation."""
    ours = ["--kernel-name", "kns=each_item"]
    operations = "*/mixed:-*Model*"
    tools = [
        ("racecheck", ours, operations),
        ("synccheck", ours, operations),
        # The module checks each status itself, and cuBLASLt makes calls that it expects to fail.
        ("memcheck", ["--report-api-errors", "no"], "*Model.*Step*/mixed"),
    ]
    for number, (tool, options, tests) in enumerate(tools):
        command = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1", *options]
        only = f"--gtest_filter={host.only_kernels or tests}"
        host.passes(tool, *command, TESTS, only, share=1 / (len(tools) - number))


def varied_requests(host):
    draw = random.Random(0)
    choices = host.memory_sizes | {
        "architecture": ["dense_chronospike"] * 3 + [SPARSE["architecture"]],
        "n_heads": [1, 2, 4, 8],
        "micro_batch_size": [2, 4, 32],
        "neuron_type": ["LIF", "EvoLIF", "Izhikevich", "ILIF", "ReLU"],
        "precision": ["mixed", "mixed", "fp32"],
    }
    most_mb = min(host.free_mb() / 2, 16384)
    count = 0
    while count < host.memory_requests:
        request = {name: draw.choice(values) for name, values in choices.items()}
        request["micro_batch_size"] = min(request["micro_batch_size"], request["batch_size"])
        if json.loads(host.run("capacity", *flags(request), "--json").stdout)["planned_mb"] < most_mb:
            count += 1
            yield request


def memory(host):
    """The fall in the card's free memory is at least the plan, and at most 1.05 times the plan plus the reserve."""
    reserve = host.json("capacity", *flags(TINY))["reserve_mb"]
    for request in [TINY, *varied_requests(host)]:
        before = host.settled_free_mb()
        job = host.launch(request | {"steps": 10**9}, 3)
        taken = before - host.free_mb()
        host.cancel(job, "--force")
        planned, recorded = job["capacity"]["planned_mb"], job["peak_memory_mb"]
        figures = (
            f"planned {planned:7.0f}, taken {taken:7.0f}, gap {taken - planned:+5.0f}, recorded {recorded:7.0f} MiB"
        )
        # The card's figures are in whole MiB.
        kept = planned - 1 <= taken <= 1.05 * planned + reserve and planned - 1 <= recorded <= taken + 2
        host.expect(kept, f"{figures}: {' '.join(flags(request))}")


def refusal(host):
    """With the card filled by another process, a dense request is refused and an unchecked one fails at its start."""
    request = flags(host.trained | {"steps": 3})
    host.json("capacity", *request)
    with host.filled():
        report = host.json("train", *request, code=3)["detail"]["capacity"]
        needs = f"needs {report['required_mb']:.0f} MiB, of {report['available_mb']:.0f} free"
        host.expect(report["fits"] is False, needs)
        host.expect(host.json("jobs")["jobs"] == [], "no job was made")
        error = host.json("train", *request, *flags(SPARSE), code=1)["error"]
        host.expect(error["kind"] == "out_of_memory", f"sparse: {error['kind']}: {error['message']}")
    host.expect(host.json("train", *request)["state"] == "completed", "the same request trains once the card is free")


def cancelled_run(host, name, request):
    """A job that was cancelled midway, its request and its model's folder. A run that ends first is made longer."""
    while True:
        folder = host.folder / f"{name}-{request['steps']}"
        job = host.cancel(host.launch(request, 1, "--out", folder))
        if job["state"] != "completed" and job["step"] < job["steps"]:
            return job, request, folder
        request = request | {"steps": 3 * request["steps"]}


def resume(host):
    """A run that is cancelled and resumed gives the same model, byte for byte."""
    counting = {"neuron_type": "ILIF", "optimizer": "muon", "dropout": 0.1, "micro_batch_size": 5}
    for name, changes in {"dense": {}, "counting": counting, "sparse": SPARSE}.items():
        stopped, request, resumed = cancelled_run(host, name, host.resumed | changes)
        host.json("resume", stopped["job_id"])
        whole = host.folder / f"{name}-whole"
        ended = host.json("train", *flags(request), "--out", whole)
        same = (whole / "model.safetensors").read_bytes() == (resumed / "model.safetensors").read_bytes()
        figures = f"resumed from step {stopped['step']} of {stopped['steps']}; loss {ended['train_loss']:.3f}"
        host.expect(same and stopped["step"] > 0, f"{name}: {figures}")


def scale(host):
    """The base preset, whose products take other kernels than the tests' do: twice alike, and close to fp32."""

    def losses(name, *more, **env):
        # In halves, so that fp32 fits a card of 8 GiB.
        request = {"micro_batch_size": host.base.batch_size // 2, "learning_rate": host.scale_learning_rate}
        host.runner().ours(host.base, 10, *flags(request | {"out": host.folder / name}), *more, **env)
        newest = host.json("jobs")["jobs"][0]
        return [row["train_loss"] for row in host.json("jobs", "metrics", newest["job_id"])["metrics"]]

    exact = losses("fp32", "--precision", "fp32")
    host.expect(exact[-1] < exact[0] - 0.2, f"fp32 goes from a loss of {exact[0]:.3f} to {exact[-1]:.3f}")
    for name, forced in {"mixed": "0", "again": "0", "fp16": "1"}.items():
        gaps = [abs(a - b) for a, b in zip(losses(name, SPIKEFIT_CUDA_FP16=forced), exact, strict=True)]
        figures = f"{gaps[0]:.4f} from fp32 at first, and at most {max(gaps):.4f}"
        host.expect(gaps[0] <= 0.01 and max(gaps) <= 0.04, f"{name}: {figures}")
    models = {(host.folder / name / "model.safetensors").read_bytes() for name in ("mixed", "again")}
    host.expect(len(models) == 1, "two runs give the same model")
