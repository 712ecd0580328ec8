# shellcheck shell=bash disable=SC2154
# The CUDA back end, with no GPU: its kernels on the host harness, then its bundle, nvcc's build of that, and a
# rehearsal of scripts/gpu-check.
use_cuda 13
build sanitize test_cuda_on_host
OMP_NUM_THREADS=1 build/sanitize/cuda-on-host/bin/test_cuda_on_host --gtest_brief=1
build release cuda_on_host stand_in_driver
pytest tests/gpu/bundle_checks.py
