"""The API's objects, as plain dictionaries. scripts/generate_types.py writes this file from /openapi.json. Do not edit it."""

# ruff: noqa: E501
# fmt: off

from typing import Literal, NotRequired, TypedDict

Device = Literal["cuda", "cpu"]
ErrorKind = Literal["invalid_request", "does_not_fit", "not_found", "conflict", "too_large", "out_of_memory", "cuda_unavailable", "diverged", "disk_full", "damaged", "unavailable", "io", "killed", "internal"]
FieldType = Literal["integer", "number", "choice", "text", "boolean"]
FinishReason = Literal["length", "end_token", "stop"]
JobState = Literal["starting", "running", "completed", "failed", "cancelled", "interrupted"]


class AddedSweep(TypedDict):
    """A sweep, with the entries that were missing and are now queued."""

    name: str
    combinations: int
    entry_ids: list[str]


class Capacity(TypedDict):
    """Whether a request fits, in MiB. `fits` is null when the report is unchecked, which allows a launch."""

    checked: bool
    fits: bool | None
    reason: str | None
    reason_message: Message | None
    device: Device
    gpu_index: int | None
    gpu_name: str | None
    gpu_uuid: str | None
    available_mb: float | None
    total_mb: float | None
    required_mb: float | None
    planned_mb: float | None
    reserve_mb: float | None
    optimizer_mb: float | None
    activation_mb: float | None
    parameters: int | None
    vocab_size: int | None
    effective_seq_len: int
    breakdown: list[Part]
    remedies: list[Remedy]
    processes: list[Process]
    hypothetical: bool
    ranks: int
    disk_mb: float | None
    other_gpus: list[OtherGpu]
    estimated_seconds: float | None
    notes: list[Message]


class Card(TypedDict):
    """A GPU. A launch uses the `selected` one, unless its `gpu` names another that is `visible`."""

    gpu_index: int | None
    gpu_name: str | None
    gpu_uuid: str
    available_mb: float | None
    total_mb: float | None
    reason: str | None
    reason_message: Message | None
    processes: list[Process]
    selected: bool
    visible: bool


class Cleanup(TypedDict):
    """What was removed from the home folder, or would be."""

    freed_bytes: int
    checkpoint_bytes: int
    text_bytes: int
    leftover_bytes: int
    busy: bool
    dry_run: bool
    paths: list[str]


class Config(TypedDict):
    """The request's fields, defaults and presets, and the server's limits."""

    version: str
    default_device: Device
    gpu_found: bool
    defaults: Request
    presets: dict[str, Request]
    fields: list[Field]
    generation: GenerateOptions
    limits: Limits


class Dataset(TypedDict):
    """A stored text. One that is `damaged` can only be deleted or added again, and `error` says why."""

    dataset_id: str
    name: str
    bytes: int
    documents: int
    preview: str
    created_at: str
    summary: str
    summary_message: Message
    files: int
    text_field: str | None
    empty_records: int
    left_out_files: int
    left_out: str | None
    validation_dataset: str | None
    damaged: bool
    error: str | None


class Datasets(TypedDict):
    """The datasets, newest first."""

    datasets: list[Dataset]


class Deleted(TypedDict):
    """The id of what was deleted."""

    deleted: str


class Detail(TypedDict):
    """`code` names the sentence in `message`, and `arguments` has the values in it."""

    message: str
    kind: str
    code: str
    arguments: dict[str, str | Message]
    fields: NotRequired[dict[str, str]]
    field_messages: NotRequired[dict[str, Message]]
    capacity: NotRequired[Capacity]
    request: NotRequired[Request]


class Devices(TypedDict):
    """The host and its cards. `reason` says why no card is selected."""

    default_device: Device
    gpu_found: bool
    reason: str | None
    reason_message: Message | None
    host: Host
    devices: list[Card]


class DiskItem(TypedDict):
    """A job, model, dataset or other entry of the home folder."""

    path: str
    name: str | None
    bytes: int


class DiskUsage(TypedDict):
    """What takes the room in the home folder."""

    home: str
    total_bytes: int
    job_bytes: int
    model_bytes: int
    text_bytes: int
    tokenizer_bytes: int
    other_bytes: int
    cleanable_bytes: int
    free_bytes: int | None
    largest: list[DiskItem]


class Error(TypedDict):
    """The body of every failure."""

    detail: Detail


class EvaluateOptions(TypedDict):
    """The text to evaluate on, and how."""

    dataset: NotRequired[str]
    seq_len: NotRequired[int | None]
    stride: NotRequired[int | None]
    precision: NotRequired[Literal["mixed", "fp32"]]
    device: NotRequired[Literal["cuda", "cpu"]]
    texts: NotRequired[list[str]]


class Evaluation(TypedDict):
    """A model's figures on every token of a text but the first."""

    loss: float
    perplexity: float
    word_perplexity: float | None
    bits_per_byte: float | None
    unknown_token_share: float
    tokens: int
    words: int
    seq_len: int
    stride: int
    precision: str
    firing_rates: dict[str, float] | None
    synaptic_operations_per_token: float | None
    operations_per_token: Operations
    energy_pj_per_token: float
    non_spiking_twin: Twin
    text_summary: str


class Failure(TypedDict):
    """Why a job failed."""

    kind: ErrorKind
    message: str
    code: str
    arguments: dict[str, str | Message]


class Field(TypedDict):
    """One field of the request, with all that a form needs to show it."""

    name: str
    flag: str
    type: FieldType
    help: str
    valid: str
    default: float | str | None
    default_rule: str | None
    default_rule_message: Message | None
    minimum: float | None
    maximum: float | None
    above_minimum: bool
    choices: list[str] | None
    pattern: str | None
    nullable: bool
    primary: bool
    inherited: bool
    size: bool


class GenerateOptions(TypedDict):
    """How to continue a prompt."""

    prompt: NotRequired[str]
    max_tokens: NotRequired[int]
    temperature: NotRequired[float]
    top_k: NotRequired[int]
    top_p: NotRequired[float]
    seed: NotRequired[int | None]
    device: NotRequired[Literal["cuda", "cpu"]]
    ignore_eos: NotRequired[bool]
    raster: NotRequired[bool]
    stop: NotRequired[list[str] | str]


class Generation(TypedDict):
    """`text` is what follows the prompt."""

    model_id: str | None
    prompt: str
    text: str
    tokens: int
    tokens_per_second: float | None
    seed: int
    finish_reason: FinishReason
    raster: Raster | None


class Host(TypedDict):
    """The host's memory, and the threads that a job would use."""

    available_mb: float | None
    total_mb: float | None
    threads: int


class Job(TypedDict):
    """A training run, as the store last saw it."""

    job_id: str
    state: JobState
    request: Request
    capacity: Capacity
    step: int
    steps: int | None
    train_loss: float | None
    validation_loss: float | None
    tokens_per_second: float | None
    peak_memory_mb: float | None
    model_id: str | None
    error: Failure | None
    phase: str | None
    seconds_left: float | None
    checkpoint_step: int | None
    unknown_token_share: float | None
    bits_per_byte: float | None
    cancel_requested: bool
    out: str | None
    host: str
    worker_pid: int | None
    created_at: str
    ended_at: str | None
    resumable: bool
    best_model_id: str | None
    best_validation_loss: float | None
    best_step: int | None
    damaged: bool
    text_summary: str | None
    text_summary_message: Message | None
    owner: str | None
    version: str | None


class Jobs(TypedDict):
    """A page of jobs, newest first."""

    jobs: list[Job]
    total: int
    limit: int
    offset: int


class Limits(TypedDict):
    """The most that one call may ask for."""

    upload_bytes: int
    max_tokens: int
    prompt_bytes: int
    page_size: int


class Message(TypedDict):
    """A sentence in English, with the code that names it and the values that it mentions."""

    message: str
    code: str
    arguments: dict[str, str | Message]


class Metric(TypedDict):
    """One step of a job, or the mean of several."""

    step: int
    train_loss: float | None
    validation_loss: float | None
    validation_step: int | None
    learning_rate: float | None
    gradient_norm: float | None
    tokens_per_second: float | None
    firing_rates: dict[str, float] | None


class Metrics(TypedDict):
    """A job's figures by step. `more` says to ask again after the last row."""

    job_id: str
    layers: list[str]
    steps_per_row: int
    more: bool
    metrics: list[Metric]


class Model(TypedDict):
    """A trained model."""

    model_id: str
    job_id: str | None
    name: str | None
    request: Request
    parameters: int
    vocab_size: int
    steps: int
    train_loss: float | None
    validation_loss: float | None
    base_model_id: str | None
    bytes: int
    created_at: str
    damaged: bool
    changed_files: list[str]


class Models(TypedDict):
    """A page of models, newest first."""

    models: list[Model]
    total: int
    limit: int
    offset: int


class Operations(TypedDict):
    """An estimate of the whole model's operations for one token."""

    accumulates: float
    multiply_accumulates: float
    parts: dict[str, PartOperations]


class OtherGpu(TypedDict):
    """Another visible card, and whether the request would fit there."""

    gpu_index: int | None
    gpu_uuid: str
    gpu_name: str | None
    available_mb: float | None
    fits: bool | None


class Part(TypedDict):
    """One use of the planned memory."""

    name: str
    mb: float


class PartOperations(TypedDict):
    """One part's operations, summed over the blocks."""

    accumulates: float
    multiply_accumulates: float


class Process(TypedDict):
    """A process that holds memory on the card."""

    pid: int
    name: str | None
    used_mb: float | None
    job_id: NotRequired[str]
    owner: NotRequired[str]


class Queue(TypedDict):
    """The entries that wait or whose job is live, in the order of arrival."""

    entries: list[QueueEntry]
    others: list[Waiter]


class QueueEntry(TypedDict):
    """A request that waits for its turn, or that has become a job."""

    entry_id: str
    position: int | None
    request: Request
    waiting_for: str | None
    waiting_for_message: Message | None
    job_id: str | None
    expected_start: str | None
    sweep: str | None
    parallel: int
    added_at: str


class Raster(TypedDict):
    """The spikes behind the first 256 new tokens."""

    time_steps: int
    tokens: list[str]
    layers: list[RasterLayer]


class RasterLayer(TypedDict):
    """`spikes` has 16 hexadecimal digits for each token and time step; bit c is channel c."""

    name: str
    channels: int
    shown: int
    firing_rate: float
    spikes: str


class Remedy(TypedDict):
    """The largest value of `field` that would fit if it alone changed."""

    field: str
    value: int
    required_mb: float


class RemovedSweep(TypedDict):
    """How many waiting entries of a sweep were removed."""

    name: str
    removed: int


class Request(TypedDict):
    """What to train. Every field has a default."""

    architecture: NotRequired[Literal["dense_chronospike", "sparse_event_memory"]]
    d_model: NotRequired[int]
    n_heads: NotRequired[int]
    num_blocks: NotRequired[int]
    time_steps: NotRequired[int]
    batch_size: NotRequired[int]
    seq_len: NotRequired[int]
    tokenizer: NotRequired[str]
    neuron_type: NotRequired[Literal["LIF", "EvoLIF", "Izhikevich", "ILIF", "ReLU"]]
    learning_rate: NotRequired[float]
    optimizer: NotRequired[Literal["adamw", "muon"]]
    steps: NotRequired[int | None]
    epochs: NotRequired[int | None]
    device: NotRequired[Literal["cuda", "cpu"]]
    gpu: NotRequired[int | str | None]
    precision: NotRequired[Literal["mixed", "fp32"]]
    micro_batch_size: NotRequired[int]
    connectivity: NotRequired[float]
    threshold: NotRequired[float]
    leak: NotRequired[float]
    firing_penalty: NotRequired[float]
    dropout: NotRequired[float]
    dataset: NotRequired[str | None]
    validation_fraction: NotRequired[float]
    validation_dataset: NotRequired[str | None]
    eval_every: NotRequired[int | None]
    eval_tokens: NotRequired[int]
    name: NotRequired[str | None]
    base_model_id: NotRequired[str | None]
    seed: NotRequired[int]
    weight_decay: NotRequired[float]
    warmup_steps: NotRequired[int | None]
    grad_clip: NotRequired[float]
    checkpoint_every: NotRequired[int | None]


class Score(TypedDict):
    """The log-likelihood, in nats, of a document's tokens after its first."""

    log_likelihood: float
    tokens: int


class ScoreOptions(TypedDict):
    """The documents to score, and how."""

    dataset: NotRequired[str]
    seq_len: NotRequired[int | None]
    stride: NotRequired[int | None]
    precision: NotRequired[Literal["mixed", "fp32"]]
    device: NotRequired[Literal["cuda", "cpu"]]
    lines: NotRequired[bool]
    texts: NotRequired[list[str]]


class Scores(TypedDict):
    """A score for each document, in their order."""

    scores: list[Score]
    seq_len: int
    stride: int
    text_summary: str | None


class SlurmArray(TypedDict):
    """A script for sbatch."""

    script: str


class Spread(TypedDict):
    """A mean over seeds, and the sample standard deviation."""

    mean: float
    std: float | None


class Sweep(TypedDict):
    """One run for each combination of the values in `vary`."""

    name: str
    vary: dict[str, list[float | str]]
    request: NotRequired[Request]


class SweepReport(TypedDict):
    """A sweep's results so far."""

    name: str
    rows: list[SweepRow]
    best_by: str | None


class SweepRow(TypedDict):
    """The runs that differ only in their seed. `runs` counts the completed."""

    settings: dict[str, object]
    runs: int
    waiting: int
    live: int
    stopped: int
    train_loss: Spread | None
    validation_loss: Spread | None
    bits_per_byte: Spread | None
    firing_rate: Spread | None
    tokens_per_second: Spread | None
    best: bool
    job_ids: list[str]


class SweepSummary(TypedDict):
    """A sweep, and how many of its entries still wait."""

    name: str
    entries: int
    waiting: int


class Sweeps(TypedDict):
    """The sweeps, newest first."""

    sweeps: list[SweepSummary]


class Tokenizer(TypedDict):
    """`available` is false for a well-known tokenizer that is not fetched yet."""

    name: str
    vocab_size: int
    source: str
    available: bool
    damaged: bool
    error: str | None


class TokenizerName(TypedDict):
    """The tokenizer to fetch."""

    name: str


class Tokenizers(TypedDict):
    """The tokenizers."""

    tokenizers: list[Tokenizer]


class Twin(TypedDict):
    """The same model with neurons that do not spike."""

    operations_per_token: Operations
    energy_pj_per_token: float


class Waiter(TypedDict):
    """Another home's queue, or a launch, that waits for a device."""

    device: str
    account: str
    since: str
