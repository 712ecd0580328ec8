# shellcheck shell=bash
# Makes the archive and the wheel, installs each, and uses it.
rm -rf build/dist
SPIKEFIT_CUDA=none scripts/package build/dist
pytest tests/package/installed_checks.py
