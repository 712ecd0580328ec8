"""The archive and the wheel that scripts/package wrote into build/dist, installed and used."""

import gzip
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import harness
import pytest
from harness import ROOT, TINY, flags

DIST = ROOT / "build" / "dist"
TOOLS = Path(os.environ.get("SPIKEFIT_TOOLS", ROOT / ".tools"))


def output(*command, **options):
    return subprocess.check_output(command, text=True, timeout=harness.TIMEOUT, **options)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("installed")
    yield made
    shutil.rmtree(made)


@pytest.fixture(scope="module")
def archive(folder):
    (file,) = DIST.glob("spikefit-*.tar.gz")
    output("tar", "-xf", file, "-C", folder)
    return (folder / file.name.removesuffix(".tar.gz")).rename(folder / "moved here")


@pytest.fixture(scope="module")
def venv(folder):
    (file,) = DIST.glob("spikefit-*.whl")
    output(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    output(sys.executable, "-m", "pip", "--python", folder / "venv/bin/python", "install", "--no-index", file)
    return folder / "venv"


@pytest.fixture
def spikefit(spikefit):
    spikefit.env["PATH"] = os.defpath
    return spikefit


@pytest.mark.parametrize("form", ["archive", "venv"])
def test_it_trains_and_serves_the_page(form, request, spikefit, monkeypatch):
    monkeypatch.setattr(harness, "BINARY", request.getfixturevalue(form) / "bin/spikefit")
    job = spikefit.json("train", *flags(TINY))
    server = spikefit.serve()
    assert server.get(f"jobs/{job['job_id']}").json["state"] == "completed"
    script = re.search(r'src="\.(/assets/.*?)"', server.get("/").body.decode())[1]
    assert b"Start training" in server.get(script).body


def test_the_text_modules_work(archive, spikefit, monkeypatch, tmp_path):
    monkeypatch.setattr(harness, "BINARY", archive / "bin/spikefit")
    (tmp_path / "cat.txt.gz").write_bytes(gzip.compress("吾輩は猫である。".encode("shift_jis")))
    assert spikefit.json("datasets", "add", "cat.txt.gz", "--encoding", "Shift_JIS")["preview"].startswith("吾輩は猫")
    assert spikefit.json("datasets", "add", ROOT / "tests/text/files/named.parquet")["documents"] > 0
    assert (
        spikefit.json("tokenizer", "train", archive / "share/doc/spikefit/docs/install.md", "--vocab-size", 300)[
            "vocab_size"
        ]
        == 300
    )


def test_only_glibc_and_mpi_come_from_the_host(archive):
    files = [*archive.glob("bin/*"), *archive.glob("lib/*.so*")]
    assert {"libspikefit_http.so", "libspikefit_mpi.so"} <= {file.name for file in files}
    for file in files:
        mentions = file.read_bytes().count(os.fsencode(TOOLS))
        assert mentions == 0, file.name
        if file.name.startswith(("spikefit", "libspikefit")) and file.name != "libspikefit_mpi.so":
            for name, place in re.findall(r"\t([^/\s]+) => (.*)", output("ldd", file)):
                assert place.startswith(str(archive)) or re.match(r"lib(c|m|dl|rt|pthread|resolv|util)\.so", name)


def test_a_cpp_program_builds_against_the_archive(archive, spikefit, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        f"""cmake_minimum_required(VERSION 3.16)
        project(example CXX)
        find_package(spikefit REQUIRED)
        add_executable(example "{archive}/share/doc/spikefit/examples/train_and_generate.cpp")
        target_link_libraries(example PRIVATE spikefit::spikefit)"""
    )
    output("cmake", "-G", "Ninja", "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={archive}")
    output("cmake", "--build", tmp_path / "build")
    assert "It writes: The " in output(tmp_path / "build/example", env=spikefit.env, errors="replace")


def test_the_installed_client_starts_its_own_server(venv, spikefit):
    printed = output(venv / "bin/python", "-I", ROOT / "examples/check_and_train.py", env=spikefit.env)
    assert "fits: True" in printed and "Sample:" in printed


def test_the_wheel_holds_the_files_of_the_archive(archive, venv):
    (package,) = venv.glob("lib/python*/site-packages/spikefit")
    missing = [file for file in archive.rglob("*") if not (package / file.relative_to(archive)).exists()]
    assert missing == []
    assert "__complete" in (venv / "share/bash-completion/completions/spikefit").read_text()


def test_the_notices_cover_each_kind_of_dependency(archive):
    notices = (archive / "THIRD-PARTY-NOTICES.txt").read_text()
    for title in ("onednn ", "libarrow ", "libstdcxx ", "nlohmann_json ", "tokenizers ", "## preact "):
        assert f"\n{title}" in notices
    assert "GCC RUNTIME LIBRARY EXCEPTION" in notices and "SIL OPEN FONT LICENSE" in notices
