# What building the CUDA module needs, for a driver of CUDA 12.
name: spikefit-cuda12
channels: [conda-forge, nodefaults]
dependencies:
  - cuda-version 12.9.*
  - cuda-nvcc-impl
  - cuda-cudart-dev
  - cuda-cudart-static
  - libcublas-dev
