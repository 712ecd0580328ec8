"""A job's metrics reach TensorBoard's files, and a Weights & Biases run."""

import struct
from unittest import mock

import pytest
import spikefit as sdk
from harness import TINY
from tensorboardX import SummaryWriter
from tensorboardX.proto.event_pb2 import Event


def scalars_in(folder):
    """Each record of an event file is its length, a checksum, the event, and another checksum."""
    (data,) = [path.read_bytes() for path in folder.iterdir()]
    found = {}
    while data:
        (length,) = struct.unpack_from("<Q", data)
        event = Event.FromString(data[12 : 12 + length])
        found |= {(value.tag, event.step): value.simple_value for value in event.summary.value}
        data = data[16 + length :]
    return found


def test_every_step_is_logged_once(server, tmp_path):
    client = sdk.Client(server.url, token=server.token)
    job_id = client.start(TINY)["job_id"]
    with SummaryWriter(str(tmp_path / "runs")) as writer:
        job = sdk.log_to_tensorboard(client, job_id, writer)
    scalars, rows = scalars_in(tmp_path / "runs"), client.metrics(job_id)
    assert (job["state"], len(rows)) == ("completed", TINY["steps"])
    for row in rows:
        assert scalars["loss/train", row["step"]] == pytest.approx(row["train_loss"])
        assert (("loss/validation", row["step"]) in scalars) == (row["validation_loss"] is not None)
    assert scalars["loss/validation", job["step"]] == pytest.approx(job["validation_loss"])
    assert any(name.startswith("firing_rate/blocks.0.") for name, _ in scalars)

    run = mock.Mock(spec=["config", "log"])
    sdk.log_to_wandb(client, job_id, run, after_step=2)
    assert run.config.update.call_args.args[0]["d_model"] == TINY["d_model"]
    logged = [(call.kwargs["step"], call.args[0]["loss/train"]) for call in run.log.call_args_list]
    assert logged == [(row["step"], row["train_loss"]) for row in rows[2:]]
