# What building the CUDA module needs, for a driver of CUDA 13 or later. CI compiles with it.
name: spikefit-cuda13
channels: [conda-forge, nodefaults]
dependencies:
  - cuda-version 13.0.*
  - cuda-nvcc-impl
  # nvcc does not take the GCC that builds the rest.
  - gxx_linux-64 14.*
  - sysroot_linux-64 2.28.*
  - cuda-cudart-dev
  - cuda-cudart-static
  - libcublas-dev
