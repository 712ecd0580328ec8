"""Jobs on hosts that kill, restart, contain or schedule them. The hosts are stand-ins, but for the PID namespace."""

import getpass
import os
import re
import shlex
import signal
import subprocess
from pathlib import Path

import pytest
from harness import BINARY, ENDLESS, ROOT, TIMEOUT, TINY, Server, flags, wait_for

BOOT_ID = "proc/sys/kernel/random/boot_id"
USER_SERVICE = "/user.slice/user-1000.slice/user@1000.service/app.slice/spikefit.service"
SESSION = "/user.slice/user-1000.slice/session-4.scope"


class Host:
    """Files that spikefit reads in place of the host's own, and programs that come first on its PATH."""

    def __init__(self, root):
        self.root = root

    def write(self, path, text):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.with_name("new").write_text(text)
        file.with_name("new").replace(file)

    def enter(self, cgroup, controller=""):
        kind = f"cgroup cgroup rw,{controller}" if controller else "cgroup2 cgroup2 rw"
        self.write("proc/self/cgroup", f"0:{controller}:{cgroup}\n")
        self.write("proc/self/mountinfo", f"36 27 0:32 / /stand-in-cgroups rw - {kind}\n")

    def program(self, name, script=""):
        """Gives the file in which the program logs the arguments of each call."""
        calls = self.root / f"{name}.calls"
        calls.touch()
        self.write(f"bin/{name}", f'#!/usr/bin/env bash\necho "$*" >> {calls}\n{script}\n')
        (self.root / "bin" / name).chmod(0o755)
        return calls


@pytest.fixture
def host(spikefit, small_host, tmp_path):
    root = tmp_path / "root"
    root.mkdir()
    spikefit.env |= {"SMALL_HOST_ROOT": str(root), "PATH": f"{root / 'bin'}:{spikefit.env['PATH']}"}
    return Host(root)


def kill(jobs, job, meanwhile):
    """The job's error, after its worker was killed at the moment when `meanwhile` happened."""
    os.kill(job["worker_pid"], signal.SIGSTOP)
    wait_for(lambda: "(stopped)" in Path(f"/proc/{job['worker_pid']}/status").read_text())
    meanwhile()
    os.kill(job["worker_pid"], signal.SIGKILL)
    ended = jobs.ended(job["job_id"])
    assert (ended["state"], ended["resumable"]) == ("interrupted", True)
    return ended["error"]


@pytest.mark.parametrize(("controller", "name"), [("", "memory.events"), ("memory", "memory.oom_control")])
def test_a_kill_for_lack_of_memory_is_named(host, jobs, controller, name):
    host.enter("/lab", controller)
    counter = f"stand-in-cgroups/lab/{name}"
    host.write(counter, "oom_kill_disable 0\noom_kill 3\n")
    error = kill(jobs, jobs.stepping(jobs.start()), lambda: host.write(counter, "oom_kill_disable 0\noom_kill 4\n"))
    assert error["kind"] == "out_of_memory"


def test_a_kill_for_lack_of_memory_is_named_after_its_cgroup_has_gone(host, jobs):
    host.enter("/lab/job")
    for folder in ("lab", "lab/job"):
        host.write(f"stand-in-cgroups/{folder}/memory.events", "oom_kill 0\n")

    def remove_cgroup():
        (host.root / "stand-in-cgroups/lab/job/memory.events").unlink()
        host.write("stand-in-cgroups/lab/memory.events", "oom_kill 1\n")

    assert kill(jobs, jobs.stepping(jobs.start()), remove_cgroup)["kind"] == "out_of_memory"


def test_a_kill_that_the_worker_survived_is_not_taken_for_its_own(spikefit, host, jobs):
    host.enter("/")
    host.write("stand-in-cgroups/memory.events", "oom_kill 0\n")
    job = jobs.stepping(jobs.start())
    host.write("stand-in-cgroups/memory.events", "oom_kill 77\n")
    wait_for(lambda: '" 77\n' in (spikefit.home / "jobs" / job["job_id"] / "heartbeat").read_text())
    error = kill(jobs, job, lambda: None)
    assert (error["kind"], error["code"]) == ("killed", "worker_killed")


def test_a_restart_of_the_host_is_named(host, jobs):
    host.write(BOOT_ID, "first\n")
    error = kill(jobs, jobs.stepping(jobs.start()), lambda: host.write(BOOT_ID, "second\n"))
    assert (error["kind"], error["code"]) == ("killed", "host_restarted")


@pytest.mark.parametrize(
    ("unit", "lingers", "limit", "moves"),
    [
        (USER_SERVICE, False, "max", True),
        (USER_SERVICE, False, str(1 << 40), False),
        (SESSION, True, "max", True),
        (SESSION, False, "max", False),
        ("/system.slice/slurmstepd.scope/job_7/step_0/user/task_0", True, "max", False),
    ],
)
def test_a_worker_leaves_a_unit_that_would_kill_it_but_never_a_limit(spikefit, host, unit, lingers, limit, moves):
    host.enter(unit)
    host.write(f"stand-in-cgroups{unit}/memory.max", limit + "\n")
    if lingers:
        host.write(f"var/lib/systemd/linger/{getpass.getuser()}", "")
    elif Path("/var/lib/systemd/linger", getpass.getuser()).exists():
        pytest.skip("This account really lingers.")
    move = f"echo 0::/moved.scope > {host.root}/proc/self/cgroup"
    calls = host.program("busctl", f'if [[ $1 == --user ]]; then {move}; else echo "b true"; fi')
    done = spikefit.run("train", "--detach", *flags(ENDLESS))
    job = wait_for(lambda: (now := spikefit.json("jobs", "show", done.stdout.strip()))["step"] and now)
    request = f"spikefit-{job['job_id']}-{job['worker_pid']}.scope fail 2 PIDs au 1 {job['worker_pid']} "
    assert (request in calls.read_text(), "StartTransientUnit" in calls.read_text()) == (moves, moves)
    assert ("loginctl enable-linger" in done.stderr) == (unit == SESSION and not lingers)


def test_a_job_runs_where_systemd_refuses_to_move_it(host, jobs):
    host.enter(USER_SERVICE)
    calls = host.program("busctl", "exit 1")
    assert jobs.train()["state"] == "completed"
    assert "StartTransientUnit" in calls.read_text()


def test_the_unit_saves_the_jobs_that_stayed_in_it_only_at_shutdown(spikefit, host, jobs):
    unit = (ROOT / "package/spikefit.service").read_text().replace("\\\n", " ")
    command = shlex.split(re.search(r"^ExecStopPost=(.*)", unit, re.MULTILINE)[1].replace("%n", "spikefit.service"))
    job = jobs.stepping(jobs.start())
    pid = job["worker_pid"]
    systemctl = f"""case $2 in
        is-system-running) echo "$STATE" ;;
        kill) kill -TERM {pid} "$PPID" ;;
        status) cat /proc/{pid}/cmdline "/proc/$PPID/cmdline" | tr '\\0' ' ' ;;
    esac"""
    host.program("systemctl", systemctl)
    for state, expected in (("running", "running"), ("stopping", "cancelled")):
        subprocess.run(command, env=spikefit.env | {"STATE": state}, check=True, timeout=TIMEOUT)
        job = jobs.show(job["job_id"])
        assert job["state"] == expected
    assert job["checkpoint_step"] == job["step"]


class Container:
    """The command as the main process of a new PID namespace."""

    UNSHARE = ("unshare", "--user", "--map-root-user", "--pid", "--fork", "--kill-child")

    def __init__(self, spikefit, *command):
        if subprocess.run([*self.UNSHARE, "true"], capture_output=True).returncode != 0:
            pytest.skip("This host allows no PID namespace.")
        self.spikefit = spikefit
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.process = subprocess.Popen([*self.UNSHARE, *command], env=spikefit.env, text=True, **streams)
        spikefit.processes.append(self.process)

    def stop(self):
        """As `docker stop` does. Gives the exit code."""
        child = f"\nPPid:\t{self.process.pid}\n"
        (main,) = (pid for pid in self.spikefit.pids() if child in Path(f"/proc/{pid}/status").read_text())
        os.kill(main, signal.SIGTERM)
        return self.process.wait(TIMEOUT)


def test_stopping_a_container_saves_the_jobs_of_its_server(spikefit, jobs, tmp_path):
    container = Container(spikefit, BINARY, "serve", "--port", "0")
    server = Server(container.process, tmp_path / "no-log", spikefit.env)
    job_id = jobs.stepping(server.post("train/start", ENDLESS).json["job_id"])["job_id"]
    assert container.stop() == 0
    job = jobs.show(job_id)
    assert (job["state"], job["checkpoint_step"]) == ("cancelled", job["step"])


def test_a_container_that_waits_for_memory_can_be_stopped(spikefit, small_host, jobs):
    small_host(100)
    container = Container(spikefit, BINARY, "train", "--wait", *flags(TINY))
    assert container.process.stderr.readline().startswith("Does not fit")
    assert (container.stop(), jobs.all()) == (128 + signal.SIGTERM, [])


def test_a_container_stays_for_a_detached_job(spikefit, jobs):
    assert Container(spikefit, BINARY, "train", "--detach", *flags(TINY)).process.wait(TIMEOUT) == 0
    assert [job["state"] for job in jobs.all()] == ["completed"]


def test_a_requeued_slurm_script_resumes_its_job(spikefit, host, jobs, tmp_path):
    # This srun runs its command as one plain process.
    calls = host.program("srun", 'while [[ $1 == --* ]]; do shift; done; exec "${@:1:$#-1}"')
    slurm = {"SPIKEFIT": BINARY, "SLURM_SUBMIT_DIR": tmp_path, "SLURM_JOB_ID": "7", "SLURM_CPUS_PER_TASK": "8"}

    def submit(restarts, request):
        command = ["bash", ROOT / "examples/slurm.sbatch", "train", *flags(request)]
        env = spikefit.env | slurm | {"SLURM_RESTART_COUNT": str(restarts)}
        spikefit.processes.append(subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL))
        return spikefit.processes[-1]

    request = ENDLESS | {"checkpoint_every": 50}
    first = submit(0, request)
    job = jobs.when(wait_for(jobs.all)[0]["job_id"], lambda job: job["checkpoint_step"])
    os.kill(job["worker_pid"], signal.SIGKILL)
    assert first.wait(TIMEOUT) == 1
    second = submit(1, request)
    jobs.when(job["job_id"], lambda now: now["state"] == "running" and now["step"] > job["checkpoint_step"])
    spikefit.json("jobs", "cancel", job["job_id"])
    assert (second.wait(TIMEOUT), len(jobs.all())) == (1, 1)
    assert all("--cpus-per-task=8" in call for call in calls.read_text().splitlines())

    # A new script with the same Slurm id starts anew, and one that is requeued after its job completed does nothing.
    assert [submit(restarts, TINY).wait(TIMEOUT) for restarts in (0, 1)] == [0, 0]
    assert [job["state"] for job in jobs.all()] == ["completed", "cancelled"]
