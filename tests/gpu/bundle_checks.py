"""The bundle of scripts/gpu-check, unpacked outside the checkout. The cuda stage runs these, with nvcc at hand."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ROOT, TINY, flags


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    path = tmp_path_factory.mktemp("bundle") / "bundle.tar.gz"
    subprocess.run([ROOT / "scripts" / "gpu-check", "--bundle", path], check=True)
    return path


@pytest.fixture(scope="module")
def bundle(archive):
    subprocess.run(["tar", "-xf", archive], cwd=archive.parent, check=True)
    return archive.parent / "spikefit-gpu-check"


def run(bundle, *command, **env):
    """With no conda environment, and no card even on a host that has one."""
    bare = {"PATH": "/usr/bin:/bin", "PYTHON": sys.executable, "CUDA_VISIBLE_DEVICES": ""}
    home = {"SPIKEFIT_HOME": str(bundle / "home")}
    return subprocess.run(command, cwd=bundle, env=bare | home | env, capture_output=True, text=True)


def test_it_is_small_and_needs_only_the_c_library(archive, bundle):
    assert archive.stat().st_size < 50 << 20
    lines = run(bundle, "ldd", *(bundle / "bin").iterdir(), bundle / "lib" / "libspikefit_tokenizers.so").stdout
    loaded = [Path(path) for path in re.findall(r"(/\S+) \(0x", lines)]
    outside = {path.name.split(".")[0] for path in loaded if not path.is_relative_to(bundle)}
    assert "libc" in outside
    assert outside <= {"ld-linux-x86-64", "libc", "libdl", "libm", "libpthread", "libresolv", "librt", "libutil"}


def test_with_no_gpu_it_fails_and_says_so(bundle):
    done = run(bundle, "scripts/gpu-check")
    assert done.returncode == 1
    assert "gpu-check: no GPU." in done.stderr


def test_its_pytest_finds_the_reference_tests(bundle):
    done = run(bundle, sys.executable, "-m", "pytest", "--collect-only", "tests/oracle", PYTHONPATH="python")
    assert done.returncode == 0, done.stdout + done.stderr


def test_nvcc_builds_its_module_which_then_finds_no_card(bundle):
    def failure():
        done = run(bundle, "bin/spikefit", "train", "--device", "cuda", "--json", *flags(TINY))
        error = json.loads(done.stdout)["error"]
        assert (done.returncode, error["kind"]) == (1, "cuda_unavailable")
        return error["message"]

    assert "SPIKEFIT_CUDA=13" in failure()
    stale = 'extern "C" const int* spikefit_cuda_table() { static const int table[32] = {9999}; return table; }'
    compiler = [os.environ["CXX"], "-shared", "-fPIC", "-xc++", "-", "-o", bundle / "lib" / "libspikefit_cuda.so"]
    subprocess.run(compiler, input=stale, text=True, check=True)
    assert "The cuda module has interface 9999" in failure()

    toolchain = {name: os.environ[name] for name in ("PATH", "CXX", "CUDACXX", "CUDAHOSTCXX")}
    done = run(bundle, "scripts/gpu-check", "build", CUDAFLAGS="--Werror=all-warnings", **toolchain)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "## build: passed" in (bundle / "gpu-check.md").read_text()
    assert "the module was built with CUDA 13.0" in failure()
