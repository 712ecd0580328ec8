"""The bundle of scripts/gpu-check, unpacked outside the checkout. The cuda stage runs these, with nvcc at hand."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BUILD, ROOT, TINY, flags, wait_for

FIRST = ["build", "kernels", "train", "benchmark", "profile"]
PARTS = [*FIRST, "large", "reference", "scale", "resume", "refusal", "memory", "sanitizer"]


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    path = tmp_path_factory.mktemp("bundle") / "bundle.tar.gz"
    subprocess.run([ROOT / "scripts" / "gpu-check", "--bundle", path], check=True)
    return path


@pytest.fixture(scope="module")
def bundle(archive):
    subprocess.run(["tar", "-xf", archive], cwd=archive.parent, check=True)
    return archive.parent / "spikefit-gpu-check"


def options(folder, **env):
    """With no conda environment, and no card even on a host that has one."""
    bare = {"PATH": "/usr/bin:/bin", "PYTHON": sys.executable, "CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"}
    return {"cwd": folder, "env": bare | {"SPIKEFIT_HOME": str(folder / "home")} | env, "text": True}


def run(folder, *command, **env):
    return subprocess.run(command, capture_output=True, **options(folder, **env))


def toolchain():
    return {name: os.environ[name] for name in ("PATH", "CXX", "CUDACXX", "CUDAHOSTCXX")}


class Checkout:
    """A copy of the sources on a host with no network, which takes its programs from the archive."""

    def __init__(self, folder, archive):
        self.folder, self.report = folder, folder / "gpu-check.md"
        self.command = ["scripts/gpu-check", "--from", archive]
        for name in ("bench", "include", "reference", "scripts", "src", "tests"):
            shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("target", "__pycache__"))
        shutil.copy(ROOT / "pyproject.toml", folder)

    def check(self, *arguments):
        # The source differs only between cards before Ampere and the others.
        command = [*self.command, *arguments, "--architectures", "75-real;90-real"]
        return run(self.folder, *command, CUDAFLAGS="--Werror=all-warnings", **toolchain())

    def verdicts(self):
        return dict(re.findall(r"^## (\w+): (.*?)(?: in \d+ s)?$", self.report.read_text(), re.MULTILINE))


@pytest.fixture(scope="module")
def checkout(archive, tmp_path_factory):
    """With its module compiled by nvcc."""
    checkout = Checkout(tmp_path_factory.mktemp("checkout"), archive)
    done = checkout.check("build")
    assert done.returncode == 0, done.stdout + done.stderr
    return checkout


def test_it_is_small_and_needs_only_the_c_library(archive, bundle):
    assert archive.stat().st_size < 55 << 20
    lines = run(bundle, "ldd", *(bundle / "bin").iterdir(), bundle / "lib" / "libspikefit_tokenizers.so").stdout
    loaded = [Path(path) for path in re.findall(r"(/\S+) \(0x", lines)]
    outside = {path.name.split(".")[0] for path in loaded if not path.is_relative_to(bundle)}
    assert "libc" in outside
    assert outside <= {"ld-linux-x86-64", "libc", "libdl", "libm", "libpthread", "libresolv", "librt", "libutil"}


def test_with_no_gpu_it_fails_and_says_so(bundle):
    done = run(bundle, "scripts/gpu-check")
    assert done.returncode == 1
    assert "gpu-check: no GPU." in done.stderr


def test_it_holds_all_that_the_check_reads(bundle, checkout):
    done = run(bundle, sys.executable, "-m", "pytest", "--collect-only", "tests/oracle", PYTHONPATH="python")
    assert done.returncode == 0, done.stdout + done.stderr
    compiled = checkout.folder / "build" / "gpu-check" / "source"
    sources = [path.relative_to(compiled) for path in compiled.rglob("*") if path.is_file()]
    assert len(sources) > 30
    assert [name for name in sources if not (bundle / name).exists()] == []


def test_the_module_that_nvcc_builds_loads_and_finds_no_card(bundle, checkout):
    def failure():
        done = run(bundle, "bin/spikefit", "train", "--device", "cuda", "--json", *flags(TINY))
        error = json.loads(done.stdout)["error"]
        assert (done.returncode, error["kind"]) == (1, "cuda_unavailable")
        return error["message"]

    module = bundle / "lib" / "libspikefit_cuda.so"
    assert "SPIKEFIT_CUDA=13" in failure()
    stale = 'extern "C" const int* spikefit_cuda_table() { static const int table[32] = {9999}; return table; }'
    subprocess.run(
        [os.environ["CXX"], "-shared", "-fPIC", "-xc++", "-", "-o", module], input=stale, text=True, check=True
    )
    assert "The cuda module has interface 9999" in failure()
    shutil.copy(checkout.folder / "build" / "gpu-check" / "75-real-90-real" / module.name, module)
    assert "The module was built with CUDA 13.0" in failure()


def test_an_edited_file_is_compiled_alone_whatever_the_dates_say(checkout):
    module = checkout.folder / "src" / "backend" / "cuda"
    for path in module.iterdir():
        path.touch()
    edited = module / "fusion.cpp"
    edited.write_text(edited.read_text() + "// An edit.\n")
    os.utime(edited, (0, 0))
    assert re.findall(r"Building \w+ object \S+/(\S+)\.o", checkout.check("build").stdout) == ["fusion.cpp"]


def test_a_toolkit_without_cublaslt_takes_the_one_in_pytorchs_wheel(tmp_path):
    wheel = tmp_path / "nvidia" / "cu13"
    (wheel / "include").mkdir(parents=True)
    (wheel / "lib").mkdir()
    (wheel / "lib" / "libcublasLt.so.13").touch()
    # An empty result keeps CMake from finding the toolkit's own.
    settings = ["-DCUDA_cublasLt_LIBRARY=", f"-DSPIKEFIT_PYTHON_PACKAGES={tmp_path}"]
    done = run(
        tmp_path, "cmake", "-S", ROOT / "src/backend/cuda", "-B", "build", "-G", "Ninja", *settings, **toolchain()
    )
    assert done.returncode == 0, done.stderr
    commands = (tmp_path / "build" / "build.ninja").read_text()
    assert f"-isystem {wheel}/include" in commands
    assert f"-rpath,{wheel}/lib" in commands


def test_programs_that_are_older_than_a_shared_header_are_refused(checkout):
    header = checkout.folder / "src" / "backend" / "ops.h"
    original = header.read_text()
    header.write_text(original + "// An edit.\n")
    done = checkout.check("kernels", "--rehearse", BUILD)
    header.write_text(original)
    assert done.returncode == 1
    assert "before src/backend/ops.h changed. Make a new bundle." in done.stdout
    assert checkout.verdicts() == {"build": "FAILED", "kernels": "not run"}


def test_a_rehearsal_passes_every_part(checkout):
    done = checkout.check("all", "--rehearse", BUILD, "--deadline", "3600")
    verdicts = checkout.verdicts()
    assert list(verdicts) == PARTS, done.stdout + done.stderr
    # The harness is no match for PyTorch.
    assert {verdicts.pop("benchmark"), verdicts.pop("large")} <= {"passed", "MISSED A GOAL"}, done.stdout
    assert set(verdicts.values()) == {"passed"}, done.stdout
    report = checkout.report.read_text()
    assert "No GPU took part" in report
    assert "Both took a batch of 2, not 4" in report
    assert re.search(r"^LinearFire: Product +2 ", report, re.MULTILINE)


@pytest.mark.parametrize("ending", ["deadline", signal.SIGTERM, signal.SIGKILL])
def test_a_part_that_hangs_leaves_its_log_and_a_whole_report(checkout, tmp_path, ending):
    hanging = tmp_path / "cmake"
    hanging.write_text(f"#!/bin/sh\necho $$ >{tmp_path}/pid\necho the last words\nexec sleep 600\n")
    hanging.chmod(0o755)
    checkout.report.unlink(missing_ok=True)
    command = [*checkout.command, "--rehearse", BUILD, "--deadline", "600"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, **options(checkout.folder, PATH=f"{tmp_path}:/usr/bin:/bin")
    ) as check:
        assert any("the last words" in line for line in check.stdout)
        # The deadline is an alarm, which this rings early.
        check.send_signal(signal.SIGALRM if ending == "deadline" else ending)
        check.communicate()
    assert check.returncode != 0
    verdict = {"deadline": "ran OUT OF TIME", signal.SIGTERM: "interrupted", signal.SIGKILL: "running"}[ending]
    assert checkout.verdicts() == {"build": verdict} | dict.fromkeys(FIRST[1:], "not run")
    assert "the last words" in checkout.report.read_text()
    pid = int((tmp_path / "pid").read_text())
    if ending == signal.SIGKILL:
        os.kill(pid, signal.SIGKILL)
    else:
        wait_for(lambda: not Path(f"/proc/{pid}").exists())


def test_a_short_deadline_ends_the_check(checkout, tmp_path):
    hanging = tmp_path / "cmake"
    hanging.write_text("#!/bin/sh\nexec sleep 600\n")
    hanging.chmod(0o755)
    done = run(checkout.folder, *checkout.command, "build", "--deadline", "1", PATH=f"{tmp_path}:/usr/bin:/bin")
    assert done.returncode == 1
    assert checkout.verdicts()["build"] in {"ran OUT OF TIME", "not run"}
