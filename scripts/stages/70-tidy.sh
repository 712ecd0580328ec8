# shellcheck shell=bash disable=SC2154
# clang-tidy on every C++ file, with the build environment's own standard library.
use_cuda 13
build release all
sources '*.cpp' | xargs -0 -n 1 -P "$(nproc)" clang-tidy --quiet -p build/release \
  --extra-arg=--gcc-toolchain="$tools/build" --extra-arg=--sysroot="$("$CXX" -print-sysroot)" \
  --extra-arg=-Wno-unknown-warning-option --extra-arg=-fno-caret-diagnostics \
  --extra-arg=-idirafter"$("$CXX" -print-file-name=include)"
