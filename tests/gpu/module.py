"""The GPU check's first part, which compiles the CUDA module."""

import filecmp
import shutil
import sys
import sysconfig

from harness import BUILD, ROOT

FOLDER = ROOT / "build" / "gpu-check"
MODULE = "libspikefit_cuda.so"
OWN_SOURCES = ["src/backend/cuda/*"]
# The programs were compiled from these too.
SHARED_HEADERS = [
    "include/spikefit/request.h",
    "src/backend/*.h",
    "src/backend/layout/cuda.h",
    "src/backend/neurons/*.h",
    "src/memory/*.h",
]


def found(patterns, folder=ROOT):
    return sorted(path.relative_to(folder) for pattern in patterns for path in folder.glob(pattern))


def differs(name, folder):
    return not (folder / name).exists() or not filecmp.cmp(ROOT / name, folder / name, shallow=False)


def mirror_sources(mirror):
    """Copies the files whose content has changed. Their dates cannot be trusted after a copy to another host."""
    names = found(OWN_SOURCES + SHARED_HEADERS)
    for name in set(found(OWN_SOURCES, mirror)) - set(names):
        (mirror / name).unlink()
    for name in names:
        if differs(name, mirror):
            (mirror / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(ROOT / name, mirror / name)


def build(host):
    """The module, compiled from this tree's sources with this host's toolkit."""
    if changed := [str(name) for name in found(SHARED_HEADERS) if differs(name, BUILD)]:
        host.expect(False, f"The programs were built before {', '.join(changed)} changed. Make a new bundle.")
        return
    mirror_sources(FOLDER / "source")
    architectures = host.architectures()
    # A folder remembers which card `native` meant.
    target = host.card["gpu_name"] if architectures == "native" and host.card else architectures or "all"
    folder = FOLDER / "".join(letter if letter.isalnum() else "-" for letter in target)
    options = [f"-DSPIKEFIT_CUDA_ARCHITECTURES={architectures}"] if architectures else []
    # A host may have cuBLASLt only as the wheel that PyTorch installed.
    packages = [sysconfig.get_path("purelib"), *(path for path in sys.path if path.endswith("-packages"))]
    options.append(f"-DSPIKEFIT_PYTHON_PACKAGES={';'.join(dict.fromkeys(packages))}")
    configure = ["cmake", "-S", FOLDER / "source/src/backend/cuda", "-B", folder, "-G", "Ninja", *options]
    if host.passes("configure", *configure) and host.passes("compile", "cmake", "--build", folder):
        (BUILD / "lib" / MODULE).unlink(missing_ok=True)
        shutil.copy(host.module_to_install(folder / MODULE), BUILD / "lib" / MODULE)
