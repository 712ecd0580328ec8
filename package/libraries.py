"""Makes installed programs and modules independent of the environment that built them."""

import os
import re
import shutil
import subprocess
from pathlib import Path

GLIBC = re.compile(r"(lib(c|m|dl|rt|pthread|resolv|util)|ld-linux-x86-64)\.so\.\d+")
NEWEST_GLIBC = (2, 28)
# Its MPI must be the one whose launcher starts the ranks, and so the host's.
MPI_MODULE = "libspikefit_mpi.so"


def output(*command: str | Path) -> str:
    environment = {name: value for name, value in os.environ.items() if name not in ("LD_LIBRARY_PATH", "LD_PRELOAD")}
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env=environment).stdout


def binutil(name: str) -> str:
    return os.environ["CXX"].removesuffix("g++") + name


def soname(library: str | Path) -> str:
    return output("patchelf", "--print-soname", library).strip()


def needed(file: Path, tools: Path) -> dict[str, Path]:
    """Each library that `file` loads, directly or not, by the name that it asks for. glibc is the host's."""
    found = {}
    for name, place in re.findall(r"^\t([^/\s]+) => (.*?)(?: \(0x\w+\))?$", output("ldd", file), re.MULTILINE):
        if not GLIBC.fullmatch(name):
            found[name] = Path(place).resolve()
            if place == "not found" or not found[name].is_relative_to(tools):
                raise SystemExit(f"spikefit: {file.name} needs {name}, which is not in the build environment: {place}.")
    return found


def gather(tree: Path, tools: Path) -> list[Path]:
    """Copies in the libraries that the tree needs, and returns where they came from."""
    own = [*tree.glob("bin/*"), *tree.glob("lib/*.so")]
    libraries: dict[str, Path] = {}
    for file in own:
        if file.name != MPI_MODULE:
            libraries = needed(file, tools) | libraries
    # cuBLASLt opens NVRTC only once it runs.
    for blas in [source for name, source in libraries.items() if name.startswith("libcublasLt")]:
        for source in {path.resolve() for path in blas.parent.glob("libnvrtc*.so.*") if ".alt." not in path.name}:
            libraries[soname(source)] = source
    for file in own:
        _relocate(file, tools)
    for name, source in libraries.items():
        copy = tree / "lib" / name
        shutil.copyfile(source, copy)
        copy.chmod(0o755)
        # NVIDIA's licence wants its files unchanged.
        if not name.startswith(("libcublas", "libnvrtc")):
            _relocate(copy, tools)
    for file in [*own, *(tree / "lib" / name for name in libraries)]:
        _check(file, libraries)
    return sorted(libraries.values())


def _relocate(file: Path, tools: Path) -> None:
    if ".debug_info" in output(binutil("readelf"), "--sections", "--wide", file):
        output(binutil("strip"), "--strip-debug", file)
    # libSQLiteCpp names libsqlite3 by its whole path.
    for path in output("patchelf", "--print-needed", file).splitlines():
        if "/" in path:
            output("patchelf", "--replace-needed", path, soname(path), file)
    # Unlike a RUNPATH, an RPATH wins over a cluster's LD_LIBRARY_PATH, which often has an older libstdc++.
    output(
        "patchelf", "--force-rpath", "--set-rpath", "$ORIGIN" if file.parent.name == "lib" else "$ORIGIN/../lib", file
    )
    # OpenSSL, Kerberos and libcurl look for settings and plug-ins where they were installed. On another host, or once a
    # temporary build is gone, anyone might make that folder.
    data = file.read_bytes()
    prefix = os.fsencode(tools / "build")
    if prefix in data:
        file.write_bytes(data.replace(prefix, b"/nonexistent"[: len(prefix)].ljust(len(prefix), b"/")))


def _check(file: Path, libraries: dict[str, Path]) -> None:
    headers = output(binutil("objdump"), "--private-headers", file)
    for name in re.findall(r"^ +NEEDED +(.*)$", headers, re.MULTILINE):
        if name not in libraries and not GLIBC.fullmatch(name) and (file.name != MPI_MODULE or "/" in name):
            raise SystemExit(f"spikefit: {file.name} needs {name}, which is not in the package.")
    for version in re.findall(r" GLIBC_([\d.]+)$", headers, re.MULTILINE):
        if tuple(map(int, version.split("."))) > NEWEST_GLIBC:
            raise SystemExit(f"spikefit: {file.name} needs glibc {version}, which is newer than the package promises.")
    for paths in re.findall(r"^ +R(?:UN)?PATH +(.*)$", headers, re.MULTILINE):
        if not all(path.startswith("$ORIGIN") for path in paths.split(":")):
            raise SystemExit(f"spikefit: {file.name} looks for libraries outside the package, in {paths}.")
