# shellcheck shell=bash disable=SC2154
# Sourced after toolchain.sh: the CUDA toolchain, the module, and the bundle for GPU hosts.

# Prints 12, 13 or none: SPIKEFIT_CUDA, else what was built last, else the newest that the driver supports.
cuda_major() {
  local major=${SPIKEFIT_CUDA:-$(cat "$root/build/release/.cuda" 2>/dev/null)} driver
  if [ -z "$major" ]; then
    driver=$({ cat /sys/module/nvidia/version || timeout 20 nvidia-smi --query-gpu=driver_version --format=csv; } \
      2>/dev/null | grep -om 1 '^[0-9]\+') || driver=0
    if [ "$driver" -ge 580 ]; then major=13; elif [ "$driver" -ge 525 ]; then major=12; else major=none; fi
  fi
  case $major in
    12 | 13 | none) echo "$major" ;;
    *) die "SPIKEFIT_CUDA must be 12, 13 or none, not '$major'." ;;
  esac
}

# use_cuda MAJOR: after use_toolchain, has CMake compile CUDA with that version's nvcc.
use_cuda() {
  need_environment "cuda$1" "environments/cuda$1.yml" || exit
  export CUDACXX=$tools/cuda$1/bin/nvcc CUDAHOSTCXX=$tools/cuda$1/bin/${CXX##*/}
}

# Builds lib/libspikefit_cuda.so of the release build, where this host has a use for it.
build_cuda_module() (
  local major folder module=$root/build/release/lib/libspikefit_cuda.so
  major=$(cuda_major) || exit
  [ "$major" != none ] || return 0
  use_cuda "$major"
  folder=$root/build/cuda$major
  mkdir -p "$folder" "${module%/*}"
  exec 9>"$folder/.lock"
  flock 9
  forget_other_tools "$folder" "cuda$major"
  if [ ! -f "$folder/build.ninja" ]; then
    cmake -S "$root/src/backend/cuda" -B "$folder" -G Ninja --log-level=WARNING >&2 || exit
  fi
  run_ninja "$folder" || exit
  # A running job keeps the file that it loaded.
  cmp -s "$folder/libspikefit_cuda.so" "$module" || { cp "$folder/libspikefit_cuda.so" "$module.part" &&
    mv "$module.part" "$module"; } || exit
  echo "$major" >"$root/build/release/.cuda"
)

# After use_python and use_checks: fills build/spikefit-gpu-check with all that scripts/gpu-check needs, but for the
# CUDA toolkit, CMake, Ninja and PyTorch.
assemble_gpu_check() (
  local from=$root/build/release to=$root/build/spikefit-gpu-check packages
  build release product test_cuda oracle_probe || exit
  rm -rf "$to"
  mkdir -p "$to"/{bin,lib,python}
  cp "$from"/bin/{spikefit,spikefit-worker,spikefit-probe,test_cuda,oracle_probe} "$to/bin"
  cp "$from/lib/libspikefit_tokenizers.so" "$to/lib"
  "${CXX%g++}strip" "$to"/bin/* "$to"/lib/*
  need_environment package environments/package.yml || exit
  PATH=$PATH:$tools/package/bin PYTHONPATH=$root/package python -B -c \
    'import libraries, pathlib, sys; libraries.gather(*map(pathlib.Path, sys.argv[1:]))' "$to" "$(realpath "$tools")"

  cd "$root" || exit
  sources 'include/*' 'src/backend/*.h' ':!src/backend/cpu' 'src/backend/cuda/*' 'src/memory/*.h' 'reference/*' 'tests/gpu/*' \
    'tests/oracle/*.py' tests/support/harness.py bench/runs.py pyproject.toml scripts/gpu-check |
    xargs -0 cp --parents -t "$to"
  packages=$(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
  tar -C "$packages" --exclude=__pycache__ -c pytest _pytest py.py pluggy iniconfig packaging pygments |
    tar -C "$to/python" -x
)
