# shellcheck shell=bash disable=SC2154
# clang-tidy on every C++ file, with the build environment's own standard library.
use_cuda 13
build release all
# The files as they are compiled, which is mostly a folder at a time. The other generated ones are left out.
units() {
  python -c 'import json, sys; print(*{unit["file"] for unit in json.load(sys.stdin)}, sep="\n")' |
    awk -v build="$root/build/" 'index($0, build) != 1 || /\/Unity\//' | sort
}
units <build/release/compile_commands.json | xargs -d '\n' -n 1 -P "$(nproc)" clang-tidy --quiet -p build/release \
  --extra-arg=--gcc-toolchain="$tools/build" --extra-arg=--sysroot="$("$CXX" -print-sysroot)" \
  --extra-arg=-Wno-unknown-warning-option --extra-arg=-fno-caret-diagnostics \
  --extra-arg=-idirafter"$("$CXX" -print-file-name=include)"
