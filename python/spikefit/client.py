"""The routes of the HTTP API as methods."""

import copy
import json
import os
import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any, Literal, cast
from urllib.parse import quote

from . import transport
from .errors import DoesNotFit, InvalidRequest, JobFailed
from .folders import MODEL_FILES, packed, unpack
from .local import LocalServer
from .shapes import (
    AddedSweep,
    Capacity,
    Cleanup,
    Dataset,
    Device,
    Devices,
    DiskUsage,
    Evaluation,
    Generation,
    Job,
    JobState,
    Metric,
    Model,
    Queue,
    QueueEntry,
    Request,
    Score,
    SweepReport,
    SweepSummary,
    Tokenizer,
)

OnProgress = Callable[[Job], object]
ModelFormat = Literal["spikefit", "transformers"]


def _given(**options: object) -> dict[str, object]:
    return {name: value for name, value in options.items() if value is not None}


def _listed(texts: str | Iterable[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)


Vary = Mapping[str, Iterable[float | str]]


def _sweep(name: str, request: Request, vary: Vary) -> dict[str, Any]:
    # A string is one value, not a list of its letters.
    lists = {field: [values] if isinstance(values, str) else list(values) for field, values in vary.items()}
    return {"name": name, "request": dict(request), "vary": lists}


class Client:
    """Calls the server at `url`, else at SPIKEFIT_URL, else one that it starts itself and stops on close().

    `token` defaults to SPIKEFIT_TOKEN, and then to the local home's, which goes to that home's own server only.
    `timeout` is how many seconds the server may stay silent.
    """

    def __init__(self, url: str | None = None, *, token: str | None = None, timeout: float | None = 600) -> None:
        self._url = url or os.environ.get("SPIKEFIT_URL")
        self._local = LocalServer()
        self._token = token or os.environ.get("SPIKEFIT_TOKEN")
        self._timeout = timeout

    @property
    def url(self) -> str:
        """The server's address."""
        return self._url_and_token()[0]

    @property
    def page_url(self) -> str:
        """The page's address, with the token where the client was given one or started the server. Keep it private."""
        url, token = self._url_and_token()
        return url.rstrip("/") + (f"/#token={quote(token, safe='')}" if token else "/")

    def close(self) -> None:
        self._local.close()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def capacity(
        self,
        request: Request,
        *,
        gpu_free_mb: float | None = None,
        gpu_total_mb: float | None = None,
        ranks: int | None = None,
    ) -> Capacity:
        """Whether the request fits now, or fits an imagined card. It changes nothing."""
        query = {"gpu_free_mb": gpu_free_mb, "gpu_total_mb": gpu_total_mb, "ranks": ranks}
        return cast(Capacity, self._json("POST", "training-capacity", body=request, query=query))

    def start(self, request: Request) -> Job:
        """Checks the request and starts its job. Raises DoesNotFit or InvalidRequest, and then there is no job."""
        try:
            return cast(Job, self._json("POST", "train", "start", body=request))
        except DoesNotFit as refusal:
            refusal.detail["request"] = copy.copy(request)
            raise

    def wait(self, job_id: str, on_progress: OnProgress | None = None) -> Job:
        """The job once it has ended, failed or not. `on_progress` gets it a few times a second, and at the end."""
        began = time.monotonic()
        report_at = began
        while True:
            job = self.job(job_id)
            ended = job["state"] not in ("starting", "running")
            if on_progress is not None and (ended or time.monotonic() >= report_at):
                report_at = time.monotonic() + 0.2
                on_progress(job)
            if ended:
                return job
            # The pause grows with the time waited, so that a short job's end is noticed soon.
            time.sleep(min(0.2, 0.01 + (time.monotonic() - began) / 50))

    def train(self, request: Request, on_progress: OnProgress | None = None) -> Job:
        """start(), then wait(). Raises JobFailed unless the job completes. If this is interrupted, the job goes on."""
        job = self.wait(self.start(request)["job_id"], on_progress)
        if job["state"] != "completed":
            cause = f": {job['error']['message']}" if job["error"] else "."
            detail = {**(job["error"] or {}), "job": job}
            raise JobFailed(f"Job {job['job_id']} ended as {job['state']}{cause}", detail=detail)
        return job

    def job(self, job_id: str) -> Job:
        return cast(Job, self._json("GET", "jobs", job_id))

    def jobs(self, *, name: str | None = None, state: JobState | None = None, sweep: str | None = None) -> list[Job]:
        """All of them that match, newest first."""
        return self._all("jobs", "job_id", name=name, state=state, sweep=sweep)

    def metrics(self, job_id: str, *, after_step: int = 0, max_points: int | None = None) -> list[Metric]:
        """A row for each step, or at most `max_points` rows that each stand for several."""
        rows: list[Metric] = []
        while True:
            query = {"after_step": rows[-1]["step"] if rows else after_step, "max_points": max_points}
            page = self._json("GET", "jobs", job_id, "metrics", query=query)
            rows += page["metrics"]
            if not page["more"]:
                return rows

    def cancel(self, job_id: str, *, force: bool = False) -> Job:
        """Asks the job to save a checkpoint and end, and returns at once. `force` ends it in mid-step, without one."""
        return cast(Job, self._json("POST", "jobs", job_id, "cancel", query={"force": "true" if force else None}))

    def resume(self, job_id: str, *, gpu: int | str | None = None) -> Job:
        """Checks again, and goes on from the last checkpoint. `gpu` replaces the job's own. May raise DoesNotFit."""
        return cast(Job, self._json("POST", "jobs", job_id, "resume", query={"gpu": gpu}))

    def delete_job(self, job_id: str) -> None:
        self._json("DELETE", "jobs", job_id)

    def enqueue(self, request: Request, *, parallel: int | None = None) -> QueueEntry:
        """Checks the request, and lets it wait for its turn. Raises DoesNotFit if no device could ever hold it."""
        return cast(QueueEntry, self._json("POST", "queue", body=request, query={"parallel": parallel}))

    def queue(self) -> Queue:
        """The entries that wait or whose job is live, and who else waits for a device."""
        return cast(Queue, self._json("GET", "queue"))

    def entry(self, entry_id: str) -> QueueEntry:
        return cast(QueueEntry, self._json("GET", "queue", entry_id))

    def remove_entry(self, entry_id: str) -> None:
        self._json("DELETE", "queue", entry_id)

    def add_sweep(self, name: str, request: Request, vary: Vary, *, parallel: int | None = None) -> AddedSweep:
        """Checks each combination of the values in `vary`, and queues those that the sweep of this name lacks."""
        body = _sweep(name, request, vary)
        return cast(AddedSweep, self._json("POST", "sweeps", body=body, query={"parallel": parallel}))

    def slurm_array(self, name: str, request: Request, vary: Vary) -> str:
        """The same sweep as a script for `sbatch`. It queues nothing."""
        return cast(str, self._json("POST", "slurm-array", body=_sweep(name, request, vary))["script"])

    def sweeps(self) -> list[SweepSummary]:
        return cast(list[SweepSummary], self._json("GET", "sweeps")["sweeps"])

    def sweep(self, name: str) -> SweepReport:
        """Each combination's mean and spread over seeds."""
        return cast(SweepReport, self._json("GET", "sweeps", name))

    def sweep_csv(self, name: str) -> str:
        return b"".join(self._call("GET", ("sweeps", name), {"format": "csv"}, None)).decode()

    def remove_sweep(self, name: str) -> int:
        """Removes the sweep's entries that still wait, and returns how many there were. Its jobs stay."""
        return cast(int, self._json("DELETE", "sweeps", name)["removed"])

    def upload(
        self,
        path: str | os.PathLike[str],
        *,
        encoding: str | None = None,
        text_field: str | None = None,
        delimiter: str | None = None,
    ) -> Dataset:
        """Streams a file or folder to the server. The answer's `summary` says what was taken and left out.

        Give its `dataset_id` as a request's `dataset` or `validation_dataset`.
        """
        given = Path(path)
        name = f"{given.resolve().name}.tar" if given.is_dir() else given.name
        query = {"name": name, "encoding": encoding, "text_field": text_field, "delimiter": delimiter}
        with packed(given) if given.is_dir() else given.open("rb") as file:
            return cast(Dataset, json.loads(b"".join(self._call("POST", ("datasets",), query, file))))

    def datasets(self) -> list[Dataset]:
        return cast(list[Dataset], self._json("GET", "datasets")["datasets"])

    def delete_dataset(self, dataset_id: str) -> None:
        self._json("DELETE", "datasets", dataset_id)

    def model(self, model_id: str) -> Model:
        return cast(Model, self._json("GET", "models", model_id))

    def models(self) -> list[Model]:
        """All of them, newest first."""
        return self._all("models", "model_id")

    def import_model(self, path: str | os.PathLike[str], *, edited: bool = False) -> Model:
        """Checks a model folder or a downloaded tar, and adds it. A tar must match its manifest unless `edited`."""
        given = Path(path)
        query = {"edited": "true" if edited or given.is_dir() else None}
        with packed(given, only=MODEL_FILES) if given.is_dir() else given.open("rb") as file:
            return cast(Model, json.loads(b"".join(self._call("POST", ("models",), query, file))))

    def export_model(self, model_id: str, folder: str | os.PathLike[str], *, format: ModelFormat = "spikefit") -> None:
        """Writes the model into a missing or empty folder, for spikefit or for Hugging Face's `transformers`."""
        unpack(self._call("GET", ("models", model_id, "download"), {"format": format}, None), Path(folder))

    def download(self, model_id: str, path: str | os.PathLike[str]) -> None:
        """Writes the model's folder as a tar file, whole or not at all. It never replaces a file."""
        if os.path.lexists(path):
            raise FileExistsError(f"{path} exists already.")
        partial = Path(path).with_name(f".partial-{secrets.token_hex(8)}")
        try:
            with partial.open("xb") as file:
                file.writelines(self._call("GET", ("models", model_id, "download"), {}, None))
            partial.rename(path)
        finally:
            partial.unlink(missing_ok=True)

    def delete_model(self, model_id: str) -> None:
        self._json("DELETE", "models", model_id)

    def generate(
        self,
        model_id: str,
        prompt: str,
        *,
        max_tokens: int | None = None,
        temperature: float | None = None,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = None,
        device: Device | None = None,
        raster: bool = False,
        stop: str | Iterable[str] = (),
        ignore_eos: bool = False,
    ) -> Generation:
        """`model_id` may be a job's id, for its last checkpoint. config()["generation"] has the defaults.

        The text ends at the tokenizer's end token, unless `ignore_eos`, and just before any text of `stop`.
        """
        sampling = {"max_tokens": max_tokens, "temperature": temperature, "top_k": top_k, "top_p": top_p, "seed": seed}
        options = {"prompt": prompt, "device": device, "raster": raster, **sampling}
        given = _given(**options, stop=_listed(stop), ignore_eos=ignore_eos)
        return cast(Generation, self._json("POST", "models", model_id, "generate", body=given))

    def evaluate(
        self,
        model_id: str,
        texts: str | Iterable[str] | None = None,
        *,
        dataset: str | None = None,
        seq_len: int | None = None,
        stride: int | None = None,
        precision: Literal["fp32", "mixed"] | None = None,
        device: Device | None = None,
    ) -> Evaluation:
        """The model's loss, firing and operations on a text, on several documents, or on an uploaded `dataset`.

        A text of over 1 MiB must be uploaded.
        """
        given = _given(dataset=dataset, seq_len=seq_len, stride=stride, precision=precision, device=device)
        if texts is not None:
            given["texts"] = _listed(texts)
        return cast(Evaluation, self._json("POST", "models", model_id, "evaluate", body=given))

    def score(
        self,
        model_id: str,
        texts: str | Iterable[str] | None = None,
        *,
        dataset: str | None = None,
        lines: bool = False,
        seq_len: int | None = None,
        stride: int | None = None,
        precision: Literal["fp32", "mixed"] | None = None,
        device: Device | None = None,
    ) -> list[Score]:
        """The log-likelihood of each text, or of each document or line of an uploaded `dataset`, in order.

        Many texts are sent in several calls.
        """
        given = _given(dataset=dataset, lines=lines, seq_len=seq_len, stride=stride, precision=precision, device=device)
        bodies = [given] if texts is None else (given | {"texts": some} for some in transport.batches(_listed(texts)))
        answers = (self._json("POST", "models", model_id, "score", body=body) for body in bodies)
        return [score for answer in answers for score in answer["scores"]]

    def tokenizers(self) -> list[Tokenizer]:
        return cast(list[Tokenizer], self._json("GET", "tokenizers")["tokenizers"])

    def fetch_tokenizer(self, name: str) -> Tokenizer:
        """Has the server fetch a Hugging Face tokenizer, so that capacity() knows its vocabulary."""
        return cast(Tokenizer, self._json("POST", "tokenizers", body={"name": name}))

    def train_tokenizer(
        self,
        dataset_id: str,
        *,
        kind: Literal["bpe", "word"] = "bpe",
        vocab_size: int | None = None,
        name: str | None = None,
    ) -> Tokenizer:
        """Learns a tokenizer from an uploaded text. Give the answer's `name` as a request's `tokenizer`."""
        query = {"kind": kind, "vocab_size": vocab_size, "name": name}
        return cast(Tokenizer, self._json("POST", "datasets", dataset_id, "tokenizer", query=query))

    def clean(self, *, dry_run: bool = False) -> Cleanup:
        """Removes the checkpoints, texts and caches that no job or model needs. `dry_run` only says what would go."""
        return cast(Cleanup, self._json("POST", "clean", query={"dry_run": "true" if dry_run else None}))

    def disk(self, *, limit: int | None = None) -> DiskUsage:
        """What takes the room in the server's home folder, with its `limit` largest entries."""
        return cast(DiskUsage, self._json("GET", "disk", query={"limit": limit}))

    def devices(self) -> Devices:
        return cast(Devices, self._json("GET", "devices"))

    def config(self) -> dict[str, Any]:
        """The request's fields, defaults, limits and presets."""
        return cast(dict[str, Any], self._json("GET", "config"))

    def preset(self, name: str) -> Request:
        """The fields that a preset, such as `quick` or `small`, fills."""
        presets: dict[str, Request] = self.config()["presets"]
        if name not in presets:
            message = f"preset must be one of {', '.join(presets)}, not {name!r}."
            raise InvalidRequest(message, detail={"fields": {"preset": message}})
        return presets[name]

    def _all(self, route: str, key: str, **filters: str | None) -> list[Any]:
        found: dict[str, Any] = {}  # An entry can come twice, as new ones push it onto the next page.
        offset, total = 0, 1
        while offset < total:
            page = self._json("GET", route, query={"limit": 1000, "offset": offset, **filters})
            found |= {entry[key]: entry for entry in page[route]}
            offset, total = offset + page["limit"], page["total"]
        return list(found.values())

    def _json(
        self, method: str, *path: str, body: Mapping[str, Any] | None = None, query: Mapping[str, Any] | None = None
    ) -> Any:
        data = None if body is None else transport.encode(body)
        return json.loads(b"".join(self._call(method, path, query or {}, data)))

    def _call(
        self, method: str, path: tuple[str, ...], query: Mapping[str, Any], body: bytes | IO[bytes] | None
    ) -> Iterator[bytes]:
        url, token = self._url_and_token()
        return transport.call(url, method, path, query, body, token, self._timeout)

    def _url_and_token(self) -> tuple[str, str | None]:
        return (self._url, self._token) if self._url else self._local.url_and_token()
