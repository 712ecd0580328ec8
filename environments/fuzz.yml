# Clang and libFuzzer, which GCC has no match for. scripts/fuzz installs them.
name: spikefit-fuzz
channels: [conda-forge, nodefaults]
dependencies:
  - clang-22
  - compiler-rt 22.*
  - llvm-tools 22.*
