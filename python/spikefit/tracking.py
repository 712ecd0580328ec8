"""A job's metrics in TensorBoard or Weights & Biases. The caller brings that library's own writer or run."""

import time
from collections.abc import Iterator
from typing import Any

from .client import Client
from .shapes import Job

# A metric's key, and the name that its chart gets. Both tools group charts by what comes before the slash.
CHARTS = {
    "train_loss": "loss/train",
    "validation_loss": "loss/validation",
    "learning_rate": "optimizer/learning_rate",
    "gradient_norm": "optimizer/gradient_norm",
    "tokens_per_second": "speed/tokens_per_second",
}


def _steps(client: Client, job_id: str, after_step: int) -> Iterator[tuple[int, dict[str, float]]]:
    """Each step's number and figures, as they come, until the job has ended."""
    while True:
        # The job is read first, so that no row of one that has ended is missed.
        ended = client.job(job_id)["state"] not in ("starting", "running")
        for row in client.metrics(job_id, after_step=after_step):
            after_step = row["step"]
            figures = {CHARTS[key]: value for key, value in row.items() if key in CHARTS}
            figures |= {f"firing_rate/{layer}": rate for layer, rate in (row["firing_rates"] or {}).items()}
            yield after_step, {name: value for name, value in figures.items() if isinstance(value, int | float)}
        if ended:
            return
        time.sleep(0.5)


def log_to_tensorboard(client: Client, job_id: str, writer: Any, *, after_step: int = 0) -> Job:
    """Writes each step to a SummaryWriter of PyTorch or tensorboardX, and returns the job once it has ended."""
    for step, figures in _steps(client, job_id, after_step):
        for name, value in figures.items():
            writer.add_scalar(name, value, step)
    writer.flush()
    return client.job(job_id)


def log_to_wandb(client: Client, job_id: str, run: Any, *, after_step: int = 0) -> Job:
    """Logs the request and each step to a run from wandb.init(), and returns the job once it has ended."""
    run.config.update({**client.job(job_id)["request"], "job_id": job_id}, allow_val_change=True)
    for step, figures in _steps(client, job_id, after_step):
        run.log(figures, step=step, commit=True)
    return client.job(job_id)
