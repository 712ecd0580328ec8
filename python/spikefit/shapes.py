"""The API's objects, as plain dictionaries. A test holds their keys to the server's OpenAPI document."""

from typing import Literal, TypedDict

Device = Literal["cuda", "cpu"]


class Request(TypedDict, total=False):
    """What to train. Every field has a default."""

    architecture: Literal["dense_chronospike", "sparse_event_memory"]
    d_model: int
    n_heads: int
    num_blocks: int
    time_steps: int
    batch_size: int
    seq_len: int
    tokenizer: str
    neuron_type: Literal["LIF", "EvoLIF", "Izhikevich"]
    learning_rate: float
    steps: int | None
    epochs: int | None
    device: Device
    precision: Literal["mixed", "fp32"]
    micro_batch_size: int
    connectivity: float
    dataset: str | None
    validation_fraction: float
    validation_dataset: str | None
    eval_every: int | None
    eval_tokens: int
    name: str | None
    base_model_id: str | None
    seed: int
    weight_decay: float
    warmup_steps: int | None
    grad_clip: float
    checkpoint_every: int | None


class Part(TypedDict):
    name: str
    mb: float


class Remedy(TypedDict):
    """The largest value of `field` that would fit if it alone changed."""

    field: str
    value: int
    required_mb: float


class Process(TypedDict):
    pid: int
    name: str | None
    used_mb: float | None


class Capacity(TypedDict):
    """Sizes are in MiB. `fits` is None when the report is unchecked, which allows a launch."""

    checked: bool
    fits: bool | None
    reason: str | None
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


class Failure(TypedDict):
    kind: str
    message: str


class Job(TypedDict):
    job_id: str
    state: Literal["starting", "running", "completed", "failed", "cancelled", "interrupted"]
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
    cancel_requested: bool
    resumable: bool
    host: str
    worker_pid: int | None
    out: str | None
    created_at: str
    ended_at: str | None


class Metric(TypedDict):
    step: int
    train_loss: float | None
    validation_loss: float | None
    learning_rate: float | None
    gradient_norm: float | None
    tokens_per_second: float | None
    firing_rates: dict[str, float] | None


class Dataset(TypedDict):
    dataset_id: str
    name: str
    bytes: int
    documents: int
    preview: str
    created_at: str


class Model(TypedDict):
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


class RasterLayer(TypedDict):
    name: str
    channels: int
    shown: int
    firing_rate: float
    spikes: str


class Raster(TypedDict):
    time_steps: int
    tokens: list[str]
    layers: list[RasterLayer]


class Generation(TypedDict):
    """`text` is what follows the prompt."""

    model_id: str | None
    prompt: str
    text: str
    tokens: int
    tokens_per_second: float | None
    seed: int
    raster: Raster | None


class Tokenizer(TypedDict):
    name: str
    vocab_size: int
    source: str
    available: bool


class Host(TypedDict):
    available_mb: float | None
    total_mb: float | None
    threads: int


class Card(TypedDict):
    gpu_index: int | None
    gpu_name: str | None
    gpu_uuid: str
    available_mb: float | None
    total_mb: float | None
    reason: str | None
    processes: list[Process]
    selected: bool


class Devices(TypedDict):
    default_device: Device
    gpu_found: bool
    reason: str | None
    host: Host
    devices: list[Card]
