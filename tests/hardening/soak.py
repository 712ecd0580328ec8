"""Keeps one server busy with queries, launches and cancels, and fails if it grows or loses a job."""

import argparse
import collections
import concurrent.futures
import itertools
import random
import socket
import statistics
import tempfile
import time
from pathlib import Path

from harness import API, ENDLESS, HUGE, RTX_2070, TINY, Driver, Spikefit

IMAGINED_CARD = "training-capacity?gpu_free_mb=6000&gpu_total_mb=8000"
KEPT_JOBS = 12
# What the last third of the run may hold beyond the middle third. The first third fills caches and thread stacks.
ALLOWED_GROWTH = {"memory_kib": 1024, "descriptors": 2, "threads": 2}


class Traffic:
    def __init__(self, server):
        self.server = server
        self.counts = collections.Counter()
        self.kept = collections.deque()  # Each job not yet deleted, as it ended.
        self.uploads = itertools.count()

    def call(self, status, method, path, body=None):
        answer = self.server.call(method, path, body)
        assert answer.status == status, (method, path, answer.status, answer.body[:500])
        return answer

    def hang_up(self):
        with socket.create_connection(("127.0.0.1", self.server.port)) as client:
            head = f"POST {API}/datasets?name=cut.txt HTTP/1.1\r\nHost: 127.0.0.1:{self.server.port}\r\n"
            client.sendall(f"{head}{self.server.authorization}Content-Length: 9999\r\n\r\nhalf of a text".encode())

    def query(self, draw):
        request = {"d_model": 8 * draw.randint(1, 512), "n_heads": 1, "seq_len": draw.randint(2, 2048)}
        draw.choice(
            [
                lambda: self.call(200, "POST", "training-capacity", request),
                lambda: self.call(200, "POST", "training-capacity", request | {"device": "cuda"}),
                lambda: self.call(200, "POST", IMAGINED_CARD, request | {"device": "cuda"}),
                lambda: self.call(422, "POST", "training-capacity", {f"field{draw.random()}": 1}),
                lambda: self.call(422, "POST", "train/start", HUGE),
                lambda: self.call(404, "GET", f"jobs/{draw.getrandbits(48):x}"),
                lambda: self.call(200, "GET", draw.choice(["jobs", "models", "datasets", "tokenizers"])),
                lambda: self.call(200, "GET", draw.choice(["devices", "config", "/metrics", "/healthz", "/"])),
                self.hang_up,
            ]
        )()
        self.counts["queries"] += 1
        time.sleep(0.1)

    def cancel(self, job_id, after_step):
        self.server.job_when(job_id, lambda job: job["step"] >= after_step or job["ended_at"])
        self.call(200, "POST", f"jobs/{job_id}/cancel")
        job = self.server.ended(job_id)
        assert job["state"] == "cancelled", job
        self.counts["cancels"] += 1
        return job

    def run_and_cancel(self, draw, request):
        job = self.cancel(self.call(202, "POST", "train/start", request).json["job_id"], draw.randint(0, 1))
        if job["resumable"] and draw.random() < 0.5:
            self.call(202, "POST", f"jobs/{job['job_id']}/resume")
            self.counts["resumes"] += 1
            job = self.cancel(job["job_id"], job["step"] + 1)
        return job

    def run_to_the_end(self, request):
        job = self.call(200, "POST", "train", request).json
        assert (job["state"], job["step"]) == ("completed", request["steps"]), job
        assert len(self.call(200, "GET", f"jobs/{job['job_id']}/metrics").json["metrics"]) == request["steps"]
        self.call(200, "POST", f"models/{job['model_id']}/generate", {"prompt": "a", "max_tokens": 8, "raster": True})
        self.call(200, "GET", f"models/{job['model_id']}/download")
        return job

    def launch(self, draw):
        text = f"text {next(self.uploads)} of a neuron that fires\n" * 100
        dataset = self.call(201, "POST", "datasets?name=soak.txt", text).json["dataset_id"]
        fields = {"dataset": dataset, "architecture": draw.choice(["dense_chronospike", "sparse_event_memory"])}
        job = self.run_and_cancel(draw, ENDLESS | fields) if draw.random() < 0.5 else self.run_to_the_end(TINY | fields)
        self.kept.append(job)
        self.counts["jobs"] += 1
        time.sleep(4)

    def audit(self):
        """The server lists exactly the jobs that were launched and not deleted, each as it ended."""
        listed = self.call(200, "GET", "jobs?limit=1000").json["jobs"]
        ends = [{job["job_id"]: (job["state"], job["step"]) for job in jobs} for jobs in (listed, self.kept)]
        assert ends[0] == ends[1], ends
        while len(self.kept) > KEPT_JOBS:
            job = self.kept.popleft()
            self.call(200, "DELETE", f"jobs/{job['job_id']}")
            if job["model_id"]:
                self.call(200, "DELETE", f"models/{job['model_id']}")
            self.call(200, "DELETE", f"datasets/{job['request']['dataset']}")


def measure(pid):
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return {
        "memory_kib": int(status["RssAnon"].split()[0]),
        "descriptors": len(list(Path(f"/proc/{pid}/fd").iterdir())),
        "threads": int(status["Threads"]),
    }


def soak(spikefit, seconds):
    server = spikefit.serve()
    traffic, samples, end = Traffic(server), [], time.monotonic() + seconds

    def repeat(action, seed):
        draw = random.Random(seed)
        while time.monotonic() < end:
            action(draw)

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        try:
            running = [pool.submit(repeat, traffic.query, seed) for seed in (1, 2)]
            while time.monotonic() < end and not any(future.done() for future in running):
                list(pool.map(traffic.launch, [random.Random(len(samples) * 2 + lane) for lane in (0, 1)]))
                traffic.audit()
                samples.append(measure(server.process.pid))
        finally:
            end = 0
    for future in running:
        future.result()
    spikefit.wait_for_workers()

    print(dict(traffic.counts))
    size, grown = len(samples) // 3, []
    for name, allowed in ALLOWED_GROWTH.items():
        thirds = [statistics.median(row[name] for row in samples[i * size : (i + 1) * size]) for i in range(3)]
        print(f"{name}, the median of each third: {thirds}")
        grown += [name] * (thirds[2] > thirds[1] + allowed)
    assert not grown, f"these grew: {grown}"
    # The helper that reads the cards stays. A worker that was not reaped would show here.
    lists = Path(f"/proc/{server.process.pid}/task").glob("*/children")
    children = [Path(f"/proc/{pid}/comm").read_text().strip() for path in lists for pid in path.read_text().split()]
    assert children in ([], ["spikefit-probe"]), f"the server left children: {children}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("minutes", type=float, nargs="?", default=20)
    minutes = parser.parse_args().minutes
    with tempfile.TemporaryDirectory() as folder, Spikefit(Path(folder) / "home") as program:
        program.env |= Driver(Path(folder) / "cards", [RTX_2070]).env | {"CUDA_VISIBLE_DEVICES": "0"}
        soak(program, minutes * 60)
