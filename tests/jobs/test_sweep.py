"""Sweeps, and the filters of `jobs`."""

import csv
import io
import math
import statistics
import subprocess

import pytest
from harness import BINARY, TIMEOUT, TINY, flags


def add(spikefit, *args, code=0, name="rates", **fields):
    return spikefit.json("sweep", "add", *args, *flags(TINY | fields), f"--name={name}", code=code)


def test_a_sweep_runs_each_combination_once_and_sums_up_its_seeds(spikefit, small_host, jobs, corpus):
    rates = "--vary=learning-rate=0.0001,0.02,2e-2"
    assert len(add(spikefit, corpus, rates, "--vary=seed=1,2")["entry_ids"]) == 4
    again = add(spikefit, corpus, "--vary=seed=1,2,3", rates)
    assert (again["combinations"], len(again["entry_ids"])) == (6, 2)
    spikefit.wait_for_workers()

    report = spikefit.json("sweep", "show", "rates")
    rows = report["rows"]
    assert [(row["settings"], row["runs"]) for row in rows] == [({"learning_rate": rate}, 3) for rate in (1e-4, 0.02)]
    assert ([row["best"] for row in rows], report["best_by"]) == ([False, True], "validation_loss")
    runs = [jobs.show(job_id) for job_id in rows[1]["job_ids"]]
    assert [job["request"]["seed"] for job in runs] == [1, 2, 3]
    expected = {key: [job[key] for job in runs] for key in ("train_loss", "validation_loss", "tokens_per_second")}
    expected["bits_per_byte"] = [job["validation_loss"] / math.log(2) for job in runs]
    expected["firing_rate"] = [statistics.mean(jobs.metrics(job)[-1]["firing_rates"].values()) for job in runs]
    table = list(csv.DictReader(io.StringIO(spikefit.run("sweep", "show", "rates", "--csv").stdout)))
    for key, values in expected.items():
        spread = {"mean": statistics.mean(values), "std": statistics.stdev(values)}
        assert rows[1][key] == pytest.approx(spread, rel=1e-4, abs=1e-4), key
        assert {part: float(table[1][f"{key}_{part}"]) for part in spread} == rows[1][key]
    assert "* " in spikefit.run("sweep", "show", "rates").stdout.splitlines()[2]

    # Another request under the same name gets a row of its own. Its text differs, so no row is the best.
    add(spikefit, "--vary=learning_rate=0.02")
    spikefit.wait_for_workers()
    report = spikefit.json("sweep", "show", "rates")
    assert (report["rows"][2]["settings"], report["best_by"]) == ({"learning_rate": 0.02, "dataset": None}, None)

    alone = jobs.train(name="alone", learning_rate=1e30, code=1)
    for filters, total in (("--sweep=rates", 7), ("--name=alone", 1), ("--state=failed", 1), ("--name=rate", 0)):
        page = spikefit.json("jobs", filters)
        assert (page["total"], len(page["jobs"]), alone in page["jobs"]) == (total, total, total == 1)
    assert spikefit.json("jobs", "--sweep=rates", "--state=failed")["total"] == 0
    assert "state" in spikefit.json("jobs", "--state=asleep", code=2)["detail"]["fields"]

    spikefit.json("jobs", "delete", runs[0]["job_id"])
    assert len(add(spikefit, corpus, rates, "--vary=seed=1,2,3")["entry_ids"]) == 1


@pytest.mark.parametrize(
    ("args", "code", "words"),
    [
        (["--vary=n_heads=2,3"], 2, "3 does not divide"),
        (["--vary=num_blocks=1,256", "--vary=d_model=16,16384"], 3, "d_model=16384"),
        (["--vary=seq_len=16,32768", "--vary=eval_tokens=32768", "corpus.txt"], 2, "too short"),
        (["--vary=sed=1,2"], 2, "seed"),
        (["--vary=seed=1", "--vary=seed=2"], 2, "twice"),
        (["--vary=seed"], 2, "FIELD=A,B"),
        ([], 2, "a field to vary"),
        (["--vary=seed=1", "-"], 2, "not a file"),
        ([f"--vary={field}={','.join(map(str, range(1, 102)))}" for field in ("seed", "steps")], 2, "10,000"),
    ],
    ids=range(9),
)
def test_one_bad_combination_queues_nothing(spikefit, corpus, args, code, words):
    assert words in add(spikefit, *args, code=code)["detail"]["message"]
    assert (spikefit.json("sweep")["sweeps"], spikefit.json("jobs")["jobs"]) == ([], [])


def test_users_text_stays_text_in_csv_and_a_sweep_can_be_removed(spikefit, small_host):
    small_host(100)
    name = '=1+1, "夜"'
    add(spikefit, "--vary=name=@SUM(A1), -2,plain", name=name)
    rows = list(csv.DictReader(io.StringIO(spikefit.run("sweep", "show", name, "--csv").stdout)))
    assert [(row["sweep"], row["name"]) for row in rows] == [
        ("'" + name, text) for text in ("'@SUM(A1)", "' -2", "plain")
    ]
    assert spikefit.json("sweep")["sweeps"] == [{"name": name, "entries": 3, "waiting": 3}]
    assert spikefit.json("sweep", "remove", name)["removed"] == 3
    assert spikefit.json("sweep", "show", name, code=2)["detail"]["kind"] == "not_found"
    spikefit.wait_for_workers()


def test_a_slurm_array_trains_the_same_requests_and_queues_nothing(spikefit, jobs, corpus, tmp_path):
    name = "it's $(touch ran) `touch ran`"
    text = corpus.rename(tmp_path / "a 'text' $HOME.txt")
    given = [text.name, *flags(TINY), f"--name={name}", "--vary=seed=1,2", "--vary=neuron_type=LIF,ILIF"]
    script = spikefit.run("sweep", "add", *given, "--slurm").stdout
    assert "#SBATCH --array=0-3\n" in script
    assert (spikefit.json("sweep")["sweeps"], jobs.all()) == ([], [])
    env = spikefit.env | {"SPIKEFIT": str(BINARY), "SLURM_ARRAY_TASK_ID": "3"}
    subprocess.run(["bash", "-c", script], env=env, cwd=spikefit.home.parent, check=True, timeout=TIMEOUT)
    plain = jobs.train(text, name=name, seed=2, neuron_type="ILIF")
    assert jobs.all()[1]["request"] == plain["request"]
    assert not (tmp_path / "ran").exists()
