"""The command line: how it reads a request, what it prints, and how it refuses."""

import json
import os
import pty
import re
import stat
import subprocess

import pytest
from harness import BINARY, BUILD, HUGE, ROOT, TINY, flags


def test_flags_win_over_the_file_and_the_file_over_the_preset(spikefit, tmp_path):
    config = tmp_path / "request.json"
    config.write_text(json.dumps({"d_model": 16384, "num_blocks": 200, "seq_len": 32}), encoding="utf-8-sig")
    refusal = spikefit.json("train", "--preset", "large", "--config", config, "--num-blocks", "256", code=3)
    request = refusal["detail"]["request"]
    assert [request[name] for name in ("n_heads", "d_model", "seq_len", "num_blocks")] == [16, 16384, 32, 256]


@pytest.mark.parametrize("name", ["", "{}", "[[aabb]]", "[a,b]", "--", "--help", "a=b"])
def test_a_flags_value_is_taken_as_typed(spikefit, name):
    for words in (["--name", name], [f"--name={name}"]):
        refusal = spikefit.json("train", *words, "text.txt", *flags(HUGE), code=3)
        assert refusal["detail"]["request"]["name"] == name


def test_a_flag_without_its_value_is_refused(spikefit):
    done = spikefit.run("capacity", "--d-model")
    assert (done.returncode, done.stderr) == (2, "spikefit: --d-model needs a value: --d-model N.\n")


def test_capacity_changes_nothing_and_exits_3_where_it_does_not_fit(spikefit):
    assert spikefit.json("capacity")["fits"] is True
    assert spikefit.json("capacity", *flags(HUGE), code=3)["fits"] is False
    assert spikefit.json("capacity", "--device", "cuda")["checked"] is False
    assert spikefit.json("jobs")["jobs"] == spikefit.json("models")["models"] == []
    assert not spikefit.home.exists()


def test_a_refusal_gives_flags_that_fit(spikefit):
    asked = ["capacity", "--preset", "large", "--gpu-free-mb", "5923", "--gpu-total-mb", "8192"]
    done = spikefit.run(*asked)
    assert done.returncode == 3
    assert done.stdout.startswith("Does not fit on the imagined card")
    remedies = re.findall(r"^  (--\S+) (\d+) +needs", done.stdout, re.MULTILINE)
    assert remedies[0][0] == "--micro-batch-size"
    assert [spikefit.run(*asked, *remedy).returncode for remedy in remedies] == [0] * len(remedies)


def test_capacity_is_judged_before_the_text_and_a_refusal_creates_nothing(spikefit):
    done = spikefit.run("train", "missing.txt", "--out", "model", *flags(HUGE))
    assert done.returncode == 3
    assert "The configuration has not been changed." in done.stderr
    assert list(spikefit.home.parent.iterdir()) == []


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["train", "empty.txt"], "empty.txt"),
        (["train", "short.txt"], "seq_len"),
        (["train", "missing.txt"], "missing.txt"),
        (["train", "--out", "short.txt/model"], "Not a directory"),
        (["train", "--out", "/proc/model"], "/proc/model"),
        (["train", "--out", "taken"], "never overwrites"),
        (["train", "--n-heads", "3"], "n_heads must divide d_model"),
        (["train", "--d-modle", "64"], "the nearest is --d-model"),
        (["train", "--d-model", "-8"], "d_model must be a whole number"),
        (["train", "--out=", "short.txt"], "has no name"),
        (["train", "--gpu-free-mb", "9000"], "no flag --gpu-free-mb"),
        (["train", "--steps", "5", "--epochs", "1"], "not both"),
        (["train", "--config", "short.txt"], "short.txt is not valid JSON"),
        (["train", "--config", "missing.json"], "missing.json"),
        (["train", "--preset", "tiny"], "small, base or large"),
        (["train", "--dataset", "nothing"], "nothing"),
        (["train", "--base-model-id", "nothing"], "no model or job nothing"),
        (["capacity", "short.txt"], "short.txt was not expected"),
        (["capacity", "--gpu-free-mb", "lots"], "gpu_free_mb"),
        (["trian"], "the nearest is `train`"),
        (["jobs", "cancle"], "the nearest is `jobs cancel`"),
        (["resume"], "JOB_ID"),
        (["resume", "../models"], "no job ../models"),
        (["generate", "nothing"], "not a model id, a job id or a model folder"),
        (["generate", "nothing", "--top-p", "0"], "top_p"),
    ],
)
def test_bad_input_gets_one_sentence_and_exit_code_2(spikefit, tmp_path, args, words):
    (tmp_path / "empty.txt").touch()
    (tmp_path / "short.txt").write_text("too short")
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken" / "model.safetensors").write_text("precious")
    done = spikefit.run(*args, "--json")
    message = json.loads(done.stdout)["detail"]["message"]
    assert (done.returncode, done.stderr) == (2, f"spikefit: {message}\n")
    assert words in message
    assert spikefit.json("jobs")["jobs"] == []
    assert (tmp_path / "taken" / "model.safetensors").read_text() == "precious"


def test_the_help_and_the_manual_list_every_field(spikefit, server):
    shown, manual = spikefit.run("train", "--help").stdout, (ROOT / "docs" / "request.md").read_text()
    fields = server.get("config").json["fields"]
    assert [field for field in fields if field["flag"] not in shown or f"| `{field['name']}` |" not in manual] == []
    assert "jobs watch" in spikefit.run("--help").stdout


def test_train_shows_plain_lines_and_a_sample_when_piped(spikefit):
    request = TINY | {"steps": 200, "learning_rate": 0.01}
    done = spikefit.run("train", *flags(request), "--out", "new/model", DEVICE=None)
    assert (done.returncode, done.stderr) == (0, "")
    assert re.search(r"^step 200/200  loss \d", done.stdout, re.MULTILINE)
    assert "A sample of what it writes" in done.stdout
    assert not re.search("[\r\x1b]", done.stdout)
    assert stat.S_IMODE(spikefit.home.stat().st_mode) == 0o700
    names = {path.name for path in (spikefit.home.parent / "new/model").iterdir()}
    assert names == {"model.safetensors", "config.json", "artifact_manifest.json"}
    (job,) = spikefit.json("jobs")["jobs"]
    losses = [row["train_loss"] for row in spikefit.json("jobs", "metrics", job["job_id"])["metrics"]]
    assert sum(losses[-20:]) / 20 < losses[0] - 1.5


def test_a_terminal_gets_a_bar(spikefit):
    ours, theirs = pty.openpty()
    with subprocess.Popen([BINARY, "train", *flags(TINY)], stdout=theirs, env=spikefit.env | {"LC_ALL": "C"}) as train:
        os.close(theirs)
        shown = b""
        while b"Try it" not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)
    assert train.returncode == 0
    assert re.search(rb"\r#+ step 5/5", shown)


def test_a_job_keeps_its_request_with_only_defaults_filled_in(jobs, corpus):
    job = jobs.train(corpus, neuron_type="evolif", learning_rate="1e-3", seq_len="17.0", name="試験")
    assert job["request"].items() >= (TINY | {"neuron_type": "EvoLIF", "learning_rate": 0.001, "seq_len": 17}).items()
    assert [job["request"][name] for name in ("device", "micro_batch_size", "name")] == ["cpu", 2, "試験"]
    assert (job["state"], job["step"], job["error"], job["capacity"]["effective_seq_len"]) == ("completed", 5, None, 17)
    assert min(job["validation_loss"], job["tokens_per_second"], job["peak_memory_mb"]) > 0
    assert jobs.all() == [job]


def test_a_long_text_takes_no_more_memory_than_a_short_one(jobs, tmp_path):
    peaks = []
    for lines in (50_000, 2_500_000):
        (text := tmp_path / f"{lines}.txt").write_text("a neuron leaks, then fires\n" * lines)
        peaks.append(jobs.train(text, steps=100, batch_size=32, eval_tokens=1024)["peak_memory_mb"])
    assert peaks[1] < peaks[0] + 10


def test_epochs_become_steps(spikefit, corpus):
    request = {name: value for name, value in TINY.items() if name != "steps"} | {"batch_size": 64, "epochs": 2}
    job = spikefit.json("train", corpus, *flags(request), "--validation-fraction", "0")
    assert job["step"] == job["steps"] == 2 * -(-len(corpus.read_bytes()) // (64 * 16))
    assert job["request"]["steps"] is job["validation_loss"] is None


def test_odd_file_names_and_an_existing_empty_folder_work(spikefit, tmp_path, corpus):
    for name in ("[a,b]", "--text"):
        (tmp_path / name).write_bytes(corpus.read_bytes())
    out = tmp_path / os.fsdecode(b"caf\xe9")
    out.mkdir()
    inode = out.stat().st_ino
    assert spikefit.run("train", *flags(TINY), "--out", out, "[a,b]", "--", "--text").returncode == 0
    assert (out.stat().st_ino, len(list(out.iterdir()))) == (inode, 3)
    assert spikefit.json("datasets")["datasets"][0]["documents"] == 2


def test_the_list_shows_what_differs_and_keeps_names_inert(spikefit, jobs):
    jobs.train(name="first\x9b2J")
    jobs.train(name="second", d_model=24)
    lines = spikefit.run("jobs").stdout.splitlines()
    assert [line.split()[1] for line in lines] == ["NAME", "second", r"first\x9b2J"]
    assert [re.findall(r"\S+=\S+", line) for line in lines[1:]] == [["d_model=24"], ["d_model=16"]]
    page = spikefit.json("jobs", "--limit", "1", "--offset", "1")
    assert (page["total"], [job["request"]["d_model"] for job in page["jobs"]]) == (2, [16])


def test_devices_shows_the_card_that_would_be_used(spikefit, driver):
    assert re.search(r"^\* +GPU 0 +NVIDIA GeForce RTX 2070 +5,923 MiB", spikefit.run("devices").stdout, re.MULTILINE)


def test_the_cpp_example_runs(spikefit):
    example = BUILD / "examples" / "bin" / "train_and_generate"
    output = subprocess.run([example], env=spikefit.env, capture_output=True, text=True, check=True).stdout
    assert output.startswith("d_model 16384 needs")
    assert "step 40: loss" in output
    assert "It writes: The " in output
    assert output.count("14 tokens score -") == 2
    assert [job["state"] for job in spikefit.json("jobs")["jobs"]] == ["completed"]
