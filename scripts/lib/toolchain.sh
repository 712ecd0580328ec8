# shellcheck shell=bash
# Sourced by the scripts: installs conda-forge environments without root, and builds with them.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
tools=${SPIKEFIT_TOOLS:-$root/.tools}

die() {
  echo "spikefit: $*" >&2
  exit 1
}

# Prints the path of a conda client, fetching micromamba if the machine has none.
conda_client() {
  local own=$tools/micromamba name
  for name in micromamba mamba conda "$own"; do
    command -v "$name" && return
  done
  local release=https://github.com/mamba-org/micromamba-releases/releases/latest/download/micromamba-linux-64
  echo "spikefit: fetching micromamba" >&2
  curl -fsSL --connect-timeout 20 -o "$own.part" "$release" ||
    die "could not fetch micromamba. Install micromamba, mamba or conda, put it on PATH, and run this again."
  chmod +x "$own.part" && mv "$own.part" "$own" && echo "$own"
}

# need_environment NAME FILE: makes $tools/NAME hold what FILE lists. It does nothing while FILE is unchanged.
need_environment() (
  local prefix=$tools/$1 file=$root/$2 client
  mkdir -p "$tools"
  exec 9>"$tools/$1.lock"
  flock 9
  cmp -s "$file" "$prefix/.installed.yml" && return
  client=$(conda_client) || exit
  echo "spikefit: installing $2 into $prefix" >&2
  rm -rf "$prefix"
  "$client" env create --quiet --yes --prefix "$prefix" --file "$file" >&2 ||
    die "could not install $2. Check the network and the free disk space, and run this again."
  cp "$file" "$prefix/.installed.yml"
)

# Puts the build environment in front of this shell's own tools.
use_toolchain() {
  [ "$(uname -sm)" = "Linux x86_64" ] || die "spikefit builds on Linux x86-64, and this is $(uname -sm)."
  command -v cargo >/dev/null || die "building needs Rust 1.100 or later, and there is no cargo on PATH. rustup installs it."
  need_environment build environments/build.yml || exit
  export PATH=$tools/build/bin:$PATH
  export CC=$tools/build/bin/x86_64-conda-linux-gnu-gcc CXX=$tools/build/bin/x86_64-conda-linux-gnu-g++
  export CMAKE_PREFIX_PATH=$tools/build
  unset CFLAGS CXXFLAGS CPPFLAGS LDFLAGS
}

# Adds PyTorch and the Python test tools.
use_python() {
  need_environment python environments/python.yml || exit
  export PATH=$tools/python/bin:$PATH
}

# Has CMake build the MPI module: against the MPI whose wrapper SPIKEFIT_MPICXX names, else against conda-forge's.
use_mpi() {
  [ -n "${SPIKEFIT_MPICXX:-}" ] || need_environment mpi environments/mpi.yml || exit
  export SPIKEFIT_MPICXX=${SPIKEFIT_MPICXX:-$tools/mpi/bin/mpicxx}
}

# Adds the test libraries and linters, and has CMake define the tests and benchmarks.
use_checks() {
  need_environment check environments/check.yml || exit
  export PATH=$PATH:$tools/check/bin CMAKE_PREFIX_PATH=$CMAKE_PREFIX_PATH:$tools/check
  export SPIKEFIT_TESTS=ON
}

# run_ninja FOLDER TARGET...: builds, and prints nothing when there is nothing to do.
run_ninja() {
  ninja -j "${SPIKEFIT_BUILD_JOBS:-$(env -u OMP_NUM_THREADS nproc)}" -C "$@" 2>&1 |
    sed -u '/^ninja: \(no work\|Entering\)/d; /Re-checking globbed/d' >&2
  return "${PIPESTATUS[0]}"
}

# forget_other_tools FOLDER ENVIRONMENT: CMake remembers where it found each tool, and its version. This has it look
# again once the environment has changed.
forget_other_tools() {
  local installed=$tools/$2/.installed.yml
  cmp -s "$installed" "$1/.tools.yml" && return
  rm -rf "$1"/{CMakeCache.txt,CMakeFiles,build.ninja,.options}
  cp "$installed" "$1/.tools.yml"
}

# build PRESET TARGET...: configures when the options have changed, then builds. One build runs at a time.
build() (
  local preset=$1 folder=$root/build/$1
  shift
  mkdir -p "$folder"
  exec 9>"$folder/.lock"
  flock 9
  cd "$root" || exit
  local options=(-DSPIKEFIT_TOOLS="$tools")
  if [ -n "${SPIKEFIT_TESTS:-}" ] || grep -qs SPIKEFIT_TESTS "$folder/.options"; then
    options+=(-DSPIKEFIT_TESTS=ON)
  fi
  local mpicxx=${SPIKEFIT_MPICXX:-$(sed -n 's/^SPIKEFIT_MPICXX:FILEPATH=//p' "$folder/CMakeCache.txt" 2>/dev/null)}
  [ ! -x "$mpicxx" ] || options+=(-DSPIKEFIT_MPICXX="$mpicxx")
  forget_other_tools "$folder" build
  if [ "${options[*]}" != "$(cat "$folder/.options" 2>/dev/null)" ]; then
    cmake --preset "$preset" --log-level=WARNING -Wno-author "${options[@]}" >&2 || exit
    echo "${options[*]}" >"$folder/.options"
  fi
  run_ninja "$folder" "$@"
)

# sources PATTERN...: the project's files that match, committed or not, separated by NUL.
sources() {
  git -C "$root" ls-files -z --cached --others --exclude-standard -- "$@"
}

# shellcheck source=scripts/lib/cuda.sh
source "$root/scripts/lib/cuda.sh"
