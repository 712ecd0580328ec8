"""The Python client of spikefit, a trainer for spiking language models that knows beforehand whether a run fits."""

from .client import Client
from .errors import AccessDenied, Conflict, DoesNotFit, Error, InvalidRequest, JobFailed, NotFound, Unreachable
from .shapes import (
    Capacity,
    Dataset,
    Devices,
    DiskUsage,
    Evaluation,
    Generation,
    Job,
    Message,
    Metric,
    Model,
    QueueEntry,
    Remedy,
    Request,
    Score,
    SweepReport,
    Tokenizer,
)
from .tracking import log_to_tensorboard, log_to_wandb

__all__ = [
    "AccessDenied",
    "Capacity",
    "Client",
    "Conflict",
    "Dataset",
    "Devices",
    "DiskUsage",
    "DoesNotFit",
    "Error",
    "Evaluation",
    "Generation",
    "InvalidRequest",
    "Job",
    "JobFailed",
    "Message",
    "Metric",
    "Model",
    "NotFound",
    "QueueEntry",
    "Remedy",
    "Request",
    "Score",
    "SweepReport",
    "Tokenizer",
    "Unreachable",
    "log_to_tensorboard",
    "log_to_wandb",
]
