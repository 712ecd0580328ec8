# shellcheck shell=bash
# The tests against the PyTorch reference, and of the real binary as users call it.
build release all
pytest
