# shellcheck shell=bash
# The C++ tests, on the release build.
build release all
ctest --preset release
