"""Entries that wait for their turn, and launches that wait with them."""

import contextlib
import os
import random
import signal
import sqlite3
import time
import uuid
from dataclasses import replace
from pathlib import Path

import pytest
from harness import ENDLESS, H100, HUGE, RTX_2070, TINY, Spikefit, flags, wait_for


def add(spikefit, *args, code=0, env=None, **fields):
    return spikefit.json("queue", "add", *args, *flags(TINY | fields), code=code, **env or {})


def show(spikefit, entry):
    return spikefit.json("queue", "show", entry["entry_id"])


def job_of(spikefit, entry):
    return wait_for(lambda: show(spikefit, entry)["job_id"])


def waits_for(spikefit, entry, code):
    return wait_for(lambda: ((now := show(spikefit, entry))["waiting_for_message"] or {}).get("code") == code and now)


def runners(spikefit):
    found = []
    for pid in spikefit.pids("spikefit-worker"):
        with contextlib.suppress(OSError):
            found += [pid] if b"--queue" in Path(f"/proc/{pid}/cmdline").read_bytes() else []
    return found


def start_order(*homes):
    """The names of all jobs. A job's lock file is made as it is admitted."""
    locks = [
        ((home.home / "jobs" / job["job_id"] / "lock").stat().st_mtime_ns, job["request"]["name"])
        for home in homes
        for job in reversed(home.json("jobs")["jobs"])
    ]
    return [name for _, name in sorted(locks, key=lambda lock: lock[0])]


@contextlib.contextmanager
def second_home(spikefit):
    with Spikefit(spikefit.home.parent / "other-home") as other:
        other.env = spikefit.env | {"SPIKEFIT_HOME": str(other.home)}
        yield other


@pytest.fixture
def cards(driver):
    """Three cards whose lines no other test shares. They start with no free memory."""
    own = [replace(card, uuid=f"GPU-{uuid.uuid4()}", free_mb=0) for card in (RTX_2070, RTX_2070, H100)]
    driver.set(own)
    return own


def test_an_entry_waits_unchanged_with_its_text_and_then_trains_as_a_launch_would(spikefit, small_host, jobs, corpus):
    plain = jobs.train(corpus)
    weights = jobs.weights(plain)
    spikefit.json("models", "delete", *(model["model_id"] for model in spikefit.json("models")["models"]))
    spikefit.json("jobs", "delete", plain["job_id"])
    small_host(100)
    entry = add(spikefit, corpus, "--out", "model")
    assert (entry["position"], entry["job_id"], entry["request"]) == (1, None, plain["request"])
    assert waits_for(spikefit, entry, "waiting_for_memory")["expected_start"] is None
    assert "going to write" in add(spikefit, "--out", "model", code=2)["detail"]["message"]

    corpus.unlink()
    spikefit.json("clean")
    refusal = spikefit.json("datasets", "delete", entry["request"]["dataset"], code=2)
    assert (refusal["detail"]["code"], jobs.all()) == ("needed_by_entry", [])
    small_host(2000)
    job = jobs.ended(job_of(spikefit, entry))
    assert (job["state"], job["request"]) == ("completed", entry["request"])
    assert (corpus.parent / "model" / "model.safetensors").read_bytes() == weights
    spikefit.wait_for_workers()
    assert spikefit.json("queue")["entries"] == []
    assert spikefit.json("queue", "remove", entry["entry_id"], code=2)["detail"]["code"] == "entry_has_started"


def test_what_could_never_run_is_refused_when_it_is_added(spikefit):
    assert add(spikefit, code=3, **HUGE)["detail"]["code"] == "never_fits"
    assert "n_heads" in add(spikefit, code=2, n_heads=3)["detail"]["fields"]
    assert "missing.txt" in add(spikefit, "missing.txt", code=2)["detail"]["message"]
    assert add(spikefit, code=1, device="cuda")["detail"]["code"] == "no_card_to_wait_for"
    assert spikefit.json("queue", "remove", "entry-0", code=2)["detail"]["kind"] == "not_found"
    assert (spikefit.json("queue")["entries"], spikefit.pids()) == ([], [])


def test_one_queued_job_runs_at_a_time_unless_more_are_asked_for(spikefit, small_host, jobs):
    jobs.train(steps=50)  # This measures the speed that the forecast needs.
    first, second, third = add(spikefit, **ENDLESS), add(spikefit, steps=10**6), add(spikefit, "--parallel", 2)
    job = jobs.stepping(job_of(spikefit, first))
    assert job["job_id"] in waits_for(spikefit, second, "waiting_for_job")["waiting_for"]
    listed = spikefit.json("queue")["entries"]
    assert [(entry["position"], entry["job_id"]) for entry in listed] == [(None, job["job_id"]), (1, None), (2, None)]
    # The third may share the device, so it is due as soon as the second has started.
    assert listed[1]["added_at"] < listed[1]["expected_start"] == listed[2]["expected_start"]
    assert jobs.train()["state"] == "completed"  # A plain launch does not wait.

    assert spikefit.json("queue", "remove", second["entry_id"]) == {"deleted": [second["entry_id"]]}
    assert jobs.ended(job_of(spikefit, third))["state"] == "completed"
    assert jobs.show(job["job_id"])["state"] == "running"


def test_a_small_run_does_not_pass_a_large_one_of_another_home(spikefit, driver, cards):
    large = {"d_model": 1024, "num_blocks": 4}
    small_need = spikefit.json("capacity", *flags(TINY), code=3)["required_mb"]
    driver.set([replace(cards[0], free_mb=int(small_need) + 10)])
    with second_home(spikefit) as other:
        waits_for(spikefit, add(spikefit, name="0", **large), "waiting_for_memory")
        callers = []
        for name in "13":
            callers.append(other.popen("train", "--wait", "--detach", *flags(TINY | {"name": name})))
            assert any(line.startswith("Waiting for an earlier request of ") for line in callers[-1].stderr)
            last = add(other, name=int(name) + 1)
        assert len(other.json("queue")["others"]) >= 3
        assert other.json("jobs")["jobs"] == []
        driver.set([replace(cards[0], free_mb=8000)])
        job_of(other, last)
        assert start_order(spikefit, other) == list("01234")


def test_a_wait_that_is_hopeless_or_stopped_holds_nobody_up(spikefit, driver, cards):
    hopeless, stopped = (spikefit.popen("train", "--wait", *flags(request)) for request in (HUGE, TINY))
    assert "Does not fit" in hopeless.stderr.readline()
    wait_for(lambda: any(other["device"] == cards[0].uuid for other in spikefit.json("queue")["others"]))
    stopped.send_signal(signal.SIGSTOP)
    driver.set([replace(cards[0], free_mb=8000)])
    assert job_of(spikefit, add(spikefit))


def test_entries_keep_their_own_cards_and_any_takes_each_that_has_room(spikefit, driver, cards, jobs):
    # The first entry's shell starts the runner, which then sees only the first card.
    first = add(spikefit, env={"CUDA_VISIBLE_DEVICES": cards[0].uuid}, gpu="any")
    named, anywhere = add(spikefit, gpu=1), add(spikefit, gpu="any")
    driver.set([*cards[:2], replace(cards[2], free_mb=80000)])
    job = jobs.ended(job_of(spikefit, anywhere))
    assert (job["capacity"]["gpu_uuid"], job["request"]["gpu"]) == (cards[2].uuid, "any")
    assert [show(spikefit, entry)["job_id"] for entry in (first, named)] == [None, None]
    driver.set([replace(card, free_mb=8000) for card in cards])
    ended = [jobs.ended(job_of(spikefit, entry)) for entry in (first, named)]
    assert [job["capacity"]["gpu_index"] for job in ended] == [0, 1]
    # The stand-in driver runs nothing, and a failed job is not tried again.
    spikefit.wait_for_workers()
    assert [job["state"] for job in jobs.all()] == ["failed"] * 3


def test_a_command_or_a_server_replaces_a_killed_runner_but_a_capacity_query_does_not(spikefit, driver, cards):
    def kill_runner():
        (runner,) = wait_for(lambda: runners(spikefit))
        os.kill(runner, signal.SIGKILL)
        wait_for(lambda: not Path(f"/proc/{runner}/fd").exists() or not os.listdir(f"/proc/{runner}/fd"))

    entry = add(spikefit)
    waits_for(spikefit, entry, "waiting_for_memory")
    kill_runner()
    spikefit.run("capacity")
    assert runners(spikefit) == []
    wait_for(lambda: spikefit.json("models") and runners(spikefit))
    server = spikefit.serve()
    os.kill(runners(spikefit)[0], signal.SIGKILL)
    driver.set([replace(cards[0], free_mb=8000)])
    assert wait_for(lambda: server.get("jobs").json["total"]) == 1


def test_an_entry_that_cannot_start_becomes_a_failed_job_and_the_next_goes_on(spikefit, small_host, jobs, tmp_path):
    small_host(100)
    taken, damaged, last = add(spikefit, "--out", "model"), add(spikefit), add(spikefit)
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "notes.txt").write_text("mine")
    with contextlib.closing(sqlite3.connect(spikefit.home / "store.sqlite", timeout=60)) as store, store:
        store.execute("UPDATE queue SET record = '{' WHERE entry_id = ?", [damaged["entry_id"]])
    waits_for(spikefit, damaged, "entry_damaged")
    small_host(2000)
    assert jobs.ended(job_of(spikefit, last))["state"] == "completed"
    assert jobs.show(job_of(spikefit, taken))["error"]["kind"] == "invalid_request"
    assert jobs.show(job_of(spikefit, damaged))["damaged"]
    assert (tmp_path / "model" / "notes.txt").read_text() == "mine"


def private_mb(pid):
    with contextlib.suppress(OSError):
        _, resident, shared, *_ = map(int, Path(f"/proc/{pid}/statm").read_text().split())
        return (resident - shared) / 256
    return 0


@pytest.mark.parametrize("seed", range(int(os.environ.get("QUEUE_KILL_SEEDS", "1"))))
def test_twenty_entries_of_two_homes_start_once_each_and_in_order_whatever_is_killed(spikefit, small_host, seed):
    chance = random.Random(seed)
    request = TINY | {"d_model": 320, "num_blocks": 2, "steps": 1, "eval_tokens": 16}
    report = spikefit.json("capacity", *flags(request))
    small_host(100)
    with second_home(spikefit) as other:
        homes = [spikefit, other]

        def waiting():
            """These commands also replace the runners that were killed."""
            return [entry for home in homes for entry in home.json("queue")["entries"] if entry["position"]]

        def kill_one():
            pids = [pid for home in homes for pid in home.pids("spikefit-worker")]
            with contextlib.suppress(ProcessLookupError, IndexError):
                os.kill(chance.choice(pids), signal.SIGKILL)

        for number in range(20):
            home = chance.choice(homes)
            while str(number) not in [entry["request"]["name"] for entry in waiting()]:
                adder = home.popen("queue", "add", "--parallel", 2, *flags(request | {"name": number}))
                if chance.random() < 0.3:
                    time.sleep(chance.uniform(0, 0.03))
                    adder.kill()
                    kill_one()
                adder.wait()
        entries = [(home, entry) for home in homes for entry in home.json("queue")["entries"]]

        # There is room for the runners and one run, and not for two runs.
        small_host(report["required_mb"] + 0.9 * report["planned_mb"])

        def is_drained():
            for _ in range(chance.randrange(1, 12)):
                pids = [pid for home in homes for pid in home.pids("spikefit-worker")]
                for _ in range(2):  # The second reading leaves out one that ended while the others were read.
                    pids = [pid for pid in pids if private_mb(pid) > 0.75 * report["planned_mb"]]
                assert len(pids) <= 1
                time.sleep(0.01)
            kill_one()
            return not waiting()

        wait_for(is_drained)
        for home in homes:
            home.wait_for_workers()
        assert start_order(*homes) == [str(number) for number in range(20)]
        started = [home.json("jobs", "show", show(home, entry)["job_id"]) for home, entry in entries]
        assert [job["request"] for job in started] == [entry["request"] for _, entry in entries]
        assert {job["state"] for job in started} <= {"completed", "interrupted"}
