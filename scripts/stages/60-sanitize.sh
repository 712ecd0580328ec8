# shellcheck shell=bash
# The tests of the code that does its own address arithmetic, under AddressSanitizer and UBSan.
build sanitize sanitized_tests
ctest --preset sanitize
