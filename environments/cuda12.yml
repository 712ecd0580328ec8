# What building the CUDA module needs, for a driver of CUDA 12.
name: spikefit-cuda12
channels: [conda-forge, nodefaults]
dependencies:
  - cuda-version 12.9.*
  - cuda-nvcc-impl
  # nvcc does not take the GCC that builds the rest.
  - gxx_linux-64 14.*
  - sysroot_linux-64 2.28.*
  - cuda-cudart-dev
  - cuda-cudart-static
  - libcublas-dev
