# Test libraries and linters. scripts/test installs them.
name: spikefit-check
channels: [conda-forge, nodefaults]
dependencies:
  - benchmark >=1.9,<2
  - clang-tools 22.*
  - clang-22  # Its headers of intrinsics, for clang-tidy.
  - shellcheck >=0.10
