# The PyTorch reference and the Python tests. PyTorch swaps the OpenMP runtime, so it lives apart.
name: spikefit-python
channels: [conda-forge, nodefaults]
dependencies:
  - python 3.12.*
  - pytorch-cpu >=2.13,<3
  - numpy
  - safetensors
  - tokenizers 0.23.*
  - transformers >=5.17,<6
  - tensorboardx >=2.6,<3
  - pytest
  - jsonschema
  - mypy
  - pip
  - curl
