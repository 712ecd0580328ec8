"""Models go from one home to another, and other people's files can do no harm."""

import io
import json
import os
import shutil
import tarfile

import pytest
import spikefit as sdk
import torch
from harness import ROOT, TINY, Spikefit, flags
from safetensors.torch import load_file, save_file

TEXT = "".join(f"Neuron {i % 7} leaks {i % 3} times, then 発火.\n" for i in range(100))
WEIGHTS = "model.safetensors"


@pytest.fixture(scope="module")
def colleague(tmp_path_factory):
    """A folder with a text, and a sparse model with its own tokenizer that was trained in another home."""
    folder = tmp_path_factory.mktemp("colleague")
    (folder / "text.txt").write_text(TEXT)
    with Spikefit(folder / "home") as other:
        other.json("tokenizer", "train", "text.txt", "--vocab-size", 280, "--name", "theirs")
        request = TINY | {"architecture": "sparse_event_memory", "tokenizer": "theirs"}
        other.json("train", "text.txt", "--out", "model", *flags(request))
    return folder


@pytest.fixture
def model(colleague, tmp_path):
    shutil.copy(colleague / "text.txt", tmp_path)
    return shutil.copytree(colleague / "model", tmp_path / "model")


def tar_of(folder, *extra):
    """`extra` has further entries, as (TarInfo, bytes)."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        tar.add(folder, "model")
        for entry, content in extra:
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def edit(folder, change):
    tensors = load_file(folder / WEIGHTS)
    change(tensors)
    save_file(tensors, folder / WEIGHTS)


def files_of(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_folder_is_listed_once_used_and_trained_further(spikefit, model):
    (model / "run_me.py").write_text("print()")
    imported = spikefit.json("models", "import", "model")
    model_id = imported["model_id"]
    assert (imported["job_id"], imported["changed_files"], imported["steps"]) == (None, [], TINY["steps"])
    (model / "run_me.py").unlink()
    assert files_of(spikefit.home / "models" / model_id) == files_of(model)
    assert spikefit.json("models", "show", "model")["validation_loss"] == imported["validation_loss"] > 0
    assert spikefit.json("eval", model_id, "text.txt")["loss"] == spikefit.json("eval", "model", "text.txt")["loss"]

    (spikefit.home / "store.sqlite").unlink()
    assert [(found["model_id"], found["job_id"]) for found in spikefit.json("models")["models"]] == [(model_id, None)]
    job = spikefit.json("train", "text.txt", "--base-model-id", "model")
    assert (job["state"], job["request"]["base_model_id"]) == ("completed", model_id)
    assert job["validation_loss"] < imported["validation_loss"]
    spikefit.json("models", "delete", model_id)
    assert not (spikefit.home / "models" / model_id).exists()


def test_a_models_config_repeats_its_run_in_another_home(spikefit, model, tmp_path):
    spikefit.json("train", "text.txt", "--config", "model/config.json", "--out", "again")
    assert (tmp_path / "again" / WEIGHTS).read_bytes() == (model / WEIGHTS).read_bytes()
    job = spikefit.json("train", "text.txt", "--config", "model/config.json", "--batch-size", 1)
    assert job["request"]["micro_batch_size"] == 1


def test_edited_weights_need_no_new_digest_and_lose_their_losses(spikefit, server, model):
    edit(model, lambda tensors: (tensors["head.weight"].zero_(), tensors["head.bias"].zero_()))
    imported = spikefit.json("models", "import", "model")
    assert (imported["changed_files"], imported["validation_loss"]) == ([WEIGHTS], None)
    assert spikefit.json("eval", imported["model_id"], "text.txt")["perplexity"] == pytest.approx(280, rel=1e-4)

    refused = server.post("models", tar_of(model))
    assert (refused.status, refused.detail["code"]) == (422, "import_digest_differs")
    assert server.post("models?edited=true", tar_of(model)).json["model_id"] == imported["model_id"]


def change_config(folder, **fields):
    config = json.loads((folder / "config.json").read_text())
    config["request"] |= fields
    (folder / "config.json").write_text(json.dumps(config))


FAULTS = {
    "head.bias is not finite": lambda m: edit(m, lambda t: t["head.bias"].fill_(torch.nan)),
    "head.bias has shape": lambda m: edit(m, lambda t: t.update({"head.bias": torch.zeros(3)})),
    'has dtype "BF16"': lambda m: edit(m, lambda t: t.update({"head.bias": t["head.bias"].bfloat16()})),
    "no tensor readout_mix": lambda m: edit(m, lambda t: t.pop("readout_mix")),
    "each row must rise": lambda m: edit(m, lambda t: t["blocks.0.up.index"].add_(1000)),
    "readout_gain has shape": lambda m: change_config(m, d_model=16384, num_blocks=256),
    "but its tokenizer has 256": lambda m: change_config(m, tokenizer="byte"),
    "model.safetensors is cut off": lambda m: os.truncate(m / WEIGHTS, 100),
    "tokenizer.json is over the limit": lambda m: os.truncate(m / "tokenizer.json", 1 << 24),
    "tokenizer.json is missing": lambda m: (m / "tokenizer.json").unlink(),
    "config.json is not a file": lambda m: ((m / "config.json").unlink(), os.mkfifo(m / "config.json")),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_bad_folder_is_refused_with_the_cause_and_leaves_nothing(spikefit, model, cause):
    FAULTS[cause](model)
    done = spikefit.run("models", "import", "model")
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
    assert list((spikefit.home / "models").iterdir()) == []


def test_a_tar_writes_nothing_but_its_model(spikefit, server, model, tmp_path):
    link = tarfile.TarInfo("model/tokenizer_config.json")
    link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "text.txt")
    # The file claims a GiB, which is all one hole.
    hollow = tarfile.TarInfo("model/hollow")
    hollow.pax_headers = {"GNU.sparse.size": str(1 << 30), "GNU.sparse.map": f"{(1 << 30) - 1},1"}
    whole = tar_of(model)
    for body, code in [
        (tar_of(model, (link, b"")), "model_tar_has_link"),
        (tar_of(model, (tarfile.TarInfo("other/config.json"), b"{}")), "model_tar_repeats"),
        (tar_of(model, (hollow, b"x")), "model_tar_expands"),
        (whole[: len(whole) // 2], "archive_damaged"),
        (b"not a tar" * 100, "not_a_model_tar"),
    ]:
        answer = server.post("models", body)
        assert (answer.status, answer.detail["code"]) == (422, code)
        assert str(spikefit.home) not in answer.body.decode()
    assert list((spikefit.home / "models").iterdir()) == []

    strays = [(tarfile.TarInfo(name), b"x") for name in ("../../../escaped", str(tmp_path / "escaped"))]
    answer = server.post("models", tar_of(model, *strays))
    assert answer.status == 201
    assert list(tmp_path.rglob("escaped")) == []
    assert files_of(spikefit.home / "models" / answer.json["model_id"]) == files_of(model)


def test_python_imports_and_exports(spikefit, server, model, tmp_path):
    client = sdk.Client(server.url, token=server.token)
    model_id = client.import_model(model)["model_id"]
    client.download(model_id, tmp_path / "model.tar")
    assert client.import_model(tmp_path / "model.tar")["model_id"] == model_id
    assert spikefit.json("models", "import", "model.tar")["model_id"] == model_id
    for format in ("spikefit", "transformers"):
        client.export_model(model_id, tmp_path / f"python-{format}", format=format)
        spikefit.json("models", "export", "model", format, "--format", format)
        assert files_of(tmp_path / f"python-{format}") == files_of(tmp_path / format)
    with pytest.raises(FileExistsError):
        client.export_model(model_id, model)
    assert spikefit.run("models", "export", model_id, "model", "--format", "transformers").returncode == 2


def test_a_model_of_format_version_1_is_imported_unchanged(spikefit):
    (folder,) = (ROOT / "tests/hardening/homes/1/home/models").iterdir()
    imported = spikefit.json("models", "import", folder)
    assert imported["changed_files"] == []
    assert imported["train_loss"] == json.loads((folder / "config.json").read_text())["train_loss"]
    assert (spikefit.home / "models" / imported["model_id"] / WEIGHTS).read_bytes() == (folder / WEIGHTS).read_bytes()
