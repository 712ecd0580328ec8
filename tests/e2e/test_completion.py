"""Shell completion, which answers from the command line's own table."""

import os
import re
import subprocess

from harness import BINARY, TINY, flags


def offered(spikefit, *words):
    return [line.split("\t")[0] for line in spikefit.run("__complete", *words).stdout.splitlines()]


def test_every_command_and_flag_of_the_help_is_offered(spikefit):
    names = re.findall(r"^  ([a-z]+(?: [a-z]+)?) ", spikefit.run("--help").stdout, re.MULTILINE)
    assert {"train", "jobs cancel"} <= set(names)
    for words in map(str.split, names):
        assert words[-1] in offered(spikefit, *words[:-1], "")
        listed = re.findall(r"^ +(?:-h, *)?(--[a-z-]+)", spikefit.run(*words, "--help").stdout, re.MULTILINE)
        assert "--help" in listed
        assert set(listed) <= set(offered(spikefit, *words, "--"))


def test_values_are_offered_and_files_are_left_to_the_shell(spikefit):
    assert offered(spikefit, "train", "--neuron-type", "") == ["EvoLIF", "ILIF", "Izhikevich", "LIF", "ReLU"]
    assert offered(spikefit, "train", "--preset", "=", "s") == ["small"]
    assert offered(spikefit, "train", "--preset=s") == ["--preset=small"]
    assert offered(spikefit, "train", "--tokenizer", "byt") == ["byte"]
    for words in (["train", ""], ["train", "--config", ""], ["train", "--steps", "-"], ["nothing", ""], []):
        assert offered(spikefit, *words) == []


def test_the_ids_of_jobs_and_models_are_offered(spikefit):
    job = spikefit.json("train", *flags(TINY))
    assert offered(spikefit, "resume", "") == [job["job_id"]]
    assert offered(spikefit, "generate", "--seed", "1", "") == [job["model_id"]]
    assert offered(spikefit, "eval", job["model_id"], "") == []


def test_bash_completes_with_the_script(spikefit):
    script = spikefit.run("completion", "bash").stdout
    script += 'COMP_WORDS=(spikefit jobs c --force); COMP_CWORD=2; _spikefit; echo "${COMPREPLY[@]}"'
    env = spikefit.env | {"PATH": f"{BINARY.parent}:{os.defpath}"}
    assert subprocess.check_output(["bash", "-c", script], env=env, text=True) == "cancel\n"


def test_an_unknown_shell_is_refused(spikefit):
    done = spikefit.run("completion", "csh")
    assert (done.returncode, done.stdout) == (2, "")
    assert "bash, fish and zsh" in done.stderr
